#include "kernels/io/npy_header.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <charconv>
#include <optional>

#include "core/ir/types.hpp"
#include "core/support/fail.hpp"

namespace isokern::io {
namespace {

using detail::fail;
using detail::Type;

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t max_header_size = 1 << 20;
constexpr char host_order = std::endian::native == std::endian::little ? '<' : '>';

/// Returns the start of `text`, quoted and made printable, for an error message.
std::string excerpt(std::string_view text) {
  std::string shown(text.substr(0, 24));
  std::ranges::replace_if(
      shown, [](char c) { return c < ' ' || c > '~'; }, '?');
  return '"' + shown + '"';
}

/// Returns NumPy's code for a type, such as "f4".
std::string descriptor_of(Type type) {
  const char number = ir::is_signed(type) ? 'i' : ir::is_unsigned(type) ? 'u' : ir::is_complex(type) ? 'c' : 'f';
  return fmt::format("{}{}", type == Type::boolean ? 'b' : number, ir::bytes(type));
}

[[noreturn]] void refuse_type(std::string_view what) {
  fail<FileError>("expected an array of numbers, got {}; convert it in NumPy, with astype or field by field", what);
}

void read_type(std::string_view descr, NpyHeader& header) {
  std::string_view code = descr;
  if (code.find_first_of("<>|=") == 0) {
    header.swapped = (code[0] == '<' || code[0] == '>') && code[0] != host_order;
    code.remove_prefix(1);
  }
  for (const Type candidate : ir::element_types) {
    header.type = candidate;
    if (header.type != Type::bf16 && descriptor_of(header.type) == (code == "?" ? "b1" : code)) return;
  }
  const char* what = "an unknown type";
  if (code.starts_with('O')) what = "pickled Python objects";
  if (code.starts_with('V')) what = "raw bytes";
  if (code.find_first_of("USa") == 0) what = "strings";
  if (code.find_first_of("Mm") == 0) what = "dates or durations";
  if (code == "f12" || code == "f16" || code == "c24" || code == "c32") what = "long doubles";
  refuse_type(fmt::format("{} ({})", what, excerpt(descr)));
}

/// Reads the few Python literals that a header holds. None of them nests.
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) refuse(fmt::format("'{}'", token));
  }

  void expect_end() {
    skip_space();
    if (!rest_.empty()) refuse("only padding after '}'");
  }

  std::string_view string() {
    accept("u");  // Python 2
    const size_t end = rest_.find_first_of("'\"") == 0 ? rest_.find(rest_[0], 1) : std::string_view::npos;
    if (end == std::string_view::npos) refuse("a quoted string");
    const std::string_view text = rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) refuse("True or False");
    return false;
  }

  std::vector<int64_t> extents() {
    std::vector<int64_t> all;
    expect("(");
    while (!accept(")")) {
      if (all.size() == max_rank) refuse(fmt::format("at most {} extents", max_rank));
      all.push_back(extent());
      if (accept(",")) continue;
      expect(")");
      break;
    }
    return all;
  }

 private:
  int64_t extent() {
    int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc() || value < 0) refuse("an extent from 0 to 2^63 - 1");
    rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
    accept("L");  // Python 2
    return value;
  }

  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  [[noreturn]] void refuse(std::string_view expected) const {
    fail<FileError>("the header is damaged: expected {}, got {}; save the file again", expected,
                    rest_.empty() ? "its end" : excerpt(rest_));
  }

  std::string_view rest_;
};

Shape checked_shape(const std::vector<int64_t>& extents, Type type) {
  int64_t bytes = ir::bytes(type);
  for (const int64_t extent : extents) {
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(extent, 1), &bytes)) {
      fail<FileError>("the header is damaged: shape ({}) needs 2^63 bytes or more; save the file again",
                      fmt::join(extents, ", "));
    }
  }
  return extents;
}

