#pragma once

#include <nlohmann/json.hpp>

#include "core/support/container.hpp"

namespace isokern::io {

inline constexpr int max_description_depth = 16;

/// Throws FileError if it nests too deeply, and else what the JSON parser throws.
inline nlohmann::json parse_description(const Contents& contents) {
  // The parser's own callback would make it quadratic in the length of a list.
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
