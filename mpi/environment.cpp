// The life of MPI in the process.
#include <array>

#include "mpi/calls.hpp"
#include "mpi/lent_gpu.hpp"

namespace isokern {
namespace {

bool holds(int (*query)(int*)) {
  int answer = 0;
  query(&answer);
  return answer != 0;
}

}  // namespace

void detail::Call::check(int status) const {
  if (status == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  fail<MpiError>("MPI failed: {}", text.data());
}

void detail::Call::require_mpi() const {
  if (holds(MPI_Finalized)) fail<MpiError>("MPI has been finalised; keep one ik::mpi::Environment for all of main");
  if (!holds(MPI_Initialized)) fail<MpiError>("MPI is not initialised; make an ik::mpi::Environment first");
}

mpi::Environment::Environment(Location where) {
  const detail::Call call{"Environment", where};
  if (!holds(MPI_Initialized)) {
    int provided = 0;
    call.check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
    finalizes_ = true;
  }
  call.require_mpi();
}

mpi::Environment::~Environment() {
  if (finalizes_ && !holds(MPI_Finalized)) detail::with_lent_gpu(MPI_Finalize);
}

}  // namespace isokern