NpyHeader parse_dictionary(Literals text) {
  NpyHeader header;
  std::optional<bool> fortran_order;
  std::optional<std::vector<int64_t>> extents;
  text.expect("{");
  while (!text.accept("}")) {
    const std::string_view key = text.string();
    text.expect(":");
    if (key == "descr" && header.type == Type::none) {
      if (text.accept("[") || text.accept("(") || text.accept("{")) refuse_type("a structured array");
      read_type(text.string(), header);
    } else if (key == "fortran_order" && !fortran_order) {
      fortran_order = text.boolean();
    } else if (key == "shape" && !extents) {
      extents = text.extents();
    } else {
      fail<FileError>("the header is damaged: the key {} is unknown or repeated; save the file again", excerpt(key));
    }
    if (text.accept(",")) continue;
    text.expect("}");
    break;
  }
  text.expect_end();
  if (header.type == Type::none || !fortran_order || !extents) {
    fail<FileError>("the header is damaged: it lacks '{}'; save the file again", !extents         ? "shape"
                                                                                 : !fortran_order ? "fortran_order"
                                                                                                  : "descr");
  }
  header.fortran_order = *fortran_order;
  header.shape = checked_shape(*extents, header.type);
  return header;
}

void require_magic(std::string_view start) {
  if (start.empty()) fail<FileError>("expected a .npy file, got an empty one; save it again");
  if (magic.starts_with(start.substr(0, magic.size()))) return;
  if (start.starts_with("PK"))
    fail<FileError>("expected a .npy file, got a zip archive such as an .npz; read it with load_npz");
  if (start.starts_with("\x1f\x8b")) fail<FileError>("expected a .npy file, got a gzip file; decompress it");
  fail<FileError>("expected a .npy file, got one that starts with {}; write it with numpy.save", excerpt(start));
}

void require_bytes(std::string_view start, size_t count) {
  if (start.size() < count)
    fail<FileError>("the file is truncated: it ends inside the header, at byte {}; copy it again", start.size());
}

/// Returns the offset of the dictionary, which follows the magic, the version, and a length of 2 or 4 bytes.
size_t dictionary_offset(std::string_view start) {
  require_magic(start);
  require_bytes(start, 8);
  const auto major = static_cast<uint8_t>(start[6]);
  const auto minor = static_cast<uint8_t>(start[7]);
  if (major < 1 || major > 3 || minor != 0)
    fail<FileError>("expected format version 1.0, 2.0 or 3.0, got {}.{}; save the file in one of these", major, minor);
  return major == 1 ? 10 : 12;
}

}  // namespace

size_t npy_header_size(std::string_view start) {
  const size_t offset = dictionary_offset(start);
  require_bytes(start, offset);
  size_t length = 0;
  for (size_t k = offset; k-- > 8;) length = length << 8 | static_cast<uint8_t>(start[k]);
  if (length > max_header_size - offset) {
    fail<FileError>("the header is damaged: expected at most {} bytes, but it claims {}; save the file again",
                    max_header_size - offset, length);
  }
  return offset + length;
}

NpyHeader parse_npy_header(std::string_view start) {
  const size_t size = npy_header_size(start);
  require_bytes(start, size);
  return parse_dictionary(Literals(start.substr(0, size).substr(dictionary_offset(start))));
}

std::string make_npy_header(Type type, const Shape& shape) {
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 ir::bytes(type) == 1 ? '|' : host_order, descriptor_of(type),
                                 fmt::join(shape.begin(), shape.end(), ", "), shape.rank() == 1 ? "," : "");
  // As NumPy does: leave room for the first extent to grow in place, and start the elements at a multiple of 64.
  if (shape.rank() > 0) text.append(21 - std::to_string(shape[0]).size(), ' ');
  text.append(64 - (10 + text.size() + 1) % 64, ' ') += '\n';
  const std::string version_and_length{1, 0, static_cast<char>(text.size() & 0xff),
                                       static_cast<char>(text.size() >> 8)};
  return std::string(magic) + version_and_length + text;
}

}  // namespace isokern::io
