#include "core/support/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>

#include "core/support/fail.hpp"

namespace isokern::io {
namespace {

using detail::fail;

constexpr const char* open_files = "/proc/thread-self/fd";

[[noreturn]] void fail_to(const char* action, int error = errno) {
  const char* remedy = "";
  if (error == ENOENT || error == ENOTDIR || error == ELOOP) remedy = "; check the path";
  if (error == EACCES || error == EPERM || error == EROFS) remedy = "; check the permissions, or use another path";
  if (error == ENOSPC || error == EDQUOT || error == EFBIG) remedy = "; make room, or use another disk";
  fail<FileError>("cannot {}: {}{}", action, std::generic_category().message(error), remedy);
}

void require_name(const std::string& path) {
  if (path.empty()) fail<FileError>("expected a file's name, got an empty string");
  if (path.find('\0') != std::string::npos) fail<FileError>("expected a file's name, got a string with a null in it");
}

void refuse_folder(const struct stat& status) {
  if (S_ISDIR(status.st_mode)) fail<FileError>("expected a file, got a folder; name a file in it");
}

/// Where a chain of symbolic links ends, whether or not a file is there.
std::string follow_links(std::filesystem::path path) {
  for (int hops = 0; hops < 64; ++hops) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(path, not_a_link);
    if (not_a_link) return path;
    path = path.parent_path() / next;
  }
  fail_to("follow the link", ELOOP);
}

/// Gives `file` the owner and mode of the file that it replaces. Failures are ignored: only root can change the owner,
/// and some file systems have no owners or modes.
void inherit_access(int file, const struct stat& old) {
  const bool same_group =
      fchown(file, old.st_uid, old.st_gid) == 0 || fchown(file, static_cast<uid_t>(-1), old.st_gid) == 0;
  fchmod(file, old.st_mode & (same_group ? 0777 : 0707));
}

/// Throws if the disk has no room for `size` bytes, so that a write that must fail does not fill it first. On a file
/// system that reports no sizes, the write itself finds out.
void require_room(int file, uint64_t size) {
  struct statvfs disk {};
  if (fstatvfs(file, &disk) != 0 || disk.f_blocks == 0 || disk.f_frsize == 0) return;
  if (size / disk.f_frsize > disk.f_bfree) {
    fail<FileError>("the file needs {} bytes, but its disk has {} free; make room, or use another disk", size,
                    disk.f_bfree * disk.f_frsize);
  }
}

}  // namespace

bool Descriptor::open(const std::string& path, int flags, unsigned mode, int folder) {
  do {
    number_ = openat(folder, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode);
  } while (number_ < 0 && errno == EINTR);
  return number_ >= 0;
}

bool Descriptor::close() { return number_ < 0 || ::close(std::exchange(number_, -1)) == 0 || errno == EINTR; }

bool Descriptor::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(number_, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

InputFile::InputFile(const std::string& path, int folder) {
  require_name(path);
  struct stat status {};
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  if (!file_.open(path, O_RDONLY | O_NONBLOCK, 0, folder) || fstat(file_.get(), &status) != 0) fail_to("open the file");
  refuse_folder(status);
  if (!S_ISREG(status.st_mode)) fail<FileError>("expected a regular file, got a pipe or a device; copy it to a file");
  size_ = static_cast<uint64_t>(status.st_size);
}

std::string InputFile::start(size_t count) const {
  std::string bytes(std::min<uint64_t>(count, size_), '\0');
  read(0, bytes.data(), bytes.size());
  return bytes;
}

void InputFile::read(uint64_t offset, char* target, size_t count) const {
  for (size_t done = 0; done < count;) {
    const ssize_t got = pread(file_.get(), target + done, count - done, static_cast<off_t>(offset + done));
    if (got == 0) fail<FileError>("the file was truncated while it was read; wait until its writer is done");
    if (got < 0 && errno != EINTR) fail_to("read the file");
    if (got > 0) done += static_cast<size_t>(got);
  }
}

OutputFile::Temporary::~Temporary() {
  if (!path.empty()) unlink(path.c_str());
}

OutputFile::OutputFile(const std::string& path, uint64_t size) {
  require_name(path);
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_to("reach the file");
  if (exists) refuse_folder(old);
  if (exists && !S_ISREG(old.st_mode)) {
    if (!file_.open(path, O_WRONLY)) fail_to("open the file");
    return;
  }
  // A rename asks only for the folder's permission, and would replace a file that its owner has protected.
  if (exists && faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0) fail_to("write the file");

  target_ = follow_links(path);
  create_temporary(exists ? 0600 : 0666);
  if (exists) inherit_access(file_.get(), old);
  require_room(file_.get(), size);
}

void OutputFile::create_temporary(unsigned mode) {
  // A file with no name vanishes with its process. NFS has no such files, and naming one later needs /proc.
  const std::string folder = std::filesystem::path(target_).parent_path() / ".";
  if (access(open_files, F_OK) == 0 && file_.open(folder, O_WRONLY | O_TMPFILE, mode)) return;
  name_temporary([&](const std::string& name) { return file_.open(name, O_WRONLY | O_CREAT | O_EXCL, mode); });
}

void OutputFile::name_temporary(const std::function<bool(const std::string&)>& create) {
  static std::atomic<uint64_t> made = 0;
  const std::filesystem::path folder = std::filesystem::path(target_).parent_path();
  while (temporary_.path.empty()) {
    std::string name = folder / fmt::format(".isokern-{}-{}.tmp", getpid(), made++);
    if (create(name)) {
      temporary_.path = std::move(name);
    } else if (errno != EEXIST) {
      fail_to("create a file in its folder");
    }
  }
}

void OutputFile::write(std::string_view bytes) const {
  if (!file_.write(bytes)) fail_to("write the file");
}

int64_t OutputFile::seek(int64_t offset, int whence) const {
  const int64_t position = lseek(file_.get(), offset, whence);
  if (position < 0) fail_to("move about in the file");
  return position;
}

void OutputFile::commit() {
  const bool replaces = !target_.empty();
  // Without fsync, a power cut could leave the new name without its data. Network disks report being full only here.
  if (replaces && fsync(file_.get()) != 0 && errno != EINVAL) fail_to("write the file");
  if (replaces && temporary_.path.empty()) {
    const std::string unnamed = fmt::format("{}/{}", open_files, file_.get());
    name_temporary([&](const std::string& name) {
      return linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (!file_.close()) fail_to("write the file");
  if (replaces && std::rename(temporary_.path.c_str(), target_.c_str()) != 0) fail_to("put the new file in place");
  temporary_.path.clear();
}

}  // namespace isokern::io
