#pragma once

#include <isokern/makers.hpp>
#include <memory>

namespace isokern {

/// A shared handle to host memory that a device copies to and from while the host goes on. It converts to std::span.
/// Dropping the last handle waits for the device.
template <Storable T>
class Pinned {
 public:
  Pinned() = default;
  Pinned(std::shared_ptr<void> memory, size_t size) : memory_(std::move(memory)), size_(size) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  [[nodiscard]] size_t size() const { return memory_ != nullptr ? size_ : 0; }
  [[nodiscard]] T* begin() const { return data(); }
  [[nodiscard]] T* end() const { return data() + size(); }
  T& operator[](size_t k) const { return data()[k]; }

 private:
  std::shared_ptr<void> memory_;
  size_t size_ = 0;
};

/// Room for the elements of `shape`, not initialised.
template <Storable T>
Pinned<T> pinned(const Shape& shape, const detail::Placement& on = detail::anywhere()) {
  return {detail::allocate_pinned(shape, sizeof(T), on.device, on.where), static_cast<size_t>(shape.size())};
}

}  // namespace isokern
