#include "backends/cpu/generator.hpp"

#include "backends/cpu/compiler.hpp"
#include "backends/cpu/dialect.hpp"
#include "backends/llvm/compiler.hpp"
#include "backends/llvm/printer.hpp"
#include "core/compiler/pipeline.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::cpu {
namespace {

constexpr ir::Workarounds for_c_compilers{ir::Workaround::negated_fma, ir::Workaround::vectorizer};

/// An old instruction set needs fma and floor from libm, which the application may not have loaded globally.
std::vector<std::string> c_options(const InstructionSet& set) {
  std::vector<std::string> options{"-std=gnu11",
                                   "-O2",
                                   "-ffp-contract=off",
                                   "-fno-math-errno",
                                   "-nostdlib",
                                   "-w",
                                   std::string("-march=") + set.name,
                                   "-lm",
                                   "-s",
                                   "-Wl,-z,noseparate-code"};
  if (for_c_compilers.has(ir::Workaround::vectorizer)) {
    options.insert(options.end(), {"-fno-tree-vectorize", "-fno-tree-slp-vectorize"});
  } else {
    options.emplace_back("-O3");
  }
  return options;
}

}  // namespace

ir::Kernel vectorize(const ir::Kernel& kernel, const ir::VectorUnit& unit) {
  const ir::PassContext context{.target = {.workarounds = unit.bytes == 0 ? for_c_compilers : ir::Workarounds()},
                                .vectors = unit};
  return ir::run_passes(ir::Phase::vectorize, {kernel}, context).kernel;
}

Generator Generator::find() {
  if (!detail::path_setting("ISOKERN_CC").empty()) return {find_compiler(), false};
  if (std::string library = llvm::find_library(); !library.empty()) return {std::move(library), true};
  try {
    return {find_compiler(), false};
  } catch (const DeviceError&) {
    detail::fail<DeviceError>(
        "the cpu device needs libLLVM 15 or later, or a C compiler on the PATH, and has found neither; install one, or "
        "set "
        "ISOKERN_LLVM or ISOKERN_CC");
  }
}

ir::Workarounds Generator::workarounds() const {
  return is_llvm_ ? platform::this_processor().instruction_set->llvm_workarounds : for_c_compilers;
}

detail::Source Generator::translate(const ir::Kernel& kernel, const InstructionSet& set) const {
  if (is_llvm_) return {".ll", llvm::print(vectorize(kernel, set.vectors), set)};
  return {".c", codegen::print_c(vectorize(kernel, {}), dialect), c_options(set)};
}

std::string Generator::compile(const std::string& source, const InstructionSet& set,
                               const std::stop_token& stop) const {
  return is_llvm_ ? llvm::compile(source, path_, stop) : cpu::compile(source, c_options(set), stop);
}

}  // namespace isokern::cpu
