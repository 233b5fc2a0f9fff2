// The bytes of one .npy file, wherever they are kept. Failures are FileErrors that name neither a line nor the file.
#pragma once

#include <isokern/io.hpp>

#include "core/support/fail.hpp"

namespace isokern::detail {

/// Makes an array from `size` bytes, which `read(target, count)` gives in turn.
ViewPtr decode_npy(uint64_t size, Callback<void(char*, size_t)> read, Type type, const Device& device, Location where);

/// Gives the bytes of an array's file in parts of a few MiB.
class NpyEncoder {
 public:
  /// The reader must outlive the encoder.
  explicit NpyEncoder(const PieceReader& array);

  [[nodiscard]] uint64_t size() const { return size_; }
  /// The next part, which lasts until the next call. It is empty at the end.
  std::string_view next();

 private:
  const PieceReader& array_;
  std::string buffer_;  // at first, the header
  uint64_t size_;
  std::vector<std::pair<Piece, int64_t>> pieces_;  // each with its number of elements
  size_t given_ = 0;                               // parts
};

/// Calls `work`, and puts the user's line, the operation and the file's name in front of a FileError.
template <class Work>
auto on_file(Location where, const char* operation, const std::string& path, Work work) {
  try {
    return work();
  } catch (const FileError& error) {
    fail<FileError>(where, "{}: \"{}\": {}", operation, path.c_str(), error.what());
  }
}

}  // namespace isokern::detail
