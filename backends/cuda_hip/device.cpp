#include "backends/cuda_hip/device.hpp"

#include <array>
#include <atomic>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>

#include "backends/cuda_hip/api.hpp"
#include "backends/cuda_hip/dialect.hpp"
#include "core/device/backend.hpp"
#include "core/ir/dump.hpp"
#include "core/support/fail.hpp"

namespace isokern::cuda_hip {
namespace {

uint64_t address(detail::DevicePointer pointer) {
  return reinterpret_cast<uintptr_t>(pointer.memory) + static_cast<uint64_t>(pointer.offset);
}

class ModuleStream final : public detail::Stream {
 public:
  /// Creates a stream, and owns it.
  ModuleStream(const Gpu& gpu, unsigned flags);
  /// Wraps the application's stream, without owning it.
  ModuleStream(const Gpu& gpu, void* stream);

  // The driver stages pageable memory, and is done with it by the time that a call returns.
  void upload(detail::DevicePointer target, const void* source, size_t bytes) override;
  void download(void* target, detail::DevicePointer source, size_t bytes) override;
  void copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) override;
  void copy_from_peer(detail::DevicePointer target, Stream& peer, detail::DevicePointer source, size_t bytes) override;

  std::unique_ptr<detail::StreamEvent> mark(bool timed) override;
  void await(detail::StreamEvent& event) override;
  void synchronize() override;
  void* native() override { return stream_; }
  bool is_captured() override;

  /// Calls `launch`, which returns the driver's status. Setting a context and clearing it again would add 5% to a
  /// launch's time, and a recent CUDA driver finds the context from the stream.
  template <class Launch>
  void launch(const Launch& launch) {
    const bool goes_bare = !needs_context_ && api_.has_no_context != nullptr && api_.has_no_context();
    if (goes_bare && launch() == success) return;
    const Gpu::Use use(gpu_);
    api_.check(launch(), "launching a kernel");
    if (goes_bare) needs_context_ = true;
  }

 private:
  const Gpu& gpu_;
  const Api& api_;
  void* stream_ = nullptr;
  std::shared_ptr<void> owner_;
  /// Set for an application's stream that its events may not outlive. They are recorded on this stream instead, once
  /// it has waited for the application's.
  std::unique_ptr<ModuleStream> relay_;
  std::atomic<bool> needs_context_ = false;
};

class ModuleEvent final : public detail::StreamEvent {
 public:
  ModuleEvent(const Gpu& gpu, void* stream, std::shared_ptr<void> stream_owner, bool timed)
      : gpu_(gpu), stream_owner_(std::move(stream_owner)) {
    const Gpu::Use use(gpu);
    void* event = nullptr;
    gpu.api.check(gpu.api.create_event(&event, timed ? 0 : event_without_timing), "creating an event");
    event_ = gpu.own(event, gpu.api.destroy_event);
    gpu.api.check(gpu.api.record_event(event, stream), "recording an event");
  }

  [[nodiscard]] void* event() const { return event_.get(); }

  void wait() override {
    const Gpu::Use use(gpu_);
    gpu_.api.check(gpu_.api.wait_for_event(event()), "waiting for an event");
  }

  bool is_reached() override {
    const Gpu::Use use(gpu_);
    const int status = gpu_.api.query_event(event());
    if (status != not_ready) gpu_.api.check(status, "querying an event");
    return status != not_ready;
  }

  double seconds_since(StreamEvent& start) override {
    const Gpu::Use use(gpu_);
    float milliseconds = 0;
    gpu_.api.check(gpu_.api.time_between(&milliseconds, static_cast<ModuleEvent&>(start).event(), event()),
                   "timing events");
    return milliseconds * 1e-3;
  }

