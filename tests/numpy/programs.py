"""Runs seeded random programs of the array library, against NumPy and between devices.

Usage: programs.py MODULE [FIRST END]. `reference` runs every seed. With FIRST and END so does every other device;
without them, only a sample, since each program costs several compilations. Exits with 77 if there is no NumPy.
"""

import ctypes
import os
import random
import sys

try:
    import numpy as np
except ImportError:
    sys.exit(77)

TYPES = [np.dtype(name) for name in "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()]


class Program:
    """Steps, and NumPy's value after them. Floats hold small whole numbers until a last step that rounds."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.steps = []
        self.exact = True
        rank = seed % 9
        shape = [self.random.choice([1, 2, 2, 3, 5][: 5 if rank < 5 else 4]) for _ in range(rank)]
        if 0 < rank < 4 and self.random.random() < 0.5:
            shape[self.random.randrange(rank)] = self.random.choice([0, 17, 65, 300, 600])
        self.value = self.push(TYPES[seed % len(TYPES)], shape)
        for _ in range(self.random.randint(2, 6)):
            if self.exact and self.value.size < 5000:
                self.random.choice([self.view, self.view, self.combine, self.algorithm])()

    def push(self, dtype, shape):
        """An array, seen through a view that undoes how it is laid out."""
        rng = np.random.default_rng(self.random.getrandbits(32))
        values = rng.integers(0, 2, shape) if dtype.kind == "b" else rng.integers(-100, 100, shape)
        if dtype.kind in "fc":
            values = rng.integers(-4, 5, shape) + (1j * rng.integers(-4, 5, shape) if dtype.kind == "c" else 0)
        values = np.asarray(values).astype(dtype)
        order = self.random.sample(range(len(shape)), len(shape))
        self.steps += [("push", values.transpose(order).copy()), ("permute", np.argsort(order))]
        return values

    def step(self, name, numbers, value):
        self.steps.append((name, numbers))
        self.value = np.asarray(value)
        # Past this, a float could round in the next step.
        if self.value.dtype.kind in "fc" and self.value.size > 0:
            self.exact = self.exact and np.abs(self.value).max() <= (100 if self.value.dtype == "f2" else 1000)

    def axis(self):
        return self.random.randrange(-self.value.ndim, self.value.ndim)

    def view(self):
        a, pick = self.value, self.random
        kind = pick.choice(["reshape", "broadcast", "eval"] + ["permute", "flip", "slice", "at"] * (a.ndim > 0))
        if kind == "eval":
            self.step(kind, [], a)
        elif kind == "reshape":
            shape = pick.choice([[a.size], pick.sample(a.shape, a.ndim)])
            self.step(kind, shape, a.reshape(shape))
        elif kind == "broadcast":
            shape = [2] * (a.ndim < 8) + [3 if n == 1 else n for n in a.shape]
            self.step(kind, shape, np.broadcast_to(a, shape))
        elif kind == "permute":
            order = pick.sample(range(a.ndim), a.ndim)
            self.step(kind, order, a.transpose(order))
        else:
            axis = self.axis()
            n = a.shape[axis]
            if kind == "slice":
                bounds = pick.choice([[0, n, 2], [-1, -n - 1, -2], [1, n + 5, 1], [n // 2, n, 1], [-2, 0, -1]])
                self.step(kind, [axis] + bounds, a.take(np.arange(n)[slice(*bounds)], axis))
            elif kind == "at" and n > 0:
                index = pick.randrange(-n, n)
                self.step(kind, [axis, index], a.take(index, axis))
            else:
                self.step("flip", [axis], np.flip(a, axis))

    def combine(self):
        a, pick = self.value, self.random
        kinds = ["equal"] + ["concatenate"] * (a.ndim > 0)
        kinds += (["add", "multiply"] * 2 + ["matmul"] * 3 * (a.ndim > 0)) * (a.dtype.kind != "b")
        kind = pick.choice(kinds + ["maximum"] * (a.dtype.kind in "iuf"))
        if kind == "concatenate":
            axis, shape = self.axis(), list(a.shape)
            shape[axis] = pick.randrange(4)
            self.step(kind, [axis], np.concatenate([a, self.push(a.dtype, shape)], axis))
        elif kind == "matmul":
            batch = [pick.choice([1, n]) for n in a.shape[:-2]]
            b = self.push(a.dtype, pick.choice([[a.shape[-1]], batch + [a.shape[-1], pick.choice([1, 3, 20])]]))
            wide = "f4" if a.dtype == "f2" else a.dtype
            self.step(kind, [], np.asarray(a.astype(wide) @ b.astype(wide)).astype(a.dtype))
        else:
            b = self.push(a.dtype, [pick.choice([1, n]) for n in a.shape[pick.randint(0, a.ndim) :]])
            self.step(kind, [], getattr(np, kind)(a, b))

    def algorithm(self):
        a, pick = self.value, self.random
        kinds = ["sum", "sum", "mean", "any"] + ["sin"] * (a.dtype.kind in "fc")
        if a.ndim > 0:
            kinds += ["cumsum", "take"] + ["amin", "argmax", "sort", "argsort"] * (a.dtype.kind != "c" and a.size > 0)
        kind = pick.choice(kinds)
        axes = tuple(pick.sample(range(a.ndim), pick.randint(0, a.ndim)))
        axis = self.axis() if a.ndim > 0 else 0
        wide = a.astype("f4") if a.dtype == "f2" else a
        if kind in ("sum", "any", "amin"):
            self.step(kind, axes, getattr(np, kind)(wide if kind == "sum" else a, axes))
        elif kind == "cumsum":
            self.step(kind, [axis], np.cumsum(wide, axis))
        elif kind == "take":
            n = a.shape[axis]
            places = [pick.randrange(-n, n) for _ in range(3 if n > 0 else 0)]
            self.step(kind, [axis] + places, a.take(np.array(places, "i8"), axis))
        elif kind in ("argmax", "sort", "argsort"):
            if a.dtype.kind == "f":  # NumPy takes -0 and +0 as equal, so make every zero +0
                self.steps.append(("push", np.zeros((), a.dtype)))
                self.step("add", [], a)
            self.step(kind, [axis], getattr(np, kind)(a, axis, **({} if kind == "argmax" else {"kind": "stable"})))
        elif a.size > 0:
            value = np.mean(wide, axes, keepdims=True) if kind == "mean" else np.sin(a / a.dtype.type(64))
            self.step(kind, axes, np.asarray(value).astype(a.dtype) if kind == "sin" else value)
            self.exact = False


def call(function, *arguments):
    function.restype = ctypes.c_char_p
    message = function(*arguments)
    if message is not None:
        raise AssertionError(message.decode())


def numbers(values):
    return (ctypes.c_int64 * len(values))(*map(int, values)), ctypes.c_int64(len(values))


def described(array):
    return ctypes.c_int64(TYPES.index(array.dtype)), *numbers(array.shape), ctypes.c_void_p(array.ctypes.data)


def run(module, program, device):
    for name, operand in program.steps:
        if name == "push":
            call(module.programs_push, device.encode(), *described(operand))
        else:
            call(module.programs_step, name.encode(), *numbers(operand))
    result = np.empty(program.value.shape, program.value.dtype)
    call(module.programs_pop, *described(result))
    return result


def check(module, program, devices):
    got = run(module, program, "reference")
    if program.exact or got.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, program.value)
    else:
        scale = np.abs(program.value).max(initial=1)
        np.testing.assert_allclose(got, program.value, rtol=0, atol=8 * float(np.finfo(got.dtype).eps * scale))
    for device in devices:
        assert run(module, program, device).tobytes() == got.tobytes(), f"{device} differs from reference"


def main():
    module = ctypes.CDLL(os.path.abspath(sys.argv[1]))
    module.programs_devices.restype = ctypes.c_char_p
    devices = module.programs_devices().decode().split()[1:]
    seeds = range(*map(int, sys.argv[2:])) if len(sys.argv) > 2 else range(500)
    failures = 0
    for seed in seeds:
        with np.errstate(all="ignore"):
            program = Program(seed)
        chosen = [d for d in devices if len(sys.argv) > 2 or seed % (11 if d == "cpu" else 29) == 0]
        try:
            check(module, program, chosen)
        except AssertionError as error:
            failures += 1
            steps = [(name, (x.dtype.name, x.shape) if name == "push" else list(x)) for name, x in program.steps]
            print(f"seed {seed}: {steps}\n{error}")
    print(f"{len(seeds)} programs, {failures} failed; devices: reference", *devices)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
