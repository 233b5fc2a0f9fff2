"""Checks the installed operator against PyTorch's own arithmetic on each device, and times a call on the host."""

import time
from collections.abc import Callable

import torch
from snake import snake


def plain(x: torch.Tensor, a: float) -> torch.Tensor:
    return x + torch.sin(a * x) ** 2 / a


def microseconds(function: Callable[[torch.Tensor, float], torch.Tensor], x: torch.Tensor) -> float:
    """The median of 21 rounds, each too short to fill a GPU's queue."""
    rounds = []
    for _ in range(21):
        x.cpu()
        start = time.perf_counter()
        for _ in range(100):
            function(x, 0.3)
        rounds.append((time.perf_counter() - start) * 1e4)
    return sorted(rounds)[10]


for device in ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]:
    x = torch.randn(5, 7, dtype=torch.float64, device=device).t().requires_grad_()
    torch.testing.assert_close(snake(x, 0.3), plain(x, 0.3), rtol=0, atol=1e-13)
    torch.autograd.gradcheck(snake, (x, 0.3))
    print(f"{device}: gradcheck has passed")
    for recorded in (False, True):
        x = torch.randn(64, device=device, requires_grad=recorded)
        print(
            f"{device}: a call {'with' if recorded else 'without'} a gradient takes {microseconds(snake, x):.1f} us;"
            f" in PyTorch's own operators, {microseconds(plain, x):.1f} us"
        )
