// The inverse of `decode`: recording traced IR on a tape again.
#pragma once

#include <isokern/detail/formula.hpp>
#include <optional>

#include "core/trace/tape.hpp"

namespace isokern::detail {

/// A kernel that has been traced, with what its IR refers to.
struct TracedBody {
  const ir::Kernel& body;
  const Recording& recording;         // its nodes are not used
  std::span<const Binding> bindings;  // one for each of the recording's scalars
  size_t first_scalar;                // the position of those scalars among the tape's
};

/// Given an instruction and its operands, returns a value to use in its place, or nothing to have it recorded
/// unchanged.
using Substitute = Callback<std::optional<Handle>(const ir::Instr&, std::span<const Handle>)>;

/// Records the instructions of `source` on `tape`, and returns the value of each.
std::vector<Handle> splice(Tape& tape, const TracedBody& source, Substitute substitute);

/// The Binding of each of the recording's scalars.
std::vector<Binding> bindings_of(const Recording& recording);

}  // namespace isokern::detail