 private:
  const Gpu& gpu_;
  std::shared_ptr<void> stream_owner_;  // see Api::events_outlive_streams
  std::shared_ptr<void> event_;
};

ModuleStream::ModuleStream(const Gpu& gpu, unsigned flags) : gpu_(gpu), api_(gpu.api) {
  const Gpu::Use use(gpu);
  api_.check(api_.create_stream(&stream_, flags), "creating a stream");
  owner_ = gpu.own(stream_, api_.destroy_stream);
}

ModuleStream::ModuleStream(const Gpu& gpu, void* stream) : gpu_(gpu), api_(gpu.api), stream_(stream) {
  if (!api_.events_outlive_streams) relay_ = std::make_unique<ModuleStream>(gpu, non_blocking_stream);
}

void ModuleStream::upload(detail::DevicePointer target, const void* source, size_t bytes) {
  const Gpu::Use use(gpu_);
  api_.check(api_.upload(address(target), source, bytes, stream_), "copying to the device");
}

void ModuleStream::download(void* target, detail::DevicePointer source, size_t bytes) {
  const Gpu::Use use(gpu_);
  api_.check(api_.download(target, address(source), bytes, stream_), "copying to the host");
}

void ModuleStream::copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) {
  const Gpu::Use use(gpu_);
  api_.check(api_.copy(address(target), address(source), bytes, stream_), "copying");
}

void ModuleStream::copy_from_peer(detail::DevicePointer target, Stream& peer, detail::DevicePointer source,
                                  size_t bytes) {
  await(*peer.mark(false));
  const Gpu::Use use(gpu_);
  api_.check(api_.copy_between(address(target), gpu_.context, address(source),
                               static_cast<ModuleStream&>(peer).gpu_.context, bytes, stream_),
             "copying between devices");
  peer.await(*mark(false));
}

bool ModuleStream::is_captured() {
  if (stream_ == nullptr) return false;  // the default stream cannot be captured
  const Gpu::Use use(gpu_);
  int status = 0;
  api_.check(api_.query_capture(stream_, &status), "querying a stream");
  return status != 0;
}

std::unique_ptr<detail::StreamEvent> ModuleStream::mark(bool timed) {
  if (relay_ == nullptr) return std::make_unique<ModuleEvent>(gpu_, stream_, owner_, timed);
  ModuleEvent direct(gpu_, stream_, nullptr, false);
  relay_->await(direct);
  return relay_->mark(timed);
}

void ModuleStream::await(detail::StreamEvent& event) {
  const Gpu::Use use(gpu_);
  api_.check(api_.await_event(stream_, static_cast<ModuleEvent&>(event).event(), 0), "ordering two streams");
}

void ModuleStream::synchronize() {
  const Gpu::Use use(gpu_);
  api_.check(api_.wait_for_stream(stream_), "waiting for the device");
}

/// Records `work` as a graph of the driver's: see Backend::capture.
detail::Backend::Work capture(const Gpu& gpu, const detail::Backend::Work& work) {
  const Api& api = gpu.api;
  if (!api.can_capture) return {};
  const char* const action = "making a graph";
  // The capture uses a stream that is not ordered with the default one, in the mode that forbids nothing to other
  // threads.
  ModuleStream stream(gpu, non_blocking_stream);
  const Gpu::Use use(gpu);
  api.check(api.begin_capture(stream.native(), relaxed_capture), action);
  void* graph = nullptr;
  try {
    work(stream);
  } catch (...) {
    if (api.end_capture(stream.native(), &graph) == success) api.destroy_graph(graph);
    throw;
  }
  api.check(api.end_capture(stream.native(), &graph), action);
  const std::shared_ptr<void> description = gpu.own(graph, api.destroy_graph);
  void* runnable = nullptr;
  api.check(api.instantiate(&runnable, graph, 0), action);
  return [&gpu, owner = gpu.own(runnable, api.destroy_runnable)](detail::Stream& target) {
    const Gpu::Use current(gpu);
    gpu.api.check(gpu.api.launch_graph(owner.get(), target.native()), "launching a graph");
  };
}

/// The shared memory that every GPU of either vendor allows a kernel to declare.
constexpr int64_t max_shared_bytes = int64_t{48} << 10;

void* as_pointer(uintptr_t value) { return reinterpret_cast<void*>(value); }  // NOLINT(performance-no-int-to-ptr)

class ModuleProgram final : public detail::Program {
 public:
  ModuleProgram(const ir::Kernel& kernel, std::shared_ptr<void> module, const Gpu& gpu)
      : gpu_(gpu),
        module_(std::move(module)),
        function_(gpu.find(module_, kernel.name)),
        group_size_(static_cast<unsigned>(kernel.group_size)) {
    for (const ir::Parameter& parameter : kernel.parameters) {
      const auto size = static_cast<size_t>(ir::bytes(ir::parameter_type(kernel, parameter)));
      offsets_.push_back((bytes_ + size - 1) / size * size);
      bytes_ = offsets_.back() + size;
    }
  }

