// The decimal digits of a float of any width. Integers alone compute them, so no locale or float mode matters.
#pragma once

#include <climits>
#include <cstdint>
#include <isokern/detail/type.hpp>
#include <string>

namespace isokern::io {

/// A float taken apart. A finite one has the magnitude `significand * 2^exponent`.
struct Float {
  /// Reads a half, bfloat16, float or double.
  Float(detail::Type type, const char* bytes);

  [[nodiscard]] bool finite() const { return !nan && !infinite; }
  [[nodiscard]] double magnitude() const;

  bool negative = false;
  bool nan = false;
  bool infinite = false;
  bool closer_below = false;  // at a power of two, the next float down is half as far away as the next one up
  uint64_t significand = 0;
  int exponent = 0;
};

/// `digits[0].digits[1]... * 10^exponent`, with no trailing zero but that of "0".
struct Decimal {
  std::string digits;
  int exponent = 0;
};

/// Bounds on the number of digits after the point, in positional or in scientific notation.
struct Places {
  bool scientific = false;
  int least = INT_MIN;
  int most = INT_MAX;
};

/// Returns the fewest digits that tell a finite value from its neighbours, within the bounds of `places`. `places.most`
/// must leave the value at least one digit.
Decimal to_decimal(const Float& value, Places places = {});

}  // namespace isokern::io
