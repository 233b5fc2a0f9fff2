#include "mpi/direct.hpp"

#include <dlfcn.h>
#include <mpi.h>

namespace isokern::detail {
namespace {

/// Whether a query function of Open MPI or MPICH returns 1. False if the MPI at hand lacks the function.
bool says_yes(const char* query) {
  const auto function = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, query));
  return function != nullptr && function() == 1;
}

/// Whether MPI has a boolean setting of this name, and it is false.
bool is_switched_off(const char* name) {
  // Open MPI takes the tool interface's thread level for the whole application's, so this asks for the one in force.
  int threading = MPI_THREAD_SINGLE;
  MPI_Query_thread(&threading);
  if (MPI_T_init_thread(threading, &threading) != MPI_SUCCESS) return false;
  int index = 0;
  int count = 0;
  MPI_T_cvar_handle handle = MPI_T_CVAR_HANDLE_NULL;
  bool is_off = false;
  if (MPI_T_cvar_get_index(name, &index) == MPI_SUCCESS &&
      MPI_T_cvar_handle_alloc(index, nullptr, &handle, &count) == MPI_SUCCESS) {
    long long value = 0;  // wide enough for a bool or an int
    is_off = count == 1 && MPI_T_cvar_read(handle, &value) == MPI_SUCCESS && value == 0;
    MPI_T_cvar_handle_free(&handle);
  }
  MPI_T_finalize();
  return is_off;
}

}  // namespace

bool mpi_takes_memory_of(const std::string& backend) {
  if (backend == "cuda") {
    // Open MPI 4's query tells only how it was built. With the support switched off, device memory crashes it.
    static const bool takes = says_yes("MPIX_Query_cuda_support") && !is_switched_off("opal_cuda_support");
    return takes;
  }
  if (backend == "hip") {
    static const bool takes = says_yes("MPIX_Query_rocm_support") || says_yes("MPIX_Query_hip_support");
    return takes;
  }
  return backend == "cpu" || backend == "reference";
}

}  // namespace isokern::detail
