"""Compares activations, convolutions and gradients with PyTorch's, which it computes in double, on a GPU if it has one.

usage: compare.py ISOKERN_TORCH_RESULTS DEVICE...
"""

import subprocess
import sys
import tempfile
from pathlib import Path

try:
    import numpy as np
    import torch
    from torch.nn import functional as F
except ImportError:
    print("PyTorch is not installed")
    sys.exit(77)

PLACE = "cuda" if torch.cuda.is_available() else "cpu"
# Relative to the largest element of an array; for an activation, to 1 + |value|.
TOLERANCES = {"f64": 1e-12, "f32": 3e-6, "f16": 4e-3}

ACTIVATIONS = {
    **{name: getattr(F, name) for name in "hardtanh relu relu6 elu selu celu softsign logsigmoid mish".split()},
    **{name: getattr(F, name) for name in "tanhshrink softshrink".split()},
    "sigmoid": torch.sigmoid,
    # PyTorch's own two have a float's 1/6.
    "hardsigmoid": lambda x: F.relu6(x + 3) / 6,
    "hardswish": lambda x: x * F.relu6(x + 3) / 6,
    "leakyrelu": F.leaky_relu,
    "rrelu": lambda x: F.leaky_relu(x, 0.125 + 0x6627E8 / 2**24 * 5 / 24),
    "gelu": lambda x: F.gelu(x, approximate="tanh"),
    "swish": F.silu,
    "softplus": lambda x: F.softplus(x, threshold=200),
    "logcosh": lambda x: torch.log(torch.cosh(x)),
    "trelu": lambda x: F.threshold(x, 1, 0),
    "lisht": lambda x: x * torch.tanh(x),
    "tanh_fast": torch.tanh,
    "sigmoid_fast": torch.sigmoid,
}
LOOSER = {"rrelu": 1e-7, "tanh_fast": 2e-6, "sigmoid_fast": 1e-6}


def make_inputs():
    """Every number is a half, so that all types start from the same."""
    random = np.random.default_rng(8)
    shapes = {"images": (3, 6, 33, 40), "filters": (12, 6, 3, 3), "half_filters": (12, 3, 4, 2), "bias": (12,)}
    shapes |= {"batch": (2500, 5), "w1": (12, 5), "w2": (3, 12), "re": (4, 6), "im": (4, 6)}
    inputs = {name: random.uniform(-1, 1, shape) for name, shape in shapes.items()}
    # The corners but hardswish's, where PyTorch's own releases differ.
    inputs["points"] = np.concatenate([random.normal(0, 4, 2000), [0, 0.5, -0.5, 1, -1, 6, 11, -11, 50, 100, -100]])
    inputs = {name: values.astype(np.float16).astype(np.float64) for name, values in inputs.items()}
    inputs["points"][abs(inputs["points"]) == 3] = 2
    inputs["z"] = inputs.pop("re") + 1j * inputs.pop("im")
    inputs["z"][0] = 0
    return inputs


def expectations(inputs):
    """By name, without the type."""
    expected = {}

    def tensors(names):
        return [torch.tensor(inputs[name], device=PLACE, requires_grad=True) for name in names.split()]

    def differentiate(name, names, function):
        arrays = tensors(names)
        value = expected[f"{name}.value"] = function(*arrays)
        for k, gradient in enumerate(torch.autograd.grad(value, arrays)):
            expected[f"{name}.gradient{k}"] = gradient

    def convolution(name, names, **options):
        expected[f"{name}.result"] = F.silu(F.conv2d(*tensors(names), **options))
        differentiate(name, names, lambda *a: F.silu(F.conv2d(*a, **options)).square().sum() / 256)

    def network(x, w1, bias, w2):
        return F.linear(ACTIVATIONS["gelu"](F.linear(x, w1, bias)), w2).square().sum() / 256

    def reductions(a, b):
        spread = a.flip(1)[1:9:2].var(correction=0)
        return ((b @ a).cumsum(1).amax(0) * (1 + a / 4).prod(0)).sum() + spread * b.norm()

    def functions(x):
        terms = (9 * x).lgamma() * x.erf() + x.atan2(x.flip(0)) * (1.5 + x) ** x
        return (terms - torch.maximum(x.asinh(), x.tan())).sum()

    def of_complex(z):
        return (z.tanh() @ z.conj().T).imag.sum() + (z.abs() * (z.exp() / (z + 3)).real).mean()

    for name, function in ACTIVATIONS.items():
        (x,) = tensors("points")
        y = function(x)
        expected[name] = torch.stack([y, *torch.autograd.grad(y.sum(), x)])
    convolution("padded", "images filters bias", padding=1)
    convolution("grouped", "images half_filters bias", stride=(2, 3), padding=(2, 1), dilation=(1, 2), groups=2)
    differentiate("network", "batch w1 bias w2", network)
    differentiate("reductions", "w1 w2", reductions)
    differentiate("functions", "w1", functions)
    # PyTorch's pow with an array of exponents gives NaN at 0.
    differentiate("powers", "z", lambda z: sum((z[:, k] ** k).abs().square().sum() for k in range(6)))
    differentiate("complex", "z", of_complex)
    return {name: value.detach().resolve_conj().cpu().numpy() for name, value in expected.items()}


def main(program, *devices):
    inputs = make_inputs()
    expected = expectations(inputs)
    failures = 0
    for device in devices:
        with tempfile.TemporaryDirectory() as folder:
            for name, values in inputs.items():
                np.save(f"{folder}/in.{name}.npy", values)
            subprocess.run([program, folder, device], check=True)
            results = {tuple(path.stem.split(".", 2)[1:]): np.load(path) for path in Path(folder).glob("out.*")}
        assert {name for kind, name in results if kind == "f64"} == set(expected)
        worst = dict.fromkeys(TOLERANCES, 0.0)
        for (kind, name), got in sorted(results.items()):
            want = expected[name]
            assert got.shape == want.shape, name
            error = np.max(abs(got - want) / (1 + abs(want) if name in ACTIVATIONS else abs(want).max()))
            if not error <= max(TOLERANCES[kind], LOOSER.get(name, 0)):
                print(f"FAILED on {device}: {kind} {name} is off by {error:.2e}")
                failures += 1
            if name not in LOOSER:
                worst[kind] = max(worst[kind], error)
        errors = ", ".join(f"{kind} {error:.1e}" for kind, error in worst.items())
        print(f"{device}: {len(results)} arrays beside PyTorch {torch.__version__} on {PLACE}; worst errors: {errors}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
