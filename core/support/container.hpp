// The container format of every binary file that isokern writes. In order: 8 bytes of magic, the version, the size of
// the description, the size of the data, the description, the data, and the FNV-1a checksum of all that precedes it.
// Numbers are 64-bit and little-endian.
#pragma once

#include <cstdint>
#include <isokern/error.hpp>
#include <span>
#include <string>
#include <string_view>

#include "core/support/file.hpp"

namespace isokern::io {

/// One kind of container file, and the version of it that this release reads and writes.
struct Format {
  std::string_view magic;
  uint64_t version;
  const char* not_one;  // the message for a file with another magic
};

/// Thrown for a file of the right kind in a version that this release does not know.
class OtherVersion : public FileError {
 public:
  using FileError::FileError;
};

struct Contents {
  std::string_view description;
  std::string_view data;
};

/// The bytes of a container file whose data is the concatenation of `parts`.
std::string pack(const Format& format, std::string_view description, std::span<const std::string_view> parts);

/// Validates the bytes of a container file and returns views into them. Throws FileError, with a message that calls the
/// file "it".
Contents unpack(const Format& format, std::string_view file);

/// Reads a whole container file. Throws FileError first, as `unpack` would, if its header is invalid, and also if it
/// would take more than half of the host's memory.
std::string read_framed(const Format& format, const InputFile& file);

/// The error for a corrupt container file.
FileError damaged(std::string_view reason);

inline constexpr uint64_t empty_checksum = 0xcbf29ce484222325;

/// The 64-bit FNV-1a hash of `bytes`, after the bytes whose hash is `hash`.
uint64_t checksum(std::string_view bytes, uint64_t hash = empty_checksum);

}  // namespace isokern::io
