// The streams, events and pinned memory of the `opencl` backend.
#pragma once

#include <array>
#include <map>
#include <mutex>

#include "backends/opencl/api.hpp"
#include "core/device/backend.hpp"

namespace isokern::opencl {

inline cl_mem buffer(detail::DevicePointer pointer) { return static_cast<cl_mem>(pointer.memory); }

/// Pinned memory, which in OpenCL is a buffer that stays mapped.
class PinnedMemory {
 public:
  PinnedMemory(cl_context context, cl_device_id device) : context_(context), device_(device) {}

  /// Returns pinned host memory, or null if there is not enough.
  std::shared_ptr<void> allocate(size_t bytes);
  [[nodiscard]] bool holds(const void* address) const;

 private:
  cl_context context_;
  cl_device_id device_;
  mutable std::mutex mutex_;
  Owned<cl_command_queue> queue_;            // a queue only for mapping, so that it waits for no kernel
  std::map<const char*, const char*> ends_;  // maps the end of each allocation to its start
};

/// The pinned memory through which a device's data goes to other devices. Each has a context of its own, and OpenCL
/// copies nothing between two. While one piece is written to its target, the next is read from the source.
struct Outbox {
  static constexpr size_t piece_bytes = size_t{4} << 20;
  struct Slot {
    std::shared_ptr<void> memory;
    Owned<cl_event> emptied;  // an event of the target's context
  };

  std::mutex mutex;
  std::array<Slot, 2> slots;
  size_t pieces = 0;
};

class OpenClStream final : public detail::Stream {
 public:
  OpenClStream(Owned<cl_command_queue> queue, PinnedMemory& pinned, Outbox& outbox, ir::Workarounds workarounds)
      : queue_(std::move(queue)), pinned_(pinned), outbox_(outbox), workarounds_(workarounds) {}

  void upload(detail::DevicePointer target, const void* source, size_t bytes) override;
  void download(void* target, detail::DevicePointer source, size_t bytes) override;
  void copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) override;
  void copy_from_peer(detail::DevicePointer target, Stream& peer, detail::DevicePointer source, size_t bytes) override;

  std::unique_ptr<detail::StreamEvent> mark(bool timed) override;
  void await(detail::StreamEvent& event) override;
  void synchronize() override;
  void* native() override { return queue_.get(); }

 private:
  /// Makes later work wait for an event of any context.
  void await_foreign(cl_event event);

  Owned<cl_command_queue> queue_;
  PinnedMemory& pinned_;
  Outbox& outbox_;
  ir::Workarounds workarounds_;
};

}  // namespace isokern::opencl
