// Writes a launch as a stand-alone C program, with the other files that a fault report needs from the device.
#pragma once

#include <functional>
#include <isokern/device.hpp>

#include "conformance/faults/script.hpp"
#include "core/device/backend.hpp"
#include "core/runtime/capture/capture.hpp"

namespace isokern::conformance {

/// Returns one C file that follows the script with the vendor's API alone, and compares the result with that of
/// `reference`. The program exits with 0 if they agree and 1 if not, and is killed after `timeout` seconds. For a
/// backend whose API is not known here, the file is an `#error` that says so.
std::string write_reproducer(const detail::Capture& launch, const Script& script, const detail::Source& source,
                             const Device& device, int timeout);

using TakeFile = std::function<void(const std::string& name, const std::string& contents)>;

/// Gives `take` the files of a fault report that only a process with the device can make: the kernel as the driver gets
/// it, the compiler's options, and a reproducer that gives up after `timeout` seconds. The build log comes last, since
/// it alone needs the driver's compiler, which may crash.
void make_files(const detail::Capture& launch, const Device& device, int timeout, const TakeFile& take);

}  // namespace isokern::conformance
