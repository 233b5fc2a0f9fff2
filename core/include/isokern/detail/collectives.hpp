#pragma once

#include <isokern/control.hpp>
#include <isokern/index.hpp>

namespace isokern::detail {

/// The collectives that Group and Tile share. Every item of the group must reach the call. None of them is a barrier.
class Collectives {
 public:
  /// The number of items, as a host value.
  [[nodiscard]] int size() const { return size_; }

  /// Gives every item the `value` of all items, combined in its own type. Neighbours are combined in pairs, then the
  /// pairs, and so on; an odd one out waits for the next level.
  ///
  /// `combine` is Sum, Product, Min, Max or a lambda of two Vals. It must be associative, but need not be commutative.
  /// It may not assign outside itself, nor use a captured value that differs between items.
  template <Operand X, class Combine, class T = ValueOf<X>>
  Val<T> reduce(const X& value, Combine&& combine, Location where = Location::here()) const {
    return combined<T>(Op::reduce, value, combine, where);
  }

  /// The inclusive scan: gives each item the reduce() of `value` over the items up to and including itself.
  template <Operand X, class Combine, class T = ValueOf<X>>
  Val<T> scan(const X& value, Combine&& combine, Location where = Location::here()) const {
    return combined<T>(Op::scan, value, combine, where);
  }

  /// Gives each item the scan() of the item before it. The first gets the identity of `combine`, or 0 if that declares
  /// none.
  template <Operand X, class Combine, class T = ValueOf<X>>
  Val<T> exclusive_scan(const X& value, Combine&& combine, Location where = Location::here()) const {
    const Val<T> before = shuffle(scan(value, combine, where), place(where) - constant(1), where);
    if constexpr (requires { combine.template identity<T>(); }) {
      return select(place(where) == constant(0), combine.template identity<T>(), before);
    } else {
      return select(place(where) == constant(0), Val<T>(), before);
    }
  }

  /// Gives the first item `initial`, and each other `combine(initial, s)`, where `s` is the scan() of the item before
  /// it.
  template <Operand X, class Combine, class T = ValueOf<X>, Implicit<T> Initial>
  Val<T> exclusive_scan(const X& value, const Initial& initial, Combine&& combine,
                        Location where = Location::here()) const {
    const Val<T> before = exclusive_scan(value, combine, where);
    Val<T> result = initial;
    if_({place(where) != constant(0), where}, [&] { result = combine(Val<T>(result), before); });
    return result;
  }

  /// Gives each item the `value` of item `from`, modulo size(). Each item may name a different one.
  template <Operand X, IntegerOperand From, class T = ValueOf<X>>
  Val<T> shuffle(const X& value, const From& from, Location where = Location::here()) const {
    return fetched<T>(Op::shuffle, value, from, where);
  }

  /// Gives every item the `value` of item `from`, modulo size(). In a Group, `from` must be uniform.
  template <Operand X, IntegerOperand From, class T = ValueOf<X>>
  Val<T> broadcast(const X& value, const From& from, Location where = Location::here()) const {
    return fetched<T>(width_ == whole_group ? Op::broadcast : Op::shuffle, value, from, where);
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
  template <class T, class X, class Combine>
  Val<T> combined(Op op, const X& value, Combine& combine, Location where) const {
    visit("a collective", where);
    const Val<T> own = value;
    Region function(Op::function, {}, where);
    {
      const Val<T> left(function.parameter(type_of<T>, 0));
      const Val<T> right(function.parameter(type_of<T>, 1));
      const Val<T> result = combine(left, right);
      function.close_function(result.handle());
    }
    return Val<T>(together(op, type_of<T>, {&own.handle(), 1}, where));
  }

  template <class T, class X, class From>
  Val<T> fetched(Op op, const X& value, const From& from, Location where) const {
    visit("a collective", where);
    return Val<T>(together(op, type_of<T>, std::array{handle_as<T>(value), index_handle(from)}, where));
  }

  Handle launch_;
  int size_;
  int width_;
};

}  // namespace isokern::detail
