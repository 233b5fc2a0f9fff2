// Compiles C source to a shared library with the system's C compiler.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

namespace isokern::cpu {

/// The path of $ISOKERN_CC, else of the first of cc, gcc and clang on the PATH. Throws DeviceError if there is none.
std::string find_compiler();

/// Compiles C with the system's compiler, run without a shell, to the bytes of a library. Throws DeviceError.
std::string compile(const std::string& source, std::vector<std::string> options, const std::stop_token& stop = {});
/// Compiles source to the bytes of a library with `program`, which is any compiler that takes `-shared` and `-o`.
/// `suffix` tells it the language.
std::string compile_with(const std::string& program, const std::string& suffix, const std::string& source,
                         const std::vector<std::string>& options, const std::stop_token& stop = {});

}  // namespace isokern::cpu
