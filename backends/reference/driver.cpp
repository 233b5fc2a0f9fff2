#include "backends/common/host_backend.hpp"
#include "backends/reference/interpreter.hpp"
#include "backends/registry.hpp"

namespace isokern::reference {
namespace {

class ReferenceStream final : public detail::HostStream {
 public:
  explicit ReferenceStream(WrittenBytes& written) : written_(written) {}

  void upload(detail::DevicePointer target, const void* source, size_t bytes) override {
    HostStream::upload(target, source, bytes);
    pass_on(target, nullptr, bytes);
  }

  void copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) override {
    HostStream::copy(target, source, bytes);
    pass_on(target, written_.flags(source).get(), bytes);
  }

 private:
  void pass_on(detail::DevicePointer target, const uint8_t* source, size_t bytes) {
    const std::shared_ptr<uint8_t> flags = written_.flags(target);
    if (flags != nullptr) mark_written(flags.get(), source, bytes);
  }

  WrittenBytes& written_;
};

class ReferenceBackend final : public detail::HostBackend {
 public:
  void release(void* memory) noexcept override {
    written_.drop(memory);
    HostBackend::release(memory);
  }
  void forget(void* memory, size_t bytes) override { written_.forget(memory, bytes); }
  void expose(void* memory) override { written_.drop(memory); }

  std::unique_ptr<detail::Stream> create_stream() override { return std::make_unique<ReferenceStream>(written_); }
  std::unique_ptr<detail::Program> compile(const ir::Kernel& kernel, const std::stop_token& /*stop*/) override {
    return interpret(kernel, written_);
  }

 private:
  WrittenBytes written_;
};

}  // namespace

detail::Discovery discover() {
  DeviceInfo info = detail::HostBackend::describe("checking interpreter", "isokern " ISOKERN_VERSION);
  info.kind = DeviceKind::other;
  return {{{info, {.model = ir::Target::Model::interpreter}, [] { return std::make_unique<ReferenceBackend>(); }}}};
}

}  // namespace isokern::reference
