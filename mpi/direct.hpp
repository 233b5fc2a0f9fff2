// Whether MPI is given a device's own memory.
#pragma once

#include <string>

namespace isokern::detail {

/// Whether MPI says that it can read and write the backend's memory directly. MPI must be initialised.
bool mpi_takes_memory_of(const std::string& backend);

}  // namespace isokern::detail
