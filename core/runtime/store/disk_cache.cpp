#include "core/runtime/store/disk_cache.hpp"

#include <dirent.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <thread>
#include <vector>

#include "core/runtime/store/settings.hpp"
#include "core/support/container.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

constexpr io::Format entry_format{"\x89IKC\r\n\x1a\n", 1, "it is not a cache entry"};

// The lock file holds the sum of the entries' sizes, which the lock on its byte 0 guards. A key's lock is the lock on
// another byte.
constexpr const char* lock_file_name = "isokern.lock";
constexpr int lock_patience = 5;  // seconds

// Every entry is written under this name, with the lock on byte 0 held, and then renamed. So whoever gets that lock and
// finds a draft knows that its writer was killed.
constexpr const char* draft_name = "isokern.tmp";

std::string name_of(std::string_view key) { return fmt::format("{:016x}.ikc", io::checksum(key)); }

bool is_entry_or_draft(std::string_view name) {
  return name == draft_name || (name.find_first_not_of("0123456789abcdef") == 16 && name.substr(16) == ".ikc");
}

/// Why it is not safe to load code from a file or folder; null if it is safe.
const char* exposure_of(int file) {
  struct stat status {};
  if (fstat(file, &status) != 0 || status.st_uid != geteuid()) return "it belongs to another user";
  return (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 ? "others can write to it" : nullptr;
}

/// Whether a file may have this size. Writing past RLIMIT_FSIZE would kill the process.
bool may_write(size_t bytes) {
  rlimit limit{};
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || bytes <= limit.rlim_cur;
}

std::string default_folder() {
  if (const std::string caches = environment("XDG_CACHE_HOME"); caches.starts_with('/')) return caches + "/isokern";
  const std::string home = environment("HOME");
  return home.starts_with('/') && access(home.c_str(), F_OK) == 0 ? home + "/.cache/isokern" : "";
}

void make_private_folders(const std::filesystem::path& path) {
  std::filesystem::path made;
  for (const std::filesystem::path& part : path) mkdir((made /= part).c_str(), 0700);
}

struct Stored {
  std::pair<time_t, long> used;
  std::string name;
  uint64_t bytes;
};

std::vector<Stored> list_entries(int folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(fdopendir(openat(folder, ".", O_RDONLY | O_CLOEXEC)), closedir);
  std::vector<Stored> all;
  while (const dirent* const file = listing != nullptr ? readdir(listing.get()) : nullptr) {
    struct stat status {};
    if (!is_entry_or_draft(file->d_name) || fstatat(folder, file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    all.push_back(
        {{status.st_mtim.tv_sec, status.st_mtim.tv_nsec}, file->d_name, static_cast<uint64_t>(status.st_size)});
  }
  return all;
}

/// Sets a lock that belongs to the open file and not to the process, so it keeps threads apart too. Returns 0 or errno.
int set_lock(int file, short type, off_t first, off_t count) {
  struct flock range {};
  range.l_type = type;
  range.l_start = first;
  range.l_len = count;
  return fcntl(file, F_OFD_SETLK, &range) == 0 ? 0 : errno;
}

}  // namespace

DiskCache::FileLock::FileLock(const DiskCache& cache, std::string_view key, const std::stop_token& stop)
    : FileLock(cache, 1 + static_cast<int64_t>(io::checksum(key) >> 34), static_cast<int>(compile_timeout().count()),
               stop) {}

// A holder that is stopped or hung must not hold up the others for good, so this asks again rather than blocks. Without
// the lock, and on file systems that have none, work is at worst done twice.
DiskCache::FileLock::FileLock(const DiskCache& cache, int64_t byte, int seconds, const std::stop_token& stop) {
  if (!lock_.file.open(lock_file_name, O_RDWR | O_CREAT | O_NOFOLLOW, 0600, cache.folder_.get())) return;
  const auto start = std::chrono::steady_clock::now();
  while (set_lock(lock_.file.get(), F_WRLCK, byte, 1) == EAGAIN) {
    const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
    if (waited.count() >= seconds || stop.stop_requested()) return;
    std::this_thread::sleep_for(std::chrono::duration<double>(std::clamp(waited.count() / 8, 0.001, 0.25)));
  }
}

// Closing the file would not release the lock if a child that the application has forked meanwhile has it open too.
DiskCache::FileLock::Lock::~Lock() {
  if (file.get() >= 0) set_lock(file.get(), F_UNLCK, 0, 0);
}

DiskCache::DiskCache(bool create) : path_(path_setting("ISOKERN_CACHE_DIR")), capacity_(cache_capacity()) {
  const bool chosen = !path_.empty();
  if (!chosen) path_ = default_folder();
  if (path_.empty()) {
    problem_ = "there is no home folder; set ISOKERN_CACHE_DIR";
    return;
  }
  open(create && capacity_ > 0);
  if (capacity_ == 0) {
    problem_ = "ISOKERN_CACHE_SIZE is 0";
  } else if (create && !problem_.empty() && (chosen || folder_.get() >= 0)) {
    notice(fmt::format("the cache folder {} is not used: {}", path_, problem_));
  }
  if (create && problem_.empty() && faccessat(folder_.get(), draft_name, F_OK, 0) == 0) {
    const FileLock lock_file(*this, 0, lock_patience);
    unlinkat(folder_.get(), draft_name, 0);
  }
}

void DiskCache::open(bool create) {
  const auto attempt = [&] { return folder_.open(path_, O_RDONLY | O_DIRECTORY); };
  if (!attempt() && errno == ENOENT) {
    if (!create) return;
    make_private_folders(path_);
    if (mkdir(path_.c_str(), 0700) == 0 || errno == EEXIST) attempt();
  }
  if (folder_.get() < 0) {
    problem_ = fmt::format("{}; set ISOKERN_CACHE_DIR to a folder of your own", std::strerror(errno));
  } else if (const char* const exposure = exposure_of(folder_.get())) {
    problem_ = fmt::format("{}, and it would hold code; set ISOKERN_CACHE_DIR to a new folder", exposure);
  }
}

std::optional<std::string> DiskCache::find(std::string_view key) const {
  try {
    const io::InputFile file(name_of(key), folder_.get());
    if (exposure_of(file.descriptor()) != nullptr || file.size() > capacity_) return std::nullopt;
    const std::string bytes = io::read_framed(entry_format, file);
    const io::Contents contents = io::unpack(entry_format, bytes);
    if (contents.description != key) return std::nullopt;
    futimens(file.descriptor(), nullptr);
    return std::string(contents.data);
  } catch (const FileError&) {
    return std::nullopt;
  }
}

// Nothing is synced: after a power cut, the checksum tells.
void DiskCache::store(std::string_view key, std::string_view code) const {
  const std::string bytes = io::pack(entry_format, key, std::array{code});
  if (code.empty() || bytes.size() > capacity_ || !may_write(bytes.size())) return;
  const int folder = folder_.get();
  const FileLock lock_file(*this, 0, lock_patience);
  unlinkat(folder, draft_name, 0);
  io::Descriptor file;
  if (!file.open(draft_name, O_WRONLY | O_CREAT | O_EXCL, 0600, folder)) return;
  if (file.write(bytes) && file.close() && renameat(folder, draft_name, folder, name_of(key).c_str()) == 0)
    return account(lock_file, bytes.size());
  unlinkat(folder, draft_name, 0);
}

// Adds an entry's size to the sum in the lock file, and trims the cache if it is full. The sum spares each store a scan
// of the folder. A sum that is too high only brings the next scan forward.
void DiskCache::account(const FileLock& lock_file, uint64_t added) const {
  const int file = lock_file.lock_.file.get();
  uint64_t total = 0;
  const bool known = pread(file, &total, sizeof total, 0) == sizeof total && total <= capacity_;
  total = known ? total + added : usage().bytes;
  if (total > capacity_) total = trim(capacity_ - capacity_ / 5).bytes;
  [[maybe_unused]] const ssize_t written = pwrite(file, &total, sizeof total, 0);  // else the next store scans
}

DiskCache::Usage DiskCache::trim(uint64_t most) const {
  std::vector<Stored> entries = list_entries(folder_.get());
  std::ranges::sort(entries, std::greater(), &Stored::used);
  Usage kept;
  uint64_t newer_bytes = 0;
  for (const Stored& entry : entries) {
    newer_bytes += std::max<uint64_t>(entry.bytes, 1);
    if (newer_bytes > most && (unlinkat(folder_.get(), entry.name.c_str(), 0) == 0 || errno == ENOENT)) continue;
    kept = {kept.entries + 1, kept.bytes + entry.bytes};
  }
  return kept;
}

DiskCache::Usage DiskCache::usage() const {
  Usage all;
  for (const Stored& entry : list_entries(folder_.get())) all = {all.entries + 1, all.bytes + entry.bytes};
  return all;
}

DiskCache::Usage DiskCache::clear() const { return trim(0); }

}  // namespace isokern::detail
