#pragma once

#include <chrono>
#include <stop_token>
#include <string>
#include <vector>

namespace isokern::detail {

struct Ending {
  int start_error = 0;  // an errno
  bool timed_out = false;
  int status = 0;  // as waitpid gives it; 0 if the application has taken it
};

/// Runs a program, found on the PATH, without a shell. With a `log`, it reads nothing and its output goes there. After
/// `timeout`, or on `stop`, it is killed with all that it has started. A `tmpdir` takes the place of this process's
/// TMPDIR.
Ending run_command(std::vector<std::string> command, const std::string& log, std::chrono::seconds timeout,
                   const std::string& tmpdir = "", const std::stop_token& stop = {});

/// For a status from waitpid: "exited with status 1", or "was killed by signal 9 (Killed)".
std::string describe_exit(int status);

}  // namespace isokern::detail
