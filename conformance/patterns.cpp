#include "conformance/patterns.hpp"

#include <algorithm>
#include <cstring>
#include <random>

#include "core/ir/types.hpp"

namespace isokern::conformance {
namespace {

using detail::Type;

/// Returns a number below `count`, and takes it out of `choices`.
uint64_t take(uint64_t& choices, uint64_t count) {
  const uint64_t choice = (choices & 0xfff) * count >> 12;
  choices >>= 12;
  return choice;
}

/// Half of the time, clears or sets some of the lowest `width` bits.
uint64_t with_run(uint64_t bits, uint64_t width, uint64_t& choices) {
  const uint64_t kind = take(choices, 4);
  const uint64_t run = ~uint64_t{0} >> (63 - take(choices, width));
  return kind == 0 ? bits & ~run : kind == 1 ? bits | run : bits;
}

uint64_t integer_operand(uint64_t width, uint64_t bits, uint64_t choices) {
  const uint64_t kind = take(choices, 4);
  const uint64_t shortened = with_run(bits, 64, choices) >> (63 - take(choices, width));
  return kind == 0 ? bits : kind == 1 ? -shortened : shortened;
}

uint64_t real_operand(Type type, uint64_t width, uint64_t bits, uint64_t choices) {
  const uint64_t digits = type == Type::f64 ? 52 : type == Type::f32 ? 23 : type == Type::f16 ? 10 : 7;
  const uint64_t top = (uint64_t{1} << (width - 1 - digits)) - 1;
  const uint64_t one = top / 2;
  uint64_t exponent = 0;
  switch (take(choices, 8)) {
    case 0:
    case 1: return bits;
    case 2: exponent = take(choices, 2) == 0 ? take(choices, 3) : top - take(choices, 3); break;
    case 3: exponent = std::min(one + take(choices, 66), top); break;  // the range of the integer types
    case 4: exponent = one - take(choices, std::min(digits + 4, one)); break;
    default: exponent = one - 4 + take(choices, 10);
  }
  return (with_run(bits, digits, choices) & ~(top << digits)) | exponent << digits;
}

}  // namespace

std::string pattern(int64_t bytes, uint32_t first) {
  const auto size = static_cast<size_t>(bytes);
  std::string text(size + sizeof first, '\0');
  for (size_t at = 0; at < size; at += sizeof first) {
    const uint32_t word = scrambled(first++);
    std::memcpy(&text[at], &word, sizeof word);
  }
  text.resize(size);
  return text;
}

void draw_operands(Type type, std::span<std::byte> bytes, uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto size = static_cast<size_t>(ir::bytes(type));
  for (size_t at = 0; at < bytes.size(); at += size) {
    const uint64_t bits = random();
    const uint64_t choices = random();
    const uint64_t number =
        ir::is_float(type) ? real_operand(type, 8 * size, bits, choices) : integer_operand(8 * size, bits, choices);
    std::memcpy(&bytes[at], &number, size);
  }
}

}  // namespace isokern::conformance
