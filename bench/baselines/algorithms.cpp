#include "bench/baselines/algorithms.hpp"

#include <isokern/error.hpp>
#include <map>
#include <memory>

#include "backends/common/shared_library.hpp"
#include "backends/cpu/compiler.hpp"

namespace isokern::bench {
namespace {

// Each routine is called first with no state, which it then makes.
constexpr const char* cuda_routines = R"c(#include <cufft.h>
#include <cusparse.h>
#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#define ROUTINE(name) extern "C" void baseline_##name(void* const* p, const long* n, int count, void*& state, cudaStream_t stream)
#define F(k) (float*)p[k]
#define I(k) (int*)p[k]
#define CUB(function, ...) scratch([&](void* s, size_t& b) { cub::function(s, b, __VA_ARGS__, stream); })
template <class Call> void scratch(Call call) {
  static void* memory;
  static size_t room;
  size_t bytes = 0;
  call(nullptr, bytes);
  if (bytes > room || !memory) cudaFree(memory), cudaMalloc(&memory, room = bytes + 256);
  call(memory, bytes);
}
// isokern waits for a count, so these do too.
void read_count(void* count, cudaStream_t stream) {
  int host;
  cudaMemcpyAsync(&host, count, 4, cudaMemcpyDeviceToHost, stream);
  cudaStreamSynchronize(stream);
}
struct Positive { __device__ bool operator()(float x) const { return x > 0; } };
ROUTINE(compress) { CUB(DeviceSelect::If, F(0), F(1), I(2), int(n[0]), Positive()); read_count(p[2], stream); }
ROUTINE(unique) {
  CUB(DeviceRadixSort::SortKeys, I(0), I(3), int(n[0]), 0, 32);
  CUB(DeviceSelect::Unique, I(3), I(1), I(2), int(n[0]));
  read_count(p[2], stream);
}
ROUTINE(histogram) { CUB(DeviceHistogram::HistogramEven, F(0), I(1), 257, -4.0f, 4.0f, int(n[0])); }
ROUTINE(sort_by_key) { CUB(DeviceRadixSort::SortPairs, F(0), F(2), I(1), I(3), int(n[0]), 0, 32); }
ROUTINE(segment_sum) { CUB(DeviceSegmentedReduce::Sum, F(0), F(2), int(n[0]), I(1), I(1) + 1); }
ROUTINE(sparse) {
  struct Product { cusparseHandle_t handle; cusparseSpMatDescr_t a; cusparseDnVecDescr_t x, y; void* buffer; };
  const float one = 1, zero = 0;
  Product*& s = (Product*&)state;
#define PRODUCT s->handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, s->a, s->x, &zero, s->y, CUDA_R_32F, CUSPARSE_SPMV_ALG_DEFAULT
  if (!s) {
    s = new Product;
    cusparseCreate(&s->handle);
    cusparseSetStream(s->handle, stream);
    cusparseCreateCsr(&s->a, n[0], n[0], n[1], p[0], p[1], p[2], CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_BASE_ZERO, CUDA_R_32F);
    cusparseCreateDnVec(&s->x, n[0], p[3], CUDA_R_32F);
    cusparseCreateDnVec(&s->y, n[0], p[4], CUDA_R_32F);
    size_t bytes;
    cusparseSpMV_bufferSize(PRODUCT, &bytes);
    cudaMalloc(&s->buffer, bytes);
    cusparseSpMV_preprocess(PRODUCT, s->buffer);
  }
  cusparseSpMV(PRODUCT, s->buffer);
}
ROUTINE(fft) {
  cufftHandle*& plan = (cufftHandle*&)state;
  if (!plan) {
    int extents[3];
    for (int k = 3; k < count; ++k) extents[k - 3] = n[k];
    cufftPlanMany(plan = new cufftHandle, count - 3, extents, 0, 1, 0, 0, 1, 0, n[1] ? CUFFT_R2C : n[0] ? CUFFT_Z2Z : CUFFT_C2C, n[2]);
    cufftSetStream(*plan, stream);
  }
  if (n[1]) cufftExecR2C(*plan, F(0), (float2*)p[1]);
  else if (n[0]) cufftExecZ2Z(*plan, (double2*)p[0], (double2*)p[1], CUFFT_FORWARD);
  else cufftExecC2C(*plan, (float2*)p[0], (float2*)p[1], CUFFT_FORWARD);
}
)c";

constexpr const char* openmp_routines = R"c(
void baseline_sparse(void* const* p, const long* n, int count, void** state, const int* threads) {
  const int *offsets = p[0], *columns = p[1];
  const float *values = p[2], *x = p[3];
  float* y = p[4];
#pragma omp parallel for schedule(dynamic, 4096) num_threads(*threads)
  for (long row = 0; row < n[0]; ++row) {
    float sum = 0;
    for (int k = offsets[row]; k < offsets[row + 1]; ++k) sum += values[k] * x[columns[k]];
    y[row] = sum;
  }
}
)c";

