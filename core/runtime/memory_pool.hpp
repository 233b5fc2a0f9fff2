#pragma once

#include <isokern/device.hpp>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/runtime/backend.hpp"

namespace isokern::detail {

/// Keeps freed blocks for reuse. A block may be handed out while kernels still use it, since the new owner's work
/// queues up behind theirs.
class MemoryPool {
 public:
  MemoryPool(Backend& backend, std::string device_id, const DeviceInfo& info);
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool();

  /// The backend's handle to at least `bytes`, which returns to the pool with its last owner. Throws OutOfMemory.
  std::shared_ptr<void> allocate(size_t bytes);
  void trim();
  void report(DeviceStats& stats) const;

 private:
  void* reuse(size_t size);
  void* obtain(size_t size);
  void release_unused();
  void give_back(void* memory, size_t size) noexcept;

  Backend& backend_;
  std::string device_id_;
  size_t capacity_;
  size_t largest_;

  mutable std::mutex mutex_;
  std::unordered_map<size_t, std::vector<void*>> unused_;  // by size
  size_t requested_ = 0;
  size_t in_use_ = 0;
  size_t pooled_ = 0;
};

}  // namespace isokern::detail
