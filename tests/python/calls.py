"""Calls the functions of module.cpp with the arrays of each library that is installed: calls.py FOLDER_OF_MODULE."""

import gc
import importlib
import importlib.util
import os
import subprocess
import sys
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_array_equal

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
torch, cupy, jax = (
    importlib.import_module(name) if importlib.util.find_spec(name) else None for name in ("torch", "cupy", "jax")
)
sys.path.insert(0, sys.argv.pop(1))
calls = importlib.import_module("isokern_calls")

HAS_CUDA = torch is not None and torch.cuda.is_available()
VALUES = np.arange(12, dtype=np.float32).reshape(3, 4) - 3


class AnyLibrary:
    """What holds for each library. A subclass says how to make its arrays, and to read them."""

    backend = "cpu"

    def test_a_result_is_an_array_of_the_callers_library_and_type(self):
        for dtype in (np.float32, np.int32, np.float16, np.complex64):
            x = self.array(VALUES.astype(dtype))
            y = calls.doubled(x)
            self.assertIs(type(y), type(x))
            self.assertEqual(y.dtype, x.dtype)
            assert_array_equal(self.host(y), 2 * VALUES)

    def test_an_argument_is_not_copied(self):
        x = self.array(VALUES)
        self.assertEqual(calls.address(x), self.address(x))
        self.assertTrue(calls.device(x).startswith(self.backend))
        self.assertIs(calls.same(x), x)

    def test_any_shape_and_strides_pass(self):
        for view in (lambda a: a.T, lambda a: a[1:, ::2], lambda a: a[:0], lambda a: a[1, 2, ...], lambda a: a[None]):
            assert_array_equal(self.host(calls.doubled(view(self.array(VALUES)))), 2 * view(VALUES))
        assert_array_equal(self.host(calls.transposed(self.array(VALUES))), VALUES.T)
        assert_array_equal(self.host(calls.flipped(self.array(VALUES))), VALUES[::-1])

    def test_tuples_lists_and_none_pass(self):
        x = self.array(VALUES)
        total, positive, (copy, same) = calls.summary(x)
        self.assertEqual(total, VALUES.sum())
        assert_array_equal(self.host(positive), VALUES > 0)
        assert_array_equal(self.host(copy), VALUES)
        self.assertIs(same, x)
        self.assertIs(calls.either(x, None), x)
        assert_array_equal(self.host(calls.biased(x)), VALUES)
        assert_array_equal(self.host(calls.biased(x, bias=x)), 2 * VALUES)
        assert_array_equal(self.host(calls.joined([x, x])), np.concatenate([VALUES, VALUES]))

    def test_a_view_and_a_kept_array_outlive_the_callers_name(self):
        view = calls.transposed(self.array(VALUES))
        calls.keep(self.array(VALUES))
        gc.collect()
        others = [self.array(np.zeros_like(VALUES)) for _ in range(8)]
        assert_array_equal(self.host(view), VALUES.T)
        assert_array_equal(self.host(self.take(calls.release())), VALUES)
        self.assertIsNone(calls.release())
        del others

    def test_mistakes_are_exceptions_with_their_messages(self):
        x = self.array(VALUES)
        with self.assertRaisesRegex(TypeError, "doubled.*argument 1.*float or double or.*got int16"):
            calls.doubled(self.array(VALUES.astype(np.int16)))
        with self.assertRaisesRegex(TypeError, "argument 2.*type list"):
            calls.biased(x, [1.0])
        with self.assertRaisesRegex(ValueError, r"module.cpp:\d+.*\(3, 4\).*\(4, 3\)"):
            calls.biased(x, self.array(VALUES.T.copy()))
        with self.assertRaises(MemoryError):
            calls.huge(x)
        assert_array_equal(self.host(calls.doubled(x)), 2 * VALUES)


class Writable(AnyLibrary):
    def test_a_write_reaches_the_callers_array(self):
        y = self.array(VALUES)
        self.assertIsNone(calls.axpy(y=y[:, 1], x=self.array(VALUES[:, 0].copy()), a=2))
        expected = VALUES.copy()
        expected[:, 1] += 2 * VALUES[:, 0]
        assert_array_equal(self.host(y), expected)

    def test_arguments_may_overlap(self):
        x = self.array(VALUES.ravel())
        calls.axpy(1, x[:-1], x[1:])
        assert_array_equal(self.host(x)[1:], VALUES.ravel()[1:] + VALUES.ravel()[:-1])

    def test_a_stale_expression_of_an_argument_is_refused(self):
        with self.assertRaisesRegex(RuntimeError, "written since"):
            calls.stale(self.array(VALUES))

    def test_a_view_shares_the_callers_memory(self):
        x = self.array(VALUES)
        self.assertEqual(self.address(calls.transposed(x)), self.address(x))

    def test_a_kernels_failure_is_raised_by_its_call(self):
        x = self.array(VALUES)
        with self.assertRaisesRegex(RuntimeError, r"module.cpp:\d+.*99"):
            calls.gather(x, self.array(np.array([0, 99])))
        assert_array_equal(self.host(calls.gather(x, self.array(np.array([11, 0])))), [8, -3])


