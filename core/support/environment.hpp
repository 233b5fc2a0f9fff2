#pragma once

#include <cstdlib>
#include <string>

namespace isokern::detail {

/// The value of an environment variable; empty if it is not set. Several of them choose code to run, so a setuid
/// program sees none.
inline std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace isokern::detail
