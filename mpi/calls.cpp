// Calling MPI, and starting and ending it.
#include "mpi/calls.hpp"

#include <array>
#include <isokern/detail/runtime.hpp>
#include <optional>
#include <type_traits>

namespace isokern::detail {
namespace {

bool holds(int (*query)(int*)) {
  int answer = 0;
  query(&answer);
  return answer != 0;
}

thread_local std::optional<Device> lent;
static_assert(std::is_trivially_destructible_v<decltype(lent)>, "a static Environment reads it during exit");

}  // namespace

void Call::check(int status) const {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail<MpiError>("MPI failed: {}", text.data());
}

void Call::require_mpi() const {
  if (holds(MPI_Finalized)) fail<MpiError>("MPI has been finalised; keep one ik::mpi::Environment for all of main");
  if (!holds(MPI_Initialized)) fail<MpiError>("MPI is not initialised; make an ik::mpi::Environment first");
}

void lend_to_mpi(const Device& device) {
  if (device.info().kind == DeviceKind::gpu) lent = device;
}

void with_lent_gpu(const std::function<void()>& mpi_calls) { lent ? while_current(*lent, mpi_calls) : mpi_calls(); }

}  // namespace isokern::detail

namespace isokern::mpi {

Environment::Environment(Location where) {
  const detail::Call call{"Environment", where};
  if (!detail::holds(MPI_Initialized)) {
    int provided = 0;
    call.check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
    finalizes_ = true;
  }
  call.require_mpi();
}

Environment::~Environment() {
  if (finalizes_ && !detail::holds(MPI_Finalized)) detail::with_lent_gpu(MPI_Finalize);
}

}  // namespace isokern::mpi
