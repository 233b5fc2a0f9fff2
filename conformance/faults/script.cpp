#include "conformance/faults/script.hpp"

#include <cstring>

#include "backends/common/host_backend.hpp"
#include "core/device/device_state.hpp"
#include "core/runtime/capture/image.hpp"

namespace isokern::conformance {
namespace {

/// A script's addresses are fake: the bits from this one up are the buffer's number plus 1, and the rest are the
/// offset.
constexpr int buffer_shift = 44;

Script::DevicePointer pointer_of(detail::DevicePointer address) {
  return Script::pointer_of(reinterpret_cast<uintptr_t>(address.memory) + static_cast<uint64_t>(address.offset));
}

class ScriptStream final : public detail::HostStream {
 public:
  explicit ScriptStream(Script& script) : script_(script) {}

  void upload(detail::DevicePointer target, const void* source, size_t bytes) override {
    script_.steps.push_back({.kind = Script::Step::Kind::upload,
                             .target = pointer_of(target),
                             .bytes = {static_cast<const char*>(source), bytes}});
  }
  void download(void* target, detail::DevicePointer /*source*/, size_t bytes) override {
    std::memset(target, 0, bytes);
  }
  void copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) override {
    script_.steps.push_back(
        {Script::Step::Kind::copy, pointer_of(target), pointer_of(source), static_cast<int64_t>(bytes)});
  }

 private:
  Script& script_;
};

class ScriptProgram final : public detail::Program {
 public:
  explicit ScriptProgram(Script& script) : script_(script) {}

  void run(detail::Stream& /*stream*/, const detail::Launch& launch) override {
    script_.steps.push_back({.kind = Script::Step::Kind::launch,
                             .count = launch.count,
                             .words = {launch.words.begin(), launch.words.end()}});
  }

 private:
  Script& script_;
};

class ScriptBackend final : public detail::HostBackend {
 public:
  explicit ScriptBackend(Script& script) : script_(script) {}

  void* allocate(size_t bytes) override {
    script_.sizes.push_back(bytes);
    return reinterpret_cast<void*>(script_.sizes.size() << buffer_shift);  // NOLINT(performance-no-int-to-ptr)
  }
  void release(void* /*memory*/) noexcept override {}
  std::unique_ptr<detail::Stream> create_stream() override { return std::make_unique<ScriptStream>(script_); }
  std::unique_ptr<detail::Program> compile(const ir::Kernel& kernel, const std::stop_token& /*stop*/) override {
    script_.kernel = kernel;
    return std::make_unique<ScriptProgram>(script_);
  }

 private:
  Script& script_;
};

}  // namespace

Script::DevicePointer Script::pointer_of(uint64_t word) {
  return {(word >> buffer_shift) - 1, static_cast<int64_t>(word & ((uint64_t{1} << buffer_shift) - 1))};
}

Script script_of(const detail::Capture& launch, const Device& device) {
  Script script;
  detail::DeviceState scripted_device(
      device.id(), {device.info(), device.state().target(), [&] { return std::make_unique<ScriptBackend>(script); }});
  replay(launch, scripted_device);
  return script;
}

}  // namespace isokern::conformance
