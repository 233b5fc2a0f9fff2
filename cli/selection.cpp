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
  const auto names_it = [&](const std::string& glob) { return glob_matches(glob, name); };
  return (filters.empty() || std::ranges::any_of(filters, names_it)) && std::ranges::none_of(exclusions, names_it);
}

void Selection::check_filters(const std::vector<std::string>& names) const {
  const auto check = [&](const char* option, const std::string& glob) {
    if (std::ranges::none_of(names, [&](const auto& name) { return glob_matches(glob, name); }))
      throw Error(fmt::format("{} '{}' matches nothing; --list shows the names", option, glob));
  };
  for (const std::string& glob : filters) check("--filter", glob);
  for (const std::string& glob : exclusions) check("--exclude", glob);
  if (!exclusions.empty() && std::ranges::none_of(names, [&](const auto& name) { return matches(name); }))
    throw Error("--exclude leaves nothing to run");
}

}  // namespace isokern::cli