class NumPy(Writable, unittest.TestCase):
    array, host, take = staticmethod(np.array), staticmethod(np.asarray), staticmethod(np.asarray)

    def address(self, x):
        return x.ctypes.data

    def test_a_read_only_array_is_read_and_not_written(self):
        x = np.broadcast_to(VALUES[0], (3, 4))
        assert_array_equal(calls.doubled(x), 2 * x)
        y = VALUES.copy()
        y.flags.writeable = False
        with self.assertRaisesRegex((RuntimeError, ValueError), "read-only"):
            calls.axpy(1, x, y)
        assert_array_equal(y, VALUES)
        self.assertFalse(calls.transposed(y).flags.writeable)

    def test_a_number_has_the_type_of_the_chosen_overload(self):
        self.assertEqual(calls.scaled(np.ones(1), 0.1)[0], 0.1)
        self.assertEqual(calls.scaled(np.ones(1, np.float32), 0.1)[0], np.float32(0.1))
        self.assertEqual(calls.scaled(np.ones(1, np.int64), 2**60 + 1)[0], 2**60 + 1)
        with self.assertRaisesRegex(TypeError, "argument 2.*got 0.5"):
            calls.scaled(np.ones(1, np.int64), 0.5)

    def test_what_dlpack_would_lose_is_refused(self):
        with self.assertRaisesRegex(TypeError, "argument 1.*mask"):
            calls.doubled(np.ma.array(VALUES, mask=VALUES > 0))
        with self.assertRaisesRegex(TypeError, "argument 1.*byte order"):
            calls.doubled(VALUES.astype(">f4"))

    def test_a_program_ends_while_daemon_threads_call(self):
        program = """
import threading, time, numpy, isokern_calls
def work():
    while True: isokern_calls.doubled(numpy.ones(9))
isokern_calls.doubled(numpy.ones(9))
for _ in range(3): threading.Thread(target=work, daemon=True).start()
time.sleep(0.2)
"""
        subprocess.run([sys.executable, "-c", program], cwd=os.path.dirname(calls.__file__), check=True, timeout=60)

    def test_negative_strides_pass(self):
        assert_array_equal(calls.doubled(VALUES[::-1, ::-2]), 2 * VALUES[::-1, ::-2])

    def test_an_argument_is_released(self):
        x = VALUES.copy()
        alive = weakref.ref(x)
        y = calls.doubled(x)
        with self.assertRaises(ValueError):
            calls.biased(x, x.T)
        del x
        self.assertIsNone(alive())
        assert_array_equal(y, 2 * VALUES)

    def test_a_missing_file_is_an_os_error(self):
        with self.assertRaisesRegex(OSError, "absent.npy"):
            calls.load("absent.npy")

    @unittest.skipIf(HAS_CUDA, "the default device is a GPU")
    def test_a_function_of_no_array_gives_numpys(self):
        assert_array_equal(calls.ramp(3), [0, 1, 2])

    def test_a_python_object_passes_by_reference(self):
        self.assertEqual(calls.shifted(np.ones(2, np.float32), {"by": 2}).tolist(), [3, 3])

    def test_the_gil_is_released(self):
        with ThreadPoolExecutor(2) as threads:
            self.assertEqual(list(threads.map(calls.meet, [VALUES, VALUES])), [True, True])

    def test_threads_call_at_once(self):
        with ThreadPoolExecutor(4) as threads:
            for k, y in enumerate(threads.map(lambda k: calls.doubled(VALUES + k), range(400))):
                assert_array_equal(y, 2 * (VALUES + k))


