// Lets one template take either a value or a std::tuple or std::pair of values. A value alone counts as one member.
#pragma once

#include <isokern/values/compound.hpp>
#include <tuple>
#include <utility>
#include <vector>

namespace isokern::detail {

template <class X>
struct TupleTraits {
  static constexpr bool is_tuple = false;
  static constexpr size_t size = 1;
  static constexpr bool holds_operands = Value<X>;
};
template <class... X>
struct TupleTraits<std::tuple<X...>> {
  static constexpr bool is_tuple = true;
  static constexpr size_t size = sizeof...(X);
  static constexpr bool holds_operands = size > 0 && (Value<std::remove_cvref_t<X>> && ...);
};
template <class A, class B>
struct TupleTraits<std::pair<A, B>> : TupleTraits<std::tuple<A, B>> {};

template <class X>
concept TupleLike = TupleTraits<std::remove_cvref_t<X>>::is_tuple;
/// A value, or a tuple of them.
template <class X>
concept Operands = TupleTraits<std::remove_cvref_t<X>>::holds_operands;

template <class X>
inline constexpr size_t member_count = TupleTraits<std::remove_cvref_t<X>>::size;

/// Member K of a tuple. Anything else stands for each of its members.
template <size_t K, class X>
auto& member_at(X& x) {
  if constexpr (TupleLike<X>) {
    return std::get<K>(x);
  } else {
    return x;
  }
}

template <size_t K, class X>
using MemberAt = std::remove_cvref_t<decltype(member_at<K>(std::declval<X&>()))>;

template <size_t K>
using MemberNumber = std::integral_constant<size_t, K>;

template <class Like, class... Y>
struct Regrouped {
  using type = std::tuple<Y...>;
};
template <class A, class B, class C, class D>
struct Regrouped<std::pair<A, B>, C, D> {
  using type = std::pair<C, D>;
};

template <class Like, class Make, size_t... K>
auto make_members(const Make& make, std::index_sequence<K...> /*members*/) {
  return typename Regrouped<Like, decltype(make(MemberNumber<K>{}))...>::type{make(MemberNumber<K>{})...};
}

/// A value, a tuple or a pair, as `Like` is, whose member k is `make(MemberNumber<k>)`. The calls are made in order.
template <class Like, class Make>
auto make_like(const Make& make) {
  if constexpr (TupleLike<Like>) {
    return make_members<std::remove_cvref_t<Like>>(make, std::make_index_sequence<member_count<Like>>{});
  } else {
    return make(MemberNumber<0>{});
  }
}

/// The vector of `make(MemberNumber<k>)` for each member k of `Like`.
template <class Like, class Make>
auto list_members(const Make& make) {
  return [&]<size_t... K>(std::index_sequence<K...>) {
    return std::vector<decltype(make(MemberNumber<0>{}))>{make(MemberNumber<K>{})...};
  }
  (std::make_index_sequence<member_count<Like>>{});
}

/// New variables with the values of `x`, each in its own type.
template <Operands X>
auto vals_of(const X& x) {
  return make_like<X>([&](auto k) { return Val<StoredOf<MemberAt<k, X>>>(member_at<k>(x)); });
}

template <class X>
using ValsOf = decltype(vals_of(std::declval<const X&>()));

template <class X, class Vals, size_t... K>
constexpr bool converts_members(std::index_sequence<K...> /*members*/) {
  return (ConvertsTo<MemberAt<K, X>, StoredOf<MemberAt<K, Vals>>> && ...);
}

/// Whether X has as many members as Vals, and each converts with no cast.
template <class X, class Vals>
concept ImplicitMembers = Operands<X> && TupleLike<X>
== TupleLike<Vals>&& member_count<X> ==
    member_count<Vals>&& converts_members<X, Vals>(std::make_index_sequence<member_count<Vals>>{});

template <class Vals, class X>
Vals convert_members(const X& x) {
  return make_like<Vals>([&]<size_t K>(MemberNumber<K>) -> MemberAt<K, Vals> { return member_at<K>(x); });
}

using Handles = std::vector<Handle>;

/// The handles of all numbers in a Val or in a tuple of them. A struct gives one for each leaf.
template <class Vals>
Handles handles_of(const Vals& values) {
  Handles handles;
  make_like<Vals>([&](auto k) {
    using T = StoredOf<MemberAt<k, Vals>>;
    const Handle& own = member_at<k>(values).handle();
    if constexpr (Element<T>) {
      handles.push_back(own);
    } else {
      for (const Leaf& leaf : leaves_of<T>()) handles.push_back(part_at(own, leaf.offset, leaf.type));
    }
    return true;
  });
  return handles;
}

/// The inverse of handles_of: Vals whose numbers are the new variables that `next(type)` gives, in order.
template <class Vals, class Next>
Vals from_leaves(const Next& next) {
  return make_like<Vals>([&](auto k) {
    using T = StoredOf<MemberAt<k, Vals>>;
    if constexpr (Element<T>) {
      return Val<T>(next(type_of<T>));
    } else {
      return Val<T>(assemble(leaves_of<T>(), next));
    }
  });
}

/// New variables with the values that `handles` have now.
template <class Vals>
Vals from_handles(std::span<const Handle> handles) {
  auto next = handles.begin();
  return from_leaves<Vals>([&](Type /*type*/) { return copy(*next++); });
}

}  // namespace isokern::detail
