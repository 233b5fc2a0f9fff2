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
    return complete;
  }();
  return *loaded;
}

cuda_hip::Gpu open_gpu(int ordinal) {
  const std::string architecture = properties_of(ordinal).architecture;
  return {runtime().api,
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
