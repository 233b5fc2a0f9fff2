#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

#include "core/runtime/backend.hpp"
#include "core/support/environment.hpp"

namespace isokern::detail {

/// What an id such as "cpu" or "opencl:1" names.
struct DeviceId {
  const Driver* driver;
  size_t number = 0;
};

/// Nothing if `spelling` could name no device. It loads no driver to see if one is there.
inline std::optional<DeviceId> parse_device_id(std::string_view spelling) {
  const std::string text = normalize_device_id(spelling);
  const size_t colon = text.find(':');
  const auto all = drivers();
  const auto driver = std::ranges::find(all, text.substr(0, colon), &Driver::name);
  if (driver == all.end()) return std::nullopt;

  DeviceId id{&*driver};
  if (colon == std::string_view::npos) return id;
  const char* const end = text.data() + text.size();
  const auto parsed = std::from_chars(text.data() + colon + 1, end, id.number);
  if (!driver->numbered || parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  return id;
}

}  // namespace isokern::detail
