#include "backends/common/host_backend.hpp"

#include <sys/mman.h>

#include <chrono>
#include <cstdlib>
#include <cstring>

#include "core/support/fail.hpp"
#include "core/support/process.hpp"

namespace isokern::detail {
namespace {

constexpr size_t cache_line = 64;
constexpr int64_t max_shared_bytes = int64_t{256} << 10;  // so that the host runs whatever another device does
constexpr size_t huge_page = size_t{2} << 20;

char* address(DevicePointer pointer) { return static_cast<char*>(pointer.memory) + pointer.offset; }

class HostEvent final : public StreamEvent {
 public:
  void wait() override {}
  bool is_reached() override { return true; }
  double seconds_since(StreamEvent& start) override {
    return std::chrono::duration<double>(time_ - static_cast<HostEvent&>(start).time_).count();
  }

 private:
  std::chrono::steady_clock::time_point time_ = std::chrono::steady_clock::now();
};

}  // namespace

DeviceInfo HostBackend::describe(std::string name, std::string driver) {
  return {.backend = {},
          .name = std::move(name),
          .driver = std::move(driver),
          .kind = DeviceKind::cpu,
          .memory_bytes = host_memory_bytes(),
          .max_allocation_bytes = host_memory_bytes(),
          .max_shared_bytes = max_shared_bytes};
}

void* HostBackend::allocate(size_t bytes) {
  const bool large = bytes >= 2 * huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, large ? huge_page : cache_line, bytes) != 0) return nullptr;
  if (large) madvise(memory, bytes, MADV_HUGEPAGE);  // only advice: failure changes nothing but speed
  return memory;
}

void HostBackend::release(void* memory) noexcept { std::free(memory); }

std::shared_ptr<void> HostBackend::allocate_pinned(size_t bytes) { return {HostBackend::allocate(bytes), std::free}; }

std::unique_ptr<Stream> HostBackend::adopt_stream(void* native) {
  if (native != nullptr)
    fail<DeviceError>("a device on the host has no streams, so this expects null, but got {}", native);
  return create_stream();
}

std::unique_ptr<StreamEvent> HostStream::mark(bool /*timed*/) { return std::make_unique<HostEvent>(); }

void HostStream::copy_bytes(void* target, const void* source, size_t bytes) { std::memcpy(target, source, bytes); }

void HostStream::upload(DevicePointer target, const void* source, size_t bytes) {
  copy_bytes(address(target), source, bytes);
}

void HostStream::download(void* target, DevicePointer source, size_t bytes) {
  copy_bytes(target, address(source), bytes);
}

void HostStream::copy(DevicePointer target, DevicePointer source, size_t bytes) {
  HostStream::upload(target, address(source), bytes);
}

}  // namespace isokern::detail
