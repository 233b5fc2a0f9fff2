// Matrix products by cuBLAS, which is opened at run time. Its few declarations are here, so that a build needs none of
// its headers.
#include <mutex>

#include "backends/common/shared_library.hpp"
#include "backends/cuda/api.hpp"
#include "core/device/backend.hpp"
#include "core/support/fail.hpp"

namespace isokern::cuda {
namespace {

constexpr int compute_in_float = 68;
constexpr int compute_in_tf32 = 77;
constexpr int default_algorithm = -1;
/// The mode in which partial sums are never rounded to a 16-bit result's type.
constexpr int no_reduced_precision = 16;

int data_type(ir::Type type) { return type == ir::Type::f16 ? 2 : type == ir::Type::bf16 ? 14 : 0; }

void check_blas(int status) {
  if (status != 0) detail::fail<DeviceError>("cuBLAS failed with status {}; set ISOKERN_BLAS=0 to do without", status);
}

/// The library, with a handle for one device. Neither is ever closed.
struct Cublas {
  explicit Cublas(const Architecture& architecture)
      : library(toolkit_library_names("libcublas", architecture.driver_version / 1000), "") {
    library.import(set_stream, "cublasSetStream_v2");
    library.import(set_workspace, "cublasSetWorkspace_v2");
    library.import(multiply, "cublasGemmStridedBatchedEx");
    library.keep_open();
    check_blas(library.function<int(void**)>("cublasCreate_v2")(&handle));
    check_blas(library.function<int(void*, int)>("cublasSetMathMode")(handle, no_reduced_precision));
  }

  detail::SharedLibrary library;
  int (*set_stream)(void*, void*) = nullptr;
  int (*set_workspace)(void*, uint64_t, size_t) = nullptr;
  int (*multiply)(void*, int, int, int, int, int, const float*, uint64_t, int, int, int64_t, uint64_t, int, int,
                  int64_t, const float*, uint64_t, int, int, int64_t, int, int, int) = nullptr;
  void* handle = nullptr;
  std::mutex mutex;  // for the handle's stream and workspace
};

/// cuBLAS is column-major, so it computes the transposed product, with the operands exchanged.
void run_product(Cublas& blas, const detail::BlasProduct& p, void* stream, std::span<const uint64_t> words) {
  const float one = 1;
  const float zero = 0;
  const int type = data_type(p.type);
  const std::scoped_lock lock(blas.mutex);
  check_blas(blas.set_stream(blas.handle, stream));
  check_blas(blas.set_workspace(blas.handle, words[3], p.workspace_bytes));
  check_blas(blas.multiply(blas.handle, p.right.runs_along_k ? 1 : 0, p.left.runs_along_k ? 0 : 1, int(p.columns),
                           int(p.rows), int(p.depth), &one, words[1], type, int(p.right.pitch), p.right.batch_stride,
                           words[0], type, int(p.left.pitch), p.left.batch_stride, &zero, words[2], data_type(p.result),
                           int(p.columns), p.rows * p.columns, int(p.batches),
                           p.type == ir::Type::f32 ? compute_in_tf32 : compute_in_float, default_algorithm));
}

}  // namespace

cuda_hip::Blas open_blas(Architecture architecture) {
  try {
    return std::bind_front(run_product, std::ref(*new Cublas(architecture)));
  } catch (const DeviceError&) {
    return {};
  }
}

}  // namespace isokern::cuda
