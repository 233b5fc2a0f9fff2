#include "backends/cpu/compiler.hpp"

#include <unistd.h>

#include <cstring>
#include <filesystem>

#include "backends/common/command.hpp"
#include "backends/common/shared_library.hpp"
#include "core/runtime/store/settings.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "core/support/file.hpp"
#include "core/support/scratch.hpp"

namespace isokern::cpu {
namespace {

using detail::fail;

bool is_program(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

/// Returns the path of a program given by name or path, or an empty string if there is no such program.
std::string locate(const std::string& program) {
  if (program.find('/') != std::string::npos) return is_program(program) ? program : "";
  return detail::search_path("PATH", program, is_program);
}

}  // namespace

std::string find_compiler() {
  const std::string chosen = detail::path_setting("ISOKERN_CC");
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
  fail<DeviceError>("none of cc, gcc and clang is on the PATH; install a C compiler, or set ISOKERN_CC");
}

std::string compile(const std::string& source, std::vector<std::string> options, const std::stop_token& stop) {
  options.insert(options.end(), {"-fPIC", "-pipe"});
  return compile_with(find_compiler(), ".c", source, options, stop);
}

std::string compile_with(const std::string& program, const std::string& suffix, const std::string& source,
                         const std::vector<std::string>& options, const std::stop_token& stop) {
  const std::string compiler = locate(program);
  if (compiler.empty()) fail<DeviceError>("there is no {} on the PATH", program);
  const detail::ScratchFolder folder;
  const std::string input = folder.file(("kernel" + suffix).c_str());
  const std::string output = folder.file("kernel.so");
  const std::string log = folder.file("log");
  if (const std::error_code error = io::write_file(input, source)) {
    fail<DeviceError>("cannot write {}: {}; set TMPDIR to a folder with room", input, error.message());
  }

  std::vector<std::string> command{compiler, "-shared", input, "-o", output};
  command.insert(command.end(), options.begin(), options.end());
  const std::chrono::seconds timeout = detail::compile_timeout();
  const detail::Ending ending = detail::run_command(command, log, timeout, folder.path(), stop);
  if (ending.start_error != 0) {
    fail<DeviceError>("cannot run the C compiler {}: {}; set ISOKERN_CC to gcc or clang", compiler,
                      std::strerror(ending.start_error));
  }
  if (ending.timed_out) {
    fail<DeviceError>(
        "the C compiler {} was stopped after {} s; raise ISOKERN_COMPILE_TIMEOUT, or set ISOKERN_CC to a working gcc "
        "or clang",
        compiler, timeout.count());
  }
  // If the application ignores SIGCHLD the status is lost, and only the output tells.
  std::string library = ending.status == 0 ? io::read_file(output) : "";
  if (library.empty()) {
    fail<DeviceError>(
        "the C compiler {} failed; set ISOKERN_CC to a working gcc or clang, or ISOKERN_DUMP to see the "
        "source. It said:\n{:.2000}",
        compiler, io::read_file(log));
  }
  return library;
}

}  // namespace isokern::cpu
