// Bit sets of a kernel's variables, for data-flow analyses.
#pragma once

#include <cstdint>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::ir {

/// A kernel's variables, numbered in their order of declaration.
struct Variables {
  explicit Variables(const Kernel& kernel) : number(kernel.size()) {
    for (Value v = 0; v < kernel.size(); ++v) {
      if (kernel[v].op == Op::variable) number[v] = count++;
    }
  }

  std::vector<size_t> number;  // by instruction
  size_t count = 0;
};

/// A set of variables, by the numbers that Variables gives them.
class VariableSet {
 public:
  VariableSet() = default;
  VariableSet(size_t count, bool all) : words_((count + 63) / 64, all ? ~uint64_t{0} : 0) {}

  [[nodiscard]] bool contains(size_t k) const { return (words_[k / 64] & bit(k)) != 0; }
  void add(size_t k) { words_[k / 64] |= bit(k); }
  /// Removes variable `k`, and returns whether it was in the set.
  bool remove(size_t k) {
    const bool present = contains(k);
    words_[k / 64] &= ~bit(k);
    return present;
  }
  /// Intersects this set with `other`.
  void keep(const VariableSet& other) {
    for (size_t k = 0; k < words_.size(); ++k) words_[k] &= other.words_[k];
  }
  /// Adds the variables of `other`, and returns whether any of them was new.
  bool add(const VariableSet& other) {
    uint64_t added = 0;
    for (size_t k = 0; k < words_.size(); ++k) {
      added |= other.words_[k] & ~words_[k];
      words_[k] |= other.words_[k];
    }
    return added != 0;
  }
  bool operator==(const VariableSet&) const = default;

 private:
  static uint64_t bit(size_t k) { return uint64_t{1} << (k % 64); }
  std::vector<uint64_t> words_;
};

}  // namespace isokern::ir
