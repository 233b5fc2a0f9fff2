// Runs another program, such as a C compiler, with a time limit.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <stop_token>
#include <string>
#include <vector>

namespace isokern::detail {

/// How a command ended.
struct Ending {
  int start_error = 0;  // an errno if the command could not be started
  bool timed_out = false;
  int status = 0;  // as waitpid gives it; 0 if the application has already reaped the child
};

/// Runs a program, found on the PATH, without a shell. If `log` is not empty, the program has no input and writes its
/// output to that file. After `timeout`, or on `stop`, it is killed with all its descendants. If `tmpdir` is not empty,
/// it is the program's TMPDIR.
Ending run_command(std::vector<std::string> command, const std::string& log, std::chrono::seconds timeout,
                   const std::string& tmpdir = "", const std::stop_token& stop = {});

/// Starts a program whose three standard streams are `socket`, and does not wait for it. Returns an errno, or 0.
int start_connected(std::vector<std::string> command, int socket, pid_t& child);

/// Describes a status from waitpid: "exited with status 1", or "was killed by signal 9 (Killed)".
std::string describe_exit(int status);

}  // namespace isokern::detail
