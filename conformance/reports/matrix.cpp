#include "conformance/reports/matrix.hpp"

#include <algorithm>
#include <charconv>

namespace isokern::conformance {
namespace {

std::vector<std::string_view> parts_of(std::string_view name) {
  std::vector<std::string_view> parts;
  for (size_t slash = name.find('/'); slash != std::string_view::npos; slash = name.find('/')) {
    parts.push_back(name.substr(0, slash));
    name.remove_prefix(slash + 1);
  }
  parts.push_back(name);
  return parts;
}

}  // namespace

IndexMatrix index_matrix(const DeviceResults& device) {
  constexpr std::string_view prefix = "rank";
  IndexMatrix matrix;
  for (const CaseResult& result : device.cases) {
    std::vector<std::string_view> parts = parts_of(result.name);
    if (parts.back() == "general") parts.pop_back();
    if (parts.size() != 4 || parts[0] != "index" || !parts[2].starts_with(prefix)) continue;
    unsigned rank = 0;
    const char* const end = parts[2].data() + parts[2].size();
    const auto [stop, error] = std::from_chars(parts[2].data() + prefix.size(), end, rank);
    if (error != std::errc() || stop != end) continue;

    const std::string layout(parts[3]);
    if (std::count(matrix.layouts.begin(), matrix.layouts.end(), layout) == 0) matrix.layouts.push_back(layout);
    matrix.ranks[rank][layout].add(result.verdict.kind);
  }
  return matrix;
}

}  // namespace isokern::conformance
