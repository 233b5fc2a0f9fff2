// isokern with arrays that are spread over the ranks of an MPI job. Link isokern::mpi.
#pragma once

#include <isokern/isokern.hpp>
#include <isokern/mpi/communicator.hpp>
#include <isokern/mpi/decomposition.hpp>
