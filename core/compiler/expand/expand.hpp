// The passes from traced to expanded IR, which is what `reference` runs. core/compiler/pipeline.cpp has their order.
#pragma once

#include <algorithm>
#include <cstdint>
#include <isokern/location.hpp>
#include <span>
#include <vector>

#include "core/ir/kernel.hpp"
#include "core/ir/target.hpp"

namespace isokern::ir {

/// The bounds check that one subscript needs.
struct Guard {
  enum class Kind : uint8_t {
    none,               ///< the subscript is always in range
    unused_if_outside,  ///< the subscript is in range whenever the value that is read is used
    narrow,             ///< a 32-bit check: the subscript and its extent fit 32 bits, and the extent is not 0
    wide,               ///< a 64-bit check
  };

  Kind kind = Kind::none;
  /// The first guard with the same subscript and extent that every item meets before this one; else this one.
  uint32_t leader = 0;

  [[nodiscard]] bool checks() const { return kind == Kind::narrow || kind == Kind::wide; }
  bool operator==(const Guard&) const = default;
};

/// A kernel's guards: one for each subscript of each access to an array of the user's, in the order of the code.
using Guards = std::vector<Guard>;

inline bool has_checks(const Guards& guards) { return std::ranges::any_of(guards, &Guard::checks); }

/// Throws KernelError if the iterations of a parallel loop are plainly not independent.
void check_parallel_loops(const Kernel& kernel, std::span<const Location> sites);

/// Gives each of the user's items a tile, if the launch has been made for that. Else parallel loops become plain ones.
Kernel expand_parallel_loops(const Kernel& kernel, const Target& target);

/// Rewrites the control around the collectives of tiles that part, so that all items of a warp reach them; or of the
/// group, if the target has no shuffles.
Kernel converge_tiles(const Kernel& kernel, const Target& target);

/// Throws KernelError if a kernel has a barrier or a collective that not all items of its group or tile are sure to
/// reach.
void check_groups(const Kernel& kernel, std::span<const Location> sites);

/// Rewrites an item's global index, and its coordinates in its group, in terms of simpler indices.
Kernel expand_indices(const Kernel& kernel);

/// Rewrites collectives with barriers and shared memory, and with shuffles where the target has them.
Kernel expand_collectives(const Kernel& kernel, const Target& target);

/// Replaces each mma with instructions of a matrix unit, if it has the unit's width and operands of one of the types
/// `on_units`; and else with shuffles and chains of fma.
Kernel expand_products(const Kernel& kernel, int unit_width, MatrixUnits::Types on_units);

/// Sets Instr::proven_axes of each speculative load.
Kernel mark_proven_axes(Kernel kernel, const Guards& guards);

/// Adds the log as the last device array, and sets Kernel::reports. The lambda has `scalar_count` host numbers.
Kernel add_log(Kernel kernel, size_t scalar_count);

/// Keeps the subscripts that have guards inside their arrays, and reports those that were outside. It also ends the
/// loops that might spin after a failure that the item outlives. The kernel must have a log.
Kernel check_bounds(const Kernel& kernel, const Guards& guards, const Target& target);

/// Turns prints and checks into stores to the log.
Kernel write_reports(const Kernel& kernel);

/// For Math::fast: contracts products and sums into fma, and uses the target's approximate functions.
Kernel rewrite_fast_math(const Kernel& kernel, const Target& target);

/// Holds 16-bit floats as f32 values that are rounded after each operation, and as u16 in memory.
Kernel widen_halves(const Kernel& kernel, const Target& target);

/// Replaces each operation that core/math defines with its definition.
Kernel expand_functions(const Kernel& kernel, const Target& target);

/// Holds each complex number as two floats. Complex arithmetic must have been expanded.
Kernel split_complex(const Kernel& kernel);

/// Adds a correction to each operation that the target does not round correctly.
Kernel correct_rounding(const Kernel& kernel, const Inexact& inexact);

}  // namespace isokern::ir
