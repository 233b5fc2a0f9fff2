"""Times PyTorch, torch.compile and CuPy on the workloads that `isokern bench --json` has just measured on this GPU.

If that was a sweep, it times the same calls in eager PyTorch, and the device may be cpu.

usage: peers.py BENCH.json [DEVICE]
"""

import importlib.util
import json
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
import torch_calls
from torch.nn import functional

Workload = Callable[[], object]
Shape = tuple[int, ...]

LINE, SQUARE, NARROW, CUBE = (2**28,), (2**14, 2**14), (2**26, 4), (640, 640, 640)


def noise(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.rand(shape, dtype=dtype, device="cuda") - 0.5


@dataclass
class OnArrays:
    """Functions of arrays with the given shapes. CuPy's takes the module first, and is needed only if it differs."""

    shapes: list[Shape]
    with_torch: Callable[..., object]
    with_cupy: Callable[..., object] | None = None
    compiles: bool = True  # False where torch.compile would only call the same library

    def entrants(self) -> dict[str, Workload]:
        arrays = [noise(*shape) for shape in self.shapes]
        found: dict[str, Workload] = {"PyTorch": partial(self.with_torch, *arrays)}
        if self.compiles:
            found["torch.compile"] = partial(torch.compile(self.with_torch, dynamic=False), *arrays)
        if importlib.util.find_spec("cupy"):
            cupy = importlib.import_module("cupy")
            function = partial(self.with_cupy, cupy) if self.with_cupy else self.with_torch
            found["CuPy"] = partial(function, *map(cupy.from_dlpack, arrays))
        return found


def heat_step(u: Any) -> Any:
    inside, low, high = slice(1, -1), slice(None, -2), slice(2, None)
    here = u[inside, inside, inside]
    around = u[inside, inside, low] + u[inside, inside, high] + u[inside, low, inside] + u[inside, high, inside]
    return here + 0.125 * (around + u[low, inside, inside] + u[high, inside, inside] - 6 * here)


ORDER = (5, 3, 1, 4, 0, 2)

ON_ARRAYS = {
    "fill": OnArrays([LINE], lambda x: torch.full_like(x, 1.4), lambda cp, x: cp.full_like(x, 1.4)),
    "triad/linear/rank1": OnArrays([LINE] * 2, lambda x, y: torch.add(x, y, alpha=1.4), lambda cp, x, y: x + 1.4 * y),
    "exp": OnArrays([LINE], lambda x: x.exp() - 1.4, lambda cp, x: cp.exp(x) - 1.4),
    "swish": OnArrays([LINE], lambda x: functional.silu(x), lambda cp, x: x / (1 + cp.exp(-x))),
    "transpose/linear": OnArrays([SQUARE], lambda x: x.T.contiguous(), lambda cp, x: cp.ascontiguousarray(x.T)),
    "permute": OnArrays(
        [(24, 20, 28, 30, 22, 26)],
        lambda x: x.permute(ORDER).contiguous(),
        lambda cp, x: cp.ascontiguousarray(x.transpose(ORDER)),
    ),
    "stencil": OnArrays([CUBE], heat_step),
    "arrays/sum/rank1": OnArrays([LINE], lambda x: x.sum()),
    "arrays/dot": OnArrays([LINE] * 2, lambda x, y: x.dot(y), compiles=False),
    "arrays/sum/square/axis0": OnArrays([SQUARE], lambda x: x.sum(0)),
    "arrays/sum/square/axis1": OnArrays([SQUARE], lambda x: x.sum(1)),
    "arrays/sum/narrow/axis0": OnArrays([NARROW], lambda x: x.sum(0)),
    "arrays/sum/narrow/axis1": OnArrays([NARROW], lambda x: x.sum(1)),
    "arrays/scan": OnArrays([LINE], lambda x: x.cumsum(0), compiles=False),
    "arrays/sort": OnArrays([(2**26,)], lambda x: x.sort(), lambda cp, x: cp.sort(x), compiles=False),
    "arrays/matmul": OnArrays([(4096, 4096)] * 2, lambda x, y: x @ y, compiles=False),
    "arrays/matmul/vectors": OnArrays([(2**24,)] * 2, lambda x, y: x @ y, compiles=False),
    "arrays/matmul/long": OnArrays([(64, 2**18), (2**18, 64)], lambda x, y: x @ y, compiles=False),
    "arrays/matmul/matrix-vector": OnArrays([(8192, 8192), (8192,)], lambda x, y: x @ y, compiles=False),
    "arrays/matmul/vector-matrix": OnArrays([(8192,), (8192, 8192)], lambda x, y: x @ y, compiles=False),
    "arrays/var": OnArrays([(2**26,)], lambda x: x.var(correction=0), lambda cp, x: x.var(), compiles=False),
    "arrays/argmax": OnArrays([(2**26,)], lambda x: x.argmax(), compiles=False),
    "library/sum_item": OnArrays([(10_000,)], lambda x: x.sum().item(), compiles=False),
}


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


def histogram() -> Workload:
    return partial(torch.histc, torch.randint(256, (2**26,), dtype=torch.int32, device="cuda"), 256, 0, 256)


def square_product(side: int, dtype: torch.dtype, precision: str = "highest") -> Workload:
    a, b = noise(side, side, dtype=dtype), noise(side, side, dtype=dtype)

    def multiply() -> torch.Tensor:
        torch.set_float32_matmul_precision(precision)
        c = a @ b
        torch.set_float32_matmul_precision("highest")
        return c

    return multiply


IN_PYTORCH_ALONE: dict[str, Callable[[], Workload]] = {
    "arrays/uniform": lambda: partial(torch.rand, 2**26, device="cuda"),
    "arrays/normal": lambda: partial(torch.randn, 2**26, device="cuda"),
    "products/1000": partial(square_product, 1000, torch.float32),
    "products/f32": partial(square_product, 4096, torch.float32),
    "products/f64": partial(square_product, 4096, torch.float64),
    "products/f32/fast": partial(square_product, 4096, torch.float32, "high"),
    "products/f16/fast": partial(square_product, 4096, torch.float16),
    "products/bf16/fast": partial(square_product, 4096, torch.bfloat16),
    "library/histogram": histogram,
    "nn/conv/1-to-1": partial(convolution, 32, 1, 1024, 1),
    "nn/conv/3-to-32": partial(convolution, 64, 3, 224, 32),
    "nn/conv/64-to-64": partial(convolution, 64, 64, 56, 64),
    "nn/conv/64-to-64/fast": partial(convolution, 64, 64, 56, 64),
    "nn/softmax": lambda: partial(torch.softmax, noise(2**16, 1024), -1),
    "nn/logsumexp": lambda: partial(torch.logsumexp, noise(2**16, 1024), -1),
    "nn/layer-norm": lambda: partial(functional.layer_norm, noise(2**16, 1024), (1024,)),
    "nn/batch/fast": partial(closures, 1),
    "nn/4-4-1": small_network,
    "nn/closure": partial(closures, 1),
    "nn/two-closures": partial(closures, 2),
}


def microseconds(work: Workload, batches: int = 11, batch_us: float = 10_000, on_gpu: bool = True) -> float:
    """The median over the batches, once the library has compiled and chosen; or the best of 2 long calls."""

    def timed(batch: int) -> float:
        if not on_gpu:
            before = time.perf_counter()
            for _ in range(batch):
                work()
            return (time.perf_counter() - before) * 1e6 / batch
        start, stop = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        for _ in range(batch):
            work()
        stop.record()
        stop.synchronize()
        return float(start.elapsed_time(stop)) * 1000 / batch

    first = timed(1)
    if first > 100_000:
        return min(first, timed(1))
    batch = max(1, round(batch_us / (timed(2) if first < batch_us else first)))
    return statistics.median(timed(batch) for _ in range(batches))


def compare_sweep(runs: dict[str, dict[str, Any]], context: dict[str, str], device: str) -> None:
    on_gpu = device != "cpu"
    where = torch.cuda.get_device_name() if on_gpu else f"{torch.get_num_threads()} threads"
    print(f"PyTorch {torch.__version__} on {where}: isokern's us, PyTorch's, and its time over isokern's")
    rows = []
    for name, run in runs.items():
        with torch.no_grad():
            work = torch_calls.prepare(json.loads(context[f"isokern_call:{name}"]), "cuda" if on_gpu else "cpu")
            theirs = microseconds(work, 5, 4000, on_gpu) if work else None
        cells = f"{theirs:>10.1f} {theirs / run['us']:>6.2f}x" if theirs else f"{'not in PyTorch':>18}"
        row = f"{name:<32}{run['us']:>10.1f} {cells}  {run['label']}"
        print(row, flush=True)
        if theirs:
            rows.append((theirs / run["us"], row))
    if rows:
        mean, slow = statistics.geometric_mean(ratio for ratio, _ in rows), sum(ratio < 0.5 for ratio, _ in rows)
        seed = context["isokern_sweep"]
        print(f"\nOver {len(rows)} calls of seed {seed}, the geometric mean is {mean:.2f}x, ", end="")
        print(f"and {slow} are below 0.5x. The worst:", *(row for _, row in sorted(rows)[:10]), sep="\n")


def main(report: str, device: str = "cuda:0") -> None:
    with open(report) as file:
        saved = json.load(file)
    measured = {run["name"].split("/iterations")[0]: run for run in saved["benchmarks"] if "us" in run}
    runs = {name.removeprefix(f"{device}/"): run for name, run in measured.items() if name.startswith(f"{device}/")}
    for name in [name for name, run in runs.items() if "doubt" in run]:
        print(f"{name}: isokern's time is in doubt, so it is left out")
        del runs[name]
    if runs and "isokern_sweep" in saved["context"]:
        return compare_sweep(runs, saved["context"], device)
    names = [name for name in [*ON_ARRAYS, *IN_PYTORCH_ALONE] if name in runs]
    if not names:
        sys.exit(f"{report} has no workload for {device}; make it with `isokern bench --device {device} --json FILE`")

    torch.backends.cudnn.benchmark = True
    peers = ["PyTorch", "torch.compile", "CuPy"]
    print(f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}: us, and each one's time over isokern's")
    print(f"{'workload':<28}{'isokern':>9}" + "".join(f"{peer:>20}" for peer in peers))
    for name in names:
        with torch.inference_mode():
            entrants = ON_ARRAYS[name].entrants() if name in ON_ARRAYS else {"PyTorch": IN_PYTORCH_ALONE[name]()}
            times = {peer: microseconds(work) for peer, work in entrants.items()}
        own = runs[name]["us"]
        cells = [f"{times[peer]:.1f} {times[peer] / own:6.2f}x" if peer in times else "" for peer in peers]
        print(f"{name:<28}{own:>9.1f}" + "".join(f"{cell:>20}" for cell in cells), flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    main(*sys.argv[1:])
