// How a subgroup's items share the three matrices of an `mma`. The layout is that of the matrix units, so that a unit
// works on the items' own registers.
//
// Each item is in one of width / 4 *lines* and in one of 4 *quarters*. It holds the rows of the left operand and the
// columns of the right one that belong to its line, and of those every fourth word along k, from its quarter's on. Of
// the sum it holds its own rows, and the columns of a few lines, which its quarter decides. The operation does not
// depend on where in the matrices a line's rows or columns lie.
#pragma once

#include <algorithm>
#include <bit>

#include "core/ir/types.hpp"

namespace isokern::ir {

inline constexpr int quarters = 4;

/// The type in which products of `operand` are added up; `none` if `mma` does not multiply that.
constexpr Type sum_type(Type operand) {
  if (operand == Type::i8 || operand == Type::u8) return Type::i32;
  return is_half(operand) ? Type::f32 : is_float(operand) ? operand : Type::none;
}

/// The neighbours along k that share a word: 32 bits, or a double.
constexpr int per_word(Type operand) { return std::max(4 / bytes(operand), 1); }

/// The immediate of an `mma`. Its tuple has an item's sums, then its left operands and its right ones, each by rows or
/// columns first.
struct MatrixLayout {
  uint8_t width;  // of the subgroup: 32 as on NVIDIA's units, or 64 as on AMD's
  // What one item holds of the operands.
  uint8_t rows;
  uint8_t columns;
  uint8_t depth;

  static MatrixLayout of(uint64_t immediate) { return std::bit_cast<MatrixLayout>(static_cast<uint32_t>(immediate)); }
  [[nodiscard]] uint32_t immediate() const { return std::bit_cast<uint32_t>(*this); }

  [[nodiscard]] int lines() const { return width / quarters; }
  /// The lines whose columns are among an item's sums. The sums go by row, by column, and last by those.
  [[nodiscard]] int spread() const { return lines() / quarters; }
  [[nodiscard]] int sums() const { return rows * columns * spread(); }

  // An item's number in its subgroup is `line * line_stride() + quarter * quarter_stride()`.
  [[nodiscard]] int line_stride() const { return width == 32 ? quarters : 1; }
  [[nodiscard]] int quarter_stride() const { return width == 32 ? 1 : lines(); }

  /// An item's n-th line of columns is `quarter * steps[0] + n * steps[1]`.
  [[nodiscard]] std::array<int, 2> spread_steps(Type sum) const {
    return width == 64 && sum == Type::f64 ? std::array{1, quarters} : std::array{spread(), 1};
  }

  /// Whether a unit's instructions cover the matrices exactly. One on 32 items takes 2 rows of each, and 2 words along
  /// k or one double.
  [[nodiscard]] int unit_rows() const { return width == 32 ? 2 : 1; }
  [[nodiscard]] int unit_words(Type operand) const { return width == 32 && operand != Type::f64 ? 2 : 1; }
  [[nodiscard]] bool is_valid(Type operand) const {
    return (width == 32 || width == 64) && sum_type(operand) != Type::none && rows > 0 && columns > 0 && depth > 0 &&
           rows % unit_rows() == 0 && depth % (per_word(operand) * unit_words(operand)) == 0;
  }
};

/// A device's matrix units.
struct MatrixUnits {
  /// A set of operand types.
  using Types = uint32_t;
  static constexpr Types bit(Type type) { return Types{1} << static_cast<int>(type); }

  int width = 0;  // as in MatrixLayout
  /// The types for which a unit should give the bits of a chain of `fma`s. No vendor promises that.
  Types exact = 0;
  /// The types for which a unit gives other bits.
  Types approximate = 0;
};

}  // namespace isokern::ir
