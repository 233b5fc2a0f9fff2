#include "backends/module_api/device.hpp"

#include <array>
#include <cstring>

#include "backends/module_api/dialect.hpp"
#include "core/runtime/dump.hpp"
#include "core/support/fail.hpp"

namespace isokern::module_api {
namespace {

uint64_t address(detail::Place place) {
  return reinterpret_cast<uintptr_t>(place.memory) + static_cast<uint64_t>(place.offset);
}

void* marker(uintptr_t value) { return reinterpret_cast<void*>(value); }  // NOLINT(performance-no-int-to-ptr)

class ModuleProgram final : public detail::Program {
 public:
  ModuleProgram(const ir::Kernel& kernel, Owned module, const Gpu& gpu, void* stream)
      : gpu_(gpu), stream_(stream), module_(std::move(module)), function_(gpu.find(module_, kernel.name)) {
    for (const ir::Parameter& parameter : kernel.parameters) {
      const auto size = static_cast<size_t>(ir::bytes(ir::parameter_type(kernel, parameter)));
      offsets_.push_back((bytes_ + size - 1) / size * size);
      bytes_ = offsets_.back() + size;
    }
  }

  // The arguments go in one buffer, which is the only way that HIP 5 documents.
  void run(const detail::Launch& launch) override {
    alignas(uint64_t) std::array<char, (max_parameters + 1) * sizeof(uint64_t)> buffer;
    // A narrow argument's spare bytes are overwritten by the next one.
    for (size_t k = 0; k < offsets_.size(); ++k) std::memcpy(&buffer[offsets_[k]], &launch.words[k], sizeof(uint64_t));
    size_t bytes = bytes_;
    std::array<void*, 5> options{marker(launch_buffer), buffer.data(), marker(launch_buffer_size), &bytes,
                                 marker(gpu_.api.launch_end)};
    const auto blocks = static_cast<unsigned>((launch.count - 1) / block_size + 1);
    const Gpu::Use use(gpu_);
    gpu_.api.check(gpu_.api.launch(function_, blocks, 1, 1, block_size, 1, 1, 0, stream_, nullptr,
                                   bytes > 0 ? options.data() : nullptr),
                   "launching a kernel");
  }

 private:
  const Gpu& gpu_;
  void* stream_;
  Owned module_;
  void* function_;
  std::vector<size_t> offsets_;
  size_t bytes_ = 0;
};

class ModuleBackend final : public detail::Backend {
 public:
  explicit ModuleBackend(Gpu gpu) : gpu_(std::move(gpu)), api_(gpu_.api), stream_(nullptr, api_.destroy_stream) {
    const Gpu::Use use(gpu_);
    // With no flags, this stream is ordered with the default one, on which an application's plain calls run.
    void* stream = nullptr;
    api_.check(api_.create_stream(&stream, 0), "creating a stream");
    stream_.reset(stream);
  }

  void* allocate(size_t bytes) override {
    const Gpu::Use use(gpu_);
    void* memory = nullptr;
    const int status = api_.allocate(&memory, bytes);
    if (status == out_of_memory) return nullptr;
    api_.check(status, "allocating");
    return memory;
  }

  void release(void* memory) noexcept override {
    const Gpu::Use use(gpu_);
    api_.free(memory);
  }

  void check_foreign(void* memory, int64_t low, int64_t high) override {
    const Gpu::Use use(gpu_);
    for (const int64_t offset : {low, high - 1}) {
      uint64_t mapped = 0;
      const uint64_t byte = address({memory, offset});
      if (api_.pointer_attribute(&mapped, device_pointer_attribute, byte) != success || mapped != byte) {
        detail::fail<DeviceError>(
            "the GPU cannot reach byte {} from the pointer {}; pass device, managed or pinned "
            "memory that holds the whole shape, or copy with ik::array",
            offset, memory);
      }
    }
  }

  // The source is pageable, so the driver has staged it by the time the call returns.
  void upload(detail::Place target, const void* source, size_t bytes) override {
    const Gpu::Use use(gpu_);
    api_.check(api_.upload(address(target), source, bytes, stream_.get()), "copying to the device");
  }

  void download(void* target, detail::Place source, size_t bytes) override {
    const Gpu::Use use(gpu_);
    api_.check(api_.download(target, address(source), bytes, stream_.get()), "copying to the host");
    synchronize();
  }

  void copy(detail::Place target, detail::Place source, size_t bytes) override {
    const Gpu::Use use(gpu_);
    api_.check(api_.copy(address(target), address(source), bytes, stream_.get()), "copying");
  }

  std::unique_ptr<detail::Program> compile(const ir::Kernel& kernel) override {
    const std::string source = codegen::print_c(kernel, dialect);
    detail::dump(kernel, gpu_.source_suffix, source);
    return std::make_unique<ModuleProgram>(kernel, gpu_.load(source, Arithmetic::exact), gpu_, stream_.get());
  }

  void synchronize() override {
    const Gpu::Use use(gpu_);
    api_.check(api_.wait_for_stream(stream_.get()), "waiting for the device");
  }

  NativeDevice native() override { return {gpu_.native_context, stream_.get()}; }

 private:
  Gpu gpu_;
  const Api& api_;
  Owned stream_;
};

}  // namespace

DeviceInfo describe(const Api& api, int ordinal) {
  const char* const action = "describing a device";
  int device = 0;
  api.check(api.get_device(&device, ordinal), action);
  std::array<char, 256> name{};
  api.check(api.device_name(name.data(), name.size() - 1, device), action);
  size_t memory = 0;
  api.check(api.device_memory(&memory, device), action);
  return {.backend = {},
          .name = name.data(),
          .driver = {},
          .kind = DeviceKind::gpu,
          .memory_bytes = static_cast<int64_t>(memory),
          .max_allocation_bytes = static_cast<int64_t>(memory)};
}

std::unique_ptr<detail::Backend> open(Gpu gpu) { return std::make_unique<ModuleBackend>(std::move(gpu)); }

}  // namespace isokern::module_api
