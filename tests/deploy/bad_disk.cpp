// Linked into the workload, this takes the C library's place, and acts as $BAD_DISK says:
// "full" or "killed" halfway through writing a cache entry, or "noexec" for every library under $TMPDIR.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <filesystem>

#include "core/support/environment.hpp"

using isokern::detail::environment;

extern "C" ssize_t write(int file, const void* bytes, size_t count) {  // NOLINT(readability-inconsistent-*)
  const std::string fault = environment("BAD_DISK");
  std::error_code ignored;
  if ((fault != "full" && fault != "killed") ||
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(file), ignored).extension() != ".tmp")
    return syscall(SYS_write, file, bytes, count);
  syscall(SYS_write, file, bytes, count / 2);
  if (fault == "killed") std::raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}

extern "C" void* dlopen(const char* path, int mode) {  // NOLINT(readability-inconsistent-*)
  static auto* const real = reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"));
  const bool refused = environment("BAD_DISK") == "noexec" && path != nullptr &&
                       std::string_view(path).starts_with(environment("TMPDIR"));
  return real(refused ? "/dev/null" : path, mode);
}
