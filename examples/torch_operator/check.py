"""Checks the installed operator against PyTorch's own arithmetic on each device and stream, and times a call."""

import importlib.util
import time
from collections.abc import Callable
from typing import Any

import torch
from snake import kernels, snake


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


def check_stream(library: Any, stream: Any, forward: Callable[[Any, float], Any]) -> None:
    """A long sum comes before each write of x. A kernel on any other stream would read x before that write."""
    with stream:
        ballast = library.from_dlpack(torch.zeros(1 << 28, device="cuda"))
        x = library.from_dlpack(torch.zeros(1000, device="cuda"))
        torch.cuda.synchronize()
        results = []
        for _ in range(50):
            x += ballast.sum() + 1
            results.append(forward(x, 0.3) * 1)
        got = torch.tensor([float(result[-1]) for result in results])
    torch.testing.assert_close(got, plain(torch.arange(1.0, 51), 0.3))
    print(f"cuda: the current stream of {library.__name__} is followed")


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

if torch.cuda.is_available():
    check_stream(torch, torch.cuda.stream(torch.cuda.Stream()), snake)
    if importlib.util.find_spec("cupy"):
        cupy = importlib.import_module("cupy")
        check_stream(cupy, cupy.cuda.Stream(non_blocking=True), kernels.forward)
