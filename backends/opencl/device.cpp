#include "backends/opencl/device.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <mutex>
#include <optional>
#include <utility>

#include "backends/codegen/spirv.hpp"
#include "backends/opencl/compiler.hpp"
#include "backends/opencl/dialect.hpp"
#include "backends/opencl/quirks.hpp"
#include "backends/opencl/stream.hpp"
#include "backends/settings.hpp"
#include "core/ir/dump.hpp"
#include "core/support/fail.hpp"

namespace isokern::opencl {
namespace {

constexpr cl_device_info il_version = 0x105B;  // CL_DEVICE_IL_VERSION in OpenCL 2.1, and in cl_khr_il_program

/// Returns the function that creates a program from SPIR-V, or null if the device takes none. It asks the device first,
/// since Oclgrind has the function but hangs in it.
CreateFromIl* find_entry(cl_platform_id platform, cl_device_id device) {
  size_t size = 0;
  if (api().clGetDeviceInfo(device, il_version, 0, nullptr, &size) != CL_SUCCESS ||
      device_info<std::string>(device, il_version).find("SPIR-V_1.") == std::string::npos ||
      device_info<cl_uint>(device, CL_DEVICE_ADDRESS_BITS) != 64) {
    return nullptr;
  }
  if (device_info<std::string>(device, CL_DEVICE_VERSION) < "OpenCL 2.1") {
    return reinterpret_cast<CreateFromIl*>(
        api().clGetExtensionFunctionAddressForPlatform(platform, "clCreateProgramWithILKHR"));
  }
  return api().library.optional_function<CreateFromIl>("clCreateProgramWithIL");
}

/// Returns the work-group size to launch with: the kernel's own if it has groups, else a power of two. CPU drivers keep
/// the local arrays of a whole group on one thread's stack, which limits the size.
size_t wanted_group_size(const ir::Kernel& kernel, cl_device_id device) {
  constexpr size_t stack_budget = size_t{256} << 10;
  const bool on_cpu = (device_info<cl_device_type>(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
  const size_t stack = on_cpu ? static_cast<size_t>(ir::declared_bytes(kernel, ir::Space::local)) : 0;
  if (kernel.group_size == 0) return std::bit_floor(std::min(size_t{256}, stack_budget / std::max<size_t>(stack, 1)));
  const auto size = static_cast<size_t>(kernel.group_size);
  if (stack * size <= 4 * stack_budget) return size;
  detail::fail<DeviceError>(
      "a group's local arrays take {} bytes, but this driver keeps them on a stack, which allows {}; use smaller "
      "groups or arrays",
      stack * size, 4 * stack_budget);
}

class OpenClProgram final : public detail::Program {
 public:
  OpenClProgram(const ir::Kernel& kernel, Owned<cl_program> program, cl_device_id device)
      : device_(device),
        program_(std::move(program)),
        kernel_(compile(program_, kernel_options(device), kernel.name, device)),
        counts_groups_(kernel.group_size > 0),
        group_size_(wanted_group_size(kernel, device)),
        largest_group_(
            query<size_t>(api().clGetKernelWorkGroupInfo, kernel_.get(), device, cl_uint{CL_KERNEL_WORK_GROUP_SIZE})) {
    if (!counts_groups_) group_size_ = std::min(group_size_, std::bit_floor(largest_group_));
    for (const ir::Parameter& parameter : kernel.parameters) {
      using enum ir::Parameter::Kind;
      const ir::Type type = ir::parameter_type(kernel, parameter);
      slots_.push_back({static_cast<size_t>(ir::bytes(type)), parameter.kind == pointer || parameter.kind == table});
    }
  }

  void run(detail::Stream& stream, const detail::Launch& launch) override {
    auto* const queue = static_cast<cl_command_queue>(stream.native());
    const std::scoped_lock lock(mutex_);  // a cl_kernel holds its arguments
    for (cl_uint k = 0; k < slots_.size(); ++k) {
      Slot& slot = slots_[k];
      if (slot.word == launch.words[k]) continue;
      check(api().clSetKernelArg(kernel_.get(), k, slot.size, &launch.words[k]), "passing an argument");
      if (!slot.is_buffer) slot.word = launch.words[k];
    }
    const auto count = static_cast<size_t>(launch.count);
    const size_t threads = (counts_groups_ ? count : (count - 1) / group_size_ + 1) * group_size_;
    const cl_int status =
        api().clEnqueueNDRangeKernel(queue, kernel_.get(), 1, nullptr, &threads, &group_size_, 0, nullptr, nullptr);
    // The launch is tried first, since NVIDIA's driver runs larger groups than it reports.
    if (status != CL_SUCCESS && group_size_ > largest_group_) {
      detail::fail<DeviceError>("the driver runs this kernel in groups of at most {} items, not {}; use smaller groups",
                                largest_group_, group_size_);
    }
    check(status, "launching a kernel");
    // Some drivers finish compiling on a thread of their own at the first launch, and crash if the process exits then.
    check(std::exchange(has_run_, true) ? api().clFlush(queue) : api().clFinish(queue), "starting a kernel");
  }

  [[nodiscard]] std::string build_log() const override { return opencl::build_log(program_, device_); }
  std::string take_code() override { return binary_of(program_); }

 private:
  /// One argument of the kernel.
  struct Slot {
    size_t size;
    /// A buffer is set at every launch, since a new buffer may have a released one's handle.
    bool is_buffer;
    std::optional<uint64_t> word = {};  // the value that the cl_kernel holds
  };

  cl_device_id device_;
  Owned<cl_program> program_;
  Owned<cl_kernel> kernel_;
  bool counts_groups_;
  size_t group_size_;
  size_t largest_group_;  // for this kernel, which may be less than the device allows others
  std::vector<Slot> slots_;
  std::mutex mutex_;
  bool has_run_ = false;
};

Owned<cl_context> create_context(cl_platform_id platform, cl_device_id device) {
  const std::array<cl_context_properties, 3> properties{CL_CONTEXT_PLATFORM,
                                                        reinterpret_cast<cl_context_properties>(platform), 0};
  return create("opening the device", api().clCreateContext, properties.data(), 1U, &device, nullptr, nullptr);
}

class OpenClBackend final : public detail::Backend {
 public:
  OpenClBackend(cl_platform_id platform, cl_device_id device, ProgramFormat format)
      : device_(device),
        format_(std::move(format)),
        workarounds_(workarounds_for(device)),
        context_(create_context(platform, device)),
        queue_(create("creating a queue", api().clCreateCommandQueue, context_.get(), device, 0U)),
        pinned_(context_.get(), device) {
    if (workarounds_.has(ir::Workaround::queue_order)) only_queue_ = create_queue();
  }

  void* allocate(size_t bytes) override {
    cl_int status = CL_SUCCESS;
    cl_mem memory = api().clCreateBuffer(context_.get(), CL_MEM_READ_WRITE, bytes, nullptr, &status);
    Owned<cl_mem> owner(memory);
    // Drivers allocate at first use. This makes them do it now, while the pool can still make room.
    if (status == CL_SUCCESS) {
      status = api().clEnqueueMigrateMemObjects(queue_.get(), 1, &memory, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, 0,
                                                nullptr, nullptr);
    }
    if (status == CL_SUCCESS) status = api().clFinish(queue_.get());
    if (is_out_of_memory(status)) return nullptr;
    check(status, "allocating");
    return owner.release();
  }

  void release(void* memory) noexcept override { api().clReleaseMemObject(static_cast<cl_mem>(memory)); }

  std::shared_ptr<void> allocate_pinned(size_t bytes) override { return pinned_.allocate(bytes); }

  detail::Residence check_foreign(void* memory, int64_t low, int64_t high) override {
    const auto info = [&]<class T>(cl_mem_info which, T) {
      return query<T>(api().clGetMemObjectInfo, buffer({memory, 0}), which);
    };
    if (!is_of_this_driver(memory) || info(CL_MEM_CONTEXT, cl_context{}) != context_.get()) {
      detail::fail<DeviceError>(
          "OpenCL has no addresses, so this expects a cl_mem of the device's native().context, "
          "but {} is none; copy host memory with ik::array",
          memory);
    }
    const size_t size = info(CL_MEM_SIZE, size_t{});
    if (low < 0 || static_cast<size_t>(high) > size) {
      detail::fail<DeviceError>("the shape reaches bytes {} to {}, but the cl_mem has {}", low, high, size);
    }
    if (info(CL_MEM_HOST_PTR, uintptr_t{}) % ir::wide_bytes != 0) {
      detail::fail<DeviceError>("the cl_mem uses host memory that is not aligned to {} bytes", ir::wide_bytes);
    }
    return detail::Residence::device;
  }

  std::unique_ptr<detail::Stream> create_stream() override {
    if (only_queue_ != nullptr) return adopt_stream(only_queue_.get());
    return std::make_unique<OpenClStream>(create_queue(), pinned_, outbox_, workarounds_);
  }

  std::unique_ptr<detail::Stream> adopt_stream(void* native) override {
    auto* const queue = static_cast<cl_command_queue>(native);
    const auto info = [&]<class T>(cl_command_queue_info which, T) {
      return query<T>(api().clGetCommandQueueInfo, queue, which);
    };
    if (!is_of_this_driver(native) || info(CL_QUEUE_CONTEXT, cl_context{}) != context_.get()) {
      detail::fail<DeviceError>("expected a cl_command_queue of the device's native().context, but {} is none", native);
    }
    if ((info(CL_QUEUE_PROPERTIES, cl_command_queue_properties{}) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) != 0) {
      throw DeviceError("the cl_command_queue runs out of order; create one that does not");
    }
    check(api().clRetainCommandQueue(queue), "adopting a queue");
    return std::make_unique<OpenClStream>(Owned<cl_command_queue>(queue), pinned_, outbox_, workarounds_);
  }

  bool connect(Backend& source) override {
    const auto* const peer = dynamic_cast<OpenClBackend*>(&source);
    return peer != nullptr && only_queue_ == nullptr && peer->only_queue_ == nullptr;
  }

  std::unique_ptr<detail::Program> compile(const ir::Kernel& kernel, const std::stop_token& /*stop*/) override {
    const detail::Source source = translate(kernel);
    return std::make_unique<OpenClProgram>(
        kernel, format_.from_spirv != nullptr ? from_spirv(source.code) : from_source(source.code, context_.get()),
        device_);
  }

  // A bundle holds SPIR-V, and the disk cache the driver's own binaries.
  std::unique_ptr<detail::Program> load(const ir::Kernel& kernel, const std::string& code) override {
    const bool is_spirv = format_.from_spirv != nullptr && code.starts_with("\x03\x02\x23\x07");
    return std::make_unique<OpenClProgram>(
        kernel, is_spirv ? from_spirv(code) : from_binary(code, context_.get(), device_), device_);
  }

  bool compiles_in_background() override {
    return !workarounds_.has(ir::Workaround::parallel_builds) && format_.refusal.empty();
  }

  std::string toolchain() override {
    if (!format_.refusal.empty() || has_unfit_binaries(device_)) return "";
    return device_info<std::string>(device_, CL_DEVICE_VERSION) + '\n' + kernel_options(device_);
  }

  detail::Source translate(const ir::Kernel& kernel) override {
    if (!format_.refusal.empty()) throw DeviceError(format_.refusal);
    detail::Source source{".cl", {}, {kernel_options(device_)}, wanted_group_size(kernel, device_)};
    if (format_.from_spirv != nullptr) {
      source.suffix = ".spv";
      source.code = to_spirv(kernel);
      return source;
    }
    source.code = codegen::print_c(kernel, dialect);
    detail::dump(kernel, source.suffix, source.code);
    return source;
  }

  void* native_context() override { return context_.get(); }

 private:
  [[nodiscard]] Owned<cl_command_queue> create_queue() const {
    return create("creating a queue", api().clCreateCommandQueue, context_.get(), device_,
                  cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE});
  }

  /// Whether the application's handle is an object of this driver. Every such object starts with the driver's dispatch
  /// table, and the loader would jump through anything else that it found there.
  bool is_of_this_driver(const void* object) const {
    return object != nullptr && std::memcmp(object, context_.get(), sizeof(void*)) == 0;
  }

  [[nodiscard]] Owned<cl_program> from_spirv(const std::string& module) const {
    return create("creating a program", format_.from_spirv, context_.get(), module.data(), module.size());
  }

  cl_device_id device_;
  ProgramFormat format_;
  ir::Workarounds workarounds_;
  Owned<cl_context> context_;
  Owned<cl_command_queue> queue_;  // a queue only for allocating, so that an allocation waits for no kernel
  PinnedMemory pinned_;
  Outbox outbox_;
  /// The queue that all streams share, on a driver that cannot order two queues. It is null on others.
  Owned<cl_command_queue> only_queue_;
};

}  // namespace

ProgramFormat choose_format(cl_platform_id platform, cl_device_id device) {
  const std::string wanted = chosen_il();
  if (wanted == "source") return {};
  CreateFromIl* const entry = codegen::has_spirv ? find_entry(platform, device) : nullptr;
  if (entry != nullptr || wanted.empty()) return {entry};
  return {.refusal = fmt::format(
              "ISOKERN_OPENCL_IL is spirv, but {}; set it to source, or unset it",
              codegen::has_spirv ? device_info<std::string>(device, CL_DEVICE_NAME) + " does not accept 64-bit SPIR-V"
                                 : "isokern was built without SPIRV-Tools")};
}

std::string to_spirv([[maybe_unused]] const ir::Kernel& kernel) {
  std::string bytes;
  if constexpr (codegen::has_spirv) {
    const std::vector<uint32_t> words = codegen::assemble_spirv(codegen::write_spirv(kernel));
    bytes.assign(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t));
    detail::dump(kernel, ".spv", bytes);
    if (detail::is_dumping()) detail::dump(kernel, ".spvasm", codegen::disassemble_spirv(words));
    codegen::validate_spirv(words);
  }
  return bytes;
}

std::unique_ptr<detail::Backend> open(cl_platform_id platform, cl_device_id device, const ProgramFormat& format) {
  return std::make_unique<OpenClBackend>(platform, device, format);
}

}  // namespace isokern::opencl
