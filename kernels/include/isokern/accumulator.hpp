// Sums whose bits do not depend on the order of their terms.
#pragma once

#include <isokern/gather.hpp>

namespace isokern {
namespace detail {

/// The untyped part of an Accumulator: exact sums of floats or doubles, as many in each slot as fill `slot_size` bytes.
class ISOKERN_API ExactSums {
 public:
  ExactSums() = default;
  ExactSums(const Shape& shape, int slot_size, Type real, const Device& device, Location where);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] Device device(Location where) const { return words_.device(where); }

  /// Records the addition of one number to each part of a slot.
  void add(const Subscripts& at, std::span<const Handle> numbers) const;
  /// A new array of the rounded sums, whose items are whole slots.
  [[nodiscard]] ViewPtr round(Location where) const;
  void clear(Location where) const { words_.fill(0, where); }
  void merge(const ExactSums& other, Location where) const;

  /// The sums as integers, with further axes, of which up to 2^30 arrays can be added with no overflow.
  [[nodiscard]] Array<int64_t> to_integers(Location where) const;
  /// New sums like these, from such integers.
  [[nodiscard]] ExactSums from_integers(const Array<int64_t>& integers, Location where) const;

 private:
  Array<int64_t> words_;
  Shape shape_;
  int parts_ = 1;
  Type real_ = Type::none;
};

ISOKERN_API ViewPtr scatter_add_axis(const FormulaPtr& target, const Expr<int64_t>& indices, const FormulaPtr& values,
                                     int64_t axis, Location where);

}  // namespace detail

/// @addtogroup api_atomics
/// @{

/// A shared handle to sums that any item of any launch can add to. Each is kept exactly, so its result is the same
/// whatever the order of the terms, the device or the number of threads. `T` is `float` or `double`, or a complex
/// number, a Vec or a Mat of them.
///
/// Each `float` takes 72 bytes of device memory, and each `double` 352. The device needs DeviceInfo::atomics64.
template <class T>
class Accumulator {
  using Real = detail::PartOf<detail::StoredOf<detail::AsComponent<T>>>;
  static_assert(std::is_same_v<Real, float> || std::is_same_v<Real, double>,
                "isokern: an Accumulator sums float or double; integers are exact with ik::atomic_add");

 public:
  /// The type of a term, and of a sum.
  using value_type = T;

  /// Makes a handle that refers to nothing. Using it throws Error until another is assigned to it.
  Accumulator() = default;
  /// Makes a sum of 0 for each element of `slots`, on the Device `on` or the default one.
  explicit Accumulator(const Shape& slots, const detail::Placement& on = detail::anywhere())
      : sums_(slots, sizeof(T), detail::type_of<Real>, on.device, on.where) {}
  /// @private Wraps sums that the library has made.
  explicit Accumulator(detail::ExactSums sums) : sums_(std::move(sums)) {}

  /// The extents of the slots.
  [[nodiscard]] const Shape& shape() const { return sums_.shape(); }
  /// The device that holds the sums.
  [[nodiscard]] Device device(Location where = Location::here()) const { return sums_.device(where); }

  /// In a kernel, adds `value` to the sum in `slot`, a row-major position. One out of range is a KernelError.
  void add(const detail::Subscript& slot, const Val<T>& value) const {
    sums_.add({{&slot.handle, 1}, true, slot.where}, detail::handles_of(value));
  }
  /// In a kernel, adds `value` to the sum at `coords`, as in `add({row, column}, value)`.
  void add(const Coords& coords, const Val<T>& value, Location where = Location::here()) const {
    sums_.add(detail::CoordinateList(coords, where).subscripts(), detail::handles_of(value));
  }
  // clang-format off
  template <detail::Value X> requires(!detail::ConvertsTo<X, T>)
  void add(const detail::Subscript&, const X&) const ISOKERN_REFUSE("this value needs an ik::cast<T>");
  // clang-format on

  /// A new array with each exact sum rounded once, to nearest. A sum is NaN if it has a NaN or infinities of both
  /// signs, and else infinite if it has an infinity or is too large. An exact 0 is +0. More can be added afterwards.
  [[nodiscard]] Array<T> result(Location where = Location::here()) const { return Array<T>(sums_.round(where)); }
  /// Sets all sums to 0. Like a launch, it may run after it returns.
  void clear(Location where = Location::here()) const { sums_.clear(where); }
  /// Adds the sums of `other`, which may be on any device, exactly. Throws ShapeError if the shapes differ.
  void merge(const Accumulator& other, Location where = Location::here()) const { sums_.merge(other.sums_, where); }

  /// @private For the MPI library.
  [[nodiscard]] const detail::ExactSums& sums() const { return sums_; }

 private:
  detail::ExactSums sums_;
};

/// @}
/// @addtogroup api_algorithms
/// @{

/// A new array: `target`, with each slice of `values` added to the slice along `axis` that `indices` names. It is the
/// reverse of take(), whose result's shape `values` must broadcast to; `values` may also be a number. An index may
/// repeat, and a negative one counts from the end. One out of range is a KernelError, thrown when the result is read at
/// the latest.
///
/// Each sum of floats is exact before it is rounded, as in an Accumulator; 16-bit floats are rounded to `float` first.
/// Integers wrap.
template <detail::ArrayLike X, detail::ArrayLike Indices, class Values, class T = detail::ElementOf<X>>
requires detail::Integer<detail::ElementOf<Indices>> && detail::ArrayOperands<X, Values>
[[nodiscard]] Array<T> scatter_add(const X& target, const Indices& indices, const Values& values, int64_t axis,
                                   Location where = Location::here()) {
  static_assert(detail::Algebraic<T>, "isokern: to count bools, ik::cast them to an integer");
  return Array<T>(detail::scatter_add_axis(detail::formula_in(target, where), detail::as_positions(indices, where),
                                           detail::formula_as<T>("scatter_add", values, where), axis, where));
}

/// A new array: `target`, with each of `values` added to the element at the row-major position in `indices`.
template <detail::ArrayLike X, detail::ArrayLike Indices, class Values>
[[nodiscard]] auto scatter_add(const X& target, const Indices& indices, const Values& values,
                               Location where = Location::here()) {
  const auto flat = detail::borrowed(target, where).reshape(target.size());
  return scatter_add(flat, indices, values, 0, where).reshape(target.shape());
}

/// @}

}  // namespace isokern
