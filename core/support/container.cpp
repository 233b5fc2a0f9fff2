#include "core/support/container.hpp"

#include "core/support/fail.hpp"
#include "core/support/process.hpp"

namespace isokern::io {
namespace {

constexpr size_t word = sizeof(uint64_t);
constexpr size_t head_bytes = 4 * word;

void append_word(std::string& bytes, uint64_t value) {
  for (size_t k = 0; k < word; ++k) bytes += static_cast<char>(value >> 8 * k);
}

uint64_t word_at(std::string_view bytes, size_t at) {
  uint64_t value = 0;
  for (size_t k = 0; k < word; ++k) value |= uint64_t{static_cast<uint8_t>(bytes[at + k])} << 8 * k;
  return value;
}

void check_head(const Format& format, std::string_view head, uint64_t file_bytes) {
  if (!head.starts_with(format.magic)) throw FileError(format.not_one);
  if (file_bytes < head_bytes + word) throw damaged("it ends too early");
  if (const uint64_t version = word_at(head, word); version != format.version) {
    throw OtherVersion(fmt::format("it has format {}, but isokern " ISOKERN_VERSION
                                   " reads only {}; use a later release",
                                   version, format.version));
  }
  const uint64_t body_bytes = file_bytes - head_bytes - word;
  const uint64_t description_bytes = word_at(head, 2 * word);
  if (description_bytes > body_bytes || word_at(head, 3 * word) != body_bytes - description_bytes)
    throw damaged("it does not have the length that it states");
}

}  // namespace

uint64_t checksum(std::string_view bytes, uint64_t hash) {
  for (const char byte : bytes) hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001b3;
  return hash;
}

FileError damaged(std::string_view reason) { return FileError{fmt::format("it is damaged: {:.200}", reason)}; }

std::string pack(const Format& format, std::string_view description, std::span<const std::string_view> parts) {
  size_t data_bytes = 0;
  for (const std::string_view part : parts) data_bytes += part.size();

  std::string file(format.magic);
  file.reserve(head_bytes + description.size() + data_bytes + word);
  for (const uint64_t value : {format.version, uint64_t{description.size()}, uint64_t{data_bytes}})
    append_word(file, value);
  file += description;
  for (const std::string_view part : parts) file += part;
  append_word(file, checksum(file));
  return file;
}

std::string read_framed(const Format& format, const InputFile& file) {
  check_head(format, file.start(head_bytes), file.size());
  if (file.size() > static_cast<uint64_t>(detail::host_memory_bytes() / 2))
    detail::fail<FileError>("it has {} bytes, which is more than half of this machine's memory", file.size());
  return file.start(file.size());
}

Contents unpack(const Format& format, std::string_view file) {
  check_head(format, file, file.size());
  const std::string_view body = file.substr(head_bytes, file.size() - head_bytes - word);
  const uint64_t description_bytes = word_at(file, 2 * word);
  if (word_at(file, file.size() - word) != checksum(file.substr(0, file.size() - word)))
    throw damaged("its checksum is wrong");
  return {body.substr(0, description_bytes), body.substr(description_bytes)};
}

}  // namespace isokern::io
