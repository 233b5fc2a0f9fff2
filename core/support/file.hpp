// Reading files, and replacing them atomically. Failures are FileErrors whose messages name neither the user's line nor
// the file.
#pragma once

#include <fcntl.h>

#include <cerrno>
#include <cstdint>
#include <fstream>
#include <functional>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>

namespace isokern::io {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { close(); }

  // open, write and close return false and set errno if they fail.
  bool open(const std::string& path, int flags, unsigned mode = 0, int folder = AT_FDCWD);
  [[nodiscard]] bool write(std::string_view bytes) const;
  bool close();
  [[nodiscard]] int get() const { return number_; }

 private:
  int number_ = -1;
};

/// A regular file, whose size is therefore known before it is read.
class InputFile {
 public:
  explicit InputFile(const std::string& path, int folder = AT_FDCWD);

  [[nodiscard]] int descriptor() const { return file_.get(); }
  [[nodiscard]] uint64_t size() const { return size_; }
  /// The first `count` bytes, or all if there are fewer.
  [[nodiscard]] std::string start(size_t count) const;
  void read(uint64_t offset, char* target, size_t count) const;

 private:
  Descriptor file_;
  uint64_t size_ = 0;
};

/// Writes a file atomically: until `commit`, what is at `path` stays as it was. A pipe or a device cannot be replaced,
/// so it is written directly.
class OutputFile {
 public:
  /// `size` is the number of bytes that will be written. Throws if the disk has no room for them.
  OutputFile(const std::string& path, uint64_t size);

  void write(std::string_view bytes) const;
  /// As `lseek`. Throws for a pipe.
  int64_t seek(int64_t offset, int whence) const;
  void commit();

 private:
  /// Removes the file at `path` when destroyed, unless `path` is empty.
  struct Temporary {
    ~Temporary();
    std::string path;
  };

  void create_temporary(unsigned mode);
  /// Tries new names in the target's folder until `create` succeeds with one. `create` must set errno when it fails.
  void name_temporary(const std::function<bool(const std::string&)>& create);

  std::string target_;
  Temporary temporary_;
  Descriptor file_;
};

/// Replaces the contents of a file in place. Unlike OutputFile, it may leave the file half-written.
inline std::error_code write_file(const std::string& path, std::string_view contents) {
  errno = EIO;
  std::ofstream out(path, std::ios::binary);
  out << contents;
  out.close();
  return out ? std::error_code() : std::error_code(errno, std::generic_category());
}

/// The whole contents of a file; empty if it cannot be read.
inline std::string read_file(const std::string& path) {
  std::ifstream in(path, std::ios::binary);
  std::ostringstream all;
  all << in.rdbuf();  // unlike an iterator, this throws nothing when a read fails
  return std::move(all).str();
}

}  // namespace isokern::io
