// The calls of the array library that a seed draws. docs/performance.md says how they are drawn, and why.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace isokern::bench::sweep {

using Extents = std::vector<int64_t>;

/// An array of random values from `low` to below `high`, as a view of a row-major one.
struct Operand {
  std::string type;  // as the IR names it
  Extents shape;
  double low = -1;
  double high = 1;
  /// | View       | What is stored                                                      |
  /// | plain      | the shape itself                                                    |
  /// | transposed | the axes in the order of `axes`                                     |
  /// | sliced     | one more element before those along `axes[0]`, and two more after   |
  /// | strided    | twice the elements along `axes[0]`, of which the even ones are seen |
  /// | broadcast  | one element along `axes[0]`                                         |
  /// | sorted     | the shape itself, ascending along its last axis                     |
  std::string view = "plain";
  std::vector<int> axes = {};

  [[nodiscard]] Extents stored_shape() const;
};

struct Call {
  std::string family;
  std::string function;
  std::string type;  // of the first operand, or of the result if there is none or the function is a cast
  std::vector<Operand> operands = {};
  Extents shape = {};          // of the result, if there is no operand
  std::vector<int> axes = {};  // that the function works along
  int stride = 1;              // of a convolution, whose padding is half its filter
  int groups = 1;              // of a convolution
  bool fast = false;           // whether it runs under Math::fast

  /// As in "sum f32 (64, 1001) transposed, along 0".
  [[nodiscard]] std::string description() const;
  [[nodiscard]] std::string json() const;
};

/// Gives the same calls on every machine. `quick` draws fewer and smaller ones.
std::vector<Call> draw_calls(uint64_t seed, bool quick);

}  // namespace isokern::bench::sweep
