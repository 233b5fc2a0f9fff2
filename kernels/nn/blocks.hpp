#pragma once

#include <isokern/control.hpp>

namespace isokern::detail {

/// Calls `body(first, size)` for runs that cover [0, count) in order: first the runs of the size `block`, in a device
/// loop if there are several, and then the rest. The loop's bound is a kernel argument, so that no compiler unrolls it.
template <class Body>
void in_blocks(int64_t count, int block, const Body& body, Location where) {
  const int64_t whole = count / block;
  if (whole == 1) body(Int(constant(0)), block);
  if (whole > 1) {
    for (const Int k : range(param(whole), where)) body(k * constant(block), block);
  }
  if (const auto rest = static_cast<int>(count % block); rest > 0)
    body(whole == 0 ? Int(constant(0)) : Int(whole * block), rest);
}

}  // namespace isokern::detail
