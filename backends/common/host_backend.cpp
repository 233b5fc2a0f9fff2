#include "backends/common/host_backend.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "core/support/host.hpp"

namespace isokern::detail {
namespace {

constexpr size_t cache_line = 64;
constexpr size_t huge_page = size_t{2} << 20;

char* address(Place place) { return static_cast<char*>(place.memory) + place.offset; }

}  // namespace

DeviceInfo HostBackend::describe(std::string name, std::string driver) {
  return {.backend = {},
          .name = std::move(name),
          .driver = std::move(driver),
          .kind = DeviceKind::cpu,
          .memory_bytes = host_memory_bytes(),
          .max_allocation_bytes = host_memory_bytes()};
}

void* HostBackend::allocate(size_t bytes) {
  const bool large = bytes >= 2 * huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? huge_page : cache_line, bytes) != 0) return nullptr;
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);  // only advice: failure changes nothing but speed
  return memory;
}

void HostBackend::release(void* memory) noexcept { std::free(memory); }

void HostBackend::upload(Place target, const void* source, size_t bytes) {
  std::memcpy(address(target), source, bytes);
}

void HostBackend::download(void* target, Place source, size_t bytes) { std::memcpy(target, address(source), bytes); }

void HostBackend::copy(Place target, Place source, size_t bytes) { upload(target, address(source), bytes); }

}  // namespace isokern::detail
