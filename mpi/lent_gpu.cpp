#include "mpi/lent_gpu.hpp"

#include <isokern/detail/runtime.hpp>
#include <optional>
#include <type_traits>

namespace isokern::detail {
namespace {

thread_local std::optional<Device> lent;
static_assert(std::is_trivially_destructible_v<decltype(lent)>, "a static Environment reads it during exit");

}  // namespace

void lend_to_mpi(const Device& device) {
  if (device.info().kind == DeviceKind::gpu) lent = device;
}

int with_lent_gpu(const std::function<int()>& mpi_call) {
  if (!lent) return mpi_call();
  int status = 0;
  while_current(*lent, [&] { status = mpi_call(); });
  return status;
}

}  // namespace isokern::detail
