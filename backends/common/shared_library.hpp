// Finds and opens shared libraries at run time: vendors' drivers and compilers, and compiled kernels.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace isokern::detail {

/// A library opened at run time.
class SharedLibrary {
 public:
  /// Opens the first of `candidates` that loads. Throws DeviceError if none does, with `remedy` at the end.
  SharedLibrary(const std::vector<std::string>& candidates, const std::string& remedy);
  SharedLibrary(const SharedLibrary&) = delete;
  SharedLibrary& operator=(const SharedLibrary&) = delete;
  ~SharedLibrary();

  /// Keeps the library loaded for good, so that its functions outlive this object.
  void keep_open() { stays_open_ = true; }

  /// Returns the function `name`. Throws DeviceError if the library lacks it.
  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

  template <class Function>
  void import(Function*& pointer, const char* name) const {
    pointer = function<Function>(name);
  }

  /// Returns the function `name`, or null if the library lacks it.
  template <class Function>
  Function* optional_function(const char* name) const {
    return reinterpret_cast<Function*>(optional_symbol(name));
  }

  /// The candidate that loaded.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// The path at which the loader found the library.
  [[nodiscard]] std::string path() const;
  [[nodiscard]] std::string folder() const;

 private:
  [[nodiscard]] void* optional_symbol(const char* name) const;
  [[nodiscard]] void* symbol(const char* name) const;

  void* handle_ = nullptr;
  std::string name_;
  bool stays_open_ = false;
};

/// Loads a library from the bytes of its file. Throws DeviceError.
std::unique_ptr<SharedLibrary> load_library(const std::string& image);

/// Returns the path of a loaded library whose file's name starts with `prefix`, or an empty string if there is none.
std::string find_loaded(const std::string& prefix);

/// The folder of isokern's library, or of the program that has the library's parts in it; empty if it is not known.
const std::string& own_folder();

/// Returns the path of the first candidate that is loaded, or is in LD_LIBRARY_PATH, the active conda environment or
/// the loader's cache; or an empty string if there is none. It loads nothing.
std::string locate_library(const std::vector<std::string>& candidates);

/// Returns the file's canonical path, size and modification time, which change when it is upgraded; or an empty string
/// if there is no such file.
std::string stamp_of(const std::string& path);

/// Searches the folders of an environment variable such as PATH for a file called `name` that `suits`. Returns the
/// first, or an empty string. An empty entry is skipped, so the current folder is never searched by accident.
std::string search_path(const char* variable, const std::string& name, bool (*suits)(const std::string& path));

/// Returns whether `load` would abort the process. Two libraries that each bring a copy of clang, but share one
/// libLLVM, abort when the second is loaded; Debian's ROCm and its OpenCL drivers do so. If a shared LLVM is already
/// loaded, this tries `load` in a child process.
bool clashes_with_loaded_llvm(const std::function<void()>& load);

}  // namespace isokern::detail

// ISOKERN_FIND finds a vendor's function in the `library` in scope, and ISOKERN_IMPORT declares a member that points to
// it. Vendors' headers rename functions with macros (cuMemAlloc is cuMemAlloc_v2), so the name is expanded before it
// becomes a string.
#define ISOKERN_QUOTE(name) #name
#define ISOKERN_FIND(name) library.function<decltype(::name)>(ISOKERN_QUOTE(name))
#define ISOKERN_IMPORT(name) decltype(&::name) name = ISOKERN_FIND(name)
