#pragma once

#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {

/// An environment variable that parse_switch understands. Throws DeviceError if it is set to anything else.
inline bool is_switched_on(const char* name, bool by_default) {
  const std::string setting = setting_of(name);
  if (setting.empty()) return by_default;
  if (const std::optional<bool> on = parse_switch(setting)) return *on;
  fail<DeviceError>("{} is \"{}\"; expected 1, 0, on or off, or a word such as true or no", name, setting);
}

}  // namespace isokern::detail
