#include "conformance/reports/text.hpp"

#include <fmt/format.h>

#include <array>
#include <bit>

namespace isokern::conformance {
namespace {

struct Character {
  char32_t code = 0;
  size_t bytes = 0;  // 0 if it is not UTF-8
};

Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto bytes = static_cast<size_t>(std::countl_one(lead));
  if (bytes == 0) return {lead, 1};
  if (bytes == 1 || bytes > 4 || bytes > text.size()) return {};
  char32_t code = lead & (0x7fU >> bytes);
  for (size_t k = 1; k < bytes; ++k) {
    const auto next = static_cast<unsigned char>(text[k]);
    if ((next & 0xc0U) != 0x80U) return {};
    code = code << 6 | (next & 0x3fU);
  }
  constexpr std::array<char32_t, 5> least{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < least[bytes] || code > 0x10ffff || surrogate) return {};
  return {code, bytes};
}

bool is_plain(char32_t code) {
  const bool control = code < 0x20 || (code >= 0x7f && code <= 0x9f);
  const bool reorders_what_follows = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool barred_from_xml = code == 0xfffe || code == 0xffff;
  return !control && !reorders_what_follows && !barred_from_xml;
}

std::string escape_unless(bool (*keep)(char32_t), std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const Character next = first_character(text);
    if (next.bytes > 0 && keep(next.code)) {
      out += text.substr(0, next.bytes);
      text.remove_prefix(next.bytes);
    } else {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[0]));
      text.remove_prefix(1);
    }
  }
  return out;
}

std::string with_entities(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    switch (letter) {
      case '&': out += "&amp;"; break;
      case '<': out += "&lt;"; break;
      case '>': out += "&gt;"; break;
      case '"': out += "&quot;"; break;
      case '\'': out += "&#39;"; break;
      default: out += letter;
    }
  }
  return out;
}

}  // namespace

std::string as_utf8(std::string_view text) {
  return escape_unless([](char32_t) { return true; }, text);
}

std::string printable(std::string_view text) {
  return escape_unless([](char32_t code) { return is_plain(code) || code == '\n'; }, text);
}

std::string printable_line(std::string_view text) { return escape_unless(is_plain, text); }

std::string markup(std::string_view text) {
  return with_entities(
      escape_unless([](char32_t code) { return is_plain(code) || code == '\n' || code == '\t'; }, text));
}

std::string attribute(std::string_view text) { return with_entities(printable_line(text)); }

std::string in_columns(const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(rows.at(0).size());
  for (const std::vector<std::string>& row : rows) {
    for (size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], printable_line(row[k]).size());
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (size_t k = 0; k < row.size(); ++k) line += fmt::format("{:{}}  ", printable_line(row[k]), widths[k]);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace isokern::conformance
