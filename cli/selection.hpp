#pragma once

#include <isokern/device.hpp>
#include <string>
#include <vector>

namespace isokern::cli {

/// The options that `conform` and `bench` share.
struct Selection {
  std::vector<std::string> device_ids;
  std::vector<std::string> filters;
  bool list = false;

  /// Those named, each once; all that are present if none is.
  [[nodiscard]] std::vector<Device> devices() const;
  [[nodiscard]] bool matches(const std::string& name) const;

  /// Throws Error if a filter matches none of `names`. With --list, prints those that match and returns true.
  [[nodiscard]] bool only_lists(const std::vector<std::string>& names) const;
};

}  // namespace isokern::cli
