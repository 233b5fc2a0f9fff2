#pragma once

#include "backends/cuda_hip/gpu.hpp"
#include "core/device/backend.hpp"

namespace isokern::cuda_hip {

inline uint64_t address(detail::DevicePointer pointer) {
  return reinterpret_cast<uintptr_t>(pointer.memory) + static_cast<uint64_t>(pointer.offset);
}

class ModuleStream final : public detail::Stream {
 public:
  /// Creates a stream, and owns it.
  ModuleStream(const Gpu& gpu, unsigned flags);
  /// Wraps the application's stream, without owning it.
  ModuleStream(const Gpu& gpu, void* stream) : gpu_(gpu), api_(gpu.api), stream_(stream) {}

  // The driver stages pageable memory, and is done with it by the time that a call returns.
  void upload(detail::DevicePointer target, const void* source, size_t bytes) override;
  void download(void* target, detail::DevicePointer source, size_t bytes) override;
  void copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) override;

  std::unique_ptr<detail::StreamEvent> mark(bool timed) override;
  void await(detail::StreamEvent& event) override;
  void synchronize() override;
  void* native() override { return stream_; }

 private:
  const Gpu& gpu_;
  const Api& api_;
  void* stream_ = nullptr;
  std::shared_ptr<void> owner_;
};

/// See Backend::capture.
detail::Backend::Work capture(const Gpu& gpu, const detail::Backend::Work& work);

}  // namespace isokern::cuda_hip
