#include "core/device/memory_pool.hpp"

#include <algorithm>
#include <bit>

#include "core/device/device_state.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

/// The pool's limit is never below this, since freeing so little is not worth a wait for the device.
constexpr size_t min_limit = size_t{16} << 20;

/// Rounds a size up to one of eight classes for each doubling: at most an eighth is wasted, and arrays that grow slowly
/// still find a block.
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
  size_t needed = std::min(size_class(bytes), largest_);
  void* memory = acquire(needed);
  if (memory == nullptr) {
    needed = bytes;
    memory = obtain(needed);
  }
  if (memory == nullptr) {
    fail<OutOfMemory>("{} has no room for {} bytes ({}): arrays hold {} of its {}; drop some, or use smaller ones",
                      device_id_, bytes, in_units(bytes), in_units(in_use_), in_units(capacity_));
  }
  const Block& block = blocks_.at(memory);
  const size_t size = block.size;
  std::shared_ptr<History> history = block.history;
  requested_ += bytes;
  in_use_ += size;
  needed_ += needed;
  peak_ = std::max(peak_, needed_);
  lock.unlock();
  std::shared_ptr<void> owner(memory, [this, size, needed](void* freed) { give_back(freed, size, needed); });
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

void* MemoryPool::acquire(size_t size) {
  if (void* const memory = reuse(size)) return memory;
  const size_t peak = std::max(peak_, needed_ + size);
  const size_t limit = std::max(3 * peak, min_limit);
  if (in_use_ + pooled_ + size > limit) {
    if (void* const memory = reuse_larger(size, peak)) return memory;
    // Going well below the limit keeps the next allocations from waiting for the device too.
    const size_t target = limit - limit / 6;
    release_unused(target - std::min(target, in_use_ + size));
    if (void* const memory = reuse(size)) return memory;  // a block that another queue was using until that wait
  }
  if (void* const memory = pooled_ <= capacity_ / 4 ? obtain(size) : nullptr) return memory;
  release_unused();
  return obtain(size);
}

void* MemoryPool::reuse_larger(size_t size, size_t peak) {
  // The spare bytes of a block in use cannot be released, so their total is bounded.
  const size_t allowed = std::min(peak, capacity_ / 16);
  const size_t spare = std::min(3 * size, allowed - std::min(allowed, in_use_ - needed_));
  for (auto entry = unused_.upper_bound(size); entry != unused_.end() && entry->first <= size + spare; ++entry) {
    if (void* const memory = reuse(entry->first)) return memory;
  }
  return nullptr;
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

void MemoryPool::release_unused(size_t kept) {
  if (pooled_ <= kept) return;
  timeline_.synchronize();
  std::vector<void*> oldest_first;
  for (const auto& [size, blocks] : unused_) oldest_first.insert(oldest_first.end(), blocks.begin(), blocks.end());
  std::ranges::sort(oldest_first, {}, [&](void* memory) { return blocks_.at(memory).freed_at; });
  unused_.clear();
  for (void* const memory : oldest_first) {
    const size_t size = blocks_.at(memory).size;
    if (pooled_ <= kept) {
      unused_[size].push_back(memory);
      continue;
    }
    backend_.release(memory);
    blocks_.erase(memory);
    pooled_ -= size;
  }
}

void MemoryPool::give_back(void* memory, size_t size, size_t needed) noexcept {
  if (generation_ != generation()) return;  // a thread that the fork left behind may hold the lock
  const std::scoped_lock lock(mutex_);
  unused_[size].push_back(memory);
  blocks_.find(memory)->second.freed_at = ++frees_;
  in_use_ -= size;
  needed_ -= needed;
  pooled_ += size;
}

void MemoryPool::trim() {
  const std::scoped_lock lock(mutex_);
  release_unused();
  peak_ = needed_;
}

void MemoryPool::report(DeviceStats& stats) const {
  const std::scoped_lock lock(mutex_);
  stats.bytes_allocated = static_cast<int64_t>(requested_);
  stats.bytes_in_use = static_cast<int64_t>(in_use_);
  stats.bytes_pooled = static_cast<int64_t>(pooled_);
}

ViewPtr allocate_from_pool(Geometry wanted) {
  wanted.strides = row_major_strides(wanted.shape);
  if (wanted.shape.size() > 0) {
    MemoryPool::Allocation allocation =
        wanted.device->pool().allocate(static_cast<size_t>(wanted.shape.size() * wanted.item_size));
    wanted.memory = std::move(allocation.memory);
    wanted.history = std::move(allocation.history);
    wanted.history->is_exposed.store(false, std::memory_order_relaxed);  // a block keeps its History between owners
  }
  return make_view(std::move(wanted));
}

ViewPtr allocate_bytes(size_t bytes, DeviceState& device) {
  return allocate_from_pool({.device = &device, .origin = Location::here(), .item_size = 1, .shape = bytes});
}

}  // namespace isokern::detail
