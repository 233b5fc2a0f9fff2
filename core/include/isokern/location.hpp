#pragma once

namespace isokern {

/// A line of the user's source. As a default argument, `here()` gives the caller's line.
struct Location {
  const char* file;
  unsigned line;

  static constexpr Location here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    return {file, line};
  }
};

}  // namespace isokern
