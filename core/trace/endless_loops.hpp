#pragma once

#include <optional>

#include "core/trace/recording.hpp"

namespace isokern::detail {

/// The line of an ik::while_ that no item can leave, since each of its exits tests a host value that does not hold.
std::optional<Location> find_endless_loop(const Recording& recording);

}  // namespace isokern::detail
