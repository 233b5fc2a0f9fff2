#include "backends/cuda/device.hpp"

#include "backends/cuda/dialect.hpp"
#include "core/runtime/dump.hpp"
#include "core/support/fail.hpp"

namespace isokern::cuda {
namespace {

CUdeviceptr address(detail::Place place) {
  return reinterpret_cast<uintptr_t>(place.memory) + static_cast<CUdeviceptr>(place.offset);
}

/// The device's primary context, which the CUDA runtime and the libraries on it share.
class PrimaryContext {
 public:
  explicit PrimaryContext(CUdevice device) : device_(device) {
    check(api().cuDevicePrimaryCtxRetain(&context_, device), "opening the device");
  }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext() { api().cuDevicePrimaryCtxRelease(device_); }

  operator CUcontext() const { return context_; }

 private:
  CUdevice device_;
  CUcontext context_ = nullptr;
};

class CudaProgram final : public detail::Program {
 public:
  CudaProgram(const std::string& image, const std::string& name, CUcontext context, CUstream stream)
      : context_(context), stream_(stream) {
    const UseContext use(context_);
    module_ = load_module(image);
    function_ = find_function(module_, name);
  }

  void run(const detail::Launch& launch) override {
    std::array<void*, max_parameters> pointers;
    for (size_t k = 0; k < launch.words.size(); ++k) pointers[k] = &launch.words[k];
    const auto blocks = static_cast<unsigned>((launch.count - 1) / block_size + 1);
    const UseContext use(context_);
    check(api().cuLaunchKernel(function_, blocks, 1, 1, block_size, 1, 1, 0, stream_, pointers.data(), nullptr),
          "launching a kernel");
  }

 private:
  CUcontext context_;
  CUstream stream_;
  Module module_;
  CUfunction function_ = nullptr;
};

class CudaBackend final : public detail::Backend {
 public:
  CudaBackend(CUdevice device, Architecture architecture) : architecture_(architecture), context_(device) {
    const UseContext use(context_);
    // Not non-blocking: this stream is ordered with the default one, on which an application's plain CUDA calls run.
    CUstream stream = nullptr;
    check(api().cuStreamCreate(&stream, CU_STREAM_DEFAULT), "creating a stream");
    stream_.reset(stream);
  }

  void* allocate(size_t bytes) override {
    const UseContext use(context_);
    CUdeviceptr memory = 0;
    const CUresult result = api().cuMemAlloc(&memory, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    check(result, "allocating");
    return reinterpret_cast<void*>(memory);  // NOLINT(performance-no-int-to-ptr)
  }

  void release(void* memory) noexcept override {
    const UseContext use(context_);
    api().cuMemFree(address({memory, 0}));
  }

  void check_foreign(void* memory, int64_t low, int64_t high) override {
    const UseContext use(context_);
    for (const int64_t offset : {low, high - 1}) {
      CUdeviceptr mapped = 0;
      const CUdeviceptr byte = address({memory, offset});
      if (api().cuPointerGetAttribute(&mapped, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, byte) != CUDA_SUCCESS ||
          mapped != byte) {
        detail::fail<DeviceError>(
            "the GPU cannot reach byte {} from the pointer {}; pass device, managed or pinned "
            "memory that holds the whole shape, or copy with ik::array",
            offset, memory);
      }
    }
  }

  // The source is pageable, so the driver has staged it by the time the call returns.
  void upload(detail::Place target, const void* source, size_t bytes) override {
    const UseContext use(context_);
    check(api().cuMemcpyHtoDAsync(address(target), source, bytes, stream_.get()), "copying to the device");
  }

  void download(void* target, detail::Place source, size_t bytes) override {
    const UseContext use(context_);
    check(api().cuMemcpyDtoHAsync(target, address(source), bytes, stream_.get()), "copying to the host");
    synchronize();
  }

  void copy(detail::Place target, detail::Place source, size_t bytes) override {
    const UseContext use(context_);
    check(api().cuMemcpyDtoDAsync(address(target), address(source), bytes, stream_.get()), "copying");
  }

  std::unique_ptr<detail::Program> compile(const ir::Kernel& kernel) override {
    const std::string source = codegen::print_c(kernel, dialect);
    detail::dump(kernel, ".cu", source);
    return std::make_unique<CudaProgram>(cuda::compile(source, kernel_options(), architecture_), kernel.name, context_,
                                         stream_.get());
  }

  void synchronize() override {
    const UseContext use(context_);
    check(api().cuStreamSynchronize(stream_.get()), "waiting for the device");
  }

  NativeDevice native() override { return {context_, stream_.get()}; }

 private:
  Architecture architecture_;
  PrimaryContext context_;
  Stream stream_;
};

}  // namespace

std::unique_ptr<detail::Backend> open(CUdevice device, Architecture architecture) {
  return std::make_unique<CudaBackend>(device, architecture);
}

}  // namespace isokern::cuda
