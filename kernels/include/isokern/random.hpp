// Counter-based random numbers: each is a function of a seed, an index and a stream, and the same on every exact
// device.
#pragma once

#include <array>
#include <isokern/integer.hpp>
#include <isokern/launch.hpp>
#include <isokern/makers.hpp>
#include <isokern/math.hpp>
#include <isokern/traced_kernel.hpp>

namespace isokern::random {

/// @addtogroup api_random
/// @{

/// A counter of Philox, or the 128 random bits that it gives.
using Words = std::array<Val<uint32_t>, 4>;

/// In a kernel, the 128 random bits of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011) for `counter` and `key`.
inline Words philox(Words counter, std::array<Val<uint32_t>, 2> key) {
  const auto even = constant(0xd2511f53U);
  const auto odd = constant(0xcd9e8d57U);
  for (int round = 0; round < 10; ++round) {
    counter = Words{mul_hi(counter[2], odd) ^ counter[1] ^ key[0], counter[2] * odd,
                    mul_hi(counter[0], even) ^ counter[3] ^ key[1], counter[0] * even};
    key[0] += constant(0x9e3779b9U);
    key[1] += constant(0xbb67ae85U);
  }
  return counter;
}

/// @}

}  // namespace isokern::random

namespace isokern::detail {

/// A seed, an index or a stream: any integer, host or symbolic, modulo 2^64.
struct RandomWord {
  template <IntegerOperand X>
  RandomWord(const X& x) : value(widened(x)) {}

  template <class X>
  static Val<uint64_t> widened(const X& x) {
    if constexpr (Host<X>) {
      return param(static_cast<uint64_t>(x));
    } else {
      return cast<uint64_t>(x);
    }
  }

  Val<uint64_t> value;
};

/// The block of Philox output that holds the number at one index. A float takes one word of a block, and a double two.
template <class T, bool IsNormal>
class RandomBlock {
 public:
  static constexpr int numbers = std::is_same_v<T, double> ? 2 : 4;

  /// No block number has the top bit of its 64, so that bit gives normal numbers blocks of their own.
  RandomBlock(const RandomWord& seed, const RandomWord& index, const RandomWord& stream)
      : words_(generate(seed.value, index.value >> constant(numbers / 2) | constant(uint64_t{IsNormal} << 63),
                        stream.value)) {}

  /// The number at an index of the block, of which only the low bits count.
  [[nodiscard]] Val<T> number(const Val<uint32_t>& index) const {
    const Val<bool> is_second = (index & constant(1)) != constant(0);
    if constexpr (IsNormal) {
      constexpr int digits = wide ? 53 : 24;
      const auto radius = sqrt(constant(-2) * log(constant(1) - fraction(index, constant(false), digits)));
      // A quarter turn less gives the sine.
      const auto half_turns = constant(2) * fraction(index, constant(true), digits);
      return cast<T>(radius * cospi(select(is_second, half_turns - constant(0.5), half_turns)));
    } else {
      return cast<T>(fraction(index, is_second, std::numeric_limits<T>::digits));
    }
  }

 private:
  static constexpr bool wide = numbers == 2;

  /// One of the two numbers of the index's pair: the top `digits` of its bits, as a fraction in [0, 1).
  [[nodiscard]] auto fraction(const Val<uint32_t>& index, const Val<bool>& take_second, int digits) const {
    const auto word = [&](size_t first, size_t other) { return select(take_second, words_[other], words_[first]); };
    const auto unit = constant(1.0 / static_cast<double>(uint64_t{1} << digits));
    if constexpr (wide) {
      const Val<uint64_t> bits = cast<uint64_t>(word(1, 3)) << constant(32) | word(0, 2);
      return cast<double>(bits >> constant(64 - digits)) * unit;
    } else {
      const Val<uint32_t> bits = select((index & constant(2)) != constant(0), word(2, 3), word(0, 1));
      return cast<float>(cast<int32_t>(bits >> constant(32 - digits))) * unit;
    }
  }

  static random::Words generate(const Val<uint64_t>& seed, const Val<uint64_t>& block, const Val<uint64_t>& stream) {
    const auto low = [](const Val<uint64_t>& x) { return cast<uint32_t>(x); };
    const auto high = [](const Val<uint64_t>& x) { return cast<uint32_t>(x >> constant(32)); };
    return random::philox({low(block), high(block), low(stream), high(stream)}, {low(seed), high(seed)});
  }

  random::Words words_;
};

/// A new array of the first numbers of stream 0. An item writes a whole block, so the memory is padded to one.
template <class T, bool IsNormal>
Array<T> draw(const char* name, const Shape& shape, uint64_t seed, const Placement& on) {
  using Block = RandomBlock<T, IsNormal>;
  const int64_t blocks = shape.size() / Block::numbers + (shape.size() % Block::numbers > 0 ? 1 : 0);
  const Array<T> padded = empty<T>(Shape(std::array{blocks, int64_t{Block::numbers}}, on.where), on);
  const auto body = [&](const Handle& item) {
    const Int i = Index(item, 1);
    const Block block(param(seed), i * constant(Block::numbers), constant(0));
    for (int k = 0; k < Block::numbers; ++k)
      padded[i * constant(Block::numbers) + constant(k)] = block.number(constant(k));
  };
  const ViewPtr* const view = &Access::view(padded, on.where);
  call_kernel({.shape = blocks,
               .group = nullptr,
               .arrays = {&view, 1},
               .numbers = {&seed, 1},
               .body = body,
               .reads_globals = false},
              {.name = name, .math = Math::exact}, on.where);
  if (padded.size() == shape.size()) return padded.reshape(shape);
  return padded.reshape(padded.size()).slice(0, 0, shape.size()).reshape(shape);
}

}  // namespace isokern::detail

namespace isokern::random {

/// @addtogroup api_random
/// @{

/// In a kernel, number `index` of a stream that is uniform on [0, 1). `seed`, `index` and `stream` are integers, host
/// or symbolic, modulo 2^64.
template <detail::Real T>
Val<T> uniform_at(const detail::RandomWord& seed, const detail::RandomWord& index,
                  const detail::RandomWord& stream = constant(0)) {
  return detail::RandomBlock<T, false>(seed, index, stream).number(cast<uint32_t>(index.value));
}

/// In a kernel, number `index` of a standard normal stream, by Box and Muller's method. `seed`, `index` and `stream`
/// are integers, host or symbolic, modulo 2^64. It is independent of the numbers of uniform_at(), also at the same seed
/// and stream.
template <detail::Real T>
Val<T> normal_at(const detail::RandomWord& seed, const detail::RandomWord& index,
                 const detail::RandomWord& stream = constant(0)) {
  return detail::RandomBlock<T, true>(seed, index, stream).number(cast<uint32_t>(index.value));
}

/// A new array whose element `k` is `uniform_at<T>(seed, k)`, on the Device `on` or the default one. It does not wait.
template <detail::Real T>
Array<T> uniform(const Shape& shape, uint64_t seed, const detail::Placement& on = detail::anywhere()) {
  return detail::draw<T, false>("uniform", shape, seed, on);
}

/// A new array whose element `k` is `normal_at<T>(seed, k)`, on the Device `on` or the default one. It does not wait.
template <detail::Real T>
Array<T> normal(const Shape& shape, uint64_t seed, const detail::Placement& on = detail::anywhere()) {
  return detail::draw<T, true>("normal", shape, seed, on);
}

/// @}

}  // namespace isokern::random
