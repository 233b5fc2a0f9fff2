// The rules for mixing types: which operands combine, and what type they combine in.
#pragma once

#include <array>
#include <bit>
#include <isokern/detail/trace.hpp>
#include <isokern/detail/type.hpp>
#include <type_traits>

namespace isokern {

template <Storable T>
class Val;

namespace detail {

/// A host number wrapped by ik::constant or ik::param.
template <class T>
struct Bound {
  T value;
  Binding binding;
};

// Overload resolution, rather than specialisation, so that Index counts as an Int.
template <Element T>
T symbolic_type(const Val<T>*);
template <class T>
T bound_type(const Bound<T>*);

template <class X>
concept Symbolic = requires(const X* x) {
  detail::symbolic_type(x);
};
template <class X>
concept Forced = requires(const X* x) {
  detail::bound_type(x);
};
template <class X>
concept PlainEnum = std::is_enum_v<X> && std::is_convertible_v<X, int>;
template <class X>
concept Host = Element<std::remove_cv_t<X>> || std::is_same_v<X, long double> || PlainEnum<X>;
template <class X>
concept HostOperand = Forced<X> || Host<X>;
template <class X>
concept Operand = Symbolic<X> || HostOperand<X>;

/// Operands of which at least one is a Val, or comes from ik::constant or ik::param.
template <class... X>
concept Traced = (Operand<X> && ...) && (!Host<X> || ...);

template <Operand X>
constexpr auto value_tag() {
  if constexpr (Symbolic<X>) {
    return std::type_identity<decltype(detail::symbolic_type(static_cast<const X*>(nullptr)))>{};
  } else if constexpr (Forced<X>) {
    return std::type_identity<decltype(detail::bound_type(static_cast<const X*>(nullptr)))>{};
  } else if constexpr (PlainEnum<X>) {
    return std::underlying_type<X>{};
  } else {
    return std::conditional<std::is_same_v<X, long double>, double, std::remove_cv_t<X>>{};
  }
}

/// The element type of an operand.
template <class X>
using ValueOf = typename decltype(value_tag<X>())::type;

/// Whether From converts to To without loss, and both are of one kind, or From is real and To complex.
template <class From, class To>
concept Widens = (Boolean<From> && Boolean<To>) ||
                 (Floating<From> && Floating<To> &&
                  (Complex<To> || Real<From>)&&(std::is_same_v<PartOf<From>, PartOf<To>> ||
                                                sizeof(PartOf<From>) < sizeof(PartOf<To>))) ||
                 (Integer<From> && Integer<To> &&
                  (std::is_signed_v<From> == std::is_signed_v<To> ? sizeof(From) <= sizeof(To)
                                                                  : std::is_signed_v<To> && sizeof(From) < sizeof(To)));

/// Whether X converts to a `Val<T>` without a cast.
template <class X, class T>
concept Implicit = (Symbolic<X> && Widens<ValueOf<X>, T>) ||
                   (Operand<X> && !Symbolic<X> &&
                    (Complex<T> || (Real<T> && Real<ValueOf<X>>) || !Floating<ValueOf<X>>));

/// The type in which C++ would combine two host numbers.
template <class T, class U>
constexpr auto host_common_tag() {
  using V = std::conditional_t<Half<T>, float, PartOf<T>>;
  using W = std::conditional_t<Half<U>, float, PartOf<U>>;
  if constexpr (std::is_same_v<T, U>) {
    return std::type_identity<T>{};
  } else if constexpr (Complex<T> || Complex<U>) {
    return std::type_identity<ComplexOf<std::common_type_t<V, W>>>{};
  } else {
    return std::common_type<V, W>{};
  }
}

template <Operand A, Operand B>
constexpr auto common_tag() {
  using T = ValueOf<A>;
  using U = ValueOf<B>;
  if constexpr (!Symbolic<A> && !Symbolic<B>) {
    return host_common_tag<T, U>();
  } else if constexpr (!Symbolic<A>) {
    return common_tag<B, A>();
  } else if constexpr (!Symbolic<B> && Integer<T> && Integer<U> && sizeof(T) < 8 && sizeof(U) == 8) {
    return std::conditional < std::is_unsigned_v<T> && std::is_unsigned_v<U>, uint64_t, int64_t > {};
  } else if constexpr (Implicit<B, T>) {
    return std::type_identity<T>{};
  } else if constexpr (Floating<T> && Floating<U> && (Complex<T> || Complex<U>)) {
    return std::type_identity<
        ComplexOf<std::conditional_t<(Symbolic<B> && sizeof(PartOf<U>) > sizeof(PartOf<T>)), U, T>>>{};
  } else {
    return std::conditional < Symbolic<B> && Widens<T, U>, U, void > {};
  }
}

/// The type in which two operands combine; void if they need a cast.
template <class A, class B>
using Common = typename decltype(common_tag<A, B>())::type;

template <class X>
Number number(const X& x) {
  using T = ValueOf<X>;
  if constexpr (Forced<X>) {
    Number result = number(x.value);
    result.binding = x.binding;
    return result;
  } else if constexpr (std::is_same_v<T, float> || Half<T>) {
    return {std::bit_cast<uint32_t>(static_cast<float>(x)), Type::f32, Binding::automatic};
  } else if constexpr (Real<T>) {
    return {std::bit_cast<uint64_t>(static_cast<double>(x)), Type::f64, Binding::automatic};
  } else {
    return {static_cast<uint64_t>(x), std::is_signed_v<T> ? Type::i64 : Type::u64, Binding::automatic};
  }
}

template <class X>
std::array<Number, 2> part_numbers(const X& x) {
  if constexpr (!Complex<ValueOf<X>>) {
    return {number(x), Number{0, Type::i64, Binding::constant}};
  } else if constexpr (Forced<X>) {
    return {number(Bound<PartOf<ValueOf<X>>>{x.value.real(), x.binding}),
            number(Bound<PartOf<ValueOf<X>>>{x.value.imag(), x.binding})};
  } else {
    return {number(x.real()), number(x.imag())};
  }
}

/// The handle of `x` as a T: its own if it already is one.
template <class T, class X>
decltype(auto) handle_as(const X& x, Location where = Location::here()) {
  if constexpr (!Symbolic<X> && Complex<T>) {
    const auto [re, im] = part_numbers(x);
    const std::array parts{literal(type_of<PartOf<T>>, re, where), literal(type_of<PartOf<T>>, im, where)};
    return apply(Op::complex, type_of<T>, parts[0], parts[1]);
  } else if constexpr (!Symbolic<X>) {
    return literal(type_of<T>, number(x), where);
  } else if constexpr (type_of<ValueOf<X>> == type_of<T>) {
    return x.handle();
  } else {
    return apply(Op::cast, type_of<T>, x.handle());
  }
}

/// As `handle_as`, for an operand of the next `apply`.
template <class T, class X>
decltype(auto) operand_as(const X& x) {
  if constexpr (Symbolic<X> || !Floating<T>) {
    return handle_as<T>(x);
  } else if constexpr (Complex<T>) {
    return operand_literal(type_of<T>, part_numbers(x), Location::here());
  } else {
    return operand_literal(type_of<T>, number(x), Location::here());
  }
}

/// Records `op` on operands converted to T, giving a Result.
template <class T, class Result = T, class... X>
Val<Result> record(Op op, const X&... x) {
  return Val<Result>(apply(op, type_of<Result>, operand_as<T>(x)...));
}

}  // namespace detail
}  // namespace isokern
