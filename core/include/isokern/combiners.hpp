// The usual ways to combine two values, for reductions and scans.
#pragma once

#include <isokern/detail/tuples.hpp>
#include <isokern/values/vec.hpp>
#include <limits>

namespace isokern {
namespace detail {

/// The greatest or the least T, which for a float is an infinity.
template <class T>
Val<T> limit(bool greatest) {
  if constexpr (Real<T>) {
    return infinite<T>(!greatest);
  } else {
    return constant(greatest ? std::numeric_limits<T>::max() : std::numeric_limits<T>::min());
  }
}

/// The greater or the lesser of two operands, which may be bools.
template <class A, class B>
auto extreme(bool greater, const A& a, const B& b) {
  if constexpr (VectorOperands<A, B>) {
    return componentwise([&](const auto& u, const auto& v) { return extreme(greater, u, v); }, a, b);
  } else {
    static_assert(Operand<A> && Operand<B>, "isokern: structs have no order; combine them with a lambda");
    using T = Common<A, B>;
    static_assert(!Complex<T>, "isokern: complex numbers have no order; take abs or real first");
    return record<T>(Boolean<T> ? (greater ? Op::bit_or : Op::bit_and) : (greater ? Op::max : Op::min), a, b);
  }
}

}  // namespace detail

/// @addtogroup api_algorithms
/// @{

/// The combiner that adds, for reductions, scans and collectives.
struct Sum {
  /// `a + b`. Bools do not compile: cast() them to an integer to count them.
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    static_assert(!detail::Boolean<detail::StoredOf<A>> || !detail::Boolean<detail::StoredOf<B>>,
                  "isokern: to count bools, ik::cast them to an integer");
    static_assert(!detail::CompoundValue<A> || detail::Vectorial<A>, "isokern: combine structs with a lambda");
    return a + b;
  }
  /// The sum of no values: 0.
  template <class T>
  static Val<T> identity() {
    return constant(0);
  }
};

/// The combiner that multiplies, for reductions, scans and collectives.
struct Product {
  /// `a * b`.
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return a * b;
  }
  /// The product of no values: 1.
  template <class T>
  static Val<T> identity() {
    return constant(1);
  }
};

/// The combiner that takes the lesser value, for reductions, scans and collectives.
struct Min {
  /// `min(a, b)`, or for bools `a & b`. Complex numbers do not compile.
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return detail::extreme(false, a, b);
  }
  /// The minimum of no values: the greatest `T`, which for a float is infinity.
  template <class T>
  static Val<T> identity() {
    return detail::limit<T>(true);
  }
};

/// The combiner that takes the greater value, for reductions, scans and collectives.
struct Max {
  /// `max(a, b)`, or for bools `a | b`. Complex numbers do not compile.
  template <class A, class B>
  auto operator()(const A& a, const B& b) const {
    return detail::extreme(true, a, b);
  }
  /// The maximum of no values: the least `T`, which for a float is minus infinity.
  template <class T>
  static Val<T> identity() {
    return detail::limit<T>(false);
  }
};

/// @}

namespace detail {

/// The operation of one of the library's combiners, and Op::function for any other.
template <class Function, class Kind = std::remove_cvref_t<Function>>
inline constexpr Op op_of = std::is_same_v<Kind, Sum>       ? Op::add
                            : std::is_same_v<Kind, Product> ? Op::mul
                            : std::is_same_v<Kind, Min>     ? Op::min
                            : std::is_same_v<Kind, Max>     ? Op::max
                                                            : Op::function;

/// Whether a combiner treats each member of a tuple alone: it is a tuple of combiners, or one of the library's.
template <class Combine>
concept Memberwise = TupleLike<Combine> || op_of<Combine>
!= Op::function;

template <class Vals, class Combine>
constexpr void require_combiner_for() {
  static_assert(!TupleLike<Combine> || (TupleLike<Vals> && member_count<Combine> == member_count<Vals>),
                "isokern: a tuple of combiners needs one for each member of a tuple of values");
}

/// Applies a combiner to two values, or to two tuples.
template <class Vals, class Combine>
Vals combine_members(Combine& combine, Vals left, Vals right) {
  require_combiner_for<Vals, Combine>();
  if constexpr (Memberwise<Combine> || !TupleLike<Vals>) {
    return make_like<Vals>([&]<size_t K>(MemberNumber<K>) -> MemberAt<K, Vals> {
      return member_at<K>(combine)(member_at<K>(left), member_at<K>(right));
    });
  } else {
    static_assert(ImplicitMembers<decltype(combine(left, right)), Vals>,
                  "isokern: a combiner of tuples must return a tuple of the same types; use ik::cast<T>");
    return convert_members<Vals>(combine(left, right));
  }
}

/// For each member, the identity that its combiner declares, or else 0, or a struct's defaults.
template <class Vals, class Combine>
Vals identities_of(Combine& combine) {
  return make_like<Vals>([&]<size_t K>(MemberNumber<K>) -> MemberAt<K, Vals> {
    using T = StoredOf<MemberAt<K, Vals>>;
    auto& own = member_at<K>(combine);
    if constexpr (VecOrMat<T> && op_of<decltype(own)> != Op::function) {
      return as_selected<T>(own.template identity<ComponentOf<T>>());
    } else if constexpr (requires { own.template identity<T>(); }) {
      return own.template identity<T>();
    } else {
      return {};
    }
  });
}

}  // namespace detail
}  // namespace isokern