constexpr const char* fftw_routines = R"c(#include <fftw3.h>
void baseline_fft(void* const* p, const long* n, int count, void** plan, const int* threads) {
  if (!*plan) {
    int e[3], size = 1, rank = count - 3;
    for (int k = 0; k < rank; ++k) size *= e[k] = n[k + 3];
    fftw_init_threads(), fftw_plan_with_nthreads(*threads), fftwf_init_threads(), fftwf_plan_with_nthreads(*threads);
    if (n[1]) *plan = fftwf_plan_many_dft_r2c(rank, e, n[2], p[0], 0, 1, size, p[1], 0, 1, size / e[rank - 1] * (e[rank - 1] / 2 + 1), FFTW_MEASURE);
    else if (n[0]) *plan = fftw_plan_many_dft(rank, e, n[2], p[0], 0, 1, size, p[1], 0, 1, size, FFTW_FORWARD, FFTW_MEASURE);
    else *plan = fftwf_plan_many_dft(rank, e, n[2], p[0], 0, 1, size, p[1], 0, 1, size, FFTW_FORWARD, FFTW_MEASURE);
  }
  n[0] ? fftw_execute(*plan) : fftwf_execute(*plan);
}
)c";

/// The routines of a family, or null if they do not compile here. They stay loaded, for the sake of their threads.
const detail::SharedLibrary* routines_of(const std::string& family) {
  static std::map<std::string, const detail::SharedLibrary*> loaded;
  const auto [known, is_new] = loaded.emplace(family, nullptr);
  try {
    if (is_new) {
      const std::string code =
          family == "CUDA"   ? cpu::compile_with("nvcc", ".cu", cuda_routines,
                                                 {"-O3", "-arch=native", "-Xcompiler", "-fPIC", "-lcufft", "-lcusparse"})
          : family == "FFTW" ? cpu::compile_with("cc", ".c", fftw_routines,
                                                 {"-O2", "-fPIC", "-lfftw3_omp", "-lfftw3f_omp", "-lfftw3", "-lfftw3f"})
                             : cpu::compile(openmp_routines, {"-O3", "-march=native", "-fopenmp"});
      known->second = detail::load_library(code).release();
    }
  } catch (const DeviceError&) {
    return nullptr;
  }
  return known->second;
}

}  // namespace

Routine find_routine(const Device& device, const std::string& algorithm, const std::vector<void*>& arrays,
                     const std::vector<int64_t>& sizes) {
  const bool on_cuda = device.id() == "cuda:0";
  if (!on_cuda && device.id() != "cpu") return {};
  const std::string on_cpu = algorithm == "fft" ? "FFTW" : "OpenMP";
  const detail::SharedLibrary* const library = routines_of(on_cuda ? "CUDA" : on_cpu);
  auto* const routine = library != nullptr
                            ? library->optional_function<void(void* const*, const int64_t*, int, void**, void*)>(
                                  ("baseline_" + algorithm).c_str())
                            : nullptr;
  if (routine == nullptr) return {};
  const auto run = [=, state = std::make_shared<void*>(), threads = std::make_shared<int>(device.info().compute_units),
                    stream = on_cuda ? device.native().queue : nullptr] {
    routine(arrays.data(), sizes.data(), static_cast<int>(sizes.size()), state.get(), on_cuda ? stream : threads.get());
  };
  return {!on_cuda ? on_cpu : algorithm == "fft" ? "cuFFT" : algorithm == "sparse" ? "cuSPARSE" : "CUB", run};
}

}  // namespace isokern::bench
