#pragma once

#include <string>

#include "core/support/file.hpp"

namespace isokern::detail {

/// A private folder in TMPDIR, removed with its contents at the end of the scope. Throws DeviceError.
///
/// The owning process holds a lock on a file in the folder, which the system releases however the process ends. The
/// first ScratchFolder of each process removes the user's folders that are no longer locked.
class ScratchFolder {
 public:
  static constexpr const char* lock_name = "owner.lock";

  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::string file(const char* name) const { return path_ + '/' + name; }

 private:
  /// Creates and locks the folder. Returns false if another process took it for an abandoned one before it was locked.
  bool create_in(const std::string& parent);

  std::string path_;
  io::Descriptor lock_;
};

}  // namespace isokern::detail
