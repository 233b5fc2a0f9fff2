// Test-case reduction: makes a failing launch smaller while it still fails.
#pragma once

#include <functional>
#include <span>

#include "core/runtime/capture/capture.hpp"

namespace isokern::conformance {

/// Shrinks the kernel, the shapes and the inputs for as long as `may_go_on` holds and some valid edit `still_fails`.
/// Returns the last launch that failed.
detail::Capture shrink(detail::Capture launch, const std::function<bool(const detail::Capture&)>& still_fails,
                       const std::function<bool()>& may_go_on);

// The functions below are the edits that `shrink` tries. None keeps the launch's meaning, and the result may be
// invalid: `reference` is the judge.

/// The stores, branches, loops, barriers and the like that can be left out.
std::vector<ir::Value> statements_of(const ir::Kernel& kernel);

detail::Capture without_statements(detail::Capture launch, std::span<const ir::Value> statements);
/// Removes a branch and its else side, so that every item runs its first side.
detail::Capture without_branch(detail::Capture launch, ir::Value branch);
/// Replaces every use of `value` with `operand`, which is one of its operands.
detail::Capture bypassing(detail::Capture launch, ir::Value value, ir::Value operand);

/// The range of an axis that an edit keeps.
struct Cut {
  int axis;
  int64_t first;
  int64_t extent;
};

/// Whether the last extents of `shape` are those of `last`.
bool ends_with(const Shape& shape, const Shape& last);
/// Cuts the launch's shape, and if `with_arrays` each array whose shape ends with that.
detail::Capture with_fewer_items(detail::Capture launch, Cut cut, bool with_arrays);
detail::Capture with_smaller_array(detail::Capture launch, size_t array, Cut cut);
detail::Capture with_smaller_group(detail::Capture launch, Cut cut);
/// Drops an axis of extent 1 from a launch without groups, and from each array of its shape.
detail::Capture without_axis(detail::Capture launch, int axis);
/// Gives the array a buffer of its own, in row-major order.
detail::Capture with_packed_array(detail::Capture launch, size_t array);

}  // namespace isokern::conformance
