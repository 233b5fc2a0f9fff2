// Parsing a container's description as JSON. This is separate from container.hpp because nlohmann is slow to compile.
#pragma once

#include <nlohmann/json.hpp>

#include "core/support/container.hpp"

namespace isokern::io {

inline constexpr int max_description_depth = 16;

/// Parses the description. Throws FileError if it nests too deeply; errors of the JSON parser pass through.
inline nlohmann::json parse_description(const Contents& contents) {
  // The depth is checked here because the parser's own callback takes time quadratic in the length of a list.
  int depth = 0;
  bool quoted = false;
  for (size_t k = 0; k < contents.description.size(); ++k) {
    const char c = contents.description[k];
    if (c == '\\') ++k;
    if (c == '"') quoted = !quoted;
    if (!quoted) depth += c == '[' || c == '{' ? 1 : c == ']' || c == '}' ? -1 : 0;
    if (depth > max_description_depth) throw damaged("its description nests more than 16 deep");
    if (depth < 0) break;
  }
  return nlohmann::json::parse(contents.description);
}

}  // namespace isokern::io
