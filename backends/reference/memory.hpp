// The interpreter's view of memory: which bytes have been written, and where each element of a launch's arrays is.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/device/backend.hpp"
#include "core/trace/recording.hpp"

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

/// The arrays of one launch, found element by element from their shapes and strides as the user gave them.
class Memory {
 public:
  struct Array {
    ir::Space space;
    ir::Type type;  // the element type that the user declared
    Shape shape;
    std::vector<int64_t> strides;
    int unit;  // the bytes that a stride of 1 spans
    Location origin;
    char* first = nullptr;
    std::shared_ptr<uint8_t> written = {};  // the written-flags from `first` on: see WrittenBytes::flags
    std::vector<char> own = {};             // the storage of a shared array, or of every item's local array
  };

  /// `items` is the number of items that are alive at a time, each of which has its own local arrays.
  Memory(const ir::Kernel& kernel, const detail::Recording& recording, WrittenBytes& written, size_t items);

  const Array& operator[](size_t array) const { return arrays_[array]; }

  /// Returns the address of the element, or of its real or imaginary part; or null if the subscripts are out of range.
  [[nodiscard]] char* find(const ir::Instr& access, std::span<const int64_t> subscripts, size_t item) const;
  /// Returns the written-flags of the element's bytes, or null if the whole array counts as written.
  [[nodiscard]] uint8_t* flags(const ir::Instr& access, const char* element) const;
  void clear_local(size_t array, size_t item);
  void forget_shared();

  static uint64_t load(const char* element, ir::Type type);
  static void store(char* element, ir::Type type, uint64_t bits);

  /// Describes an element for a message: "element [7] of an array of float with shape (2, 3), made at a.cpp:5".
  [[nodiscard]] std::string describe(const ir::Instr& access, std::span<const int64_t> subscripts) const;
  /// Describes the element that holds `byte`, which it finds by a linear search.
  [[nodiscard]] std::string describe(const ir::Instr& access, const char* byte) const;

 private:
  const ir::Kernel& kernel_;
  std::vector<Array> arrays_;
};

}  // namespace isokern::reference