  // The arguments go in one buffer, which is the only way that HIP 5 documents.
  void run(detail::Stream& stream, const detail::Launch& launch) override {
    alignas(uint64_t) std::array<char, (max_parameters + 1) * sizeof(uint64_t)> buffer;
    // A narrow argument's spare bytes are overwritten by the next one.
    for (size_t k = 0; k < offsets_.size(); ++k) std::memcpy(&buffer[offsets_[k]], &launch.words[k], sizeof(uint64_t));
    size_t bytes = bytes_;
    std::array<void*, 5> options{as_pointer(launch_buffer), buffer.data(), as_pointer(launch_buffer_size), &bytes,
                                 as_pointer(gpu_.api.launch_end)};
    const auto blocks = static_cast<unsigned>(group_size_ > 0 ? launch.count : (launch.count - 1) / block_size + 1);
    static_cast<ModuleStream&>(stream).launch([&] {
      return gpu_.api.launch(function_, blocks, 1, 1, group_size_ > 0 ? group_size_ : block_size, 1, 1, 0,
                             stream.native(), nullptr, bytes > 0 ? options.data() : nullptr);
    });
  }

  [[nodiscard]] detail::Resources resources() const override {
    const Gpu::Use use(gpu_);
    const auto attribute = [&](int which) {
      int value = 0;
      if (gpu_.api.function_attribute(&value, which, function_) == success) return value;
      gpu_.api.forget_error();
      return -1;
    };
    return {attribute(registers_attribute), attribute(local_bytes_attribute)};
  }

 private:
  const Gpu& gpu_;
  std::shared_ptr<void> module_;
  void* function_;
  unsigned group_size_;
  std::vector<size_t> offsets_;
  size_t bytes_ = 0;
};

class BlasProgram final : public detail::Program {
 public:
  BlasProgram(const Gpu& gpu, const Blas& blas, const detail::BlasProduct& product)
      : gpu_(gpu), blas_(blas), product_(product) {}

  void run(detail::Stream& stream, const detail::Launch& launch) override {
    const Gpu::Use use(gpu_);
    blas_(product_, stream.native(), launch.words);
  }

 private:
  const Gpu& gpu_;
  const Blas& blas_;
  detail::BlasProduct product_;
};

class ModuleBackend final : public detail::Backend {
 public:
  explicit ModuleBackend(Gpu gpu) : gpu_(std::move(gpu)), api_(gpu_.api) {}

  void* allocate(size_t bytes) override {
    const Gpu::Use use(gpu_);
    void* memory = nullptr;
    return api_.fails_with(out_of_memory, api_.allocate(&memory, bytes), "allocating") ? nullptr : memory;
  }

  void release(void* memory) noexcept override {
    const Gpu::Use use(gpu_);
    api_.free(memory);
  }

  std::shared_ptr<void> allocate_pinned(size_t bytes) override {
    const Gpu::Use use(gpu_);
    void* memory = nullptr;
    if (api_.fails_with(out_of_memory, api_.allocate_pinned(&memory, bytes, portable_pinned), "pinning memory"))
      return nullptr;
    return gpu_.own(memory, api_.free_pinned);
  }

  detail::Residence check_foreign(void* memory, int64_t low, int64_t high) override {
    const Gpu::Use use(gpu_);
    for (const int64_t offset : {low, high - 1}) {
      const uint64_t byte = address({memory, offset});
      if (attribute<uint64_t>(device_pointer_attribute, byte) != byte) {
        detail::fail<DeviceError>(
            "the GPU cannot reach byte {} from the pointer {}; pass device, managed or pinned "
            "memory that holds the whole shape, or copy with ik::array",
            offset, memory);
      }
    }
    using enum detail::Residence;
    const uint64_t first = address({memory, 0});
    if (!api_.device_memory_type) return attribute<uint64_t>(host_pointer_attribute, first) ? host : device;
    if (attribute<int>(memory_type_attribute, first) != api_.device_memory_type) return host;
    const std::optional<int> owner = attribute<int>(device_ordinal_attribute, first);
    if (owner && std::cmp_not_equal(*owner, gpu_.context))
      detail::fail<DeviceError>("the pointer {} is to the memory of hip:{}; wrap it on that device", memory, *owner);
    return device;
  }

