// Links and loads an object file that LLVM has made from one kernel. That takes no linker, since such a file has only
// code and constants, and calls nothing but a few functions of the C library.
#pragma once

#include <memory>
#include <string>

namespace isokern::llvm {

class LoadedObject {
 public:
  /// Throws DeviceError if the file is not such an object, or does not define `function`.
  LoadedObject(const std::string& file, const std::string& function);

  /// Whether the bytes start as an object file does, and not as a shared library.
  static bool is_object(const std::string& file);

  [[nodiscard]] void* function() const { return function_; }
  /// The name of the module's source file.
  [[nodiscard]] const std::string& source_name() const { return source_name_; }

 private:
  std::shared_ptr<char> memory_;
  void* function_ = nullptr;
  std::string source_name_;
};

}  // namespace isokern::llvm
