"""Checks DLPack, .npy files and printing against NumPy, and DLPack against PyTorch on the CPU and on CUDA.

Usage: exchange.py MODULE, the shared module built from exchange.cpp. A library that cannot be imported is skipped.
Exits with 1 after a failure, and with 77 if everything was skipped.
"""

import ctypes
import gc
import importlib
import io
import itertools
import os
import pathlib
import sys
import tempfile
import unittest
import weakref
from ctypes import c_bool, c_char_p, c_int64, c_void_p, py_object


def optional(name):
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


np = optional("numpy")
torch = optional("torch")

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64", "complex64", "complex128"]
DTYPES = ["bool", *INTEGERS, *FLOATS]

# A capsule points to its name, so these must stay alive. Each pair is indexed by whether the tensor is versioned.
FRESH = (b"dltensor", b"dltensor_versioned")
USED = (b"used_dltensor", b"used_dltensor_versioned")
capsule_new = ctypes.PYFUNCTYPE(py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
capsule_rename = ctypes.PYFUNCTYPE(ctypes.c_int, py_object, c_char_p)(("PyCapsule_SetName", ctypes.pythonapi))

SIGNATURES = {
    "take": (c_void_p, c_char_p, c_void_p, c_bool),
    "give": (c_void_p, c_void_p, c_bool),
    "load": (c_void_p, c_char_p, c_char_p, c_char_p),
    "save": (None, c_void_p, c_char_p),
    "text": (c_char_p, c_void_p),
    "device": (c_char_p, c_void_p),
    "writable": (c_bool, c_void_p),
    "copy": (c_void_p, c_void_p),
    "add_positions": (None, c_void_p),
    "drop": (None, c_void_p),
    "synchronize": (None, c_char_p),
    "stream": (c_void_p, c_char_p),
    "bytes_in_use": (c_int64, c_char_p),
}
module = None


class Refused(Exception):
    """What isokern threw."""


def call(name, *arguments):
    function = getattr(module, "exchange_" + name)
    function.restype, *function.argtypes = SIGNATURES[name]
    result = function(*(os.fsencode(x) if isinstance(x, (str, os.PathLike)) else x for x in arguments))
    if module.exchange_error():
        raise Refused(module.exchange_error().decode())
    return result.decode() if isinstance(result, bytes) else result


class Array:
    """An ik::Array. As a DLPack producer it gives only the struct that `versioned` names."""

    def __init__(self, handle, versioned=False):
        self._as_parameter_ = c_void_p(handle)
        self.versioned = versioned

    def __del__(self):
        call("drop", self)

    def __dlpack_device__(self):
        backend, _, ordinal = call("device", self).partition(":")
        return {"cpu": 1, "reference": 1, "cuda": 2, "hip": 10}[backend], int(ordinal or 0)

    def __dlpack__(self, max_version=None, **_):
        if (max_version is not None) != self.versioned:
            raise TypeError("the other struct was asked for")
        return capsule_new(call("give", self, self.versioned), FRESH[self.versioned], None)


def take(tensor, versioned=False, dtype=None, **options):
    if versioned:
        options["max_version"] = (1, 0)
    capsule = tensor.__dlpack__(**options)
    dtype = dtype or str(tensor.dtype).removeprefix("torch.")
    array = Array(call("take", dtype, capsule_pointer(capsule, FRESH[versioned]), versioned), versioned)
    capsule_rename(capsule, USED[versioned])
    return array


def at_least(library, *version):
    return library is not None and tuple(int(part) for part in library.__version__.split(".")[:2]) >= version


def random_bits(rng, dtype, shape):
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.5)
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer(rng.bytes(size), dtype).reshape(shape).copy()


def views_of(a):
    """Of an array of shape (4, 5, 6). An ellipsis keeps one element an array."""
    return [a, a[1:3, 2:, ::2], a[2].T, a[:, 1, 1], a[1, 2, 3, ...], a[:0], a[:, None, 3:4]]


