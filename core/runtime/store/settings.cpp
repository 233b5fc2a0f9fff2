#include "core/runtime/store/settings.hpp"

#include <algorithm>
#include <climits>

#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

/// 0 if `unit` is no unit of time.
double seconds_in(std::string_view unit) {
  if (unit == "ms") return 0.001;
  if (unit.size() > 2 && unit.ends_with('s')) unit.remove_suffix(1);
  if (unit.empty() || unit == "s" || unit == "sec" || unit == "second") return 1;
  if (unit == "m" || unit == "min" || unit == "minute") return 60;
  return unit == "h" || unit == "hr" || unit == "hour" ? 3600 : 0;
}

/// 0 if `unit` is no unit of size. "g", "gb", "gi" and "gib" are all 2^30.
double bytes_in(std::string_view unit) {
  if (unit.empty() || unit == "b" || unit == "byte" || unit == "bytes") return 1;
  const size_t power = std::string_view("kmgt").find(unit[0]);
  unit.remove_prefix(1);
  if (power == std::string_view::npos || !(unit.empty() || unit == "b" || unit == "i" || unit == "ib")) return 0;
  return std::ldexp(1024.0, 10 * static_cast<int>(power));
}

[[noreturn]] void fail_quantity(const char* name, const std::string& setting, const char* expected) {
  const bool has_comma = setting.find(',') != std::string::npos;
  fail<DeviceError>("{} is \"{}\"; {}expected {}", name, setting,
                    has_comma ? "a comma could mark decimals or thousands, so write a point or leave it out; " : "",
                    expected);
}

}  // namespace

std::string_view release() {
  return ISOKERN_VERSION "+"
#include "fingerprint.inc"
      ;
}

bool may_compile() { return is_switched_on("ISOKERN_JIT", true); }

std::chrono::seconds compile_timeout() {
  const std::string setting = setting_of("ISOKERN_COMPILE_TIMEOUT");
  if (setting.empty()) return std::chrono::minutes(10);
  const std::optional<Quantity> time = parse_quantity(setting);
  const double seconds = time ? std::ceil(time->number * seconds_in(time->unit)) : 0;
  if (!(seconds >= 1)) fail_quantity("ISOKERN_COMPILE_TIMEOUT", setting, "a time above 0, such as 60, 60s or 5min");
  return std::chrono::seconds(static_cast<int>(std::min<double>(seconds, INT_MAX)));
}

uint64_t cache_capacity() {
  const std::string setting = setting_of("ISOKERN_CACHE_SIZE");
  if (setting.empty()) return uint64_t{1} << 30;
  if (!parse_switch(setting).value_or(true)) return 0;
  if (const std::optional<Quantity> size = parse_quantity(setting)) {
    const double unit = bytes_in(size->unit);
    // A fraction of a byte is a size whose unit was left out.
    if ((unit > 1 || (unit == 1 && size->is_whole())) && size->number * unit < 0x1p63)
      return static_cast<uint64_t>(size->number * unit);
  }
  fail_quantity("ISOKERN_CACHE_SIZE", setting, "bytes such as 500M or 1.5 GB, or 0 for no cache");
}

size_t max_kernels() {
  const std::string setting = setting_of("ISOKERN_MAX_KERNELS");
  if (setting.empty()) return 1024;
  const std::optional<Quantity> count = parse_quantity(setting);
  if (!count || !count->unit.empty() || !count->is_whole() || count->number < 1)
    fail_quantity("ISOKERN_MAX_KERNELS", setting, "a whole number, at least 1");
  return static_cast<size_t>(std::min<double>(count->number, INT_MAX));
}

std::string precompiled_target() { return environment(target_variable); }

}  // namespace isokern::detail
