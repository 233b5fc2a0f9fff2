#pragma once

#include <vector>

#include "core/ir/kernel.hpp"
#include "core/passes/layout.hpp"

namespace isokern::ir {

/// How many neighbouring items a GPU thread runs, and which of their accesses then merge into one.
struct Lanes {
  int count = 1;
  std::vector<bool> wide = {};  // by instruction
};

/// More than one lane only where every store becomes wide: scattered narrow stores would cost more than loads gain.
Lanes choose_lanes(const Kernel& kernel, const Layout& layout);

}  // namespace isokern::ir
