// The streams, events and pinned memory of the `opencl` backend.
#pragma once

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

class OpenClStream final : public detail::Stream {
 public:
  OpenClStream(Owned<cl_command_queue> queue, const PinnedMemory& pinned, ir::Workarounds workarounds)
      : queue_(std::move(queue)), pinned_(pinned), workarounds_(workarounds) {}

  void upload(detail::DevicePointer target, const void* source, size_t bytes) override;
  void download(void* target, detail::DevicePointer source, size_t bytes) override;
  void copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) override;

  std::unique_ptr<detail::StreamEvent> mark(bool timed) override;
  void await(detail::StreamEvent& event) override;
  void synchronize() override;
  void* native() override { return queue_.get(); }

 private:
  Owned<cl_command_queue> queue_;
  const PinnedMemory& pinned_;
  ir::Workarounds workarounds_;
};

}  // namespace isokern::opencl
