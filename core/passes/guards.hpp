#pragma once

#include <cstdint>
#include <vector>

namespace isokern::ir {

/// The bounds check that one subscript needs.
struct Guard {
  enum class Kind : uint8_t {
    none,               ///< it is always in range
    unused_if_outside,  ///< it is in range whenever the value that is read is used
    narrow,             ///< it fits 32 bits, and so does its extent, which is not 0
    wide,
  };

  Kind kind = Kind::none;
  /// The first guard with the same subscript and extent that every item meets before this one; else this one.
  uint32_t leader = 0;

  [[nodiscard]] bool checks() const { return kind == Kind::narrow || kind == Kind::wide; }
  bool operator==(const Guard&) const = default;
};

/// One for each subscript of each access to an array of the user's, in order.
using Guards = std::vector<Guard>;

}  // namespace isokern::ir
