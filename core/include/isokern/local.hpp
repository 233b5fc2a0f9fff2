// Arrays that a kernel declares for itself.
#pragma once

#include <isokern/detail/indexable.hpp>

namespace isokern {
namespace detail {

/// An array that a kernel declares: a Local if `Declaration` is Op::local, and a Shared if it is Op::shared.
template <Element T, Op Declaration>
class Declared : public Indexable<T, Declared<T, Declaration>> {
 public:
  Declared(const Shape& shape, Location where)
      : handle_(declare_array(Declaration, type_of<T>, shape, where)), shape_(shape) {}
  Declared(const Declared& other)
      : handle_(other.handle_),
        shape_(other.shape_),
        copy_(Declaration == Op::local ? copy_local(other.handle_, other.copy_) : 0) {}
  Declared& operator=(const Declared&) ISOKERN_REFUSE("this would rebind while tracing; copy the elements instead");
  ~Declared() = default;

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] int rank() const { return shape_.rank(); }
  [[nodiscard]] int64_t size() const { return shape_.size(); }

 private:
  friend Indexable<T, Declared>;
  [[nodiscard]] ElementSlot element(const Subscripts& at) const {
    return declared_element(handle_, shape_, type_of<T>, at, copy_);
  }

  Handle handle_;
  Shape shape_;
  uint32_t copy_ = 0;  // tells copies of a Local apart; 0 for the original
};

}  // namespace detail

/// @addtogroup api_kernels
/// @{

/// An array that is private to one item, from local(). It is indexed as an Array is, and has `shape()`, `rank()` and
/// `size()`. It is valid only in the launch, branch or loop that made it. A copy shares the elements, so it is a
/// KernelError to write through one of the two and then use the other.
template <Element T>
using Local = detail::Declared<T, detail::Op::local>;

/// A handle to an array that the items of one group share, from Group::shared(). It is indexed as an Array is, and has
/// `shape()`, `rank()` and `size()`. It is valid only in the launch, branch or loop that made it. Its copies name the
/// same array.
template <Element T>
using Shared = detail::Declared<T, detail::Op::shared>;

/// Declares an array of zeros that is private to the item. The shape is compiled in. Throws KernelError if a kernel's
/// local arrays exceed 32 KiB in all.
template <Element T>
Local<T> local(const Shape& shape, Location where = Location::here()) {
  return {shape, where};
}

/// @}

}  // namespace isokern
