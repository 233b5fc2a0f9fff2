// MPI reaches a GPU's memory through the thread's current device, which isokern otherwise leaves alone. It does so in
// any call that makes progress, and at its end, not only in those that are given the memory.
#pragma once

#include <functional>
#include <isokern/device.hpp>

namespace isokern::detail {

/// Notes that this thread gives MPI the device's own memory. Only a GPU counts.
void lend_to_mpi(const Device& device);

/// Gives the status of `mpi_call`, which runs with the GPU current that this thread lent last.
int with_lent_gpu(const std::function<int()>& mpi_call);

}  // namespace isokern::detail
