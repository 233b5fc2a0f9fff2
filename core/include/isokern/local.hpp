// Arrays that a kernel declares for itself.
#pragma once

#include <isokern/detail/indexable.hpp>

namespace isokern {
namespace detail {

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

/// An array that is private to one item. It is valid only in the launch, branch or loop that made it. A copy shares
/// the elements, so it is a KernelError to write through one of the two and then use the other.
template <Element T>
using Local = detail::Declared<T, detail::Op::local>;

/// A handle to an array that the items of one group share. It is valid only in the launch, branch or loop that made it.
template <Element T>
using Shared = detail::Declared<T, detail::Op::shared>;

/// An array of zeros, private to the item. The shape is compiled in; a kernel may have 32 KiB of these in all.
template <Element T>
Local<T> local(const Shape& shape, Location where = Location::here()) {
  return {shape, where};
}

}  // namespace isokern
