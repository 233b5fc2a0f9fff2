#include "core/support/scratch.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "core/support/process.hpp"

namespace isokern::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view prefix = "isokern-scratch-";
constexpr std::string_view random_part = "XXXXXX";

/// Removes a scratch folder. The lock file goes last, so that an interrupted removal leaves a folder that the next
/// process recognises.
void remove_folder(const fs::path& folder, io::Descriptor& lock) {
  std::error_code error;
  bool emptied = true;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename() == ScratchFolder::lock_name) continue;
    fs::remove_all(entry->path(), error);
    emptied = emptied && !error;
  }
  if (emptied) unlink((folder / ScratchFolder::lock_name).c_str());
  lock.close();  // NFS keeps a file in its folder for as long as it is open
  rmdir(folder.c_str());
}

bool is_own_scratch_folder(const fs::path& path) {
  const std::string name = path.filename();
  struct stat status {};
  return name.starts_with(prefix) && name.size() == prefix.size() + random_part.size() &&
         lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

void remove_if_abandoned(const fs::path& folder) {
  io::Descriptor lock;
  if (!lock.open(folder / ScratchFolder::lock_name, O_RDWR | O_NOFOLLOW)) {
    rmdir(folder.c_str());  // succeeds only if the folder's process ended just after making it
  } else if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) {
    remove_folder(folder, lock);
  }
}

/// Removes the abandoned scratch folders in `parent`. TMPDIR may hold many files, so a process lists it only once.
void remove_abandoned_once(const std::string& parent) {
  static std::atomic<size_t> listed = 0;
  const size_t key = std::hash<std::string>()(parent) + static_cast<size_t>(generation());
  if (listed.exchange(key) == key) return;
  std::error_code error;
  for (fs::directory_iterator entry(parent, error), end; entry != end; entry.increment(error)) {
    if (is_own_scratch_folder(entry->path())) remove_if_abandoned(entry->path());
  }
}

[[noreturn]] void fail_to_make(const std::string& path, int error) {
  fail<DeviceError>("cannot make the folder {} to compile in: {}; set TMPDIR to a writable folder", path,
                    std::strerror(error));
}

}  // namespace

ScratchFolder::ScratchFolder() {
  std::string parent = environment("TMPDIR");
  if (parent.empty()) parent = "/tmp";
  remove_abandoned_once(parent);
  while (!create_in(parent)) lock_.close();
}

ScratchFolder::~ScratchFolder() { remove_folder(path_, lock_); }

bool ScratchFolder::create_in(const std::string& parent) {
  path_ = fmt::format("{}/{}{}", parent, prefix, random_part);
  if (mkdtemp(path_.data()) == nullptr) fail_to_make(path_, errno);
  if (!lock_.open(file(lock_name), O_RDWR | O_CREAT | O_EXCL, 0600)) {
    const int error = errno;
    if (error == ENOENT) return false;
    rmdir(path_.c_str());
    fail_to_make(path_, error);
  }
  // On a file system without locks no other process gets the lock either, so the folder is safe.
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  return access(file(lock_name).c_str(), F_OK) == 0 || errno != ENOENT;
}

}  // namespace isokern::detail
