#include "backends/common/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <sstream>

#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "core/support/file.hpp"
#include "core/support/scratch.hpp"

namespace isokern::detail {
namespace {

std::string path_of(void* handle) {
  const link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, &map);
  return map->l_name;
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

/// The cache of ld.so holds each path as a C string.
std::string find_in_loader_cache(const std::string& name) {
  const std::string cache = io::read_file("/etc/ld.so.cache");
  const size_t at = cache.find('/' + name + '\0');
  return at == std::string::npos ? "" : &cache[cache.rfind('\0', at) + 1];
}

std::string locate(const std::string& name) {
  if (name.starts_with('/')) return exists(name) ? name : "";
  if (const std::unique_ptr<void, int (*)(void*)> loaded(dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD), dlclose);
      loaded)
    return path_of(loaded.get());
  if (std::string path = search_path("LD_LIBRARY_PATH", name, exists); !path.empty()) return path;
  if (const std::string prefix = environment("CONDA_PREFIX"); !prefix.empty() && exists(prefix + "/lib/" + name))
    return prefix + "/lib/" + name;
  std::string path = find_in_loader_cache(name);
  return exists(path) ? path : "";
}

std::unique_ptr<SharedLibrary> load_through(const std::string& file, const std::string& image) {
  if (const std::error_code error = io::write_file(file, image))
    fail<DeviceError>("cannot write {}: {}", file, error.message());
  return std::make_unique<SharedLibrary>(
      std::vector{file}, "check that the code is for this machine, and that programs may be run from TMPDIR");
}

// The folder is found as the library loads, before the application can leave the one that a relative path starts from.
__attribute__((constructor)) void find_own_folder() { own_folder(); }

}  // namespace

const std::string& own_folder() {
  static const std::string& folder = *new std::string([] {
    Dl_info symbol{};
    link_map* owner = nullptr;
    dladdr1(reinterpret_cast<void*>(&find_own_folder), &symbol, reinterpret_cast<void**>(&owner), RTLD_DL_LINKMAP);
    const bool is_program = owner == nullptr || *owner->l_name == '\0';
    std::error_code ignored;
    return std::filesystem::canonical(is_program ? "/proc/self/exe" : owner->l_name, ignored).parent_path().string();
  }());
  return folder;
}

SharedLibrary::SharedLibrary(const std::vector<std::string>& candidates, const std::string& remedy) {
  std::string first_error;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      name_ = candidate;
      return;
    }
    // A file that is there and does not load is the problem. A later candidate would hide it, and may be the wrong one.
    if (candidate.starts_with('/') && exists(candidate)) fail<DeviceError>("{}; {}", dlerror(), remedy);
    if (first_error.empty()) first_error = dlerror();
  }
  fail<DeviceError>("{}; {}", first_error, remedy);
}

SharedLibrary::~SharedLibrary() {
  if (!stays_open_) dlclose(handle_);
}

std::string SharedLibrary::path() const { return path_of(handle_); }

std::string SharedLibrary::folder() const { return std::filesystem::path(path()).parent_path(); }

void* SharedLibrary::optional_symbol(const char* name) const { return dlsym(handle_, name); }

void* SharedLibrary::symbol(const char* name) const {
  void* address = optional_symbol(name);
  if (address == nullptr) fail<DeviceError>("{} has no function {}; install a newer version of it", name_, name);
  return address;
}

// dlopen returns the old library for a name that it has seen, so each image is loaded under a name with a new number.
std::unique_ptr<SharedLibrary> load_library(const std::string& image) {
  static std::atomic<uint64_t> count = 0;
  const uint64_t number = ++count;
  try {
    const ScratchFolder folder;
    return load_through(fmt::format("{}/kernel{}.so", folder.path(), number), image);
  } catch (const DeviceError&) {
    // TMPDIR may be full, read-only or no-exec. A memfd is only the fallback, since debuggers stumble over its name.
    const int file = memfd_create("isokern-kernel", MFD_CLOEXEC);
    if (file < 0) throw;
    const std::unique_ptr<const int, void (*)(const int*)> closer(&file, [](const int* open) { close(*open); });
    std::string name = "/proc/self/fd/";
    for (uint64_t bits = number; bits != 0; bits /= 2) name += bits % 2 == 1 ? "./" : ".//";
    return load_through(name + std::to_string(file), image);
  }
}

std::string search_path(const char* variable, const std::string& name, bool (*suits)(const std::string& path)) {
  std::istringstream folders(environment(variable));
  for (std::string path; std::getline(folders, path, ':');) {
    if (!path.empty() && suits(path.append("/").append(name))) return path;
  }
  return "";
}

std::string find_loaded(const std::string& prefix) {
  std::vector<std::filesystem::path> paths;
  const auto note = [](dl_phdr_info* library, size_t, void* list) {
    static_cast<decltype(paths)*>(list)->emplace_back(library->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(note, &paths);
  for (const std::filesystem::path& path : paths) {
    if (path.filename().string().starts_with(prefix)) return path;
  }
  return "";
}

std::string locate_library(const std::vector<std::string>& candidates) {
  for (const std::string& candidate : candidates) {
    if (std::string path = locate(candidate); !path.empty()) return path;
  }
  return "";
}

std::string stamp_of(const std::string& path) {
  struct stat status {};
  std::error_code error;
  const std::string real = std::filesystem::canonical(path, error);
  if (error || stat(real.c_str(), &status) != 0) return "";
  return fmt::format("{}, {} bytes, of {}.{:09}", real, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

bool clashes_with_loaded_llvm(const std::function<void()>& load) {
  if (find_loaded("libLLVM").empty()) return false;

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
