// Turns optimised LLVM bitcode for an AMD GPU into code for the host.
#pragma once

#include <string>

namespace hip_emulator {

/// Returns a relocatable object with the exports that emulator.hpp describes. Each intrinsic llvm.amdgcn.a.b becomes a
/// call of emulated_a_b, which gets the number of the call's site as one more argument.
std::string retarget(const std::string& bitcode);

}  // namespace hip_emulator
