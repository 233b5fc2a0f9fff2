// Splits an addressed kernel into its common path and a pre-scan, which finds the items that take a rare branch (see
// is_rare). A CPU schedule uses them for loop versioning.
#pragma once

#include <functional>
#include <optional>

#include "core/ir/kernel.hpp"

namespace isokern::ir {

/// Whether `test` holds for an operation outside the rare branches.
bool uses_on_common_path(const Kernel& kernel, const std::function<bool(Op)>& test);

/// The kernel for items that take no rare branch.
Kernel without_rare_branches(const Kernel& kernel);

/// A kernel that stores nothing, and sets the i32 variable `flag` to a value other than 0 if the item takes a rare
/// branch.
struct PreScan {
  Kernel kernel;
  Value flag;
};

/// Whether the kernel has a rare branch, and a pre-scan of it is safe.
bool can_prescan(const Kernel& kernel);

PreScan make_prescan(const Kernel& kernel);

}  // namespace isokern::ir
