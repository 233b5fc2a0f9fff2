// The environment, checked before a command judges or measures anything.
#pragma once

#include <filesystem>

#include "backends/cpu/compiler.hpp"
#include "backends/settings.hpp"
#include "core/device/backend.hpp"
#include "core/runtime/store/settings.hpp"
#include "core/support/environment.hpp"

namespace isokern::cli {

/// Makes the folder unless `path` is empty. `source` is the option or variable that names it. Throws FileError.
inline void make_folder(const char* source, const std::string& path) {
  std::error_code error;
  if (!path.empty()) std::filesystem::create_directories(path, error);
  if (error) detail::fail<FileError>("{}: cannot make the folder {}: {}", source, path, error.message());
}

/// Throws Error if any ISOKERN_* variable is malformed, whether or not this run would read it. Found later, that
/// would look like an absent driver, or like a fault of every case.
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
  if (const std::string id = detail::setting_of("ISOKERN_DEVICE"); !id.empty() && !detail::parse_device_id(id))
    detail::fail<DeviceError>("ISOKERN_DEVICE is \"{}\"; expected an id such as cpu or opencl:1", id);
  for (const char* name : {"ISOKERN_CAPTURE", "ISOKERN_DUMP"}) make_folder(name, detail::path_setting(name));
}

}  // namespace isokern::cli
