#include "backends/common/command.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <sstream>
#include <thread>

#include "core/support/environment.hpp"
#include "core/support/file.hpp"

namespace isokern::detail {
namespace {

std::vector<char*> null_terminated(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::string& tmpdir) {
  Environment variables = copy_environment();
  if (tmpdir.empty()) return variables;
  std::erase_if(variables, [](const std::string& variable) { return variable.starts_with("TMPDIR="); });
  variables.push_back("TMPDIR=" + tmpdir);
  return variables;
}

int spawn(pid_t& child, std::vector<std::string>& command, const std::string& log, const std::string& tmpdir,
          int socket = -1) {
  const std::vector<char*> arguments = null_terminated(command);
  std::vector<std::string> variables = environment_with(tmpdir);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!log.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (socket >= 0) posix_spawn_file_actions_adddup2(&actions, socket, stream);
  }
  // A compiler waits for its own children, which it cannot do if it inherits an ignored SIGCHLD.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGCHLD);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  const int error =
      posix_spawnp(&child, arguments[0], &actions, &attributes, arguments.data(), null_terminated(variables).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// Kills a process and all its descendants, which it finds in /proc. A separate process group would make this simple,
/// but Ctrl-C would then not reach the command.
void kill_with_descendants(pid_t process) {
  kill(process, SIGSTOP);
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const std::string status = io::read_file(entry->path() / "stat");  // "12 (cc1) R 11 ..."
    const size_t name_end = status.rfind(')');
    if (name_end == std::string::npos) continue;
    char state = 0;
    pid_t parent = 0;
    std::istringstream(status.substr(name_end + 1)) >> state >> parent;
    if (parent == process) kill_with_descendants(std::stoi(status));
  }
  kill(process, SIGKILL);
}

}  // namespace

Ending run_command(std::vector<std::string> command, const std::string& log, std::chrono::seconds timeout,
                   const std::string& tmpdir, const std::stop_token& stop) {
  pid_t child = 0;
  Ending ending{.start_error = spawn(child, command, log, tmpdir)};
  const auto start = std::chrono::steady_clock::now();
  // Polling needs neither a signal handler, which is the application's to set, nor a recent Linux kernel.
  while (ending.start_error == 0 && waitpid(child, &ending.status, WNOHANG) == 0) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    const bool is_over = waited >= timeout || stop.stop_requested();
    if (is_over && !ending.timed_out) kill_with_descendants(child);
    ending.timed_out = is_over;
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(waited.count() / 64, 0.0005, 0.05)));
  }
  return ending;
}

int start_connected(std::vector<std::string> command, int socket, pid_t& child) {
  return spawn(child, command, "", "", socket);
}

std::string describe_exit(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with status {}", WEXITSTATUS(status));
  return fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

}  // namespace isokern::detail
