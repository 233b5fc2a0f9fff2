// Structs that are stored as one array for each member.
#pragma once

#include <isokern/array.hpp>

namespace isokern {
namespace detail {

/// The arrays of a StructOfArrays, one for each leaf.
struct ISOKERN_API Planes {
  /// Copies the leaves of an array of structs.
  static Planes split(const ViewPtr& structs, LeafList leaves, Location where);
  /// A new array of structs of `size` bytes, which consist of `members`.
  [[nodiscard]] ViewPtr join(LeafList members, int size, Location where) const;
  /// The planes of the `size` bytes from `offset` on. Throws ShapeError if those are not whole planes, or for a
  /// `number` not a single one.
  [[nodiscard]] Planes part(size_t offset, size_t size, bool number, Location where) const;
  /// The place of an element, in a kernel.
  [[nodiscard]] Handle element(const Subscripts& at) const;
  /// The first plane. Throws Error if there is none.
  [[nodiscard]] const ViewPtr& first(Location where) const;

  std::vector<Leaf> leaves;
  std::vector<ViewPtr> views;
};

}  // namespace detail

/// @addtogroup api_values
/// @{

/// A shared handle to structs, Vecs or Mats that are stored as one array for each number in them, from to_soa(). A
/// kernel indexes it exactly as an `Array<T>`, and neighbouring items then touch neighbouring memory.
template <detail::Compound T>
class StructOfArrays : public detail::Indexable<T, StructOfArrays<T>> {
 public:
  /// The element type.
  using value_type = T;

  /// Makes a handle that refers to nothing. Using it throws Error until another is assigned to it.
  StructOfArrays() = default;
  /// @private Wraps arrays that the library has made.
  explicit StructOfArrays(detail::Planes planes) : planes_(std::move(planes)) {}

  /// The extents.
  [[nodiscard]] Shape shape(Location where = Location::here()) const { return detail::shape_of(*planes_.first(where)); }
  /// The number of axes.
  [[nodiscard]] int rank(Location where = Location::here()) const { return shape(where).rank(); }
  /// The number of elements.
  [[nodiscard]] int64_t size(Location where = Location::here()) const { return shape(where).size(); }
  /// The device that holds the elements.
  [[nodiscard]] Device device(Location where = Location::here()) const {
    return detail::device_of(*planes_.first(where));
  }

  /// A view of one member of each struct: a contiguous Array if it is a number or an enum, and else a StructOfArrays.
  /// Throws ShapeError for some members of a struct that is no aggregate.
  template <class M, class Owner>
  requires std::is_base_of_v<Owner, T>
  [[nodiscard]] auto field(M Owner::*member, Location where = Location::here()) const {
    return part<detail::AsValue<M>>(detail::offset_of<T>(member), where);
  }

  /// A view of component `k` of each Vec, or row `k` of each Mat, as field() gives one of a member.
  [[nodiscard]] auto component(int64_t k, Location where = Location::here()) const
      requires(detail::PartsOf<T>::count > 0) {
    using Part = typename detail::PartsOf<T>::Part;
    return part<Part>(static_cast<size_t>(k) * sizeof(Part), where);
  }

  /// A new Array of the whole structs.
  [[nodiscard]] Array<T> to_aos(Location where = Location::here()) const {
    return Array<T>(planes_.join(detail::leaves_of<T>(), sizeof(T), where));
  }
  /// Copies the whole structs to the host, in row-major order, as Array::to_vector() does.
  [[nodiscard]] std::vector<T> to_vector(Location where = Location::here()) const {
    return to_aos(where).to_vector(where);
  }

 private:
  friend detail::Indexable<T, StructOfArrays>;
  [[nodiscard]] detail::ElementSlot element(const detail::Subscripts& at) const {
    const detail::Handle place = planes_.element(at);
    return {detail::val_storage(), place};
  }

  template <class Part>
  [[nodiscard]] auto part(size_t offset, Location where) const {
    constexpr bool is_number = Element<Part> || std::is_enum_v<Part>;
    detail::Planes planes = planes_.part(offset, sizeof(Part), is_number, where);
    if constexpr (is_number) {
      return Array<Part>(planes.first(where));
    } else {
      return StructOfArrays<Part>(std::move(planes));
    }
  }

  detail::Planes planes_;
};

/// A copy of an array of structs, Vecs or Mats, with one contiguous array for each number in them.
template <detail::Compound T>
StructOfArrays<T> to_soa(const Array<T>& structs, Location where = Location::here()) {
  return StructOfArrays<T>(detail::Planes::split(detail::Access::view(structs, where), detail::leaves_of<T>(), where));
}

/// A copy of `structs` as an Array of whole structs: the inverse of to_soa().
template <class T>
Array<T> to_aos(const StructOfArrays<T>& structs, Location where = Location::here()) {
  return structs.to_aos(where);
}

/// @}

}  // namespace isokern
