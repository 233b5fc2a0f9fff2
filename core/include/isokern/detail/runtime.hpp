// What isokern::mpi, a library of its own, needs of the runtime beyond the public API.
#pragma once

#include <functional>
#include <isokern/device.hpp>

namespace isokern::detail {

/// Throws unless the calling thread may wait for a device: not in a kernel, and not in ik::record.
ISOKERN_API void require_waitable(const char* operation, Location where);

/// Calls `work` with the device current in its vendor's API, which isokern otherwise leaves alone.
ISOKERN_API void while_current(const Device& device, const std::function<void()>& work);

/// Notes how many processes run on this one's cores. If `cpu` has not been opened yet, it takes only its share of them.
ISOKERN_API void share_cores(int processes);
/// The greatest number that share_cores was given, or 1.
int processes_on_cores();

}  // namespace isokern::detail