class Sharing:
    """What every DLPack partner must pass. A subclass has library, device, structs, dtypes, make and address."""

    def take(self, tensor, versioned=False, dtype=None):
        return take(tensor, versioned, dtype)

    def views(self, a):
        return views_of(a)

    def test_every_type_and_view_goes_there_and_back_in_place(self):
        for versioned, dtype in itertools.product(self.structs, self.dtypes):
            for k, view in enumerate(self.views(self.make(dtype))):
                with self.subTest(versioned=versioned, dtype=dtype, view=k):
                    array = self.take(view, versioned)
                    self.assertIn(call("device", array), self.device)
                    back = self.library.from_dlpack(array)
                    self.assertEqual((back.dtype, back.shape, back.tolist()), (view.dtype, view.shape, view.tolist()))
                    if 0 not in view.shape:
                        self.assertEqual(self.address(back), self.address(view))
                    # A copy is made by isokern's own reading of the strides.
                    copy = Array(call("copy", array), versioned)
                    self.assertEqual(self.library.from_dlpack(copy).tolist(), view.tolist())

    def test_a_kernel_writes_the_partners_memory(self):
        for versioned in self.structs:
            for view in self.views(self.make("float32")):
                before = view.reshape(-1).tolist()
                array = self.take(view, versioned)
                call("add_positions", array)
                call("synchronize", call("device", array))
                self.assertEqual(view.reshape(-1).tolist(), [x + k for k, x in enumerate(before)])

    def test_an_export_holds_its_memory_until_the_partner_is_done(self):
        for versioned in self.structs:
            source = self.take(self.make("float32"), versioned)
            device = call("device", source)
            before = call("bytes_in_use", device)
            theirs = self.library.from_dlpack(Array(call("copy", source), versioned))
            self.assertGreater(call("bytes_in_use", device), before)
            self.assertEqual(theirs.tolist(), self.make("float32").tolist())
            del theirs
            gc.collect()
            self.assertEqual(call("bytes_in_use", device), before)

    def test_another_type_is_refused(self):
        for versioned in self.structs:
            with self.assertRaisesRegex(Refused, "expected elements of double, got float"):
                self.take(self.make("float32"), versioned, "float64")


@unittest.skipUnless(at_least(np, 1, 23), "no NumPy with DLPack")
class NumPySharing(Sharing, unittest.TestCase):
    library = np
    device = ("cpu", "reference")
    structs = [False, True] if at_least(np, 2, 1) else [False]
    dtypes = DTYPES if at_least(np, 1, 25) else DTYPES[1:]

    def make(self, dtype):
        return np.arange(120).reshape(4, 5, 6).astype(dtype)

    def address(self, a):
        return a.ctypes.data

    def views(self, a):
        return views_of(a) + [a[::-1, :, ::-2]]

    def test_an_import_holds_one_reference_and_a_refusal_none(self):
        for versioned in self.structs:
            a = self.make("float32")
            before = sys.getrefcount(a)
            with self.assertRaises(Refused):
                take(a, versioned, "int32")
            self.assertEqual(sys.getrefcount(a), before)
            array = take(a, versioned)
            self.assertEqual(sys.getrefcount(a), before + 1)
            watch = weakref.ref(a)
            del a
            self.assertIsNotNone(watch())
            del array
            self.assertIsNone(watch())

    @unittest.skipUnless(at_least(np, 2, 3), "this NumPy does not keep the read-only flag")
    def test_the_read_only_flag_goes_both_ways(self):
        for writable in (False, True):
            a = self.make("float32")
            a.flags.writeable = writable
            array = take(a, versioned=True)
            self.assertEqual(call("writable", array), writable)
            self.assertEqual(np.from_dlpack(array).flags.writeable, writable)


@unittest.skipUnless(torch, "no PyTorch")
class TorchSharing(Sharing, unittest.TestCase):
    library = torch
    device = ("cpu", "reference")
    structs = [False, True] if at_least(torch, 2, 9) else [False]
    dtypes = [dtype for dtype in [*DTYPES, "bfloat16"] if hasattr(torch, dtype)]

    def make(self, dtype):
        return torch.arange(120).reshape(4, 5, 6).to(getattr(torch, dtype)).to(self.device[0])

    def address(self, a):
        return a.data_ptr()


