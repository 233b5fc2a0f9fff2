// On a CPU, the shared and local arrays of a group that do not fit on the stack go to the thread's workspace.
#pragma once

#include <map>
#include <utility>

#include "core/ir/kernel.hpp"
#include "core/ir/layout_key.hpp"

namespace isokern::codegen {

struct Workspace {
  std::map<size_t, int64_t> offsets;  // in bytes, by array
  int64_t bytes = 0;
};

inline Workspace lay_out_workspace(const ir::Kernel& kernel) {
  int64_t stack_left = int64_t{96} << 10;
  Workspace workspace;
  for (size_t k = 0; k < kernel.arrays.size(); ++k) {
    if (kernel.arrays[k].space == ir::Space::device || kernel.group_size == 0) continue;
    const int64_t bytes = (kernel.arrays[k].local_bytes() + ir::line_bytes - 1) & -ir::line_bytes;
    if (bytes <= stack_left) {
      stack_left -= bytes;
    } else {
      workspace.offsets[k] = std::exchange(workspace.bytes, workspace.bytes + bytes);
    }
  }
  return workspace;
}

}  // namespace isokern::codegen
