// The elementary functions, written once in the kernel language from exact operations.
#pragma once

#include <isokern/val.hpp>

#include "core/ir/kernel.hpp"

namespace isokern::math {

/// A function as IR, in which `scalar` k stands for operand k.
struct Definition {
  ir::Kernel body;
  ir::Value result;
};

/// Traced on first use. No kernel may be being traced.
const Definition& definition(ir::Op op, ir::Type type);

/// Likewise, a correctly rounded `div`, `sqrt` or `cast` from i64 in terms of rough ones.
const Definition& correction(ir::Op op, ir::Type type);

template <class T>
Val<T> define_exp(const Val<T>& x);

}  // namespace isokern::math
