#pragma once

#include "conformance/faults/script.hpp"
#include "core/device/backend.hpp"

namespace isokern::conformance {

/// One C file that follows the script with the vendor's API alone, and compares the result with that of `reference`.
/// It exits with 0 if they agree and 1 if not, and is killed after `timeout` seconds.
/// For a backend whose API is not known here, it is an `#error` that says so.
std::string write_reproducer(const detail::Capture& launch, const Script& script, const detail::Source& source,
                             const Device& device, int timeout);

}  // namespace isokern::conformance
