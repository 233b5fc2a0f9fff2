// Two libraries that each bring a copy of clang, but share one libLLVM, abort the process when the second is loaded.
// Debian's ROCm and its OpenCL drivers are such a pair.
#pragma once

#include <functional>

namespace isokern::detail {

/// Returns whether `load` would abort the process. Two libraries that each bring a copy of clang, but share one
/// libLLVM, abort when the second is loaded; Debian's ROCm and its OpenCL drivers do so. If a shared LLVM is already
/// loaded, this tries `load` in a child process.
bool clashes_with_loaded_llvm(const std::function<void()>& load);

}  // namespace isokern::detail
