// The two ways from a lowered kernel to machine code, which give the same bits: vectorised through LLVM, and else as
// scalar C through the system's compiler.
#pragma once

#include <stop_token>
#include <string>

#include "core/device/backend.hpp"
#include "core/platform/processor.hpp"

namespace isokern::cpu {

using platform::InstructionSet;

class Generator {
 public:
  /// The one that the environment asks for, or that the machine has. Throws DeviceError if there is none.
  static Generator find();

  /// The path of libLLVM, or of the C compiler.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] ir::Workarounds workarounds() const;
  [[nodiscard]] detail::Source translate(const ir::Kernel& kernel, const InstructionSet& set) const;
  /// Compiles what `translate` gave to an object file or a shared library. Throws DeviceError.
  [[nodiscard]] std::string compile(const std::string& source, const InstructionSet& set,
                                    const std::stop_token& stop = {}) const;

 private:
  Generator(std::string path, bool is_llvm) : path_(std::move(path)), is_llvm_(is_llvm) {}

  std::string path_;
  bool is_llvm_;
};

/// Runs the last passes on a lowered kernel.
ir::Kernel vectorize(const ir::Kernel& kernel, const ir::VectorUnit& unit);

}  // namespace isokern::cpu
