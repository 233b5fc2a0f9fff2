// Which strided accesses a CPU makes with whole vectors and shuffles. Schedules arrange their accesses to suit that.
#pragma once

#include <algorithm>

#include "core/ir/kernel.hpp"

namespace isokern::ir {

/// The greatest step at which lanes are moved by whole vectors and shuffles, and not one by one.
inline constexpr int64_t max_shuffled_step = 8;
/// The same for a load under a mask, on a processor with mask registers.
inline constexpr int64_t max_masked_step = 4;

/// Whether the step between lanes is a constant that is small enough for shuffles, in either direction.
inline bool is_shuffled(const Instr& step) {
  return step.op == Op::constant && step.imm + max_shuffled_step <= 2 * max_shuffled_step;
}

/// The side of the squares in which vectors of `lanes` are transposed. Shuffles are quickest within 16 bytes.
inline int count_transposed(Type type, int lanes) { return std::min(wide_bytes / bytes(type), lanes); }

/// The most neighbours that group_gathers has each lane load together.
inline int count_grouped(Type type) { return std::max(wide_bytes / bytes(type), 4); }

}  // namespace isokern::ir
