#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "core/device/backend.hpp"

namespace isokern::reference {

/// Which bytes of the device's allocations have been written. Any thread may ask.
class WrittenBytes {
 public:
  /// None of this allocation has.
  void forget(void* memory, size_t bytes);
  /// Stops keeping track of it.
  void drop(void* memory);

  /// A flag for each byte from `place` on, other than 0 if it is written. Null if all count as written.
  std::shared_ptr<uint8_t> flags(detail::DevicePointer place);

 private:
  struct Entry {
    size_t bytes;
    std::shared_ptr<uint8_t> flags = {};  // made at first use
  };

  std::mutex mutex_;
  std::unordered_map<void*, Entry> entries_;
};

/// Sets the flags of bytes that were copied to those of their `source`; if that is null, they are all written.
void mark_written(uint8_t* flags, const uint8_t* source, size_t bytes);

}  // namespace isokern::reference
