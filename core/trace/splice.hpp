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
  std::span<const Binding> bindings;  // of its scalars
  size_t first_scalar;                // where those stand among the tape's
};

/// Gives the value of an instruction, from its operands, or nothing if it is to be recorded as it is.
using Substitute = Callback<std::optional<Handle>(const ir::Instr&, std::span<const Handle>)>;

/// Returns the value of each instruction.
std::vector<Handle> splice(Tape& tape, const TracedBody& source, Substitute substitute);

/// For each of the recording's scalars.
std::vector<Binding> bindings_of(const Recording& recording);

}  // namespace isokern::detail
