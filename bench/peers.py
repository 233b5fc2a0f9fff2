"""Runs `isokern bench` on the convolutions and networks, and then times PyTorch on the same GPU.

usage: peers.py ISOKERN [DEVICE]
"""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

Workload = Callable[[], object]


def noise(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.rand(shape, dtype=dtype, device="cuda") - 0.5


def convolution(images: int, channels: int, side: int, filters: int) -> Workload:
    x, w, bias = noise(images, channels, side, side), noise(filters, channels, 3, 3), noise(filters)
    return lambda: functional.silu(functional.conv2d(x, w, bias, padding=1), inplace=True)


def small_network() -> Workload:
    layers = torch.nn.Linear(4, 4), torch.nn.ReLU(inplace=True), torch.nn.Linear(4, 1)
    return partial(torch.nn.Sequential(*layers).to("cuda", torch.float64), noise(2**24, 4, dtype=torch.float64))


def closures(count: int) -> Workload:
    x = noise(2**22, 11)

    def closure() -> Callable[[], torch.Tensor]:
        linear, swish = torch.nn.Linear, torch.nn.SiLU(inplace=True)
        net = torch.nn.Sequential(linear(11, 128), swish, linear(128, 128), swish, linear(128, 1)).to("cuda")
        before, after = (noise(11), noise(11)), (noise(1), noise(1))
        return lambda: torch.addcmul(after[0], net(torch.addcmul(before[0], x, before[1])), after[1])

    nets = [closure() for _ in range(count)]
    return lambda: sum((net() for net in nets[1:]), nets[0]())


WORKLOADS: dict[str, Callable[[], Workload]] = {
    "nn/conv/1-to-1": partial(convolution, 32, 1, 1024, 1),
    "nn/conv/3-to-32": partial(convolution, 64, 3, 224, 32),
    "nn/conv/64-to-64": partial(convolution, 64, 64, 56, 64),
    "nn/4-4-1": small_network,
    "nn/closure": partial(closures, 1),
    "nn/two-closures": partial(closures, 2),
}


def microseconds(work: Workload, batch: int = 8) -> float:
    """The median of 21 batches, after one that lets cuDNN choose."""
    times = []
    for _ in range(22):
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(batch):
            work()
        stop.record()
        stop.synchronize()
        times.append(float(start.elapsed_time(stop)) * 1000 / batch)
    return statistics.median(times[1:])


def main(isokern: str, device: str = "cuda") -> None:
    with tempfile.NamedTemporaryFile(suffix=".json") as report:
        subprocess.run([isokern, "bench", "--device", device, "--filter", "nn/*", "--json", report.name], check=True)
        results = json.load(report)["benchmarks"]
    torch.backends.cudnn.benchmark = True
    print(f"\nPyTorch {torch.__version__} on {torch.cuda.get_device_name()}")
    print(f"{'workload':<20} {'isokern, us':>12} {'PyTorch, us':>12} {'ratio':>7}")
    for name, prepare in WORKLOADS.items():
        ours = next(result["us"] for result in results if f"/{name}/" in result["name"])
        with torch.inference_mode():
            theirs = microseconds(prepare())
        print(f"{name:<20} {ours:>12.1f} {theirs:>12.1f} {theirs / ours:>6.2f}x")


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
