// One form for kernels that differ only in the order in which the host's compiler evaluated operands.
#pragma once

#include "core/ir/kernel.hpp"

namespace isokern::ir {

/// Every instruction, with effects in their order, and those between two effects in the order in which they are needed.
std::vector<Value> canonical_order(const Kernel& kernel);

/// The numbers of the arrays, by their first use in that order. Those of the device stay first.
std::vector<uint32_t> arrays_by_first_use(const Kernel& kernel, const std::vector<Value>& order);

/// For a lowered kernel. Two with the same key take the same parameters and behave alike, so they can share code.
std::string key(const Kernel& kernel);

}  // namespace isokern::ir
