// Two libraries that each bring a copy of clang, but share one libLLVM, abort the process when the second is loaded.
// Debian's ROCm and its OpenCL drivers are such a pair.
#pragma once

#include <functional>

namespace isokern::detail {

/// Whether `load` would abort. If the process has a shared LLVM, this tries it in a child process.
bool clashes_with_loaded_llvm(const std::function<void()>& load);

}  // namespace isokern::detail
