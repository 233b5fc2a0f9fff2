#pragma once

#include <span>
#include <string>
#include <vector>

#include "backends/reference/written.hpp"
#include "core/trace/recording.hpp"

namespace isokern::reference {

/// The arrays of one launch, found element by element from their shapes and strides as the user gave them.
class Memory {
 public:
  struct Array {
    ir::Space space;
    ir::Type type;  // as declared
    Shape shape;
    std::vector<int64_t> strides;
    int unit;  // the bytes of a stride of 1
    Location origin;
    char* first = nullptr;
    std::shared_ptr<uint8_t> written = {};  // see WrittenBytes::flags; from `first` on
    std::vector<char> own = {};             // of a shared array, or of a local one for each item
  };

  /// `items` are alive at a time.
  Memory(const ir::Kernel& kernel, const detail::Recording& recording, WrittenBytes& written, size_t items);

  const Array& operator[](size_t array) const { return arrays_[array]; }

  /// The element, or its part; null if the subscripts are out of range.
  [[nodiscard]] char* find(const ir::Instr& access, std::span<const int64_t> subscripts, size_t item) const;
  /// The element's flags; null if it counts as written.
  [[nodiscard]] uint8_t* flags(const ir::Instr& access, const char* element) const;
  void clear_local(size_t array, size_t item);
  void forget_shared();

  static uint64_t load(const char* element, ir::Type type);
  static void store(char* element, ir::Type type, uint64_t bits);

  /// As in "element [7] of an array of float with shape (2, 3), made at a.cpp:5".
  [[nodiscard]] std::string describe(const ir::Instr& access, std::span<const int64_t> subscripts) const;
  /// Likewise for the element that holds a byte, which is found by search.
  [[nodiscard]] std::string describe(const ir::Instr& access, const char* byte) const;

 private:
  std::vector<Array> arrays_;
};

}  // namespace isokern::reference
