// Allocation of device memory for arrays.
#pragma once

#include <isokern/device.hpp>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "core/device/timeline.hpp"
#include "core/support/process.hpp"

namespace isokern::detail {

/// Keeps freed blocks for reuse. A block is handed out only if no queue but the caller's still uses it. If the new
/// owner then takes another queue, that one waits for the block's earlier work.
///
/// The pool holds at most three times the peak in use. At that limit an allocation takes a larger unused block if there
/// is one, so that a loop over several sizes settles; otherwise the least recently used blocks go back to the driver.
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

  /// Allocates at least `bytes`. Throws OutOfMemory.
  Allocation allocate(size_t bytes);
  /// The History for memory that the application wraps. Nothing tells which of the application's pointers belong
  /// together, so all that are not the pool's own count as one allocation.
  std::shared_ptr<History> history_of(void* pointer, bool has_addresses) const;

  void trim();
  void report(DeviceStats& stats) const;

 private:
  struct Block {
    size_t size;
    std::shared_ptr<History> history = std::make_shared<History>();
    uint64_t freed_at = 0;  // the value of frees_ when it was last given back
  };

  /// A block of at least `size` bytes, or null.
  void* acquire(size_t size);
  void* reuse(size_t size);
  /// A block of up to four times `size`, or null.
  void* reuse_larger(size_t size, size_t peak);
  void* obtain(size_t size);
  /// Waits for the device, and releases the least recently used blocks until at most `kept` unused bytes remain.
  void release_unused(size_t kept = 0);
  void give_back(void* memory, size_t size, size_t needed) noexcept;

  Backend& backend_;
  Timeline& timeline_;
  std::string device_id_;
  size_t capacity_;
  size_t largest_;
  int generation_ = generation();
  std::shared_ptr<History> foreign_ = std::make_shared<History>();

  mutable std::mutex mutex_;
  std::map<void*, Block> blocks_;
  std::map<size_t, std::vector<void*>> unused_;  // by size, each in the order of Block::freed_at
  size_t requested_ = 0;
  size_t in_use_ = 0;
  size_t pooled_ = 0;
  size_t needed_ = 0;  // what in_use_ would be if no array had a block of a larger size class
  size_t peak_ = 0;    // the maximum of needed_ since the last trim
  uint64_t frees_ = 0;
};

/// A new row-major array from its device's pool, with the device, origin, item size and shape of `wanted`. Like
/// allocate_bytes, it throws without a source line.
ViewPtr allocate_from_pool(Geometry wanted);

/// Memory from the pool, for the runtime's own use.
ViewPtr allocate_bytes(size_t bytes, DeviceState& device);

/// While an AllocationScope lives, it provides the memory of the arrays that the calling thread makes. ik::record uses
/// one to give both calls of its function the same arrays.
class AllocationScope {
 public:
  AllocationScope(const AllocationScope&) = delete;
  AllocationScope& operator=(const AllocationScope&) = delete;

  /// As allocate_from_pool, but from the calling thread's innermost scope if it has one.
  static ViewPtr allocate(Geometry wanted) { return from(innermost_, std::move(wanted)); }
  static bool is_open() { return innermost_ != nullptr; }

 protected:
  AllocationScope() : outer_(std::exchange(innermost_, this)) {}
  virtual ~AllocationScope() { innermost_ = outer_; }

  virtual ViewPtr provide(const Geometry& wanted) = 0;
  /// What `allocate` would give without this scope.
  [[nodiscard]] ViewPtr allocate_outside(const Geometry& wanted) const { return from(outer_, wanted); }

 private:
  static ViewPtr from(AllocationScope* scope, Geometry wanted) {
    return scope != nullptr ? scope->provide(wanted) : allocate_from_pool(std::move(wanted));
  }

  __attribute__((tls_model("initial-exec"))) static inline thread_local AllocationScope* innermost_ = nullptr;

  AllocationScope* outer_;
};

}  // namespace isokern::detail
