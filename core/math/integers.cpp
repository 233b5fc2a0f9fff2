// Bit counts and upper halves of products for every integer type, from those of u32 and u64.
#include "core/math/define.hpp"

namespace isokern::math {
namespace {

template <class T>
using Unsigned = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

template <class T>
Val<Unsigned<T>> word_of(const Val<T>& x) {
  return cast<Unsigned<T>>(cast<std::make_unsigned_t<T>>(x));
}

template <class T>
Val<T> define_popcount(const Val<T>& x) {
  return cast<T>(popcount(word_of(x)));
}

template <class T>
Val<T> define_clz(const Val<T>& x) {
  return cast<T>(clz(word_of(x)) - constant(8 * int{sizeof(Unsigned<T>) - sizeof(T)}));
}

template <class T>
Val<T> define_mul_hi(const Val<T>& a, const Val<T>& b) {
  if constexpr (sizeof(T) < 4) {
    return cast<T>((cast<int32_t>(a) * cast<int32_t>(b)) >> constant(8 * int{sizeof(T)}));
  } else {
    return cast<T>(mul_hi(word_of(a), word_of(b))) - select(a < 0_c, b, 0_c) - select(b < 0_c, a, 0_c);
  }
}

template <class... T>
void define_integers(Table& table) {
  (define(table, Op::popcount, define_popcount<T>), ...);
  (define(table, Op::clz, define_clz<T>), ...);
  (define(table, Op::mul_hi, define_mul_hi<T>), ...);
}

}  // namespace

void add_integers(Table& table) { define_integers<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t>(table); }

}  // namespace isokern::math
