// Throwing errors in the project's one format: "file:line: operation: what went wrong; the remedy".
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <isokern/error.hpp>
#include <isokern/location.hpp>
#include <mutex>
#include <set>
#include <string>
#include <utility>

namespace isokern::detail {

inline std::string to_string(Location where) { return fmt::format("{}:{}", where.file, where.line); }

template <class E, class... Args>
[[noreturn]] void fail(Location where, fmt::format_string<Args...> format, Args&&... args) {
  throw E(to_string(where) + ": " + fmt::format(format, std::forward<Args>(args)...));
}

/// Throws E with no location, for code that does not know the user's line. `at_line` adds the line further up the
/// stack.
template <class E, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void bug(fmt::format_string<Args...> format, Args&&... args) {
  throw InternalError("a bug in isokern, please report it: " + fmt::format(format, std::forward<Args>(args)...));
}

/// Calls `work`, and puts the user's line and the operation in front of what a backend throws.
template <class Work>
auto at_line(Location where, const char* operation, Work&& work) {
  try {
    return work();
  } catch (const DeviceError& error) {
    fail<DeviceError>(where, "{}: {}", operation, error.what());
  } catch (const OutOfMemory& error) {
    fail<OutOfMemory>(where, "{}: {}", operation, error.what());
  } catch (const FileError& error) {
    fail<FileError>(where, "{}: {}", operation, error.what());
  }
}

/// `text` with its control characters replaced, so that what comes from a file is safe to show on a terminal.
inline std::string one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

/// Prints a line on stderr, once a process for each text. It is for problems that slow a program but cannot make it
/// wrong.
inline void notice(const std::string& text) {
  static std::mutex mutex;
  static auto& said = *new std::set<std::string>;  // static destructors may still launch
  const std::scoped_lock lock(mutex);
  if (said.insert(text).second) std::fprintf(stderr, "isokern: %s\n", one_line(text).c_str());
}

}  // namespace isokern::detail
