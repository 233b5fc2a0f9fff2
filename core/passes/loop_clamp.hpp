// Where a loop's counter is a subscript in every iteration, as in a row of a sparse matrix, one check of the loop's
// bounds stands for all of those. The body then stays as the user wrote it, and unrolls and vectorises as well.
#pragma once

#include <functional>

#include "core/ir/builder.hpp"

namespace isokern::ir {

/// Whether the subscript is the counter of a range whose every iteration makes the access and does nothing but compute
/// and access arrays. `match` is from match_regions.
bool is_counted(const Kernel& kernel, const std::vector<Value>& match, Value access, size_t subscript);

/// Returns a stop with which the range ends before its counter would leave [0, extent). Where that might cut it short,
/// `cut(is_cut, counter)` adds code that gets the first counter outside.
Value clamp_range(Builder& b, const Instr& range, Value extent, const std::function<void(Value, Value)>& cut);

}  // namespace isokern::ir
