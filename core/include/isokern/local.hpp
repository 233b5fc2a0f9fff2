#pragma once

#include <isokern/detail/indexable.hpp>

namespace isokern {

/// A handle to an array that is private to one item. It is valid only in the launch, branch or loop that made it.
template <Element T>
class Local : public detail::Indexable<T, Local<T>> {
 public:
  Local(const Shape& shape, Location where)
      : handle_(detail::declare_local(detail::type_of<T>, shape, where)), shape_(shape) {}
  Local(const Local&) = default;
  Local& operator=(const Local&) = delete;  // isokern: this would rebind while tracing; copy the elements instead
  ~Local() = default;

  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] int rank() const { return shape_.rank(); }
  [[nodiscard]] int64_t size() const { return shape_.size(); }

 private:
  friend detail::Indexable<T, Local>;
  [[nodiscard]] detail::ElementSlot element(const detail::Subscripts& at) const {
    return detail::local_element(handle_, shape_, detail::type_of<T>, at);
  }

  detail::Handle handle_;
  Shape shape_;
};

/// An array of zeros, private to the item. The shape is compiled in; a kernel may have 32 KiB of these in all.
template <Element T>
Local<T> local(const Shape& shape, Location where = Location::here()) {
  return {shape, where};
}

}  // namespace isokern
