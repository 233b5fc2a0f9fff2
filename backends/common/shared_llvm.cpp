#include "backends/common/shared_llvm.hpp"

#include <link.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

namespace isokern::detail {

bool clashes_with_loaded_llvm(const std::function<void()>& load) {
  const auto is_llvm = [](dl_phdr_info* library, size_t, void*) {
    return std::strstr(library->dlpi_name, "libLLVM") != nullptr ? 1 : 0;
  };
  if (dl_iterate_phdr(is_llvm, nullptr) == 0) return false;

  const pid_t child = fork();
  if (child == 0) {
    constexpr rlimit no_core_file{0, 0};
    setrlimit(RLIMIT_CORE, &no_core_file);
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    std::signal(SIGABRT, SIG_DFL);
    std::signal(SIGALRM, SIG_DFL);
    alarm(10);  // another thread may have held a lock that loading needs
    try {
      load();
    } catch (...) {
      // The parent meets the same error, and reports it.
    }
    _exit(0);
  }
  int status = 0;
  while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  return WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT;
}

}  // namespace isokern::detail
