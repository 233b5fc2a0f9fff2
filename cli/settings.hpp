// The files, folders and environment variables that a command is given: reading, writing and checking them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "backends/cpu/compiler.hpp"
#include "backends/llvm/compiler.hpp"
#include "backends/settings.hpp"
#include "core/device/backend.hpp"
#include "core/runtime/store/settings.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "core/support/file.hpp"

namespace isokern::cli {

/// Writes the file that an option names, unless `path` is empty. With no contents, it only tests that the file can be
/// written. Throws FileError, with the path in the message.
inline void write_output(const std::string& path, const std::optional<std::string>& contents) {
  if (path.empty()) return;
  try {
    io::OutputFile file(path, contents ? contents->size() : 0);
    if (!contents) return;
    file.write(*contents);
    file.commit();
  } catch (const FileError& error) {
    detail::fail<FileError>("cannot write {}: {}", path, error.what());
  }
}

/// Reads a file of at most `max_bytes` and parses it. Throws FileError, whose message has the path and the `role` that
/// the file was to have.
template <class Parse>
auto load_file(const std::string& path, const char* role, Parse parse, uint64_t max_bytes = uint64_t{1} << 30) {
  try {
    const io::InputFile file(path);
    if (file.size() > max_bytes) detail::fail<FileError>("it has more than {} bytes", max_bytes);
    return parse(file.start(file.size()));
  } catch (const FileError& error) {
    detail::fail<FileError>("cannot use {} as {}: {}", path, role, error.what());
  }
}

/// Like load_file for the file that an option names, and returns nothing if `path` is empty.
template <class... Arguments>
auto load(const std::string& path, const Arguments&... arguments) {
  return path.empty() ? std::nullopt : std::optional(load_file(path, arguments...));
}

/// Throws Error if a gate's results would replace its baseline, after which a second try would pass.
inline void keep_baseline(const std::string& baseline, const std::string& json) {
  std::error_code ignored;
  if (std::filesystem::equivalent(baseline, json, ignored))
    throw Error("--json names the baseline of the gate; write to another file, and copy that once the gate has passed");
}

/// Makes the folder unless `path` is empty. `source` is the option or variable that names it. Throws FileError.
inline void make_folder(const char* source, const std::string& path) {
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  if (error) detail::fail<FileError>("{}: cannot make the folder {}: {}", source, path, error.message());
}

/// Throws Error if any ISOKERN_* variable is malformed, whether or not this run would read it. If it were found later,
/// a malformed variable would look like an absent driver, or like a fault of every case.
inline void check_settings() {
  for (const char* name : {"ISOKERN_CHECK", "ISOKERN_MPI_DIRECT"}) detail::is_switched_on(name, false);
  detail::may_compile();
  detail::compile_timeout();
  detail::cache_capacity();
  detail::max_kernels();
  cpu::chosen_threads();
  opencl::chosen_il();
  opencl::uses_workarounds();
  if (!detail::path_setting("ISOKERN_CC").empty()) cpu::find_compiler();
  llvm::find_library();
  if (const std::string id = detail::setting_of("ISOKERN_DEVICE"); !id.empty() && !detail::parse_device_id(id))
    detail::fail<DeviceError>("ISOKERN_DEVICE is \"{}\"; expected an id such as cpu or opencl:1", id);
  for (const char* name : {"ISOKERN_CAPTURE", "ISOKERN_DUMP"}) make_folder(name, detail::path_setting(name));
}

}  // namespace isokern::cli