@unittest.skipUnless(torch and torch.cuda.is_available() and torch.version.cuda, "no PyTorch with a CUDA device")
class TorchCudaSharing(TorchSharing):
    device = ("cuda:0",)

    def take(self, tensor, versioned=False, dtype=None):
        return take(tensor, versioned, dtype, stream=call("stream", "cuda:0"))

    def test_work_on_a_side_stream_is_ordered_in_both_directions(self):
        count = 1 << 22
        call("add_positions", self.take(torch.zeros(count, device="cuda:0")))  # compiling it would hide a race
        for versioned in self.structs:
            with torch.cuda.stream(torch.cuda.Stream()):
                tensor = torch.zeros(count, device="cuda:0")
                for _ in range(2000):
                    tensor += 1
                array = self.take(tensor, versioned)
                for _ in range(2):
                    call("add_positions", array)
                result = torch.from_dlpack(array)
                self.assertTrue(torch.equal(result, 2000 + 2 * torch.arange(count, device="cuda:0").float()))

    def test_an_import_holds_the_tensor_until_it_is_dropped(self):
        for versioned in self.structs:
            before = torch.cuda.memory_allocated()
            array = self.take(torch.zeros(1 << 20, device="cuda:0"), versioned)
            call("add_positions", array)
            self.assertGreater(torch.cuda.memory_allocated(), before)
            del array
            self.assertEqual(torch.cuda.memory_allocated(), before)

    def test_pinned_memory_is_shared(self):
        for versioned in self.structs:
            tensor = torch.zeros(5).pin_memory()
            array = take(tensor, versioned)
            call("add_positions", array)
            call("synchronize", call("device", array))
            self.assertEqual(tensor.tolist(), [0, 1, 2, 3, 4])


