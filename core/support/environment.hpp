// Reading environment variables, in the spellings that people and env files give them.
#pragma once

#include <sys/auxv.h>
#include <unistd.h>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/support/fail.hpp"

namespace isokern::detail {

/// The environment as "NAME=value" strings. The application may call setenv while a thread of isokern's is at work,
/// which is not safe beside getenv, so such a thread is given a copy in `inherited_environment`.
using Environment = std::vector<std::string>;
inline thread_local const Environment* inherited_environment = nullptr;

inline Environment copy_environment() {
  if (inherited_environment != nullptr) return *inherited_environment;
  Environment all;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) all.emplace_back(*variable);
  return all;
}

/// The value of an environment variable; empty if it is not set. Several variables choose code to run, so a setuid
/// program sees none.
inline std::string environment(const char* name) {
  if (inherited_environment == nullptr || getauxval(AT_SECURE) != 0) {
    const char* value = secure_getenv(name);
    return value != nullptr ? value : "";
  }
  const std::string prefix = std::string(name) + '=';
  for (const std::string& variable : *inherited_environment) {
    if (variable.starts_with(prefix)) return variable.substr(prefix.size());
  }
  return "";
}

/// Whether the process runs under Nsight Compute, which sets this variable for it.
inline bool is_under_nsight_compute() { return !environment("NV_COMPUTE_PROFILER_PERFWORKS_DIR").empty(); }

/// `text` without the white space and the pairs of quotes around it.
inline std::string_view stripped(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const size_t first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos) return {};
  text = text.substr(first, text.find_last_not_of(blanks) + 1 - first);
  const bool quoted = text.size() > 1 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? stripped(text.substr(1, text.size() - 2)) : text;
}

/// `text` with its ASCII letters in lowercase. The application's locale has no effect.
inline std::string lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

/// The stripped value of a variable that holds a word or a number.
inline std::string setting_of(const char* name) { return std::string(stripped(environment(name))); }

/// The value of a variable that names a file or a folder. Unless a file or folder has exactly that name, the value is
/// stripped and a leading "~/" stands for the home folder.
inline std::string path_setting(const char* name) {
  std::string exact = environment(name);
  if (exact.empty() || access(exact.c_str(), F_OK) == 0) return exact;
  const std::string path(stripped(exact));
  const std::string home = environment("HOME");
  return path.starts_with("~/") && !home.empty() ? home + path.substr(1) : path;
}

/// Parses a word such as "on", "No" or "1" as a bool. Returns nothing for any other text.
inline std::optional<bool> parse_switch(std::string_view text) {
  const std::string word = lowercase(text);
  for (const char* on : {"1", "on", "true", "yes", "y", "enable", "enabled"}) {
    if (word == on) return true;
  }
  for (const char* off : {"0", "off", "false", "no", "n", "disable", "disabled", "none"}) {
    if (word == off) return false;
  }
  return std::nullopt;
}

/// A finite number that is not negative, and the text after it in lowercase: "+1.5 GiB" is 1.5 and "gib".
struct Quantity {
  double number = 0;
  std::string unit = {};

  [[nodiscard]] bool is_whole() const { return number == std::floor(number); }
};

/// Parses a number and its unit. Returns nothing unless `text` starts with a finite number that is not negative.
inline std::optional<Quantity> parse_quantity(std::string_view text) {
  if (text.starts_with('+')) text.remove_prefix(1);
  if (text.find_first_of("0123456789.") != 0) return std::nullopt;
  double number = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  return Quantity{number, lowercase(stripped({rest, text.data() + text.size()}))};
}

/// Parses a whole number from 0 to `most`, with no unit. Returns nothing for any other text.
inline std::optional<int> parse_count(std::string_view text, int most) {
  const std::optional<Quantity> count = parse_quantity(text);
  if (!count || !count->unit.empty() || !count->is_whole() || count->number > most) return std::nullopt;
  return static_cast<int>(count->number);
}

/// A device's id as Device::id() spells it: " CUDA: 0" gives "cuda:0". It need not name a device.
inline std::string normalize_device_id(std::string_view text) {
  std::string id = lowercase(stripped(text));
  const size_t colon = id.find(':');
  if (colon == std::string::npos) return id;
  const std::string_view whole = id;
  const std::optional<int> number = parse_count(stripped(whole.substr(colon + 1)), 1 << 30);
  return number ? std::string(stripped(whole.substr(0, colon))) + ':' + std::to_string(*number) : id;
}

/// Reads an environment variable with parse_switch; `by_default` if it is unset or empty. Throws DeviceError if it is
/// set to anything else.
inline bool is_switched_on(const char* name, bool by_default) {
  const std::string setting = setting_of(name);
  if (setting.empty()) return by_default;
  if (const std::optional<bool> on = parse_switch(setting)) return *on;
  fail<DeviceError>("{} is \"{}\"; expected 1, 0, on or off, or a word such as true or no", name, setting);
}

}  // namespace isokern::detail
