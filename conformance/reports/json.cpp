// Writes and reads the results of a conformance run as JSON. Baselines are kept for years, so a new key must be
// optional, and a change of meaning needs a new format number.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <isokern/error.hpp>
#include <nlohmann/json.hpp>

#include "conformance/reports/reports.hpp"
#include "conformance/reports/text.hpp"

namespace isokern::conformance {
namespace {

using Written = nlohmann::ordered_json;
using Parsed = nlohmann::json;  // the ordered type copies by recursion, which deep nesting would overflow

constexpr int json_format = 1;
constexpr const char* json_kind = "isokern-conform";

/// Rounds to microseconds. A value that is not finite becomes 0, since JSON has no infinity or NaN.
double stored_seconds(double seconds) { return std::isfinite(seconds) ? std::round(seconds * 1e6) / 1e6 : 0; }

Written write_case(const CaseResult& result) {
  Written entry{{"name", as_utf8(result.name)},
                {"verdict", std::string(name_of(result.verdict.kind))},
                {"seconds", stored_seconds(result.seconds)}};
  if (!result.verdict.symptom.empty()) entry["symptom"] = as_utf8(result.verdict.symptom);
  if (!result.verdict.detail.empty()) entry["detail"] = as_utf8(result.verdict.detail);
  if (!result.report.empty()) entry["report"] = as_utf8(result.report);
  return entry;
}

[[noreturn]] void refuse(std::string_view cause) {
  throw FileError(fmt::format("{}; use a file written by `isokern conform --json`", cause));
}

/// An object of the document, which knows its path for messages.
class Object {
 public:
  Object(const Parsed& value, std::string path) : value_(&value), path_(std::move(path)) {
    if (!value.is_object()) refuse(fmt::format("damaged: {} must be an object, but is {}", path_, describe(value)));
  }

  [[nodiscard]] std::string text(const char* key) const { return get(key, "a string").get<std::string>(); }
  [[nodiscard]] std::string optional_text(const char* key) const { return value_->contains(key) ? text(key) : ""; }
  [[nodiscard]] double number(const char* key) const { return get(key, "a number").get<double>(); }

  [[nodiscard]] std::vector<Object> objects(const char* key) const {
    std::vector<Object> found;
    for (const Parsed& item : get(key, "an array")) {
      found.emplace_back(item, fmt::format("{}.{}[{}]", path_, key, found.size()));
    }
    return found;
  }

  [[noreturn]] void reject(const char* key, std::string_view expected, std::string_view actual) const {
    refuse(fmt::format("damaged: {}.{} must be {}, but is {}", path_, key, expected, actual));
  }

 private:
  static std::string describe(const Parsed& value) {
    if (value.is_null()) return "null";
    return fmt::format("{} {}", value.is_structured() ? "an" : "a", value.type_name());
  }

  [[nodiscard]] const Parsed& get(const char* key, std::string_view type) const {
    const auto found = value_->find(key);
    const std::string actual = found == value_->end() ? "missing" : describe(*found);
    if (actual != type) reject(key, type, actual);
    return *found;
  }

  const Parsed* value_;
  std::string path_;
};

Parsed parse(std::string_view text) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) refuse("empty");
  // The parser would take a zero byte for the end.
  if (const size_t zero = text.find('\0'); zero != std::string_view::npos) {
    refuse(fmt::format("damaged, or not JSON, at byte {}", zero + 1));
  }
  try {
    return Parsed::parse(text);
  } catch (const Parsed::parse_error& error) {
    if (error.byte > text.size()) refuse(fmt::format("truncated: the JSON breaks off after byte {}", text.size()));
    refuse(fmt::format("damaged, or not JSON, at byte {}", error.byte));
  } catch (const Parsed::out_of_range&) {
    refuse("damaged: a number is out of range");
  }
}

void check_format(const Object& top) {
  const double format = top.number("format");
  if (format < 1 || format != std::floor(format)) top.reject("format", "a positive integer", fmt::format("{}", format));
  if (format > json_format) {
    throw FileError(fmt::format("has format {}, but this isokern reads formats up to {}; use a later isokern", format,
                                json_format));
  }
}

Verdict::Kind read_kind(const Object& entry) {
  const std::string word = entry.text("verdict");
  const auto& names = Verdict::kind_names;
  const auto* const found = std::find(names.begin(), names.end(), word);
  if (found == names.end()) {
    entry.reject("verdict", "passed, failed, inexact or skipped", '"' + printable_line(word.substr(0, 40)) + '"');
  }
  return static_cast<Verdict::Kind>(found - names.begin());
}

CaseResult read_case(const Object& entry) {
  CaseResult result{entry.text("name")};
  result.verdict.kind = read_kind(entry);
  result.verdict.symptom = entry.optional_text("symptom");
  result.verdict.detail = entry.optional_text("detail");
  result.seconds = entry.number("seconds");
  result.report = entry.optional_text("report");
  return result;
}

DeviceResults read_device(const Object& entry) {
  DeviceResults device{entry.text("id"), entry.text("name"), entry.text("driver"), entry.number("seconds")};
  for (const Object& item : entry.objects("cases")) device.cases.push_back(read_case(item));
  return device;
}

}  // namespace

std::string to_json(const Results& results) {
  Written top{{"format", json_format},
              {"kind", json_kind},
              {"version", as_utf8(results.version)},
              {"devices", Written::array()}};
  for (const DeviceResults& device : results.devices) {
    Written entry{{"id", as_utf8(device.id)},
                  {"name", as_utf8(device.name)},
                  {"driver", as_utf8(device.driver)},
                  {"seconds", stored_seconds(device.seconds)},
                  {"cases", Written::array()}};
    for (const CaseResult& result : device.cases) entry["cases"].push_back(write_case(result));
    top["devices"].push_back(std::move(entry));
  }
  return top.dump(2) + '\n';
}

Results from_json(std::string_view text) {
  const Parsed document = parse(text);
  if (!document.contains("kind") || document["kind"] != json_kind) {
    refuse(fmt::format(R"(not the results of a conformance run: the JSON lacks "kind": "{}")", json_kind));
  }
  const Object top(document, "");
  check_format(top);
  Results results{top.text("version")};
  for (const Object& entry : top.objects("devices")) results.devices.push_back(read_device(entry));
  return results;
}

}  // namespace isokern::conformance
