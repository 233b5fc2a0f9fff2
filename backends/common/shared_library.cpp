#include "backends/common/shared_library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include "core/support/fail.hpp"

namespace isokern::detail {

SharedLibrary::SharedLibrary(const std::vector<std::string>& candidates, const std::string& remedy) {
  std::string first_error;
  for (const std::string& candidate : candidates) {
    handle_ = dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) {
      name_ = candidate;
      return;
    }
    // A file that is there and does not load is the problem. A later candidate would hide it, and may be the wrong one.
    if (candidate.starts_with('/') && access(candidate.c_str(), F_OK) == 0)
      fail<DeviceError>("{}; {}", dlerror(), remedy);
    if (first_error.empty()) first_error = dlerror();
  }
  fail<DeviceError>("{}; {}", first_error, remedy);
}

SharedLibrary::~SharedLibrary() { dlclose(handle_); }

std::string SharedLibrary::folder() const {
  const link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, &map);
  const std::string path = map->l_name;
  return path.substr(0, path.rfind('/'));
}

void* SharedLibrary::optional_symbol(const char* name) const { return dlsym(handle_, name); }

void* SharedLibrary::symbol(const char* name) const {
  void* address = optional_symbol(name);
  if (address == nullptr) fail<DeviceError>("{} has no function {}; install a newer version of it", name_, name);
  return address;
}

}  // namespace isokern::detail
