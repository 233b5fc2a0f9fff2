// What the compiler is told about a device: its execution model, its features and the faults of its driver.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/ir/matrix_layout.hpp"
#include "core/ir/workarounds.hpp"

namespace isokern::ir {

/// The operations that a driver does not promise to round correctly. Generated code then corrects them.
struct Inexact {
  bool divide_f32 = false;
  bool sqrt_f32 = false;
  bool sqrt_f64 = false;
  bool fma_f32 = false;
  bool i64_to_f32 = false;
};

/// The threads of a group that a schedule forms itself.
inline constexpr int large_group_size = 256;

/// What the last passes for a CPU need to know about its instruction set.
struct VectorUnit {
  int bytes = 0;  // of a register; 0 for scalar code
  /// Whether it has gathers, and masked loads and stores, of 32 and 64 bits.
  bool masks_words = false;
  /// Whether it also has mask registers, scatters, masks for all types, and all arithmetic on 64-bit integers.
  bool has_mask_registers = false;
  bool converts_halves = false;
};

/// What lowering needs to know about a device.
struct Target {
  enum class Model : uint8_t {
    interpreter,  // takes the IR before any optimisation
    loops,        // a function that runs a range of items
    threads,      // a function that a grid of threads runs
  };

  Model model = Model::loops;
  /// Whether memory has addresses, which can be offset and stored. OpenCL has only buffers.
  bool has_addresses = true;
  /// The 8-byte parameters that a kernel may have.
  size_t max_parameters = SIZE_MAX;
  /// The threads that one launch may have: a multiple of every group size that the backend chooses.
  int64_t max_threads = INT64_MAX;
  Inexact inexact = {};
  /// Whether the device has the operations fast_exp2 to fast_sqrt in hardware.
  bool has_fast_functions = false;
  /// Whether one Newton step from fast_rsqrt and from fast_div gives the correctly rounded f32 square root and
  /// reciprocal. No error bound implies that: it is a property of NVIDIA's tables.
  bool refines_sqrt_and_reciprocal = false;
  /// Whether the device has abs of f32 and f64, which a GPU applies to an operand at no cost.
  bool has_float_abs = false;
  /// Whether the device has min and max of f32 that propagate NaN and order -0 below +0.
  bool has_float_min_max = false;
  /// Whether the device has the operations from_half and to_half.
  bool has_half_conversions = false;
  /// Whether the device has the operations shuffle and ballot.
  bool has_shuffles = false;
  /// Whether the device is a proxy for one that has them.
  bool proxies_shuffles = false;
  MatrixUnits matrix_units = {};
  /// Whether the device runs groups of large_group_size.
  bool has_large_groups = true;
  bool has_float_atomic_add = false;
  /// Whether atomics on the host's memory do nothing unless PCIe has them: only integer add, exchange, and
  /// compare-and-swap.
  bool drops_host_atomics = false;
  Workarounds workarounds = {};
};

}  // namespace isokern::ir
