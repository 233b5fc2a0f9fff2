#pragma once

#include <isokern/device.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/runtime/timeline.hpp"
#include "core/support/process.hpp"

namespace isokern::detail {

/// Keeps freed blocks for reuse. One is handed out only if no other queue than the caller's still uses it, and whatever
/// queue the new owner then takes waits for that one.
class MemoryPool {
 public:
  struct Allocation {
    std::shared_ptr<void> memory;  // the backend's handle, which returns to the pool with its last owner
    std::shared_ptr<History> history;
  };

  MemoryPool(Backend& backend, Timeline& timeline, std::string device_id, const DeviceInfo& info);
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;
  ~MemoryPool();

  /// At least `bytes`. Throws OutOfMemory.
  Allocation allocate(size_t bytes);
  /// For memory that is wrapped. Nothing tells which of the application's pointers belong together, so all that are
  /// not the pool's own count as one allocation.
  std::shared_ptr<History> history_of(void* pointer, bool has_addresses) const;

  void trim();
  void report(DeviceStats& stats) const;

 private:
  struct Block {
    size_t size;
    std::shared_ptr<History> history = std::make_shared<History>();
  };

  void* reuse(size_t size);
  void* obtain(size_t size);
  void release_unused();
  void give_back(void* memory, size_t size) noexcept;

  Backend& backend_;
  Timeline& timeline_;
  std::string device_id_;
  size_t capacity_;
  size_t largest_;
  int generation_ = generation();
  std::shared_ptr<History> foreign_ = std::make_shared<History>();

  mutable std::mutex mutex_;
  std::map<void*, Block> blocks_;
  std::unordered_map<size_t, std::vector<void*>> unused_;  // by size
  size_t requested_ = 0;
  size_t in_use_ = 0;
  size_t pooled_ = 0;
};

}  // namespace isokern::detail
