// Prints a vectorised kernel as LLVM's textual IR, in the form that LLVM 15 and all later ones read.
#pragma once

#include <string>

#include "core/ir/kernel.hpp"
#include "core/platform/processor.hpp"

namespace isokern::llvm {

/// Returns a module that exports `void name(const u64* words, i64 begin, i64 end, u8* workspace)`, with one word for
/// each parameter. Its first line is a comment for the helper: the triple, the passes to run, and LLVM's options.
/// The name of the instruction set becomes the name of the module's source file.
std::string print(const ir::Kernel& kernel, const platform::InstructionSet& set);

}  // namespace isokern::llvm
