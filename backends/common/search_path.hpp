#pragma once

#include <sstream>
#include <string>

#include "core/support/environment.hpp"

namespace isokern::detail {

/// Searches the folders of an environment variable such as PATH for a file called `name` that `suits`. Returns the
/// first, or an empty string. An empty entry is skipped, so the current folder is never searched by accident.
inline std::string search_path(const char* variable, const std::string& name, bool (*suits)(const std::string& path)) {
  std::istringstream folders(environment(variable));
  for (std::string path; std::getline(folders, path, ':');) {
    if (!path.empty() && suits(path.append("/").append(name))) return path;
  }
  return "";
}

}  // namespace isokern::detail
