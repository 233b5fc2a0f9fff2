// Arrays that a kernel declares for itself.
#pragma once

#include <isokern/detail/indexable.hpp>

namespace isokern {
namespace detail {

/// An array that a kernel declares: a Local if `Declaration` is Op::local, and a Shared if it is Op::shared.
/// Structs have one array for each leaf.
template <Storable T, Op Declaration>
class Declared : public Indexable<T, Declared<T, Declaration>> {
 public:
  Declared(const Shape& shape, Location where) : shape_(shape) {
    if constexpr (Element<T>) {
      planes_[0] = {declare_array(Declaration, type_of<T>, shape, where)};
    } else {
      for (const Leaf& leaf : leaves_of<T>()) planes_.push_back({declare_array(Declaration, leaf.type, shape, where)});
    }
  }
  Declared(const Declared& other) : planes_(other.planes_), shape_(other.shape_) {
    for (Plane& plane : planes_) plane.copy = Declaration == Op::local ? copy_local(plane.array, plane.copy) : 0;
  }
  Declared& operator=(const Declared&) ISOKERN_REFUSE("this would rebind while tracing; copy the elements instead");
  ~Declared() = default;

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] int rank() const { return shape_.rank(); }
  [[nodiscard]] int64_t size() const { return shape_.size(); }

 private:
  friend Indexable<T, Declared>;
  [[nodiscard]] ElementSlot element(const Subscripts& at) const {
    auto plane = planes_.begin();
    const auto next = [&](Type type) {
      const Plane& own = *plane++;
      return declared_element(own.array, shape_, type, at, own.copy);
    };
    if constexpr (Element<T>) {
      return next(type_of<T>);
    } else {
      const Handle place = assemble(leaves_of<T>(), [&](Type type) { return next(type).handle; });
      return {val_storage(), place};
    }
  }

  struct Plane {
    Handle array;
    uint32_t copy = 0;  // tells copies of a Local apart; 0 for the original
  };

  std::conditional_t<Element<T>, std::array<Plane, 1>, std::vector<Plane>> planes_;
  Shape shape_;
};

}  // namespace detail

/// @addtogroup api_kernels
/// @{

/// An array that is private to one item, from local(). It is indexed as an Array is, and has `shape()`, `rank()` and
/// `size()`. It is valid only in the launch, branch or loop that made it. A copy shares the elements, so it is a
/// KernelError to write through one of the two and then use the other.
template <Storable T>
using Local = detail::Declared<T, detail::Op::local>;

/// A handle to an array that the items of one group share, from Group::shared(). It is indexed as an Array is, and has
/// `shape()`, `rank()` and `size()`. It is valid only in the launch, branch or loop that made it. Its copies name the
/// same array.
template <Storable T>
using Shared = detail::Declared<T, detail::Op::shared>;

/// Declares an array of zeros that is private to the item. The shape is compiled in. Throws KernelError if a kernel's
/// local arrays exceed 32 KiB in all.
template <Storable T>
Local<T> local(const Shape& shape, Location where = Location::here()) {
  return {shape, where};
}

/// @}

}  // namespace isokern