  // With no flags, a stream is ordered with the default one, on which an application's plain calls run.
  std::unique_ptr<detail::Stream> create_stream() override { return std::make_unique<ModuleStream>(gpu_, 0U); }
  std::unique_ptr<detail::Stream> adopt_stream(void* native) override {
    return std::make_unique<ModuleStream>(gpu_, native);
  }
  Work capture(const Work& work) override { return cuda_hip::capture(gpu_, work); }

  // Where access cannot be enabled, the driver passes a copy through the host's memory, and still does not wait.
  bool connect(Backend& source) override {
    const auto* const peer = dynamic_cast<ModuleBackend*>(&source);
    if (peer == nullptr || &peer->api_ != &api_) return false;
    const std::scoped_lock lock(connecting_);
    if (!peers_.insert(peer).second) return true;
    const Gpu::Use use(gpu_);
    int can_access = 0;
    if (api_.can_access_peer(&can_access, gpu_.ordinal, peer->gpu_.ordinal) != success ||
        (can_access != 0 && api_.enable_peer(peer->gpu_.context) != success))
      api_.forget_error();  // the application may have enabled it already
    return true;
  }

  std::unique_ptr<detail::Program> compile(const ir::Kernel& kernel, const std::stop_token& /*stop*/) override {
    const std::string source = codegen::print_c(kernel, dialect);
    detail::dump(kernel, gpu_.source_suffix, source);
    std::string image = gpu_.compile(source, Arithmetic::exact);
    std::unique_ptr<detail::Program> program = load(kernel, image);
    program->code = std::move(image);
    return program;
  }

  std::unique_ptr<detail::Program> load(const ir::Kernel& kernel, const std::string& code) override {
    return std::make_unique<ModuleProgram>(kernel, gpu_.load(code), gpu_);
  }

  bool compiles_in_background() override { return !toolchain().empty(); }

  std::string toolchain() override { return gpu_.toolchain(); }

  detail::Source translate(const ir::Kernel& kernel) override {
    return {gpu_.source_suffix, codegen::print_c(kernel, dialect), gpu_.exact_options(), block_size};
  }

  std::shared_ptr<detail::Program> blas_product(const detail::BlasProduct& product) override {
    std::call_once(blas_opened_, [&] {
      const Gpu::Use use(gpu_);
      if (gpu_.open_blas) blas_ = gpu_.open_blas();
    });
    return blas_ ? std::make_shared<BlasProgram>(gpu_, blas_, product) : nullptr;
  }

  std::unique_ptr<detail::WorkTimer> make_timer() override { return gpu_.make_timer ? gpu_.make_timer() : nullptr; }

  void* native_context() override { return gpu_.native_context; }
  void while_current(const std::function<void()>& work) override {
    const Gpu::Use use(gpu_);
    work();
  }

 private:
  /// An attribute of a pointer, unless the driver says that it has none.
  template <class T>
  [[nodiscard]] std::optional<T> attribute(int which, uint64_t pointer) const {
    T value{};
    if (api_.pointer_attribute(&value, which, pointer) == success) return value;
    api_.forget_error();
    return std::nullopt;
  }

  Gpu gpu_;
  const Api& api_;
  std::once_flag blas_opened_;
  Blas blas_;
  std::mutex connecting_;
  std::set<const ModuleBackend*> peers_;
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
  std::array<char, 32> pci_address{};
  if (api.pci_address(pci_address.data(), pci_address.size() - 1, device) != success) api.forget_error();
  return {.backend = {},
          .name = name.data(),
          .driver = {},
          .kind = DeviceKind::gpu,
          .memory_bytes = static_cast<int64_t>(memory),
          .max_allocation_bytes = static_cast<int64_t>(memory),
          .max_shared_bytes = max_shared_bytes,
          .pci_address = pci_address.data()};
}

detail::Precompiler precompiler(const std::string& section, const ir::Target& target, int compute_units,
                                const std::function<std::string(const std::string&)>& compile) {
  DeviceInfo info;
  info.kind = DeviceKind::gpu;
  info.compute_units = compute_units;
  info.max_shared_bytes = max_shared_bytes;
  return {info,
          {target},
          [](const ir::Kernel& kernel) { return codegen::print_c(kernel, dialect); },
          {section},
          [compile](const std::string& source, const std::string& /*section*/) { return compile(source); }};
}

std::unique_ptr<detail::Backend> open(Gpu gpu) { return std::make_unique<ModuleBackend>(std::move(gpu)); }

}  // namespace isokern::cuda_hip
