// The backends' environment variables, which can be read without loading a driver, and in a build that lacks the
// backend. Each throws DeviceError if its variable is set to nonsense.
#pragma once

#include <optional>
#include <string>

#include "core/support/environment.hpp"

namespace isokern::cpu {

inline constexpr int max_threads = 1024;

/// Returns the value of ISOKERN_THREADS, or nothing if it is unset or "auto".
inline std::optional<int> chosen_threads() {
  const std::string setting = detail::setting_of("ISOKERN_THREADS");
  if (setting.empty() || detail::lowercase(setting) == "auto") return std::nullopt;
  const std::optional<int> count = detail::parse_count(setting, max_threads);
  if (count.value_or(0) < 1) {
    detail::fail<DeviceError>("ISOKERN_THREADS is \"{}\"; expected a number from 1 to {}", setting, max_threads);
  }
  return count;
}

}  // namespace isokern::cpu

namespace isokern::opencl {

/// Returns the program format that ISOKERN_OPENCL_IL asks for: "spirv", "source", or an empty string for no preference.
inline std::string chosen_il() {
  const std::string setting = detail::setting_of("ISOKERN_OPENCL_IL");
  const std::string format = detail::lowercase(setting);
  if (format.empty() || format == "auto") return "";
  if (format == "spirv" || format == "spir-v" || format == "spir_v") return "spirv";
  if (format == "source" || format == "opencl c") return "source";
  detail::fail<DeviceError>("ISOKERN_OPENCL_IL is \"{}\"; expected spirv or source", setting);
}

/// Whether ISOKERN_OPENCL_WORKAROUNDS is on, as it is by default.
inline bool uses_workarounds() { return detail::is_switched_on("ISOKERN_OPENCL_WORKAROUNDS", true); }

}  // namespace isokern::opencl
