// The files of a report that only a process with the device can make.
#pragma once

#include <functional>
#include <isokern/device.hpp>

#include "core/runtime/capture/capture.hpp"

namespace isokern::conformance {

using TakeFile = std::function<void(const std::string& name, const std::string& contents)>;

/// The kernel as the driver gets it, a reproducer that gives up after `timeout` seconds, and the options. The build's
/// log comes last, since that alone calls the driver's compiler, which may crash.
void make_files(const detail::Capture& launch, const Device& device, int timeout, const TakeFile& take);

}  // namespace isokern::conformance
