// An array as text, as NumPy 2.3 and later write it with the default print options: the notation and padding of
// elements, which of them are shown, and where the brackets and line breaks go.
#include <algorithm>
#include <cstring>
#include <isokern/detail/type.hpp>
#include <isokern/io.hpp>
#include <ostream>
#include <span>
#include <string>
#include <vector>

#include "core/ir/types.hpp"
#include "core/support/fail.hpp"
#include "kernels/io/decimal.hpp"

namespace isokern::detail {
namespace {

using io::Float;
using io::Places;

constexpr int precision = 8;
constexpr double least_positional = 1e-4;

/// A finite number's text: the sign and what precedes the point, what follows it, and any power of ten.
struct Parts {
  std::string whole;
  std::string fraction;
  int exponent = 0;
};

std::string sign_of(const Float& value, bool plus) { return value.negative ? "-" : plus ? "+" : ""; }
std::string special_text(const Float& value, bool plus) { return sign_of(value, plus) + (value.nan ? "nan" : "inf"); }

std::string exponent_text(int exponent, size_t digits) {
  return fmt::format("e{:+0{}}", exponent, std::max<size_t>(digits, 2) + 1);
}

Parts parts_of(const Float& value, bool plus, Places places) {
  auto [digits, exponent] = to_decimal(value, places);
  const int point = places.scientific ? 0 : exponent;
  if (point < 0) digits.insert(0, static_cast<size_t>(-point), '0');
  const auto whole = static_cast<size_t>(std::max(point, 0)) + 1;
  if (digits.size() < whole) digits.resize(whole, '0');
  return {sign_of(value, plus) + digits.substr(0, whole), digits.substr(whole), exponent};
}

/// Returns the magnitude from which scientific notation is used: `for_double` for a double, and for a narrower type the
/// one at which positional notation would show more digits than the type has.
double positional_limit(Type type, double for_double) {
  return type == Type::f64 ? for_double : type == Type::f32 ? 1e6 : 1e3;
}

double rounded_to(Type type, double value) {
  if (type == Type::f64) return value;
  if (type == Type::f32) return static_cast<float>(value);
  return type == Type::f16 ? static_cast<float>(half(value)) : static_cast<float>(bfloat16(value));
}

bool needs_exponents(Type type, const std::vector<Float>& values) {
  std::vector<double> sizes;
  for (const Float& value : values) {
    if (value.finite() && value.significand != 0) sizes.push_back(value.magnitude());
  }
  if (sizes.empty()) return false;
  const auto [least, most] = std::ranges::minmax(sizes);
  return most >= positional_limit(type, 1e8) || least < rounded_to(type, least_positional) ||
         rounded_to(type, most / least) > 1000;
}

/// Returns the texts of the floats that lie `step` bytes apart in `bytes`, with their decimal points aligned.
std::vector<std::string> float_texts(Type type, std::span<const char> bytes, size_t step, bool plus) {
  std::vector<Float> values;
  for (size_t k = 0; k < bytes.size(); k += step) values.emplace_back(type, &bytes[k]);

  Places places{.scientific = needs_exponents(type, values), .least = 0, .most = precision};
  size_t left = 0, right = 0, exponent_digits = 0, special = 0;
  for (const Float& value : values) {
    if (!value.finite()) {
      special = std::max(special, special_text(value, plus).size());
      continue;
    }
    const Parts parts = parts_of(value, plus, places);
    left = std::max(left, parts.whole.size());
    right = std::max(right, parts.fraction.size());
    exponent_digits = std::max(exponent_digits, std::to_string(std::abs(parts.exponent)).size());
  }
  if (places.scientific) places.least = places.most = static_cast<int>(right);
  const size_t tail = places.scientific ? exponent_text(0, exponent_digits).size() : 0;
  const size_t width = std::max(left + 1 + right + tail, special);

  std::vector<std::string> texts;
  for (const Float& value : values) {
    std::string text = special_text(value, plus);
    if (value.finite()) {
      Parts parts = parts_of(value, plus, places);
      parts.fraction.resize(right, places.scientific ? '0' : ' ');
      text = parts.whole + '.' + parts.fraction;
      if (places.scientific) text += exponent_text(parts.exponent, exponent_digits);
    }
    texts.push_back(fmt::format("{:>{}}", text, width));
  }
  return texts;
}

/// Returns the text of one float. `if_whole` is appended to a whole number in positional notation.
std::string float_text(Type type, const Float& value, bool plus, const char* if_whole) {
  if (!value.finite()) return special_text(value, plus);
  const bool scientific = value.significand != 0 &&
                          (value.magnitude() < least_positional || value.magnitude() >= positional_limit(type, 1e16));
  const Parts parts = parts_of(value, plus, {.scientific = scientific});
  const std::string text = parts.fraction.empty() ? parts.whole : parts.whole + '.' + parts.fraction;
  if (scientific) return text + exponent_text(parts.exponent, 2);
  return parts.fraction.empty() ? text + if_whole : text;
}

template <class Word>
std::string integer_text(Type type, const char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return ir::is_signed(type) ? std::to_string(static_cast<std::make_signed_t<Word>>(word)) : std::to_string(word);
}

/// Returns the text of an element on its own, with all the digits that it needs.
std::string scalar_text(Type type, const char* bytes) {
  if (type == Type::boolean) return *bytes != 0 ? "True" : "False";
  if (ir::is_float(type)) return float_text(type, Float(type, bytes), false, ".0");
  if (ir::is_complex(type)) {
    const Type part = ir::part_of(type);
    const Float real(part, bytes);
    const Float imaginary(part, bytes + ir::bytes(part));
    if (real.significand == 0 && !real.negative) return float_text(part, imaginary, false, "") + 'j';
    return fmt::format("({}{}j)", float_text(part, real, false, ""), float_text(part, imaginary, true, ""));
  }
  switch (ir::bytes(type)) {
    case 1: return integer_text<uint8_t>(type, bytes);
    case 2: return integer_text<uint16_t>(type, bytes);
    case 4: return integer_text<uint32_t>(type, bytes);
    default: return integer_text<uint64_t>(type, bytes);
  }
}

/// Returns the texts of the elements in `bytes`, in one notation and padded to one width.
std::vector<std::string> aligned_texts(Type type, std::span<const char> bytes) {
  const auto size = static_cast<size_t>(ir::bytes(type));
  if (ir::is_float(type)) return float_texts(type, bytes, size, false);

  std::vector<std::string> texts;
  if (ir::is_complex(type)) {
    texts = float_texts(ir::part_of(type), bytes, size, false);
    std::vector<std::string> imaginary = float_texts(ir::part_of(type), bytes.subspan(size / 2), size, true);
    for (size_t k = 0; k < texts.size(); ++k)
      texts[k] += imaginary[k].insert(imaginary[k].find_last_not_of(' ') + 1, "j");
    return texts;
  }

  size_t width = type == Type::boolean ? 5 : 0;
  for (size_t k = 0; k < bytes.size(); k += size)
    width = std::max(width, texts.emplace_back(scalar_text(type, &bytes[k])).size());
  for (std::string& text : texts) text.insert(0, width - text.size(), ' ');
  return texts;
}

constexpr int64_t max_in_full = 1000;
constexpr int64_t edge = 3;
constexpr size_t line_width = 75;
constexpr int64_t max_shown = 1 << 24;

bool is_elided(const Shape& shape, size_t axis) { return shape.size() > max_in_full && shape[axis] > 2 * edge; }
int64_t shown_along(const Shape& shape, size_t axis) { return is_elided(shape, axis) ? 2 * edge : shape[axis]; }

/// The number of elements shown of a subarray that has its axes before `axis` fixed.
int64_t shown_from(const Shape& shape, size_t axis) {
  return axis == static_cast<size_t>(shape.rank()) ? 1 : shown_along(shape, axis) * shown_from(shape, axis + 1);
}

/// Downloads what is shown of the subarray at `leading`, and returns the end of what it wrote.
char* read_shown(const PieceReader& array, std::vector<int64_t> leading, char* target) {
  const Shape& shape = array.shape;
  const size_t axis = leading.size();
  bool whole_rows = true;
  for (size_t inner = axis + 1; inner < static_cast<size_t>(shape.rank()); ++inner)
    whole_rows = whole_rows && !is_elided(shape, inner);

  const auto read = [&](int64_t start, int64_t stop) {
    if (whole_rows) {
      array.read({leading, start, stop}, target);
      target += (stop - start) * shown_from(shape, axis + 1) * ir::bytes(array.type);
      return;
    }
    for (leading.push_back(start); leading.back() < stop; ++leading.back()) target = read_shown(array, leading, target);
    leading.pop_back();
  };
  if (is_elided(shape, axis)) read(0, edge);
  read(is_elided(shape, axis) ? shape[axis] - edge : 0, shape[axis]);
  return target;
}

/// Arranges the texts of the shown elements in nested brackets and lines.
class TextLayout {
 public:
  TextLayout(const Shape& shape, std::vector<std::string> words) : shape_(shape), words_(std::move(words)) {
    subarray(0);
  }

