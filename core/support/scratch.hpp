#pragma once

#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {

/// A private folder, removed with its contents at the end of the scope. Throws DeviceError.
class ScratchFolder {
 public:
  ScratchFolder() {
    const std::string parent = environment("TMPDIR");
    path_ = (parent.empty() ? "/tmp" : parent) + "/isokern-XXXXXX";
    if (mkdtemp(path_.data()) == nullptr) {
      fail<DeviceError>("cannot make the folder {} to compile in: {}; set TMPDIR to a writable folder", path_,
                        std::strerror(errno));
    }
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string file(const char* name) const { return path_ + '/' + name; }

 private:
  std::string path_;
};

}  // namespace isokern::detail
