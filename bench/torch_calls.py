"""The calls of `isokern bench --sweep`, in eager PyTorch. bench/sweep/draw.hpp describes their JSON.

A function is listed only if PyTorch has it as one call, or if it is a chain in isokern too. A chain whose name
ends in "-composed" is measured against PyTorch's one call.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch.nn import functional

Json = dict[str, Any]
Function = Callable[..., object]

TYPES = {
    "bool": torch.bool, "i8": torch.int8, "i16": torch.int16, "i32": torch.int32, "i64": torch.int64,
    "u8": torch.uint8, "u16": torch.uint16, "u32": torch.uint32, "u64": torch.uint64,
    "f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "f64": torch.float64,
    "c64": torch.complex64, "c128": torch.complex128,
}  # fmt: skip

SAME_NAME = """abs acos acosh add asin asinh atan atan2 atanh ceil copysign cos cosh erf erfc exp exp2 expm1 floor fmod
hypot less lgamma log log10 log1p log2 multiply nextafter pow rsqrt sigmoid sin sinh sqrt subtract tan tanh
trunc""".split()
SAME_ACTIVATION = """celu elu hardsigmoid hardswish hardtanh logsigmoid mish relu relu6 rrelu selu softplus softshrink
softsign tanhshrink""".split()

ELEMENTWISE: dict[str, Function] = {
    **{name: getattr(torch, name) for name in SAME_NAME},
    **{name: getattr(functional, name) for name in SAME_ACTIVATION},
    "rint": torch.round,
    "round": torch.round,
    "remainder": torch.remainder,
    "arg": torch.angle,
    "exp10": partial(torch.pow, 10),
    "leakyrelu": functional.leaky_relu,
    "gelu": partial(functional.gelu, approximate="tanh"),
    "swish": functional.silu,
    "trelu": lambda x: functional.threshold(x, 1, 0),
    "tanh_fast": torch.tanh,
    "sigmoid_fast": torch.sigmoid,
    "divide": lambda x, y: torch.div(x, y, rounding_mode=None if x.is_floating_point() or x.is_complex() else "trunc"),
    "negate": torch.neg,
    "scale": lambda x: x * 3,
    "min": torch.minimum,
    "max": torch.maximum,
    "clamp": lambda x: x.clamp(0, 1),
    "select": lambda x, y: torch.where(x > 0, x, y),
    "mod": torch.remainder,
    "floor_div": torch.floor_divide,
    "shift": torch.bitwise_right_shift,
    "xor": torch.bitwise_xor,
}


def make_operand(operand: Json, device: str) -> torch.Tensor:
    shape, view, axes, dtype = operand["shape"], operand["view"], operand["axes"], TYPES[operand["type"]]
    stored = [shape[axis] for axis in axes] if view == "transposed" else list(shape)
    if view in ("sliced", "strided", "broadcast"):
        extent = shape[axes[0]]
        stored[axes[0]] = {"sliced": extent + 3, "strided": 2 * extent, "broadcast": 1}[view]
    low, high = operand["low"], operand["high"]
    if dtype.is_floating_point or dtype.is_complex:
        x = torch.empty(stored, dtype=dtype, device=device).uniform_(low, high)
    else:
        x = torch.randint(int(low), int(high), stored, device=device).to(dtype)
    if view == "sorted":
        return x.sort().values
    if view == "transposed":
        return x.permute([axes.index(axis) for axis in range(len(axes))])
    if view == "sliced":
        return x.narrow(axes[0], 1, shape[axes[0]])
    if view == "strided":
        return x[(slice(None),) * axes[0] + (slice(None, None, 2),)]
    return x.expand(shape)


def gradient(x: torch.Tensor, y: torch.Tensor) -> object:
    with torch.enable_grad():
        leaf = x.detach().requires_grad_()
        return torch.autograd.grad((functional.silu(leaf) * y).sum(), leaf)


def product(x: torch.Tensor, axes: list[int]) -> object:
    """PyTorch multiplies along one axis at a time, or along all."""
    if len(axes) == x.dim():
        return x.prod()
    for axis in axes:
        x = x.prod(axis, keepdim=True)
    return x


def algorithms(call: Json, device: str) -> dict[str, Function]:
    dtype, shape, axes = TYPES[call["type"]], call["shape"], call["axes"]
    axis = axes[0] if axes else 0
    only_axis = axis if len(axes) == 1 else None

    def inexact(x: torch.Tensor) -> torch.Tensor:
        return x if dtype.is_floating_point or dtype.is_complex else x.double()

    def convolve(x: torch.Tensor, w: torch.Tensor, bias: torch.Tensor) -> object:
        return functional.conv2d(x, w, bias, call["stride"], w.shape[-1] // 2, groups=call["groups"]).relu_()

    def along(x: torch.Tensor, own: int, other: int) -> list[int]:
        return [own if k == axis else other for k in range(x.dim())]

    def sort_by_key(keys: torch.Tensor, values: torch.Tensor) -> object:
        return values.gather(axis, keys.sort(dim=axis, stable=True).indices)

    def segment_sum(x: torch.Tensor, offsets: torch.Tensor) -> object:
        return torch.segment_reduce(x, "sum", offsets=offsets, unsafe=True)

    @cache
    def matrix(values: torch.Tensor, columns: torch.Tensor) -> torch.Tensor:
        offsets = torch.arange(0, values.numel() + 1, values.shape[1], dtype=torch.int32, device=device)
        return torch.sparse_csr_tensor(offsets, columns.flatten(), values.flatten(), (len(values),) * 2)

    return {
        "compress": lambda x: x[x > 0],
        "flatnonzero": lambda x: (x > 0).flatten().nonzero(),
        "unique": lambda x: x.unique(),
        "searchsorted": lambda x, y: torch.searchsorted(y.sort().values, x),
        "top_k": lambda x: x.topk(min(10, (x.shape[axis] + 1) // 2), axis),
        "sort_by_key": sort_by_key,
        "take_along_axis": lambda x, indices: x.gather(axis, indices),
        "bincount": lambda x: x.flatten().bincount(minlength=100),
        "histogram": lambda x: x.histc(100, -1, 1),
        "segment_sum": segment_sum,
        "roll": lambda x: x.roll(3, axis),
        "tile": lambda x: x.tile(along(x, 2, 1)),
        "repeat": lambda x: x.repeat_interleave(2, axis),
        "pad": lambda x: functional.pad(x, [0, 0] * (x.dim() - 1 - axis) + [1, 2]),
        "flip": lambda x: x.flip(axis),
        "tril": lambda x: x.tril(),
        "diff": lambda x: x.diff(dim=axis),
        "log_softmax": lambda x: x.log_softmax(axis),
        "logsumexp": lambda x: x.logsumexp(axis),
        **{name: partial(getattr(torch.fft, name), dim=axis) for name in ("fft", "ifft", "rfft", "irfft")},
        "sparse": lambda values, columns, x: matrix(values, columns) @ x,
        "full": lambda: torch.ones(shape, dtype=dtype, device=device),
        "arange": lambda: torch.arange(shape[0], dtype=dtype, device=device),
        "uniform": lambda: torch.rand(shape, dtype=dtype, device=device),
        "normal": lambda: torch.randn(shape, dtype=dtype, device=device),
        "copy": lambda x: x.clone(memory_format=torch.contiguous_format),
        "cast": lambda x: x.to(dtype),
        "take": lambda x, indices: x.index_select(axis, indices),
        "concatenate": lambda x, y: torch.cat((x, y), axis),
        "sum": lambda x: x.sum(axes),
        "prod": lambda x: product(x, axes),
        "amin": lambda x: x.amin(axes),
        "amax": lambda x: x.amax(axes),
        "argmin": lambda x: x.argmin(only_axis),
        "argmax": lambda x: x.argmax(only_axis),
        "any": lambda x: x.any(axes),
        "all": lambda x: x.all(axes),
        "mean": lambda x: x.mean(axes, dtype=None if dtype.is_floating_point or dtype.is_complex else torch.float64),
        "var": lambda x: inexact(x).var(axes, correction=0),
        "stddev": lambda x: inexact(x).std(axes, correction=0),
        "norm": lambda x: torch.linalg.vector_norm(inexact(x), dim=axes),
        "dot": lambda x, y: x.reshape(-1).dot(y.reshape(-1)),
        "cumsum": lambda x: x.cumsum(axis),
        "cummax": lambda x: x.cummax(axis),
        "sort": lambda x: x.sort(axis),
        "argsort": lambda x: x.argsort(dim=axis, stable=True),
        "matmul": torch.matmul,
        "dense": lambda x, w, bias: functional.linear(x, w, bias).relu_(),
        "conv2d": convolve,
        "layer_norm": lambda x, gain, bias: functional.layer_norm(x, gain.shape, gain, bias),
        "softmax": lambda x: x.softmax(-1),
        "normalize": lambda x: functional.normalize(x, dim=-1),
        "blend": lambda x, y: 0.25 * x + 0.75 * y.tanh() * x,
        "grad": gradient,
    }


def prepare(call: Json, device: str) -> Callable[[], object] | None:
    """Makes the call's operands and runs it once. Gives None if PyTorch lacks the function for the type."""
    function = (ELEMENTWISE | algorithms(call, device)).get(call["function"].removesuffix("-composed"))
    if function is None:
        return None
    try:
        work = partial(function, *(make_operand(operand, device) for operand in call["operands"]))
        work()
    except RuntimeError as error:
        if not any(words in str(error).lower() for words in ("not implemented", "not support", "only support")):
            raise
        return None
    return work
