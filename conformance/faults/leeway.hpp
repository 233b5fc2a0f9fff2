#pragma once

#include <vector>

#include "core/runtime/capture/capture.hpp"

namespace isokern::conformance {

/// For each array of the launch, whether two sound devices may leave different values in it, through Math::fast or the
/// order of atomics. In doubt, they may.
std::vector<bool> find_leeway(const detail::Capture& launch);

}  // namespace isokern::conformance
