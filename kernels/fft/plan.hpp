// How a transform of one length is computed, and the tables that it reads. A plan's arithmetic depends on the length
// alone, so every device gives the same bits.
#pragma once

#include <memory>
#include <vector>

#include "core/expr/array_call.hpp"

namespace isokern::detail::fourier {

/// One stage of Stockham's algorithm, which joins `radix` transforms of the length `span` into one.
struct Stage {
  int radix;
  int64_t span;
  /// The position in the plan's table of its twiddle factors, which are (radix - 1, real or imaginary, span).
  int64_t table;
};

struct Plan {
  enum class Kind : uint8_t {
    stages,     ///< of a length with small prime factors
    bluestein,  ///< a convolution with a chirp, by transforms of the `inner` plan's length
    real        ///< of real values of an even length, taken in pairs by the `inner` plan
  };

  /// The plan for complex values, or with `is_real` for real ones of an even length. `real` is float or double.
  static std::shared_ptr<const Plan> find(int64_t length, bool is_real, Type real, const Device& device,
                                          Location where);

  /// Adds the tables to a call that reads them.
  void add_to(ArrayCall& call) const;

  Kind kind;
  int64_t length;
  Type real;
  std::vector<Stage> stages = {};
  /// Reals: the twiddle factors of the stages; or as (real or imaginary, k), the chirp or the roots of unity.
  ViewPtr table = {};
  ViewPtr filter = {};  // the chirp's spectrum, as (real or imaginary, k)
  std::shared_ptr<const Plan> inner = {};
};

}  // namespace isokern::detail::fourier
