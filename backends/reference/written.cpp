#include "backends/reference/written.hpp"

#include <cstdlib>
#include <cstring>

#include "core/support/fail.hpp"

namespace isokern::reference {

void WrittenBytes::forget(void* memory, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  entries_.insert_or_assign(memory, Entry{bytes});
}

void WrittenBytes::drop(void* memory) {
  const std::scoped_lock lock(mutex_);
  entries_.erase(memory);
}

std::shared_ptr<uint8_t> WrittenBytes::flags(detail::DevicePointer pointer) {
  const std::scoped_lock lock(mutex_);
  const auto known = entries_.find(pointer.memory);
  if (known == entries_.end()) return nullptr;
  Entry& entry = known->second;
  if (entry.flags == nullptr) entry.flags = {static_cast<uint8_t*>(std::calloc(entry.bytes, 1)), std::free};
  if (entry.flags == nullptr) {
    detail::fail<OutOfMemory>("reference needs another {} bytes to know which are written; use smaller arrays",
                              entry.bytes);
  }
  return {entry.flags, entry.flags.get() + pointer.offset};
}

void mark_written(uint8_t* flags, const uint8_t* source, size_t bytes) {
  if (source != nullptr) {
    std::memcpy(flags, source, bytes);
  } else {
    std::memset(flags, 1, bytes);
  }
}

}  // namespace isokern::reference