@unittest.skipIf(torch is None, "PyTorch is not installed")
class Torch(Writable, unittest.TestCase):
    def array(self, values):
        return torch.tensor(values, device=self.backend)

    def host(self, x):
        return x.cpu().numpy()

    def take(self, x):
        return torch.from_dlpack(x)

    def address(self, x):
        return x.data_ptr()

    def test_what_dlpack_would_lose_is_refused(self):
        x = self.array(VALUES).requires_grad_()
        with self.assertRaisesRegex(TypeError, "requires a gradient"):
            calls.doubled(x)
        with torch.no_grad():
            assert_array_equal(self.host(calls.doubled(x)), 2 * VALUES)
        with self.assertRaisesRegex(TypeError, "resolve_conj"):
            calls.doubled(self.array(VALUES * np.complex64(1j)).conj())
        with self.assertRaisesRegex(TypeError, "argument 2.*requires a gradient"):
            calls.scaled(x.detach(), x[0, 0])
        with self.assertRaisesRegex(TypeError, "argument 1.*cannot share"):
            calls.doubled(x.detach().to_sparse())
        with torch.autograd.forward_ad.dual_level(), self.assertRaisesRegex(TypeError, "tangent"):
            calls.doubled(torch.autograd.forward_ad.make_dual(x.detach(), x.detach()))

    def test_a_trace_is_refused_unless_it_sees_an_operator(self):
        from torch.fx.experimental.proxy_tensor import make_fx

        x = self.array(VALUES)
        for trace in (torch.jit.trace, lambda function, x: make_fx(function)(x)):
            with self.assertRaisesRegex(TypeError, "custom_op"):
                trace(lambda x: calls.doubled(x), x)
        name = f"calls::doubled_on_{self.backend}"
        operator = torch.library.custom_op(name, calls.doubled, mutates_args=(), schema="(Tensor x) -> Tensor")
        assert_array_equal(self.host(make_fx(lambda x: operator(x))(x)(x + 1)), 2 * (VALUES + 1))

    def test_a_gradient_of_zeros_passes(self):
        assert_array_equal(self.host(calls.doubled(torch._efficientzerotensor(3, device=self.backend))), [0, 0, 0])


class OnStreams:
    """Slow work of the library, of isokern and of the library again, on streams that the default one does not order."""

    backend = "cuda"

    def test_work_is_ordered_on_the_current_stream(self):
        streams = [self.stream(), self.stream()]
        results = []
        for k in range(40):
            with streams[k % 2]:
                x = self.array(np.zeros(1 << 16, np.float32))
                self.delay()
                x += k
                y = calls.count_up(x, 100_000)
                del x
                results.append(y * 2)
                del y
        torch.cuda.synchronize()
        for k, result in enumerate(results):
            assert_array_equal(self.host(result), 2 * (k + 100_000))

    def test_a_call_does_not_wait(self):
        x = self.array(np.zeros(1 << 16, np.float32))
        torch.cuda.synchronize()
        with self.stream():
            calls.count_up(x, 16_000_000)
            torch.cuda.synchronize()
            y = calls.count_up(x, 16_000_000)
            self.assertFalse(self.is_idle())
            assert_array_equal(self.host(y), 16_000_000)

    def test_an_array_of_the_host_is_refused_beside_it(self):
        with self.assertRaisesRegex((RuntimeError, ValueError), "cuda:0.*cpu|cpu.*cuda:0"):
            calls.biased(self.array(VALUES), VALUES)


@unittest.skipUnless(HAS_CUDA, "PyTorch has no GPU")
class TorchOnGpu(OnStreams, Torch):
    def stream(self):
        return torch.cuda.stream(torch.cuda.Stream())

    def delay(self):
        torch.cuda._sleep(2_000_000)

    def is_idle(self):
        return torch.cuda.current_stream().query()

    def test_a_capture_is_refused(self):
        x = self.array(VALUES)
        with torch.cuda.graph(torch.cuda.CUDAGraph()), self.assertRaisesRegex(RuntimeError, "captured"):
            calls.doubled(x + 1)


@unittest.skipUnless(HAS_CUDA and cupy, "CuPy has no GPU")
class CuPy(OnStreams, Writable, unittest.TestCase):
    def array(self, values):
        return cupy.array(values)

    def host(self, x):
        return x.get()

    def take(self, x):
        return cupy.from_dlpack(x)

    def address(self, x):
        return x.data.ptr

    def stream(self):
        return cupy.cuda.Stream(non_blocking=True)

    def delay(self):
        cupy.sort(cupy.zeros(1 << 23))

    def is_idle(self):
        return cupy.cuda.get_current_stream().done


@unittest.skipIf(jax is None, "JAX is not installed")
class Jax(AnyLibrary, unittest.TestCase):
    backend = "cuda" if HAS_CUDA else "cpu"
    host = staticmethod(np.asarray)

    def array(self, values):
        return jax.numpy.array(values)

    def take(self, x):
        return jax.numpy.from_dlpack(x)

    def address(self, x):
        return x.unsafe_buffer_pointer()

    def test_a_tracer_is_refused(self):
        with self.assertRaisesRegex(TypeError, "pure_callback"):
            jax.jit(lambda x: calls.doubled(x))(VALUES)

    def test_an_array_is_not_written(self):
        x = self.array(VALUES)
        with self.assertRaisesRegex((RuntimeError, ValueError), "read-only"):
            calls.axpy(1, x, x)
        assert_array_equal(x, VALUES)


if __name__ == "__main__":
    unittest.main()
