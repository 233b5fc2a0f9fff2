#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "core/device/backend.hpp"

namespace isokern::reference {

/// Tracks which bytes of the device's allocations have been written. It is thread-safe.
class WrittenBytes {
 public:
  /// Marks all of an allocation as never written.
  void forget(void* memory, size_t bytes);
  /// Stops tracking an allocation, all of which then counts as written.
  void drop(void* memory);

  /// Returns a flag for each byte from `pointer` on, which is not 0 if the byte is written; or null if the whole
  /// allocation counts as written.
  std::shared_ptr<uint8_t> flags(detail::DevicePointer pointer);

 private:
  struct Entry {
    size_t bytes;
    std::shared_ptr<uint8_t> flags = {};  // made at first use
  };

  std::mutex mutex_;
  std::unordered_map<void*, Entry> entries_;
};

/// Copies the written-flags of `bytes` bytes from `source` to `flags`. If `source` is null, it marks them all as
/// written.
void mark_written(uint8_t* flags, const uint8_t* source, size_t bytes);

}  // namespace isokern::reference
