// Memory on a device whose elements MPI sends or receives.
#pragma once

#include <cstddef>
#include <isokern/detail/view.hpp>
#include <memory>
#include <span>

#include "mpi/calls.hpp"

namespace isokern::detail {

class Buffer {
 public:
  // The buffers of to_send and to_receive serve one call, for which pinning would cost more than it saves. MPI may use
  // them as soon as they are returned.
  /// A buffer that holds a row-major copy of `values`.
  static Buffer to_send(const ViewPtr& values, int item_size, const Call& call);
  /// An uninitialised buffer with the element size and the device of `model`.
  static Buffer to_receive(const Shape& shape, const Buffer& model, const Call& call);

  /// A one-dimensional buffer that is kept for many calls. Its staging copy on the host, if it needs one, is pinned.
  /// It has one if the device `may_be_shared` with a peer.
  static Buffer to_keep(int64_t count, int item_size, const Device& device, bool may_be_shared, const Call& call);

  [[nodiscard]] const ViewPtr& elements() const { return elements_; }
  [[nodiscard]] int item_size() const { return item_size_; }
  [[nodiscard]] Device device() const { return device_of(*elements_); }
  /// Whether MPI is given a copy on the host, rather than the device's own memory.
  [[nodiscard]] bool is_staged() const { return staging_ != nullptr; }
  /// The view of `shape` that starts at an element of a flat buffer.
  [[nodiscard]] ViewPtr part(int64_t first, const Shape& shape, const Call& call) const;
  /// What to give MPI for `count` elements: bytes of the staging copy if there is one, or else of the device's memory.
  [[nodiscard]] std::span<std::byte> bytes(int64_t first, int64_t count) const;
  [[nodiscard]] std::span<std::byte> bytes() const { return bytes(0, shape_of(*elements_).size()); }

  /// Makes what the device has written visible to MPI, once the returned event is done.
  [[nodiscard]] Event publish(const Call& call) const;
  /// Makes what MPI has written visible to the device, once the returned event is done.
  Event accept(const Call& call) const;

 private:
  Buffer(const Shape& shape, int item_size, const Device& device, bool pinned, bool may_be_shared, const Call& call);

  ViewPtr elements_;
  int item_size_;
  std::shared_ptr<void> staging_;
  std::byte* start_ = nullptr;
};

}  // namespace isokern::detail
