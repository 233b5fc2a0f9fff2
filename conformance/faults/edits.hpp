// Ways to make a launch smaller. None keeps its meaning, and the result may be invalid: `reference` is the judge.
#pragma once

#include <span>

#include "core/runtime/capture/capture.hpp"

namespace isokern::conformance {

/// The stores, branches, loops, barriers and the like that can be left out.
std::vector<ir::Value> statements_of(const ir::Kernel& kernel);

detail::Capture without_statements(detail::Capture launch, std::span<const ir::Value> statements);
/// Runs the first side of a branch for every item.
detail::Capture without_branch(detail::Capture launch, ir::Value branch);
/// Uses one of its operands in place of a value.
detail::Capture bypassing(detail::Capture launch, ir::Value value, ir::Value operand);

/// A part of an axis.
struct Cut {
  int axis;
  int64_t first;
  int64_t extent;
};

/// Cuts the launch's shape, and if `with_arrays` each array of that shape.
detail::Capture with_fewer_items(detail::Capture launch, Cut cut, bool with_arrays);
detail::Capture with_smaller_array(detail::Capture launch, size_t array, Cut cut);
detail::Capture with_smaller_group(detail::Capture launch, Cut cut);
/// Drops an axis of extent 1 from a launch without groups, and from each array of its shape.
detail::Capture without_axis(detail::Capture launch, int axis);
/// Gives the array a buffer of its own, in row-major order.
detail::Capture with_packed_array(detail::Capture launch, size_t array);

}  // namespace isokern::conformance
