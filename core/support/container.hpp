// The frame of every binary file of ours. Its words are 64-bit and little-endian:
// 8 bytes of magic, the version, the sizes of the description and of the data, those two, and FNV-1a of all before it.
#pragma once

#include <cstdint>
#include <isokern/error.hpp>
#include <span>
#include <string>
#include <string_view>

#include "core/support/file.hpp"

namespace isokern::io {

struct Format {
  std::string_view magic;
  uint64_t version;
  const char* not_one;  // the message for a file with another magic
};

/// A file of the right kind, in a version that this release does not know.
class OtherVersion : public FileError {
 public:
  using FileError::FileError;
};

struct Contents {
  std::string_view description;
  std::string_view data;
};

/// The data is the parts, one after another.
std::string pack(const Format& format, std::string_view description, std::span<const std::string_view> parts);

/// Views into `file`. Throws FileError, with a message that calls the file "it".
Contents unpack(const Format& format, std::string_view file);

/// The whole file, unless its first bytes show that `unpack` would refuse it. Throws as that does.
std::string read_framed(const Format& format, const InputFile& file);

FileError damaged(std::string_view reason);

/// FNV-1a.
uint64_t checksum(std::string_view bytes);

}  // namespace isokern::io
