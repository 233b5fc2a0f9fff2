// Stream compaction, for the algorithms that are built on it.
#pragma once

#include <isokern/select.hpp>

#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {

/// Gives an array of rank 1 for each of `values`, with its elements at which `flags` holds. All have one shape.
Selection compact(const FormulaPtr& flags, std::vector<FormulaPtr> values, const Sizing& sizing);

/// The slices of `values` along `axis` at the positions that `positions.arrays[0]` has, and zeros for its padding.
ViewPtr take_selected(const FormulaPtr& values, const Selection& positions, int axis, const Sizing& sizing);

/// Tells for each of `keys`, which have rank 1, whether it differs from the one before. The first does.
FormulaPtr heads_of_runs(const FormulaPtr& keys, bool nans_are_equal, Location where);

/// Throws ShapeError if the room is negative, and Error if there is none while a graph is being recorded.
void require_sizing(const Sizing& sizing);

/// In a kernel, fails unless `count` entries fit the room.
void check_room(const Int& count, const Sizing& sizing);

}  // namespace isokern::detail
