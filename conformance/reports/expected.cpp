#include "conformance/reports/expected.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <iterator>
#include <sstream>
#include <utility>

#include "conformance/reports/text.hpp"
#include "core/device/backend.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::conformance {
namespace {

/// The text with only line feeds for line ends, and spaces for all that no name or glob holds: quotes, separators, and
/// whatever is not ASCII. That covers byte order marks, and without its zero bytes UTF-16 is ASCII too.
std::string names_only(std::string_view text) {
  std::string plain;
  char last = 0;
  for (const char c : text) {
    if (c == '\0' || (std::exchange(last, c) == '\r' && c == '\n')) continue;
    const bool is_blank = c <= ' ' || c > '~' || std::string_view("\"',;").find(c) != std::string_view::npos;
    plain += c == '\r' || c == '\n' ? '\n' : is_blank ? ' ' : c;
  }
  return detail::lowercase(plain);
}

std::string device_named(const std::string& word) {
  const std::optional<detail::DeviceId> id = detail::parse_device_id(word);
  if (!id) return "";
  return id->driver->numbered ? fmt::format("{}:{}", id->driver->name, id->number) : id->driver->name;
}

}  // namespace

ExpectedFailures::ExpectedFailures(std::string_view text, const std::vector<std::string>& names) {
  std::istringstream all(names_only(text));
  int number = 0;
  for (std::string line; std::getline(all, line);) {
    ++number;
    std::istringstream uncommented(line.substr(0, line.find('#')));
    const std::vector<std::string> words(std::istream_iterator<std::string>(uncommented), {});
    if (words.empty()) continue;
    const Line entry{number, words.size() == 2 ? device_named(words[0]) : "", words.back()};
    if (words.size() > 1 && entry.device.empty()) {
      detail::fail<FileError>(
          "line {}: expected a glob, or a device and a glob, got \"{:.100}\"; a comment starts with #", number,
          fmt::to_string(fmt::join(words, " ")));
    }
    const auto is_named = [&](const std::string& name) { return entry.names(entry.device, name); };
    if (!entry.glob.starts_with("fuzz/") && std::ranges::none_of(names, is_named)) {
      detail::fail<FileError>("line {}: \"{:.100}\" matches no case; `isokern conform --full --list` shows the names",
                              number, entry.glob);
    }
    lines_.push_back(entry);
  }
}

bool ExpectedFailures::Line::names(const std::string& id, const std::string& test) const {
  return (device.empty() || device == id) && fnmatch(glob.c_str(), test.c_str(), 0) == 0;
}

bool ExpectedFailures::names(const std::string& device, const std::string& test) const {
  return std::ranges::any_of(lines_, [&](const Line& line) { return line.names(device, test); });
}

std::vector<std::string> ExpectedFailures::unexpected_passes(const Results& results) const {
  constexpr size_t most_named = 5;
  std::vector<std::string> surprises;
  for (const DeviceResults& device : results.devices) {
    for (const Line& line : lines_) {
      std::vector<std::string> passed;
      for (const CaseResult& result : device.cases) {
        if (result.verdict.kind == Verdict::Kind::passed && line.names(device.id, result.name))
          passed.push_back(result.name);
      }
      if (passed.size() > most_named) {
        passed[most_named - 1] = counted(passed.size() - most_named + 1, "more case");
        passed.resize(most_named);
      }
      if (!passed.empty())
        surprises.push_back(
            fmt::format("Unexpected pass on {}, line {}: {}", device.id, line.number, fmt::join(passed, ", ")));
    }
  }
  return surprises;
}

}  // namespace isokern::conformance
