// Compiled kernels in a folder that only this user can write to. An entry holds its whole key, so a name that two keys
// share is only a miss. No trouble with the folder ever fails a launch: the kernel is compiled instead.
#pragma once

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "core/support/file.hpp"

namespace isokern::detail {

class DiskCache {
 public:
  /// A file lock on one key. While it lives, other threads and processes that lock the same key wait. It is released if
  /// its process dies.
  class FileLock {
   public:
    /// Takes the lock. It gives up waiting after ISOKERN_COMPILE_TIMEOUT, or on `stop`.
    FileLock(const DiskCache& cache, std::string_view key, const std::stop_token& stop = {});

   private:
    friend DiskCache;
    FileLock(const DiskCache& cache, int64_t byte, int seconds, const std::stop_token& stop = {});

    struct Lock {
      ~Lock();
      io::Descriptor file;
    };
    Lock lock_;
  };

  struct Usage {
    uint64_t entries = 0;
    uint64_t bytes = 0;
  };

  /// Opens the folder that the environment names, and makes it first if `create`.
  explicit DiskCache(bool create = true);

  /// The cache's folder; empty if there is no home folder.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] uint64_t capacity() const { return capacity_; }
  /// Why the folder is not used; empty if it is, or will be once it exists.
  [[nodiscard]] const std::string& problem() const { return problem_; }
  [[nodiscard]] bool is_usable() const { return folder_.get() >= 0 && problem_.empty(); }

  [[nodiscard]] std::optional<std::string> find(std::string_view key) const;
  /// Stores an entry, and then removes the least recently used ones if the cache is full. The caller holds the key's
  /// FileLock.
  void store(std::string_view key, std::string_view code) const;

  [[nodiscard]] Usage usage() const;
  /// Removes the entries, and no other file. Returns what could not be removed.
  [[nodiscard]] Usage clear() const;

 private:
  void open(bool create);
  void account(const FileLock& lock_file, uint64_t added) const;
  [[nodiscard]] Usage trim(uint64_t most) const;

  std::string path_;
  uint64_t capacity_;
  std::string problem_;
  io::Descriptor folder_;  // everything goes through it, so the folder that was checked is the one that is used
};

}  // namespace isokern::detail
