#pragma once

#include <isokern/combiners.hpp>
#include <isokern/control.hpp>
#include <isokern/index.hpp>

namespace isokern::detail {

/// The collectives that Group and Tile share. Every item of either must reach the call. None of them is a barrier.
class Collectives {
 public:
  /// The number of items, as a host value.
  [[nodiscard]] int size() const { return size_; }

  /// Gives every item the `value` of all items, combined in its own type. Neighbours are combined in pairs, then the
  /// pairs, and so on; an odd one out waits for the next level.
  ///
  /// `combine` is Sum, Product, Min, Max or a lambda of two Vals. It must be associative, but need not be commutative.
  /// It may not assign outside itself, nor use a captured value that differs between items.
  ///
  /// Here and in the other collectives, `value` may be a struct, a Vec or a Mat. It may also be a `std::tuple` or a
  /// `std::pair`, and the result is then one too. `combine` is then a tuple with a combiner for each member, one of
  /// those four for all, or a lambda of two tuples.
  template <Operands X, class Combine>
  ValsOf<X> reduce(const X& value, Combine&& combine, Location where = Location::here()) const {
    return combined(Op::reduce, value, combine, where);
  }

  /// The inclusive scan: gives each item the reduce() of `value` over the items up to and including itself.
  template <Operands X, class Combine>
  ValsOf<X> scan(const X& value, Combine&& combine, Location where = Location::here()) const {
    return combined(Op::scan, value, combine, where);
  }

  /// Gives each item the scan() of the item before it. The first gets the identity of `combine`, or 0 if that declares
  /// none.
  template <Operands X, class Combine>
  ValsOf<X> exclusive_scan(const X& value, Combine&& combine, Location where = Location::here()) const {
    const ValsOf<X> before = shuffle(scan(value, combine, where), place(where) - constant(1), where);
    const auto identities = identities_of<ValsOf<X>>(combine);
    return make_like<X>(
        [&](auto k) { return select(place(where) == constant(0), member_at<k>(identities), member_at<k>(before)); });
  }

  /// Gives the first item `initial`, and each other `combine(initial, s)`, where `s` is the scan() of the item before
  /// it.
  template <Operands X, class Combine, ImplicitMembers<ValsOf<X>> Initial>
  ValsOf<X> exclusive_scan(const X& value, const Initial& initial, Combine&& combine,
                           Location where = Location::here()) const {
    const ValsOf<X> before = exclusive_scan(value, combine, where);
    auto result = convert_members<ValsOf<X>>(initial);
    if_({place(where) != constant(0), where}, [&] { result = combine_members(combine, result, before); });
    return result;
  }

  /// Gives each item the `value` of item `from`, modulo size(). Each item may name a different one.
  template <Operands X, IntegerOperand From>
  ValsOf<X> shuffle(const X& value, const From& from, Location where = Location::here()) const {
    return fetched(Op::shuffle, value, from, where);
  }

  /// Gives every item the `value` of item `from`, modulo size(). In a Group, `from` must be uniform.
  template <Operands X, IntegerOperand From>
  ValsOf<X> broadcast(const X& value, const From& from, Location where = Location::here()) const {
    return fetched(width_ == whole_group ? Op::broadcast : Op::shuffle, value, from, where);
  }

 protected:
  Collectives(const Handle& launch, int size, int width) : launch_(launch), size_(size), width_(width) {}

  [[nodiscard]] const Handle& launch() const { return launch_; }
  [[nodiscard]] Handle together(Op op, Type result, std::span<const Handle> operands, Location where) const {
    return collective(launch_, op, result, operands, width_, where);
  }
  /// The item's position in this group or tile.
  [[nodiscard]] Int place(Location where) const {
    const Int in_group(own_index(launch_, Op::local_item, where));
    return width_ == whole_group ? in_group : in_group & constant(width_ - 1);
  }

 private:
  template <class X, class Combine, class Vals = ValsOf<X>>
  Vals combined(Op op, const X& value, Combine& combine, Location where) const {
    const Type first = leaves_of<StoredOf<MemberAt<0, X>>>()[0].type;
    const auto unpacked = [](const Handle& tuple) {
      uint32_t k = 0;
      return from_leaves<Vals>([&](Type type) { return k++ == 0 ? copy(tuple) : tuple_member(tuple, k - 1, type); });
    };
    visit("a collective", where);
    const Handle own = pack_tuple(handles_of(vals_of(value)));
    Region function(Op::function, {}, where);
    {
      const Vals left = unpacked(function.parameter(first, 0));
      const Vals right = unpacked(function.parameter(first, 1));
      const Vals result = combine_members(combine, left, right);
      function.close_function(pack_tuple(handles_of(result)));
    }
    return unpacked(together(op, first, {&own, 1}, where));
  }

  template <class X, class From>
  ValsOf<X> fetched(Op op, const X& value, const From& from, Location where) const {
    visit("a collective", where);
    const Handles own = handles_of(vals_of(value));
    auto next = own.begin();
    return from_leaves<ValsOf<X>>([&](Type type) {
      return together(op, type, std::array{*next++, index_handle(from)}, where);
    });
  }

  Handle launch_;
  int size_;
  int width_;
};

}  // namespace isokern::detail
