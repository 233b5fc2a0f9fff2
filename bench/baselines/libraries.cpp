// Baselines from CUB, cuBLAS, rocPRIM, rocBLAS, OpenBLAS and OpenMP. None of these libraries is needed to build
// isokern: each is compiled against or opened when a benchmark asks for it.
#include "bench/baselines/baseline.hpp"

#include <filesystem>
#include <isokern/error.hpp>

#include "backends/common/shared_library.hpp"
#include "backends/cpu/compiler.hpp"
#include "backends/hip/api.hpp"

namespace isokern::bench {
namespace {

using detail::SharedLibrary;
using Function = void(float* out, const float* x, const float* y, int64_t n, void* context);

constexpr int as_it_is = 111;  // "no transpose", in OpenBLAS and in rocBLAS

/// What follows the includes on either GPU. GPU(Name) is cudaName or hipName.
constexpr const char* gpu_helpers = R"c(
#define FUNCTION(name) extern "C" void baseline_##name(float* out, const float* x, const float* y, long n, GPU(Stream_t) stream)
template <class Call> void with_scratch(Call call) {
  static void* scratch;
  static size_t room;
  size_t bytes = 0;
  call(nullptr, bytes);
  if (bytes > room) GPU(Free)(scratch), GPU(Malloc)(&scratch, room = bytes);
  call(scratch, bytes);
}
)c";

constexpr const char* cuda_includes = R"c(#include <cublas_v2.h>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#define GPU(name) cuda##name)c";

constexpr const char* cuda_functions = R"c(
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

constexpr const char* hip_includes = R"c(#include <hip/hip_runtime.h>
#include <rocprim/rocprim.hpp>
#define GPU(name) hip##name)c";

constexpr const char* hip_functions = R"c(
const rocprim::plus<float> add;
struct Product {
  const float *x, *y;
  __host__ __device__ float operator()(long i) const { return x[i] * y[i]; }
};
FUNCTION(sum) { with_scratch([&](void* p, size_t& b) { rocprim::reduce(p, b, x, out, size_t(n), add, stream); }); }
FUNCTION(scan) { with_scratch([&](void* p, size_t& b) { rocprim::inclusive_scan(p, b, x, out, size_t(n), add, stream); }); }
FUNCTION(sort) { with_scratch([&](void* p, size_t& b) { rocprim::radix_sort_keys(p, b, x, out, unsigned(n), 0, 32, stream); }); }
FUNCTION(dot) {
  const auto products = rocprim::make_transform_iterator(rocprim::make_counting_iterator(0L), Product{x, y});
  with_scratch([&](void* p, size_t& b) { rocprim::reduce(p, b, products, out, size_t(n), add, stream); });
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
    for (int64_t k = 0; k < times; ++k) gemm(row_major, as_it_is, as_it_is, n, n, n, 1, on.x, n, on.y, n, 0, on.out, n);
  };
}

Submit rocblas_matmul(const Operands& on, void* stream) {
  const SharedLibrary* const library = once([] {
    // The one beside the runtime, since it must not bring another.
    const std::filesystem::path runtime = detail::find_loaded("libamdhip64");
    return new SharedLibrary({runtime.parent_path() / "librocblas.so"}, "install rocBLAS");
  });
  static void* handle = nullptr;
  if (library == nullptr ||
      (handle == nullptr && library->function<int(void**)>("rocblas_create_handle")(&handle) != 0))
    return {};
  library->function<int(void*, void*)>("rocblas_set_stream")(handle, stream);
  auto* const gemm = library->function<int(void*, int, int, int, int, int, const float*, const float*, int,
                                           const float*, int, const float*, float*, int)>("rocblas_sgemm");
  return [=, n = static_cast<int>(on.count)](int64_t times) {
    const float one = 1;
    const float zero = 0;
    for (int64_t k = 0; k < times; ++k)
      gemm(handle, as_it_is, as_it_is, n, n, n, &one, on.y, n, on.x, n, &zero, on.out, n);
  };
}

}  // namespace

std::string compile_rocprim_baselines(const std::string& architecture) {
  return cpu::compile_with("hipcc", ".hip", std::string(hip_includes) + gpu_helpers + hip_functions,
                           {"-O3", "-w", "-std=c++17", "-fPIC", "--offload-arch=" + architecture});
}

std::pair<std::string, Submit> library_baseline(const Device& device, const std::string& algorithm,
                                                const Operands& on) {
  if (device.id() == "cuda:0") {
    const SharedLibrary* const library = once([] {
      return detail::load_library(cpu::compile_with("nvcc", ".cu",
                                                    std::string(cuda_includes) + gpu_helpers + cuda_functions,
                                                    {"-O3", "-arch=native", "-Xcompiler", "-fPIC", "-lcublas"}))
          .release();
    });
    return {algorithm == "dot" || algorithm == "matmul" ? "cuBLAS" : "CUB",
            from(library, algorithm, on, [stream = device.native().queue] { return stream; })};
  }
  if (device.id() == "hip:0" && hip::properties_of(0).architecture.starts_with("gfx")) {
    if (algorithm == "matmul") return {"rocBLAS", rocblas_matmul(on, device.native().queue)};
    const SharedLibrary* const library = once(
        [] { return detail::load_library(compile_rocprim_baselines(hip::properties_of(0).architecture)).release(); });
    return {"rocPRIM", from(library, algorithm, on, [stream = device.native().queue] { return stream; })};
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
