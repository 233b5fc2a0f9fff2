// Atomic operations on an element of a device or shared array. Each is relaxed, and returns the old value.
#pragma once

#include <isokern/control.hpp>
#include <isokern/values/vec.hpp>

namespace isokern {
namespace detail {

template <class T>
concept AtomicNumber = Numeric<T> && sizeof(T) >= 4;

template <class T, class... X>
Val<T> record_atomic(Atomic kind, const Val<T>& element, Location where, const X&... x) {
  static_assert(AtomicNumber<T>, "isokern: atomics take integers and floats of 32 or 64 bits");
  visit("an atomic operation", where);
  const std::array<Handle, sizeof...(X)> operands{handle_as<T>(x)...};
  return Val<T>(atomic(kind, element.handle(), operands, where));
}

}  // namespace detail

/// @addtogroup api_atomics
/// @{

// clang-format off
#define ISOKERN_ATOMIC(name, kind, Valid)                                            \
  template <detail::Valid T, detail::Implicit<T> X>                                  \
  Val<T> name(Val<T>& element, const X& value, Location where = Location::here()) {  \
    return detail::record_atomic(detail::Atomic::kind, element, where, value);       \
  }                                                                                  \
  /** The same for each component of a Vec or a Mat, which are atomic one by one. */ \
  template <detail::VecOrMat T, class X> requires detail::VectorOperands<T, X>       \
  Val<T> name(Val<T>& element, const X& value, Location where = Location::here()) {  \
    static_assert(detail::SuitsExtents<X, T>, "isokern: these Vecs or Mats have different extents"); \
    const Val<std::conditional_t<detail::Operand<X>, detail::ComponentOf<T>, T>> operand = value; \
    return detail::vector_of<T>([&](int k) {                                         \
      return name(detail::component(element, k), detail::component_or_number(operand, k), where); \
    });                                                                              \
  }                                                                                  \
  template <Element T, detail::Operand X> requires(!detail::Implicit<X, T>)          \
  void name(Val<T>&, const X&) ISOKERN_REFUSE("this value needs an ik::cast<T>");

/// Atomically adds `value` to `element`, and gives the old value. The order of additions is not fixed, so a float sum
/// may differ in its last bits from run to run, and on a GPU it may flush subnormals. An Accumulator does neither.
ISOKERN_ATOMIC(atomic_add, add, Algebraic)
/// Atomically stores `min(element, value)`, and gives the old value. NaN and -0 are treated as by `min`.
ISOKERN_ATOMIC(atomic_min, min, Numeric)
/// Atomically stores `max(element, value)`, and gives the old value. NaN and -0 are treated as by `max`.
ISOKERN_ATOMIC(atomic_max, max, Numeric)
/// Atomically stores `element & value` in an integer element, and gives the old value.
ISOKERN_ATOMIC(atomic_and, bit_and, Bitwise)
/// Atomically stores `element | value` in an integer element, and gives the old value.
ISOKERN_ATOMIC(atomic_or, bit_or, Bitwise)
/// Atomically stores `element ^ value` in an integer element, and gives the old value.
ISOKERN_ATOMIC(atomic_xor, bit_xor, Bitwise)
/// Atomically stores `value` in `element`, and gives the old value.
ISOKERN_ATOMIC(atomic_exchange, exchange, Algebraic)

#undef ISOKERN_ATOMIC
// clang-format on

/// Atomically reads an element that other items change with atomics.
template <class T>
Val<T> atomic_load(Val<T>& element, Location where = Location::here()) {
  return detail::record_atomic(detail::Atomic::load, element, where);
}

/// Atomic compare-and-swap: stores `desired` if `element` has the bits of `expected`, and gives the old value.
template <class T, detail::Implicit<T> X, detail::Implicit<T> Y>
Val<T> atomic_cas(Val<T>& element, const X& expected, const Y& desired, Location where = Location::here()) {
  return detail::record_atomic(detail::Atomic::cas, element, where, expected, desired);
}

/// Atomically replaces `element` with `change(old)`, and gives the old value. It is a compare-and-swap loop, so
/// `change` may be evaluated more than once. The loop compares bits, so it also ends on a NaN.
template <class T, class Change>
Val<T> atomic_update(Val<T>& element, Change&& change, Location where = Location::here()) {
  using Bits = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  Val<T> old = atomic_load(element, where);
  while_(
      [&] {
        const Val<T> expected = old;
        old = atomic_cas(element, expected, Val<T>(change(expected)), where);
        return bit_cast<Bits>(old) != bit_cast<Bits>(expected);
      },
      [] {}, where);
  return old;
}

/// @}

}  // namespace isokern
