#include "backends/cuda_hip/api.hpp"

#include "core/support/fail.hpp"

namespace isokern::cuda_hip {

void Api::fail(int status, const char* action) const {
  const std::string message = fmt::format("{} failed at {}: {}", vendor, action, explain(status));
  if (status == out_of_memory) throw OutOfMemory(message + "; drop some arrays, or call trim()");
  if (status == illegal_address) {
    throw DeviceError(message + "; an earlier kernel indexed out of range, and ISOKERN_CHECK=1 finds its line");
  }
  throw DeviceError(message);
}

}  // namespace isokern::cuda_hip
