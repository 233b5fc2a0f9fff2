// Baselines from CUB, cuBLAS, OpenBLAS and OpenMP. None of these libraries is needed to build isokern: each is compiled
// against or opened when a benchmark asks for it.
#include "bench/baselines/baseline.hpp"

#include <isokern/error.hpp>

#include "backends/common/shared_library.hpp"
#include "backends/cpu/compiler.hpp"

namespace isokern::bench {
namespace {

using detail::SharedLibrary;
using Function = void(float* out, const float* x, const float* y, int64_t n, void* context);

constexpr const char* cuda_source = R"c(#include <cublas_v2.h>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#define FUNCTION(name) extern "C" void baseline_##name(float* out, const float* x, const float* y, long n, cudaStream_t stream)
template <class Call> void with_scratch(Call call) {
  static void* scratch;
  static size_t room;
  size_t bytes = 0;
  call(nullptr, bytes);
  if (bytes > room) cudaFree(scratch), cudaMalloc(&scratch, room = bytes);
  call(scratch, bytes);
}
cublasHandle_t blas(cudaStream_t stream, cublasPointerMode_t scalars) {
  static cublasHandle_t handle;
  static cudaStream_t last;
  if (!handle) cublasCreate(&handle);  // its default math has no TF32
  if (stream != last) cublasSetStream(handle, last = stream);
  cublasSetPointerMode(handle, scalars);
  return handle;
}
FUNCTION(sum) { with_scratch([&](void* p, size_t& b) { cub::DeviceReduce::Sum(p, b, x, out, int(n), stream); }); }
FUNCTION(scan) { with_scratch([&](void* p, size_t& b) { cub::DeviceScan::InclusiveSum(p, b, x, out, int(n), stream); }); }
FUNCTION(sort) { with_scratch([&](void* p, size_t& b) { cub::DeviceRadixSort::SortKeys(p, b, x, out, int(n), 0, 32, stream); }); }
FUNCTION(dot) { cublasSdot(blas(stream, CUBLAS_POINTER_MODE_DEVICE), n, x, 1, y, 1, out); }
FUNCTION(matmul) {
  const float one = 1, zero = 0;
  cublasSgemm(blas(stream, CUBLAS_POINTER_MODE_HOST), CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, y, n, x, n, &zero, out, n);
}
)c";

// `simd` lets the compiler vectorise a float sum, which a plain reduction clause does not.
constexpr const char* openmp_source = R"c(
#define FUNCTION(name) void baseline_##name(float* out, const float* x, const float* y, long n, const int* threads)
#define TOTAL(term) float s = 0; _Pragma("omp parallel for simd reduction(+ : s) num_threads(*threads)") for (long i = 0; i < n; ++i) s += term; *out = s;
FUNCTION(sum) { TOTAL(x[i]) }
FUNCTION(dot) { TOTAL(x[i] * y[i]) }
#define AXES(name, count) \
  FUNCTION(name##0) { \
    const long columns = count; \
    for (long k = 0; k < columns; ++k) out[k] = 0; \
    _Pragma("omp parallel for reduction(+ : out[:columns]) num_threads(*threads)") \
    for (long j = 0; j < n / columns; ++j) for (long k = 0; k < columns; ++k) out[k] += x[j * columns + k]; \
  } \
  FUNCTION(name##1) { \
    const long columns = count; \
    _Pragma("omp parallel for num_threads(*threads)") for (long j = 0; j < n / columns; ++j) { \
      float s = 0; \
      _Pragma("omp simd reduction(+ : s) if(columns > 4)") for (long k = 0; k < columns; ++k) s += x[j * columns + k]; \
      out[j] = s; \
    } \
  }
AXES(square, 1L << __builtin_ctzl(n) / 2)
AXES(narrow, 4)
)c";

/// The library that `load` gives on the first call, or null if that throws DeviceError. The library is never closed,
/// since its threads would be left without their code.
template <class Load>
const SharedLibrary* once(Load load) {
  static const SharedLibrary* const library = [&]() -> const SharedLibrary* {
    try {
      return load();
    } catch (const DeviceError&) {
      return nullptr;
    }
  }();
  return library;
}

Submit from(const SharedLibrary* library, const std::string& algorithm, const Operands& on,
            std::function<void*()> context) {
  auto* const function =
      library != nullptr ? library->optional_function<Function>(("baseline_" + algorithm).c_str()) : nullptr;
  if (function == nullptr) return {};
  return [=, context = std::move(context)](int64_t times) {
    for (int64_t k = 0; k < times; ++k) function(on.out, on.x, on.y, on.count, context());
  };
}

Submit openblas_matmul(const Operands& on, int threads) {
  const SharedLibrary* const library = once([] { return new SharedLibrary({"libopenblas.so.0"}, "install OpenBLAS"); });
  if (library == nullptr) return {};
  library->function<void(int)>("openblas_set_num_threads")(threads);
  auto* const gemm = library->function<void(int, int, int, int, int, int, float, const float*, int, const float*, int,
                                            float, float*, int)>("cblas_sgemm");
  return [=, n = static_cast<int>(on.count)](int64_t times) {
    constexpr int row_major = 101;
    constexpr int as_it_is = 111;
    for (int64_t k = 0; k < times; ++k) gemm(row_major, as_it_is, as_it_is, n, n, n, 1, on.x, n, on.y, n, 0, on.out, n);
  };
}

}  // namespace

std::pair<std::string, Submit> library_baseline(const Device& device, const std::string& algorithm,
                                                const Operands& on) {
  if (device.id() == "cuda:0") {
    const SharedLibrary* const library = once([] {
      return detail::load_library(
                 cpu::compile_with("nvcc", cuda_source,
                                   {"-x", "cu", "-O3", "-arch=native", "-Xcompiler", "-fPIC", "-lcublas"}))
          .release();
    });
    return {algorithm == "dot" || algorithm == "matmul" ? "cuBLAS" : "CUB",
            from(library, algorithm, on, [stream = device.native().queue] { return stream; })};
  }
  if (device.id() != "cpu") return {};
  if (algorithm == "matmul") return {"OpenBLAS", openblas_matmul(on, device.info().compute_units)};
  const SharedLibrary* const library = once([] {
    return detail::load_library(cpu::compile(openmp_source, {"-O3", "-march=native", "-fopenmp"})).release();
  });
  return {"OpenMP", from(library, algorithm, on,
                         [threads = device.info().compute_units]() mutable -> void* { return &threads; })};
}

}  // namespace isokern::bench
