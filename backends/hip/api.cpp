#include "backends/hip/api.hpp"

#include <fmt/format.h>

namespace isokern::hip {
namespace {

std::string explain(int status) { return fmt::format("{} ({})", runtime().error_name(status), status); }

// The device is set even if it is current: on NVIDIA's platform, that is what gives a new thread its context.
uintptr_t make_current(uintptr_t ordinal) {
  int current = 0;
  runtime().get_current(&current);
  runtime().set_current(static_cast<int>(ordinal));
  return static_cast<uintptr_t>(current);
}

}  // namespace

const Runtime& runtime() {
  static const Runtime* const loaded = [] {
    auto* const complete = new Runtime(load_runtime());
    complete->api.vendor = "HIP";
    complete->api.explain = explain;
    complete->api.make_current = make_current;
    complete->api.enable_peer = [](uintptr_t ordinal) { return runtime().enable_peer(static_cast<int>(ordinal), 0); };
    complete->api.copy_between = [](uint64_t into, uintptr_t to, uint64_t source, uintptr_t from, size_t bytes,
                                    void* stream) {
      return runtime().copy_between(into, static_cast<int>(to), source, static_cast<int>(from), bytes, stream);
    };
    return complete;
  }();
  return *loaded;
}

cuda_hip::Gpu open_gpu(int ordinal) {
  const std::string architecture = properties_of(ordinal).architecture;
  return {runtime().api,
          ordinal,
          static_cast<uintptr_t>(ordinal),
          nullptr,
          ".hip",
          [=](const std::string& source, cuda_hip::Arithmetic arithmetic) {
            return compile(source, arithmetic, architecture);
          },
          [=] { return compile_options(cuda_hip::Arithmetic::exact, architecture); },
          compiler_stamp};
}

}  // namespace isokern::hip
