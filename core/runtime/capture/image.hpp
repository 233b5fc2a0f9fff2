// A capture's buffers as bytes, and running it on them.
#pragma once

#include <isokern/detail/formula.hpp>

#include "core/runtime/capture/capture.hpp"

namespace isokern::detail {

/// The contents of a capture's buffers. It holds only the parts that are in or near an array, so that far-apart
/// elements cost no memory.
struct Image {
  struct Piece {
    uint32_t buffer;
    int64_t offset;
    std::string bytes;
  };

  std::vector<int64_t> sizes;  // of the buffers
  std::vector<Piece> pieces;   // sorted, and disjoint

  /// The address of a byte of a buffer, which must be in a piece.
  [[nodiscard]] const char* at(uint32_t buffer, int64_t offset) const;
  char* at(uint32_t buffer, int64_t offset);
};

/// Calls `visit(index, offset, length)` for each run of neighbouring elements, with its position in `array.bytes`, its
/// offset in the buffer, and its length in bytes.
void for_each_run(const CapturedArray& array, Callback<void(size_t, int64_t, size_t)> visit);

/// Ranges [first, second) of the buffer that hold all of the array's elements.
std::vector<std::pair<int64_t, int64_t>> ranges_of(const CapturedArray& array);

/// Numbers the buffers from 0, and moves each one's arrays to its start, past a guard zone. Alignment is kept.
void settle_buffers(Capture& capture);

/// The buffers before the launch. Whatever is not an element is poison, and so are guard zones around the arrays.
Image lay_out(const Capture& capture);

/// A launch whose buffers are on a device. The capture must outlive it.
class Replay {
 public:
  Replay(const Capture& capture, DeviceState& device, const Image& image);

  /// Submits the launch, on whatever the buffers hold.
  void submit() const;
  [[nodiscard]] const std::vector<ViewPtr>& buffers() const { return buffers_; }

 private:
  const Capture& capture_;
  DeviceState& device_;
  std::vector<ViewPtr> buffers_;
};

/// Runs the launch on `device`, and returns the buffers after it. The buffers are its first allocations, in order.
Image replay(const Capture& capture, DeviceState& device);

}  // namespace isokern::detail
