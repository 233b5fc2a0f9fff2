#include "tests/hip_emulator/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "tests/hip_emulator/emulator.hpp"

namespace hip_emulator {
namespace {

constexpr size_t page = 4096;
constexpr size_t alignment = 256;
constexpr size_t most_poisoned = size_t{16} << 20;  // the rest of a large allocation costs nothing until it is used

struct Heap {
  std::mutex mutex;
  std::map<uint64_t, Allocation> live;
  size_t in_use = 0;
  uint64_t top = page;
};
Heap& heap = *new Heap;

size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

char* pointer_to(uint64_t address) { return reinterpret_cast<char*>(address); }  // NOLINT(performance-no-int-to-ptr)

}  // namespace

char* mirror_of(uint64_t address) { return pointer_to(address ^ mirror_bit); }

uint64_t allocate(const Allocation& allocation) {
  const std::scoped_lock lock(heap.mutex);
  if (allocation.bytes > memory_bytes - heap.in_use) return 0;
  const size_t mapped = round_up(allocation.bytes, page);
  const uint64_t start = window | (allocation.is_on_host ? host_bit : 0) | heap.top;
  const int flags = MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE;
  void* bytes = mmap(mirror_of(start), mapped, PROT_READ | PROT_WRITE,
                     flags | (allocation.is_on_host ? MAP_SHARED : MAP_PRIVATE), -1, 0);
  // With an old size of 0, mremap maps the same pages a second time.
  if (bytes != MAP_FAILED && allocation.is_on_host)
    bytes = mremap(bytes, 0, mapped, MREMAP_MAYMOVE | MREMAP_FIXED, pointer_to(start));
  if (bytes == MAP_FAILED) stop("cannot map memory: {}", std::strerror(errno));
  std::memset(bytes, poison, std::min(mapped, most_poisoned));

  const uint64_t address = start + mapped - round_up(allocation.bytes, alignment);
  heap.top += mapped + page;
  heap.in_use += allocation.bytes;
  heap.live.emplace(address, allocation);
  return address;
}

void release(uint64_t address) {
  const std::scoped_lock lock(heap.mutex);
  const auto entry = heap.live.extract(address);
  if (entry.empty()) stop("{:#x} is freed, but is not allocated", address);
  const size_t bytes = entry.mapped().bytes;
  const uint64_t start = address / page * page;
  munmap(mirror_of(start), round_up(bytes, page));
  if (entry.mapped().is_on_host) munmap(pointer_to(start), round_up(bytes, page));
  heap.in_use -= bytes;
}

std::optional<Allocation> allocation_at(uint64_t address, size_t bytes) {
  const std::scoped_lock lock(heap.mutex);
  auto entry = heap.live.upper_bound(address);
  if (entry == heap.live.begin()) return std::nullopt;
  --entry;
  return address + bytes <= entry->first + entry->second.bytes ? std::optional(entry->second) : std::nullopt;
}

}  // namespace hip_emulator
