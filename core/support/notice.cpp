#include "core/support/notice.hpp"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <set>

namespace isokern::detail {

void notice(const std::string& text) {
  static std::mutex mutex;
  static auto& said = *new std::set<std::string>;  // static destructors may still launch
  const std::scoped_lock lock(mutex);
  if (said.insert(text).second) std::fprintf(stderr, "isokern: %s\n", one_line(text).c_str());
}

std::string one_line(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

}  // namespace isokern::detail
