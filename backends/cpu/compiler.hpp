#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backends/common/shared_library.hpp"

namespace isokern::cpu {

/// The path of $ISOKERN_CC, else of the first of cc, gcc and clang on the PATH. Throws DeviceError if there is none.
std::string find_compiler();

/// The options under which C arithmetic is exact and loops are vectorised for this machine.
std::vector<std::string> kernel_options();

/// Compiles C with the system's compiler, run without a shell, and loads the result. Throws DeviceError.
std::unique_ptr<detail::SharedLibrary> compile(const std::string& source, std::vector<std::string> options);
/// Likewise with any compiler that takes `-shared` and `-o`.
std::unique_ptr<detail::SharedLibrary> compile_with(const std::string& program, const std::string& source,
                                                    const std::vector<std::string>& options);

}  // namespace isokern::cpu
