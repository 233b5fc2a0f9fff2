#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/runtime/backend.hpp"

namespace isokern::reference {

/// The arrays of one launch, found element by element from their shapes and strides as the user gave them.
class Memory {
 public:
  Memory(const ir::Kernel& kernel, const detail::Recording& recording);

  /// The element, or its part; null if the subscripts are out of range.
  [[nodiscard]] char* find(const ir::Instr& access, std::span<const int64_t> subscripts) const;
  void clear_local(size_t array);

  static uint64_t load(const char* element, ir::Type type);
  static void store(char* element, ir::Type type, uint64_t bits);

  /// As in "element [7] of a float array of shape (2, 3)".
  [[nodiscard]] std::string describe(const ir::Instr& access, std::span<const int64_t> subscripts) const;

 private:
  struct Array {
    ir::Type type;
    Shape shape;
    std::vector<int64_t> strides;
    int unit;  // the bytes of a stride of 1
    char* first;
    std::vector<char> local;
  };

  std::vector<Array> arrays_;
};

}  // namespace isokern::reference
