"""Runs seeded calls of selection, rearrangement, sparse products and Fourier transforms beside NumPy and SciPy.

Usage: library.py PROGRAM [SEEDS [PATTERN]]. `reference` runs SEEDS calls of each function that the regular expression
matches. With SEEDS so does every other device, and must give the same bits. Exits with 77 if there is no SciPy.
"""

import itertools
import re
import subprocess
import sys
import tempfile
import warnings
import zlib
from pathlib import Path

try:
    import numpy as np
    import scipy.fft
    import scipy.sparse
    import scipy.special
except ImportError:
    sys.exit(77)

warnings.simplefilter("ignore")
REAL = ["float32", "float64", "float16"]
NUMERIC = [*REAL, "int64", "uint8"]
ORDERED = [*NUMERIC, "bool"]
ALGEBRAIC = [*NUMERIC, "complex64"]
ANY = [*ALGEBRAIC, "bool"]
NORMS = ["backward", "ortho", "forward"]
CASES = {}


def case(types, rounds=False):
    """A case gives its operands, its numbers and the right results. If it `rounds`, those are near in norm."""
    return lambda function: CASES.setdefault(function.__name__.rstrip("_"), (function, types, rounds))[0]


class Draw:
    def __init__(self, name, seed, dtype):
        self.rng = np.random.default_rng([zlib.crc32(name.encode()), seed])
        self.dtype = np.dtype(dtype)

    def int(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def one_of(self, *choices):
        return choices[self.int(0, len(choices) - 1)]

    def shape(self, least=1, most=4, empty=True):
        shape = [self.one_of(1, 2, 3, 5) for _ in range(self.int(least, most))]
        if shape and self.int(0, 2):
            shape[self.int(0, len(shape) - 1)] = self.one_of(0 if empty else 4, 17, 64, 300, 5000 // np.prod(shape))
        return shape

    def array(self, shape=None, special=True, dtype=None, most=20, **ranks):
        """Small whole numbers, whose sums are exact. Some floats are special values."""
        dtype = np.dtype(dtype or self.dtype)
        shape = self.shape(**ranks) if shape is None else shape
        x = self.rng.integers(0 if dtype.kind in "ub" else -most, 2 if dtype.kind == "b" else most + 1, shape)
        x = np.array(x + 1j * self.rng.integers(-most, most, shape) if dtype.kind == "c" else x).astype(dtype)
        if special and dtype.kind == "f" and self.int(0, 1):
            odd = self.rng.choice([np.nan, np.inf, -np.inf, np.finfo(dtype).smallest_subnormal], shape)
            x = np.where(self.rng.random(shape) < 0.2, odd, x).astype(dtype)
        return x

    def axis(self, a):
        return self.int(-a.ndim, a.ndim - 1)

    def offsets(self, length):
        cuts = self.rng.integers(0, length + 1, self.one_of(0, 1, length // 40, length // 12, length))
        return np.sort([0, length, *(cuts // self.one_of(1, 1, 9))]).astype(np.int64)


def summed(dtype):
    return {"b": np.int64, "i": np.int64, "u": np.uint64}.get(dtype.kind, np.result_type(dtype, np.float32))


def padded(x, size, axis=0):
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, size - x.shape[axis])
    return np.pad(x, widths)


def order(a, axis, descending):
    """Stable, with NaNs last."""
    return np.argsort(-a.astype(np.float64) if descending else a, axis, kind="stable")


@case(ANY)
def compress(d):
    a = d.array(least=0)
    c = np.array(d.rng.random(a.shape) < d.one_of(0, 0.05, 0.5, 1))
    return dict(a=a, c=c), [], [a[c], np.flatnonzero(a), np.int64(np.count_nonzero(a))]


@case(ANY)
def compress_axis(d):
    a = d.array()
    axis = d.axis(a)
    c = d.array([a.shape[axis]], dtype=bool)
    kept, room = np.compress(c, a, axis), c.sum() + d.int(0, 2)
    return dict(a=a, c=c), [axis, room], [kept, padded(kept, room, axis), c.sum()]


@case(ANY)
def partition_by(d):
    a = d.array()
    c = d.array([len(a)], dtype=bool)
    return dict(a=a, c=c), [], [np.concatenate([a[c], a[~c]]), c.sum()]


@case(ANY)
def nonzero(d):
    a = d.array(most=1)
    return dict(a=a), [], np.nonzero(a)


@case(ORDERED)
def unique(d):
    a = d.array(least=0)
    values, counts = np.unique(a, return_counts=True, equal_nan=False)
    inverse = np.searchsorted(values, a.ravel())
    nans = np.isnan(a.ravel())
    inverse[nans] += np.arange(nans.sum())
    return dict(a=a), [], [np.unique(a), values, counts, inverse.reshape(a.shape)]


@case(ORDERED)
def unique_all(d):
    a = d.array()
    parts = np.unique(a, return_index=True, return_counts=True, equal_nan=False)
    room = len(parts[0]) + d.int(0, 2)
    return dict(a=a), [room], [*(padded(part, room) for part in parts), np.int64(len(parts[0]))]


@case(ORDERED)
def sort(d):
    a = d.array()
    places = order(a, axis := d.axis(a), True)
    return dict(a=a), [axis], [np.take_along_axis(a, places, axis), places]


@case(ORDERED)
def sort_by_key(d):
    a = d.array()
    w, i = d.array(a.shape, dtype="float32"), d.array(a.shape, dtype="int64")
    places = order(a, axis := d.axis(a), False)
    return dict(a=a, w=w, i=i), [axis], [np.take_along_axis(x, places, axis) for x in (a, w, i)]


@case(ORDERED)
def top_k(d):
    a = d.array()
    axis, descending = d.axis(a), d.int(0, 1)
    k = d.int(0, min(a.shape[axis], d.one_of(3, 30, 5000)))
    places = order(a, axis, descending).take(range(k), axis)
    return dict(a=a), [k, axis, descending], [np.take_along_axis(a, places, axis), places]


@case(ORDERED)
def partition(d):
    a = d.array(empty=False)
    axis = d.axis(a)
    return dict(a=a), [d.int(-1, a.shape[axis] - 1), axis], [np.sort(a, axis), order(a, axis, False)]


@case(ORDERED)
def searchsorted(d):
    a, b = d.array(least=0), np.sort(d.array([d.one_of(0, 1, 2, 7, 64, 999)]))
    return dict(a=a, b=b), [], [np.searchsorted(b, a), np.searchsorted(b, a, "right"), np.isin(a, b)]


@case(["int64", "uint8"])
def bincount(d):
    a = abs(d.array())
    w, least = d.array(a.shape, False, "float32"), d.int(0, 30)
    sums = np.bincount(a.ravel(), w.ravel(), least).astype(np.float32)
    return dict(a=a, w=w), [least], [np.bincount(a.ravel(), None, least), sums]


def edge_type(a):
    return np.result_type(a.dtype, np.float32) if a.dtype.kind == "f" else np.float64


@case(NUMERIC)
def histogram(d):
    a, bins = d.array(special=False), d.one_of(1, 4, 16)
    counts, edges = np.histogram(a.astype(edge_type(a)), bins)
    return dict(a=a), [bins], [counts, edges]


@case(NUMERIC)
def histogram_range(d):
    a, bins, first, last = d.array(), d.one_of(1, 7, 100, 3000), d.int(-9, 0), d.int(1, 15)
    w = d.array(a.shape, False, "float32")
    edges = np.linspace(first, last, bins + 1).astype(edge_type(a))
    sums = np.histogram(a[a == a].astype(edges.dtype), edges, weights=w[a == a])[0]
    return dict(a=a, w=w), [bins, first, last], [sums.astype(np.float32), edges]


@case(NUMERIC)
def histogram_edges(d):
    a = d.array()
    e = np.sort(d.array([d.int(2, 30)], False, edge_type(a)))
    return dict(a=a, e=e), [], [np.histogram(a[a == a].astype(e.dtype), e)[0]]


@case(ANY)
def take_along_axis(d):
    a = d.array(empty=False)
    axis = d.axis(a)
    shape = [d.int(0, 6) if k == axis % a.ndim else d.one_of(1, n, n) for k, n in enumerate(a.shape)]
    i = d.rng.integers(-a.shape[axis], a.shape[axis], shape)
    return dict(a=a, i=i), [axis], [np.take_along_axis(a, i, axis)]


@case(ANY)
def put(d):
    a = d.array(empty=False)
    i = d.rng.integers(-a.size, a.size, d.shape())
    np.put(changed := a.copy(), i, b := d.array(i.shape))
    return dict(a=a, i=i, b=b), [], [changed]


@case(ANY)
def put_along_axis(d):
    a = d.array(empty=False)
    axis = d.axis(a)
    i = d.rng.integers(0, a.shape[axis], [d.int(0, 4) if k == axis % a.ndim else n for k, n in enumerate(a.shape)])
    np.put_along_axis(changed := a.copy(), i, b := d.array(i.shape), axis)
    return dict(a=a, i=i, b=b), [axis], [changed]


def by_segment(function, a, offsets):
    return [function(a[first:end]) for first, end in itertools.pairwise(offsets)]


@case(ALGEBRAIC)
def segment_sum(d):
    a = d.array(d.one_of(None, [d.int(0, 9000)]), most=9)
    a[abs(a) < 0.5] = 0
    i, wide = d.offsets(len(a)), a.astype(summed(a.dtype))
    scans = by_segment(lambda x: x.cumsum(0), wide, i)
    return dict(a=a, i=i), [], [np.array(by_segment(lambda x: x.sum(0), wide, i)), np.concatenate(scans)]


@case(NUMERIC)
def segment_max(d):
    a = d.array()
    i, least = d.offsets(len(a)), -np.inf if a.dtype.kind == "f" else np.iinfo(a.dtype).min
    scans = by_segment(np.maximum.accumulate, a, i)
    return dict(a=a, i=i), [], [np.array(by_segment(lambda x: x.max(0, initial=least), a, i)), np.concatenate(scans)]


@case(ALGEBRAIC)
def reduce_by_key(d):
    a = d.array(special=False, empty=False)
    i = np.cumsum(d.rng.random(len(a)) < d.one_of(0.01, 0.3)) % 3
    starts, wide = np.flatnonzero(np.diff(i, prepend=-1)), a.astype(summed(a.dtype))
    scans = by_segment(lambda x: x.cumsum(0), wide, [*starts, len(a)])
    return dict(a=a, i=i), [], [i[starts], np.add.reduceat(wide, starts), np.concatenate(scans)]


@case(ANY)
def roll(d):
    a, shift = d.array(), d.int(-400, 400)
    axis = d.axis(a)
    shifted = [np.fft.fftshift(a), np.fft.ifftshift(a, axis)]
    return dict(a=a), [shift, axis], [np.roll(a, shift, axis), np.roll(a, shift), *shifted]


@case(ANY)
def tile(d):
    a, counts = d.array(least=0), [d.one_of(0, 1, 1, 2, 2, 3) for _ in range(d.int(1, 3))]
    return dict(a=a), counts, [np.tile(a, counts)]


@case(ANY)
def repeat(d):
    a, count = d.array(), d.int(0, 3)
    i = d.rng.integers(0, 4, a.shape[axis := d.axis(a)])
    return dict(a=a, i=i), [count, axis], [np.repeat(a, count, axis), np.repeat(a, count), np.repeat(a, i, axis)]


@case(ANY)
def pad(d):
    a, widths = d.array(most=3), [d.int(0, 2), d.int(0, 2)]
    return dict(a=a), widths, [np.pad(a, widths, constant_values=1)]


@case(ANY)
def pad_mode(d):
    a, widths, mode = d.array(d.shape(1, 2, False)), [d.int(0, 7), d.int(0, 7)], d.int(0, 3)
    # NumPy before 2.0 is wrong for unequal widths that are greater than the array.
    wide = np.pad(a, 60, ["edge", "reflect", "symmetric", "wrap"][mode])
    return dict(a=a), [*widths, mode], [wide[(slice(60 - widths[0], widths[1] - 60),) * a.ndim]]


@case(ANY)
def triangles(d):
    a, k = d.array(least=2), d.int(-3, 3)
    return dict(a=a), [k], [np.tril(a, k), np.triu(a, k), a.swapaxes(-1, -2), np.eye(*a.shape[:2], k, a.dtype)]


@case(ANY)
def diff(d):
    a, n = d.array(), d.int(0, 5)
    return dict(a=a), [n, axis := d.axis(a)], [np.diff(a, n, axis)]


@case(ANY)
def views(d):
    a = d.array([d.int(0, 3) for _ in range(d.int(1, 4))])
    p, q = d.axis(a), d.axis(a)
    moved = [a.squeeze(), np.expand_dims(a, p), np.moveaxis(a, p, q), np.flip(a), np.stack([a, a], q)]
    return dict(a=a), [p, q], [*moved, np.meshgrid(a, a[:2])[0], np.ones_like(a)]


@case(ANY)
def unstack(d):
    a = d.array([d.int(0, 3) for _ in range(d.int(1, 3))])
    return dict(a=a), [axis := d.axis(a)], list(np.moveaxis(a, axis, 0))


@case(ALGEBRAIC, rounds=True)
def sign(d):
    a = d.array()
    return dict(a=a), [], [np.where(a == 0, 0, a / abs(a)) if a.dtype.kind == "c" else np.sign(a), a * a]


@case(ALGEBRAIC)
def cumprod(d):
    a = d.array([d.int(0, 20), 3], False, most=1)
    return dict(a=a), [axis := d.axis(a)], [np.cumprod(a.astype(summed(a.dtype)), axis)]


@case(["float32", "int64", "complex64"])
def tensordot(d):
    inner = [d.int(0, 4) for _ in range(d.int(0, 2))]
    a, b = d.array(d.shape(0, 2) + inner, False), d.array(inner + [d.int(0, 4)] * d.int(0, 2), False)
    return dict(a=a, b=b), [len(inner)], [np.tensordot(a, b, len(inner))]


@case(ALGEBRAIC)
def vecdot(d):
    a = d.array(special=False)
    b = d.array(a.shape[d.int(0, a.ndim - 1) :], False)
    axis = d.int(-b.ndim, -1)
    return dict(a=a, b=b), [axis], [(a.astype(summed(a.dtype)).conj() * b).sum(axis)]


@case(REAL)
def linspace(d):
    first, last, n, endpoint = d.int(-50, 50), d.int(-50, 50), d.one_of(0, 1, 2, 11, 100), d.int(0, 1)
    frequencies = [np.fft.fftfreq(n + 1, 0.3), np.fft.rfftfreq(n + 1, 0.3)]
    made = [np.linspace(first / 7, last / 7, n, bool(endpoint)), *frequencies]
    return dict(a=d.array([])), [first, last, n, endpoint], [x.astype(d.dtype) for x in made]


@case(NUMERIC)
def arange(d):
    numbers = [d.int(0, 200), d.int(0, 200), d.one_of(-7, -1, 1, 3, 500)]
    return dict(a=d.array([])), numbers, [np.arange(*numbers).astype(d.dtype)]


def logits(d, **ranks):
    """SciPy has no limit at +infinity."""
    a = d.array(**ranks)
    return np.where(a == np.inf, 90, a * 3).astype(a.dtype)


@case(REAL, rounds=True)
def softmax(d):
    a = logits(d, empty=False)
    axis = d.axis(a)
    logarithms = scipy.special.log_softmax(a.astype(np.longdouble), axis)
    return dict(a=a), [axis], [np.exp(logarithms).astype(a.dtype), logarithms.astype(a.dtype)]


@case(REAL, rounds=True)
def logsumexp(d):
    a = d.array()
    axes = tuple(k for k in range(a.ndim) if d.int(0, 1))
    return dict(a=a), axes, [np.log(np.exp(a.astype(np.float64)).sum(axes)).astype(a.dtype)]


@case(REAL, rounds=True)
def logaddexp(d):
    a = logits(d)
    return dict(a=a, b=(b := d.array(a.shape))), [], [np.logaddexp(a, b), (1 / a.astype(np.float64)).astype(a.dtype)]


def coordinates(d):
    shape = d.one_of(0, 1, 7, 90), d.one_of(1, 6, 3000)
    count = d.one_of(0, 5, 400, 6000) if shape[0] else 0
    rows = (d.rng.random(count) ** d.one_of(1, 9) * shape[0]).astype(np.int64)
    b = d.array([shape[1], *d.one_of([], [], [0], [3], [9])], False, most=3)
    return shape, rows, d.rng.integers(0, shape[1], count), d.array([count], False, most=3), b


@case(["float32", "float64", "int64", "complex64"])
def sparse(d):
    shape, i, j, a, b = coordinates(d)
    m = scipy.sparse.coo_matrix((a, (i, j)), shape).tocsr()
    dense, arrays = m.toarray(), [m.indptr.astype(np.int32), m.indices.astype(np.int32), m.data]
    return dict(a=a, b=b, i=i, j=j), shape, [*arrays, dense @ b, dense.T, dense.diagonal(), (dense @ b).T]


@case(["float32", "float16", "int64"])
def from_csr(d):
    shape, i, j, a, b = coordinates(d)
    offsets = np.searchsorted(np.sort(i), np.arange(shape[0] + 1))
    dense = scipy.sparse.csr_matrix((a.astype(np.float64), j, offsets), shape).toarray()
    return dict(a=a, b=b, i=offsets, j=j), shape, [(dense @ b).astype(a.dtype), np.nonzero(dense)[1].astype(np.int32)]


def transforms(d, *functions):
    smooth = int(np.prod([d.one_of(1, 2, 2, 3, 4, 5, 7, 11) for _ in range(4)]))
    length = d.one_of(d.int(2, 40), d.int(2, 600), 2 ** d.int(1, 14), smooth, smooth, d.one_of(4099, 9000, 8198))
    shape = [d.one_of(0, 1, 1, 2, 3, 3, 5, 9, 18) if length < 2000 else d.int(1, 2) for _ in range(d.int(0, 2))]
    shape.insert(axis := d.int(0, len(shape)), length)
    a, norm, n = d.array(shape, False), d.int(0, 2), d.one_of(0, 0, 0, length + 3, length - 1)
    return dict(a=a), [norm, axis, n], [spectrum(f, a, n=n or None, axis=axis, norm=NORMS[norm]) for f in functions]


def spectrum(function, a, **options):
    exact = function(a.astype(np.clongdouble if a.dtype.kind == "c" else np.longdouble), **options)
    real = edge_type(a.real)
    return exact.astype(np.result_type(real, np.complex64) if exact.dtype.kind == "c" else real)


@case(["complex64", "float64", "complex64", "uint8", "float16"], rounds=True)
def fft(d):
    return transforms(d, scipy.fft.fft, scipy.fft.ifft)


@case(["float32", "float64"], rounds=True)
def rfft(d):
    return transforms(d, scipy.fft.rfft)


@case(["complex64", "float64", "complex64"], rounds=True)
def irfft(d):
    return transforms(d, scipy.fft.irfft)


def transforms_of_axes(d, *functions):
    a = d.array([d.one_of(2, 3, 8, 12, 37) for _ in range(d.int(2, 3))], False)
    axes, norm = d.rng.permutation(a.ndim)[: d.int(2, 3)].tolist(), d.int(0, 2)
    return dict(a=a), [norm, *axes], [spectrum(f, a, axes=axes, norm=NORMS[norm]) for f in functions]


@case(["complex64", "float64"], rounds=True)
def fftn(d):
    return transforms_of_axes(d, scipy.fft.fftn, scipy.fft.irfftn)


@case(["float32", "int64"], rounds=True)
def rfftn(d):
    return transforms_of_axes(d, scipy.fft.rfftn)


def difference(got, right, rounds):
    if got.shape != right.shape or got.dtype != right.dtype:
        return f"is {got.dtype} {got.shape}, not {right.dtype} {right.shape}"
    finite = np.isfinite(right) if rounds and got.dtype.kind in "fc" else np.zeros(got.shape, bool)
    if not np.array_equal(got[~finite], right[~finite], equal_nan=got.dtype.kind in "fc"):
        return f"is {got}, not {right}"
    if finite.any():
        x, y = got[finite].astype(np.complex128), right[finite].astype(np.complex128)
        if not np.linalg.norm(x - y) <= 4 * np.finfo(got.dtype).eps * np.linalg.norm(y):
            return f"has the relative error {np.linalg.norm(x - y) / np.linalg.norm(y)}"
    return None


def main(program, seeds=None, pattern=""):
    failures = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        process = subprocess.Popen([program, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        others = [device for device in process.stdout.readline().split() if device != "reference"]
        for function, (draw, types, rounds) in CASES.items():
            for seed in range(int(seeds or 7) if re.search(pattern, function) else 0):
                dtype = types[seed % len(types)]
                operands, numbers, right = draw(Draw(function, seed, dtype))
                (np.savez_compressed if seed % 2 else np.savez)(folder / "in.npz", **operands)
                first = None
                for device in ["reference", *(others if seeds else ["cpu"] * (seed == 0))]:
                    print(device, function, dtype, (seed + seed // 7) % 4, *numbers, file=process.stdin, flush=True)
                    faults = [answer := process.stdout.readline().strip() or "crashed"]
                    if answer == "ok":
                        got = list(np.load(folder / "out.npz").values())
                        first = first or got
                        faults = [difference(x, np.asarray(y), rounds) for x, y in zip(got, right, strict=True)]
                        faults += [difference(x, y, False) for x, y in zip(got, first, strict=True)]
                    for k, fault in enumerate(faults):
                        if fault:
                            failures += 1
                            call = f"{function} {seed} {dtype} {operands['a'].shape} {numbers}"
                            print(f"{call} on {device}: {k} {fault:.300}", flush=True)
        process.stdin.close()
        return process.wait() or failures > 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
