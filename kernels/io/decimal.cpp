// Steele and White's Dragon4, which NumPy also uses. std::to_chars has neither 16-bit floats nor bounds on the digits.
#include "kernels/io/decimal.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/ir/types.hpp"

namespace isokern::io {
namespace {

using detail::Type;

/// An unsigned integer of any size.
class Natural {
 public:
  /// Makes `value * 2^shift`, which must not be 0.
  Natural(uint64_t value, int shift) : words_(static_cast<size_t>(shift / 32)) {
    for (; value != 0; value >>= 32) words_.push_back(static_cast<uint32_t>(value));
    *this *= uint32_t{1} << shift % 32;
  }

  void operator*=(uint32_t factor) {
    uint64_t carry = 0;
    for (uint32_t& word : words_) {
      carry += uint64_t{word} * factor;
      word = static_cast<uint32_t>(carry);
      carry >>= 32;
    }
    if (carry != 0) words_.push_back(static_cast<uint32_t>(carry));
  }

  /// Subtracts `other`, which must be no larger.
  void operator-=(const Natural& other) {
    uint64_t borrow = 0;
    for (size_t k = 0; k < words_.size(); ++k) {
      const uint64_t difference = words_[k] - borrow - (k < other.words_.size() ? other.words_[k] : 0);
      words_[k] = static_cast<uint32_t>(difference);
      borrow = difference >> 63;
    }
    while (!words_.empty() && words_.back() == 0) words_.pop_back();
  }

  /// Returns a negative number, zero or a positive number if this is less than, equal to or greater than `other`.
  [[nodiscard]] int compare(const Natural& other) const {
    if (words_.size() != other.words_.size()) return words_.size() < other.words_.size() ? -1 : 1;
    const auto [mine, theirs] = std::mismatch(words_.rbegin(), words_.rend(), other.words_.rbegin());
    return mine == words_.rend() ? 0 : *mine < *theirs ? -1 : 1;
  }

 private:
  std::vector<uint32_t> words_;  // the lowest first; the highest is not 0
};

template <class Word>
uint64_t load(const char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

/// Adds one to the last digit.
void round_up(Decimal& number) {
  while (number.digits.ends_with('9')) number.digits.pop_back();
  if (number.digits.empty()) {
    number = {"1", number.exponent + 1};
  } else {
    ++number.digits.back();
  }
}

}  // namespace

Float::Float(Type type, const char* bytes) {
  const int width = ir::bits(type);
  const uint64_t bits = width == 16   ? load<uint16_t>(bytes)
                        : width == 32 ? load<uint32_t>(bytes)
                                      : load<uint64_t>(bytes);
  const int fraction_bits = type == Type::bf16 ? 7 : type == Type::f16 ? 10 : type == Type::f32 ? 23 : 52;
  const int top_field = (1 << (width - 1 - fraction_bits)) - 1;
  const int field = static_cast<int>(bits >> fraction_bits) & top_field;
  const uint64_t one = uint64_t{1} << fraction_bits;
  const uint64_t fraction = bits & (one - 1);

  nan = field == top_field && fraction != 0;
  infinite = field == top_field && fraction == 0;
  negative = bits >> (width - 1) != 0 && !nan;
  closer_below = fraction == 0 && field > 1;
  significand = field == 0 ? fraction : one + fraction;
  exponent = std::max(field, 1) - top_field / 2 - fraction_bits;
}

double Float::magnitude() const { return std::ldexp(static_cast<double>(significand), exponent); }

Decimal to_decimal(const Float& value, Places places) {
  if (value.significand == 0) return {"0", 0};

  // In units of the current digit, `rest / unit` is left to print, and the value stands for all from `below / unit`
  // under it to `above / unit` over it.
  const int shift = std::max(value.exponent, 0);
  Natural rest(value.significand, shift + 2);
  Natural unit(1, shift - value.exponent + 2);
  Natural above(2, shift);
  Natural below(value.closer_below ? 1 : 2, shift);
  const auto next_digit = [&] {
    for (Natural* part : {&rest, &above, &below}) *part *= 10;
  };

  Decimal number;
  for (; rest.compare(unit) >= 0; ++number.exponent) unit *= 10;
  for (; rest.compare(unit) < 0; --number.exponent) next_digit();

  const int on_the_bound = value.significand % 2 == 0 ? 1 : 0;  // a tie reads back as the even neighbour
  for (int place = places.scientific ? 0 : -number.exponent;; ++place, next_digit()) {
    number.digits += '0';
    for (; rest.compare(unit) >= 0; rest -= unit) ++number.digits.back();
    Natural missing = unit;
    missing -= rest;
    const bool down_will_do = rest.compare(below) < on_the_bound;
    const bool up_will_do = missing.compare(above) < on_the_bound;
    if (place < places.most && (place < places.least || !(down_will_do || up_will_do))) continue;

    const int side = rest.compare(missing);
    const bool up_is_nearer = side > 0 || (side == 0 && (number.digits.back() - '0') % 2 == 1);
    if (down_will_do == up_will_do ? up_is_nearer : up_will_do) round_up(number);
    number.digits.erase(number.digits.find_last_not_of('0') + 1);
    return number;
  }
}

}  // namespace isokern::io
