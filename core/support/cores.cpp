#include "core/support/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <sstream>
#include <thread>

#include "core/support/file.hpp"

namespace isokern::detail {
namespace {

/// The quota of one group, by version 2 or version 1 of control groups. "max" and -1 mean that there is none.
std::optional<int> quota_of(const std::filesystem::path& group) {
  std::istringstream text(io::read_file(group / "cpu.max") + io::read_file(group / "cpu.cfs_quota_us") + ' ' +
                          io::read_file(group / "cpu.cfs_period_us"));
  text.imbue(std::locale::classic());
  int64_t quota = 0;
  int64_t period = 0;
  if (!(text >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT32_MAX));
}

}  // namespace

std::optional<int> cores_in_quota(const std::filesystem::path& root) {
  std::optional<int> least;
  std::istringstream groups(io::read_file(root / "proc/self/cgroup"));
  // A line is "0::/path", or in version 1 "4:cpu,cpuacct:/path". A container may see its own group as the top one.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    for (std::filesystem::path group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<int> quota = quota_of(root / "sys/fs/cgroup" / (controllers.empty() ? "" : "cpu") / group);
      if (quota) least = std::min(*quota, least.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return least;
}

int usable_cores() {
  static const int quota = cores_in_quota().value_or(INT32_MAX);
  cpu_set_t allowed;
  const bool has_mask = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  return std::clamp(has_mask ? CPU_COUNT(&allowed) : static_cast<int>(std::thread::hardware_concurrency()), 1, quota);
}

}  // namespace isokern::detail
