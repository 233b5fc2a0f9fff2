// The subcommands. Each returns the exit status, and throws Error if it cannot run.
#pragma once

#include <exception>
#include <string>

#include "cli/selection.hpp"

namespace isokern::cli {

inline constexpr int exit_ok = 0;
inline constexpr int exit_fault = 1;
inline constexpr int exit_could_not_run = 2;

/// The message without its "file:line: ", which here is a line of this program and not of the user's.
inline std::string without_line(const std::exception& error) {
  const std::string message = error.what();
  const size_t file = message.find(".cpp:");
  const size_t end = message.find(": ");
  return file < end && end != std::string::npos ? message.substr(end + 2) : message;
}

int list_devices(bool as_json);
int run_conform(const Selection& selection);
int run_bench(const Selection& selection, bool quick, const std::string& json_path);

}  // namespace isokern::cli
