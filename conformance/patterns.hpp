// Large seeded inputs, which are the same on every host.
#pragma once

#include <cstdint>
#include <isokern/detail/type.hpp>
#include <span>
#include <string>

namespace isokern::conformance {

/// A word that depends on every bit of `k`, and that no other `k` gives. It serves host numbers and Vals.
template <class Word>
Word scrambled(const Word& k) {
  const Word product = k * 0x9e3779b1U;
  return product ^ (product >> 15U);
}

/// The first `bytes` bytes of the words scrambled(first), scrambled(first + 1), and so on.
std::string pattern(int64_t bytes, uint32_t first = 0);

/// Fills `bytes` with numbers of an integer or real type. Beside any bit patterns, they have the lengths, exponents and
/// runs of zeros and ones that make carries, ties, cancellation, subnormals and overflow likely.
void draw_operands(detail::Type type, std::span<std::byte> bytes, uint64_t seed);

}  // namespace isokern::conformance
