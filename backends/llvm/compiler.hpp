// Compiles LLVM IR with the system's libLLVM, which only helper processes load. Each runs one compilation at a time,
// and is kept for the next.
#pragma once

#include <stop_token>
#include <string>

namespace isokern::llvm {

/// The path of libLLVM: that of ISOKERN_LLVM, else the best that is installed. Empty if there is none, if the variable
/// is off, or if the helper is missing. Throws DeviceError if the variable names no file.
std::string find_library();

/// Compiles a module from llvm::print to an object file, with `library`. Throws DeviceError.
std::string compile(const std::string& source, const std::string& library, const std::stop_token& stop = {});

}  // namespace isokern::llvm
