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
template <class T>
class RandomBlock {
 public:
  /// No block number has the top bit of its 64, so that bit gives normal numbers blocks of their own.
  RandomBlock(const RandomWord& seed, const RandomWord& index, const RandomWord& stream, bool is_normal)
      : place_(cast<uint32_t>(index.value)),
        words_(generate(seed.value, index.value >> constant(wide ? 1 : 2) | constant(uint64_t{is_normal} << 63),
                        stream.value)) {}

  /// Whether the index is the second of its pair.
  [[nodiscard]] Val<bool> second() const { return (place_ & constant(1)) != constant(0); }

  /// One of the pair's two numbers: the top `digits` of its bits, as a fraction in [0, 1).
  [[nodiscard]] auto fraction(const Val<bool>& take_second, int digits) const {
    const auto word = [&](size_t first, size_t other) { return select(take_second, words_[other], words_[first]); };
    const auto unit = constant(1.0 / static_cast<double>(uint64_t{1} << digits));
    if constexpr (wide) {
      const Val<uint64_t> bits = cast<uint64_t>(word(1, 3)) << constant(32) | word(0, 2);
      return cast<double>(bits >> constant(64 - digits)) * unit;
    } else {
      const Val<uint32_t> bits = select((place_ & constant(2)) != constant(0), word(2, 3), word(0, 1));
      return cast<float>(cast<int32_t>(bits >> constant(32 - digits))) * unit;
    }
  }

 private:
  static constexpr bool wide = std::is_same_v<T, double>;

  static random::Words generate(const Val<uint64_t>& seed, const Val<uint64_t>& block, const Val<uint64_t>& stream) {
    const auto low = [](const Val<uint64_t>& x) { return cast<uint32_t>(x); };
    const auto high = [](const Val<uint64_t>& x) { return cast<uint32_t>(x >> constant(32)); };
    return random::philox({low(block), high(block), low(stream), high(stream)}, {low(seed), high(seed)});
  }

  Val<uint32_t> place_;
  random::Words words_;
};

/// A new array whose elements are `number_at(seed, index)`. That function must capture nothing.
template <class T, class NumberAt>
Array<T> draw(const char* name, const Shape& shape, uint64_t seed, const Placement& on, const NumberAt& number_at) {
  Array<T> result = empty<T>(shape, on);
  const auto body = [&](const Handle& item) {
    const Val<uint64_t> key = param(seed);
    const Index i(item, shape.rank());
    result[{i, on.where}] = number_at(key, i);
  };
  const ViewPtr* const view = &Access::view(result, on.where);
  call_kernel({.shape = shape,
               .group = nullptr,
               .arrays = {&view, 1},
               .numbers = {&seed, 1},
               .body = body,
               .reads_globals = false},
              {.name = name, .math = Math::exact}, on.where);
  return result;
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
  const detail::RandomBlock<T> block(seed, index, stream, false);
  return cast<T>(block.fraction(block.second(), std::numeric_limits<T>::digits));
}

/// In a kernel, number `index` of a standard normal stream, by Box and Muller's method. `seed`, `index` and `stream`
/// are integers, host or symbolic, modulo 2^64. It is independent of the numbers of uniform_at(), also at the same seed
/// and stream.
template <detail::Real T>
Val<T> normal_at(const detail::RandomWord& seed, const detail::RandomWord& index,
                 const detail::RandomWord& stream = constant(0)) {
  constexpr int digits = std::is_same_v<T, double> ? 53 : 24;
  const detail::RandomBlock<T> block(seed, index, stream, true);
  const auto radius = sqrt(constant(-2) * log(constant(1) - block.fraction(constant(false), digits)));
  // A quarter turn less gives the sine.
  const auto half_turns = constant(2) * block.fraction(constant(true), digits);
  return cast<T>(radius * cospi(select(block.second(), half_turns - constant(0.5), half_turns)));
}

/// A new array whose element `k` is `uniform_at<T>(seed, k)`, on the Device `on` or the default one. It does not wait.
template <detail::Real T>
Array<T> uniform(const Shape& shape, uint64_t seed, const detail::Placement& on = detail::anywhere()) {
  return detail::draw<T>("uniform", shape, seed, on,
                         [](const auto& key, const Index& i) { return uniform_at<T>(key, i); });
}

/// A new array whose element `k` is `normal_at<T>(seed, k)`, on the Device `on` or the default one. It does not wait.
template <detail::Real T>
Array<T> normal(const Shape& shape, uint64_t seed, const detail::Placement& on = detail::anywhere()) {
  return detail::draw<T>("normal", shape, seed, on,
                         [](const auto& key, const Index& i) { return normal_at<T>(key, i); });
}

/// @}

}  // namespace isokern::random
