#include "core/runtime/memory_pool.hpp"

#include <algorithm>
#include <bit>

#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

/// Eight sizes to each doubling: at most an eighth is wasted, and arrays that grow slowly still find a block.
size_t size_class(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 256);
  return (bytes + step - 1) / step * step;
}

std::string in_units(size_t bytes) {
  const bool huge = bytes >= size_t{1} << 30;
  return fmt::format("{:.1f} {}", static_cast<double>(bytes) / (huge ? 0x1p30 : 0x1p20), huge ? "GiB" : "MiB");
}

}  // namespace

MemoryPool::MemoryPool(Backend& backend, Timeline& timeline, std::string device_id, const DeviceInfo& info)
    : backend_(backend),
      timeline_(timeline),
      device_id_(std::move(device_id)),
      capacity_(static_cast<size_t>(info.memory_bytes)),
      largest_(static_cast<size_t>(info.max_allocation_bytes)) {}

MemoryPool::~MemoryPool() {
  for (const auto& [size, blocks] : unused_) {
    for (void* block : blocks) backend_.release(block);
  }
}

MemoryPool::Allocation MemoryPool::allocate(size_t bytes) {
  if (bytes > largest_) {
    fail<OutOfMemory>("{} bytes ({}) are more than {} can allocate at once ({}); use smaller arrays, or another device",
                      bytes, in_units(bytes), device_id_, in_units(largest_));
  }
  std::unique_lock lock(mutex_);
  size_t size = std::min(size_class(bytes), largest_);
  void* memory = reuse(size);
  if (memory == nullptr && pooled_ <= capacity_ / 4) memory = obtain(size);
  if (memory == nullptr) {
    release_unused();
    memory = obtain(size);
  }
  if (memory == nullptr) {
    size = bytes;
    memory = obtain(size);
  }
  if (memory == nullptr) {
    fail<OutOfMemory>("{} has no room for {} bytes ({}): arrays hold {} of its {}; drop some, or use smaller ones",
                      device_id_, bytes, in_units(bytes), in_units(in_use_), in_units(capacity_));
  }
  requested_ += bytes;
  in_use_ += size;
  std::shared_ptr<History> history = blocks_.at(memory).history;
  lock.unlock();
  std::shared_ptr<void> owner(memory, [this, size](void* block) { give_back(block, size); });
  backend_.forget(memory, bytes);
  return {std::move(owner), std::move(history)};
}

std::shared_ptr<History> MemoryPool::history_of(void* pointer, bool has_addresses) const {
  const std::scoped_lock lock(mutex_);
  const auto next = blocks_.upper_bound(pointer);
  if (next == blocks_.begin()) return foreign_;
  const auto& [first, block] = *std::prev(next);
  const uintptr_t distance = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(first);
  return distance < (has_addresses ? block.size : 1) ? block.history : foreign_;
}

void* MemoryPool::reuse(size_t size) {
  const auto entry = unused_.find(size);
  if (entry == unused_.end() || entry->second.empty()) return nullptr;
  // The latest block is the likeliest to be this queue's own, and the oldest the likeliest to be idle.
  std::vector<void*>& blocks = entry->second;
  for (const auto block : {blocks.end() - 1, blocks.begin()}) {
    void* const memory = *block;
    if (!timeline_.hand_over(*blocks_.at(memory).history, timeline_.current())) continue;
    blocks.erase(block);
    pooled_ -= size;
    return memory;
  }
  return nullptr;
}

void* MemoryPool::obtain(size_t size) {
  // Hosts and some drivers promise more memory than there is, and kill the process when it is touched.
  void* const memory = in_use_ + pooled_ + size <= capacity_ ? backend_.allocate(size) : nullptr;
  if (memory != nullptr) blocks_.emplace(memory, Block{size});
  return memory;
}

void MemoryPool::release_unused() {
  if (pooled_ == 0) return;
  timeline_.synchronize();
  for (const auto& [size, blocks] : unused_) {
    for (void* block : blocks) {
      backend_.release(block);
      blocks_.erase(block);
    }
  }
  unused_.clear();
  pooled_ = 0;
}

void MemoryPool::give_back(void* memory, size_t size) noexcept {
  if (generation_ != generation()) return;  // a thread that the fork left behind may hold the lock
  const std::scoped_lock lock(mutex_);
  unused_[size].push_back(memory);
  in_use_ -= size;
  pooled_ += size;
}

void MemoryPool::trim() {
  const std::scoped_lock lock(mutex_);
  release_unused();
}

void MemoryPool::report(DeviceStats& stats) const {
  const std::scoped_lock lock(mutex_);
  stats.bytes_allocated = static_cast<int64_t>(requested_);
  stats.bytes_in_use = static_cast<int64_t>(in_use_);
  stats.bytes_pooled = static_cast<int64_t>(pooled_);
}

}  // namespace isokern::detail
