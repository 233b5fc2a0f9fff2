#pragma once

namespace isokern {

/// @addtogroup api_errors
/// @{

/// A line of the user's source, which error messages name. Most functions take one last, as `where`, and it defaults to
/// the caller's line. A helper can pass its own caller's on.
struct Location {
  const char* file;  ///< the path of the source file, as its compiler saw it
  unsigned line;     ///< the line number, from 1

  /// Whether two locations have the same line, and the very same string as their file.
  bool operator==(const Location&) const = default;

  /// The line of this call; as a default argument, the line of the function's caller.
  static constexpr Location here(const char* file = __builtin_FILE(), unsigned line = __builtin_LINE()) {
    return {file, line};
  }
};

/// @}

}  // namespace isokern
