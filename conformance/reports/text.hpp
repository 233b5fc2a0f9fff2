// Arbitrary bytes as text.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "conformance/verdict.hpp"

namespace isokern::conformance {

/// Bytes that are not UTF-8 become `\xNN`, and all else stays.
std::string as_utf8(std::string_view text);

/// Like printable, for one line: a newline becomes `\x0a`.
std::string printable_line(std::string_view text);

/// For the content of an XML or HTML element. Like printable, but tabs stay.
std::string markup(std::string_view text);

/// For the quoted value of an attribute.
std::string attribute(std::string_view text);

/// "1 case", "2 cases"
std::string counted(size_t count, std::string_view noun);

inline std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

inline std::string_view name_of(Verdict::Kind kind) { return Verdict::kind_names.at(static_cast<size_t>(kind)); }

/// The symptom, or else the first line of the detail.
inline std::string_view gist(const Verdict& verdict) {
  return verdict.symptom.empty() ? first_line(verdict.detail) : verdict.symptom;
}

}  // namespace isokern::conformance
