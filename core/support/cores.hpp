// How many cores the process may use.
#pragma once

#include <filesystem>
#include <optional>

namespace isokern::detail {

/// The cores' worth of time that the process's control group, and those above it, allow it, rounded up. Nothing if
/// there is no quota. `root` is the folder that has proc and sys.
std::optional<int> cores_in_quota(const std::filesystem::path& root = "/");

/// The cores in this thread's affinity mask, or those of the quota if they are fewer.
int usable_cores();

}  // namespace isokern::detail
