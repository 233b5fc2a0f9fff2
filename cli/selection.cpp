#include "cli/commands.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <isokern/error.hpp>

namespace isokern::cli {
namespace {

bool glob_matches(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

std::vector<Device> Selection::devices() const {
  if (device_ids.empty()) return isokern::devices();
  std::vector<Device> chosen;
  for (const std::string& id : device_ids) {
    const Device next = device(id);
    if (std::ranges::find(chosen, next) == chosen.end()) chosen.push_back(next);
  }
  return chosen;
}

bool Selection::matches(const std::string& name) const {
  return filters.empty() || std::ranges::any_of(filters, [&](const auto& glob) { return glob_matches(glob, name); });
}

void Selection::check_filters(const std::vector<std::string>& names) const {
  for (const std::string& glob : filters) {
    if (std::ranges::none_of(names, [&](const auto& name) { return glob_matches(glob, name); })) {
      throw Error(fmt::format("--filter '{}' matches nothing; --list shows the names", glob));
    }
  }
}

}  // namespace isokern::cli
