#include "backends/common/host_backend.hpp"
#include "backends/reference/interpreter.hpp"
#include "backends/registry.hpp"

namespace isokern::reference {
namespace {

class ReferenceBackend final : public detail::HostBackend {
 public:
  std::unique_ptr<detail::Program> compile(const ir::Kernel& kernel) override { return interpret(kernel); }
};

}  // namespace

detail::Discovery discover() {
  DeviceInfo info = detail::HostBackend::describe("checking interpreter", "isokern " ISOKERN_VERSION);
  info.kind = DeviceKind::other;
  return {{{info, {.model = ir::Target::Model::interpreter}, [] { return std::make_unique<ReferenceBackend>(); }}}};
}

}  // namespace isokern::reference
