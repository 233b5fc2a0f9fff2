#include "backends/cpu/compiler.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <sstream>

#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "core/support/files.hpp"
#include "core/support/scratch.hpp"

namespace isokern::cpu {
namespace {

using detail::fail;

bool is_program(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

/// Empty if there is no such program.
std::string locate(const std::string& program) {
  if (program.find('/') != std::string::npos) return is_program(program) ? program : "";
  std::istringstream folders(detail::environment("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = fmt::format("{}/{}", folder, program);
    if (!folder.empty() && is_program(path)) return path;
  }
  return "";
}

/// Runs a command with its output going to `log`, and returns whether it succeeded.
bool run(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    fail<DeviceError>("cannot run the C compiler {}: {}; set ISOKERN_CC to gcc or clang", command[0],
                      std::strerror(error));
  }

  // If the application ignores SIGCHLD the status is lost, and the caller goes by whether there is an output file.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return status == 0;
}

}  // namespace

std::string find_compiler() {
  const std::string chosen = detail::environment("ISOKERN_CC");
  if (!chosen.empty()) {
    std::string path = locate(chosen);
    if (!path.empty()) return path;
    fail<DeviceError>(
        "ISOKERN_CC is \"{}\", but there is no such program; set it to a C compiler's name or path, "
        "without options, or unset it",
        chosen);
  }
  for (const char* name : {"cc", "gcc", "clang"}) {
    std::string path = locate(name);
    if (!path.empty()) return path;
  }
  fail<DeviceError>(
      "the cpu device needs a C compiler, but none of cc, gcc and clang is on the PATH; install one, or "
      "set ISOKERN_CC");
}

std::vector<std::string> kernel_options() {
  // Without -fno-trapping-math gcc does not vectorise a loop with a float select. It changes no result.
  return {
    "-std=gnu11", "-O3", "-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math", "-nostdlib", "-w",
#if defined(__x86_64__)
        "-march=native", "-mprefer-vector-width=512",
#else
        "-mcpu=native",
#endif
  };
}

std::unique_ptr<detail::SharedLibrary> compile(const std::string& source, std::vector<std::string> options) {
  options.insert(options.end(), {"-fPIC", "-pipe"});
  return compile_with(find_compiler(), source, options);
}

std::unique_ptr<detail::SharedLibrary> compile_with(const std::string& program, const std::string& source,
                                                    const std::vector<std::string>& options) {
  const std::string compiler = locate(program);
  if (compiler.empty()) fail<DeviceError>("there is no {} on the PATH", program);
  const detail::ScratchFolder folder;
  const std::string input = folder.file("kernel.c");
  const std::string output = folder.file("kernel.so");
  const std::string log = folder.file("log");
  if (const std::error_code error = detail::write_file(input, source)) {
    fail<DeviceError>("cannot write {}: {}; set TMPDIR to a folder with room", input, error.message());
  }

  std::vector<std::string> command{compiler, "-shared", input, "-o", output};
  command.insert(command.end(), options.begin(), options.end());
  if (!run(command, log) || access(output.c_str(), R_OK) != 0) {
    fail<DeviceError>(
        "the C compiler {} failed; set ISOKERN_CC to a working gcc or clang, or ISOKERN_DUMP to see the "
        "source. It said:\n{:.2000}",
        compiler, detail::read_file(log));
  }
  return std::make_unique<detail::SharedLibrary>(std::vector{output},
                                                 "set TMPDIR to a folder from which programs may be run");
}

}  // namespace isokern::cpu