@unittest.skipUnless(np, "no NumPy")
class WithFiles(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.path = pathlib.Path(folder.name, "a.npy")
        self.rng = np.random.default_rng(20)

    def load(self, a, version=None):
        with open(self.path, "wb") as file:
            np.lib.format.write_array(file, a, version)
        return Array(call("load", a.dtype.name, self.path, "cpu"))


class Files(WithFiles):
    def check_saved(self, array, expected):
        """The file must be NumPy's own, byte for byte."""
        call("save", array, self.path)
        numpys = io.BytesIO()
        np.save(numpys, expected.copy(order="C"))
        self.assertTrue(self.path.read_bytes() == numpys.getvalue())
        self.assertEqual(np.load(self.path).shape, expected.shape)

    def test_every_type_order_and_version(self):
        shapes = [(), (0,), (3, 0, 2), (7,), (3, 4), (2, 1, 3, 5), (1,) * 30 + (2, 3)]
        for case in itertools.product(DTYPES, shapes, "<>", "CF", [(1, 0), (2, 0), (3, 0)]):
            dtype, shape, endian, order, version = case
            with self.subTest(case):
                a = random_bits(self.rng, dtype, shape)
                stored = a.astype(a.dtype.newbyteorder(endian), order=order)
                self.check_saved(self.load(stored, version), a)

    def test_arrays_larger_than_the_buffer(self):
        for shape, order in itertools.product([(1500, 1501), (2, 3, 1100000), (1100000, 2)], "CF"):
            with self.subTest(shape=shape, order=order):
                a = random_bits(self.rng, "int64", shape)
                self.check_saved(self.load(a.astype(">i8", order=order)), a)

    @unittest.skipUnless(at_least(np, 1, 23), "no NumPy with DLPack")
    def test_views_are_saved(self):
        a = random_bits(self.rng, "complex64", (4, 5, 6))
        for view in [*views_of(a), a[::-1, :, ::-2], random_bits(self.rng, "int32", (2000, 1500)).T]:
            self.check_saved(take(view), view)

    def test_what_is_no_array_of_numbers_is_named(self):
        for cause, write in [
            ("Python objects", lambda file: np.save(file, np.array([{}, 1], object))),
            ("structured", lambda file: np.save(file, np.zeros(3, [("x", "f4"), ("y", "i2", 3)]))),
            ("strings", lambda file: np.save(file, np.array(["one"]))),
            ("dates", lambda file: np.save(file, np.zeros(3, "M8[s]"))),
            ("npz", lambda file: np.savez(file, a=np.zeros(3))),
            ("npz", lambda file: np.savez_compressed(file, a=np.zeros(3))),
            ("got double", lambda file: np.save(file, np.zeros(3))),
        ]:
            with open(self.path, "wb") as file:
                write(file)
            with self.assertRaisesRegex(Refused, cause):
                call("load", "float32", self.path, "cpu")


class Printing(WithFiles):
    maxDiff = None

    def prints_differently_in_old_numpy(self, a):
        """Before 2.3, narrow floats went over to exponents as late as doubles, and met 1e-4 as a double."""
        if at_least(np, 2, 3) or a.dtype.name not in ("float16", "float32", "complex64"):
            return False
        limit, old_limit = 1e3 if a.dtype == "float16" else 1e6, 1e8 if a.ndim else 1e16
        for part in (a.real, a.imag):
            sizes = np.abs(part[np.isfinite(part) & (part != 0)]).astype(float)
            if (sizes == float(part.dtype.type(1e-4))).any() or ((sizes >= limit) & (sizes < old_limit)).any():
                return True
        return False

    def check(self, arrays):
        compared = 0
        with np.errstate(all="ignore"):
            for a in arrays:
                if not self.prints_differently_in_old_numpy(a):
                    self.assertEqual(call("text", self.load(a)), str(a), f"{a.dtype} {a.shape}")
                    compared += 1
        self.assertGreater(compared, 100)

    def random_reals(self, shape):
        rng = self.rng
        x = rng.uniform(1, 10, shape) * 10.0 ** rng.integers(0, rng.choice([1, 2, 3, 12]), shape)
        x = np.round(x, rng.choice([0, 1, 3, 15])) * 10.0 ** rng.choice([0, 0, 0, -1, -3, -4, -5, 2, 5, 7, -40, 99])
        x = np.where(rng.random(shape) < rng.choice([0, 0.3]), -x, x)
        special = rng.choice([0.0, -0.0, np.nan, np.inf, -np.inf], shape)
        return np.where(rng.random(shape) < rng.choice([0, 0, 0.2, 1]), special, x)

    def random_array(self, dtype, shape):
        a = random_bits(self.rng, dtype, shape)
        if dtype in INTEGERS:
            a >>= a.dtype.type(self.rng.integers(8 * a.itemsize))
        elif dtype in FLOATS and self.rng.random() < 0.9:
            a.real = self.random_reals(shape)
            if a.dtype.kind == "c":
                a.imag = self.random_reals(shape)
        return a

    def test_random_arrays(self):
        shapes = [(), (), (1,), (2,), (5,), (40,), (3, 4), (2, 30), (2, 3, 2), (2, 1, 2, 9), (0,), (2, 0)]
        self.check(self.random_array(*case) for case in itertools.product(DTYPES + FLOATS * 3, shapes * 12))

    def test_long_and_deep_arrays(self):
        shapes = [(1000,), (1001,), (6, 200), (7, 200), (200, 6), (11, 12, 13), (40, 2, 40), (7, 7, 7, 3), (2,) * 10]
        shapes += [(1,) * 30 + (2, 9), (1,) * 31 + (1001,)]
        self.check(self.random_array(*case) for case in itertools.product(DTYPES, shapes))

    def test_values_at_the_thresholds(self):
        def cases():
            for dtype, power in itertools.product(FLOATS[:3], [-5, -4, -3, 0, 3, 6, 8, 15, 16, 22, 23]):
                exact = np.array(10.0**power, dtype)
                for x in (exact, *np.nextafter(exact[None], np.array([0, np.inf], dtype))):
                    yield from (np.array(x), np.array([x]), np.array([1, x], dtype))

        self.check(cases())

    def test_powers_of_two_and_halves(self):
        def cases():
            for dtype in FLOATS[:3]:
                info = np.finfo(dtype)
                for power in range(info.minexp - info.nmant, info.maxexp):
                    x = np.array(2.0**power, dtype)
                    yield from (x, np.array([x, 1.2345678e-5], dtype))
            halves = np.arange(1 << 15, dtype="uint16").view("float16")
            yield from halves.reshape(-1, 64)
            yield from (np.array(x) for x in halves[::37])

        self.check(cases())


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    module = ctypes.CDLL(os.path.abspath(sys.argv.pop(1)))
    module.exchange_error.restype = c_char_p
    outcome = unittest.main(exit=False, verbosity=2).result
    sys.exit(1 if not outcome.wasSuccessful() else 77 if np is None and torch is None else 0)
