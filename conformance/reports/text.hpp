// Escapes arbitrary bytes, such as a driver's messages, for JSON, a terminal, XML and HTML.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace isokern::conformance {

/// Bytes that are not UTF-8 become `\xNN`, and all else stays.
std::string as_utf8(std::string_view text);

/// Escapes text for a terminal: control characters other than newline, and bytes that are not UTF-8, become `\xNN`.
std::string printable(std::string_view text);

/// Like printable, for one line: a newline becomes `\x0a`.
std::string printable_line(std::string_view text);

/// Escapes text for the content of an XML or HTML element: like printable, but tabs stay and markup characters become
/// entities.
std::string markup(std::string_view text);

/// Escapes text for the quoted value of an XML or HTML attribute.
std::string attribute(std::string_view text);

/// Rows of equal length as lines for a terminal, with the cells printable and their columns aligned.
std::string in_columns(const std::vector<std::vector<std::string>>& rows);

/// A count with its noun: "1 case", "2 cases".
std::string counted(size_t count, std::string_view noun);

}  // namespace isokern::conformance
