// An Open MPI that was built with CUDA, but runs with it switched off, must not be given device memory. Asking it
// must leave the thread level alone.
#include "mpi/direct.hpp"

#include <mpi.h>

#include <cstdio>

namespace {
int queries = 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): it stands in for MPI's own
extern "C" int MPIX_Query_cuda_support() { return ++queries; }

int main() {
  int level = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &level);
  const bool is_direct = isokern::detail::mpi_takes_memory_of("cuda");
  MPI_Query_thread(&level);
  std::printf("asked %d time, and %s, at the thread level %d\n", queries, is_direct ? "direct" : "staged", level);
  return MPI_Finalize() != MPI_SUCCESS || queries != 1 || is_direct || level != MPI_THREAD_MULTIPLE ? 1 : 0;
}