  std::string text() && { return std::move(text_); }

 private:
  void subarray(size_t axis) {
    text_ += '[';
    for (int64_t k = 0; k < shown_along(shape_, axis); ++k) {
      if (k == edge && is_elided(shape_, axis)) {
        separate(axis, 3);
        text_ += "...";
      }
      if (k > 0) separate(axis, words_[next_].size());
      if (axis + 1 < rank()) {
        subarray(axis + 1);
      } else {
        text_ += words_[next_++];
      }
    }
    text_ += ']';
  }

  /// Writes the separator before the next entry along `axis`. In a row, that entry has `width` characters.
  void separate(size_t axis, size_t width) {
    const size_t breaks = rank() - 1 - axis;
    // Every line leaves room for all the closing brackets.
    if (breaks == 0 && text_.size() - line_start_ + 1 + width + rank() <= line_width) {
      text_ += ' ';
      return;
    }
    text_.erase(text_.find_last_not_of(' ') + 1);
    text_.append(std::max<size_t>(breaks, 1), '\n');
    line_start_ = text_.size();
    text_.append(axis + 1, ' ');
  }

  [[nodiscard]] size_t rank() const { return static_cast<size_t>(shape_.rank()); }

  const Shape& shape_;
  std::vector<std::string> words_;
  size_t next_ = 0;
  std::string text_;
  size_t line_start_ = 0;
};

}  // namespace

std::string array_text(const PieceReader& array) {
  if (array.shape.size() == 0) return "[]";
  const int64_t count = shown_from(array.shape, 0);
  if (count > max_shown) {
    fail<ShapeError>(array.where,
                     "to_string: expected at most {} elements to show, but the edges of {} have {}; print a slice",
                     max_shown, to_string(array.shape), count);
  }
  std::vector<char> bytes(static_cast<size_t>(count * ir::bytes(array.type)));
  if (array.shape.rank() == 0) {
    array.read({}, bytes.data());
    return scalar_text(array.type, bytes.data());
  }
  read_shown(array, {}, bytes.data());
  return TextLayout(array.shape, aligned_texts(array.type, bytes)).text();
}

std::ostream& write_array(std::ostream& out, const PieceReader& array) { return out << array_text(array); }

}  // namespace isokern::detail
