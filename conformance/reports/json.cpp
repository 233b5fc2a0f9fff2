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
  if (!result.verdict.digest.empty()) entry["digest"] = as_utf8(result.verdict.digest);
  if (result.runs > 1) entry.update({{"runs", result.runs}, {"passed_runs", result.passed_runs}});
  if (!result.known_fault.empty()) entry["known_fault"] = as_utf8(result.known_fault);
  if (result.is_expected) entry["expected"] = true;
  return entry;
}

Written write_device(const DeviceResults& device) {
  Written entry{{"id", as_utf8(device.id)},
                {"name", as_utf8(device.name)},
                {"driver", as_utf8(device.driver)},
                {"seconds", stored_seconds(device.seconds)}};
  if (!device.build.empty()) entry["build"] = as_utf8(device.build);
  for (const auto& [name, has] : device.capabilities.features) entry["features"][name] = has;
  for (const auto& [name, limit] : device.capabilities.limits) entry["limits"][name] = limit;
  if (device.workarounds) {
    entry["workarounds"] = Written::array();
    for (const WorkaroundUse& use : *device.workarounds) {
      Written& item = entry["workarounds"].emplace_back(Written{{"name", use.name}});
      if (use.is_needed) item["needed"] = *use.is_needed;
    }
  }
  entry["cases"] = Written::array();
  for (const CaseResult& result : device.cases) entry["cases"].push_back(write_case(result));
  return entry;
}

Written write_results(const Results& results) {
  Written top{{"format", json_format},
              {"kind", json_kind},
              {"version", as_utf8(results.version)},
              {"options", Written::array()},
              {"shard", results.shard.number},
              {"shards", results.shard.count},
              {"complete", results.is_complete},
              {"devices", Written::array()}};
  for (const std::string& option : results.options) top["options"].push_back(as_utf8(option));
  for (const DeviceResults& device : results.devices) top["devices"].push_back(write_device(device));
  return top;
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
  [[nodiscard]] bool has(const char* key) const { return value_->contains(key); }
  [[nodiscard]] std::string optional_text(const char* key) const { return has(key) ? text(key) : ""; }
  [[nodiscard]] bool flag(const char* key) const { return get(key, "a boolean").get<bool>(); }
  [[nodiscard]] double number(const char* key) const { return get(key, "a number").get<double>(); }

  [[nodiscard]] int64_t integer(const char* key, int64_t least, int64_t most) const {
    const double value = number(key);
    if (value < static_cast<double>(least) || value > static_cast<double>(most) || value != std::floor(value))
      reject(key, fmt::format("an integer from {} to {}", least, most), fmt::format("{}", value));
    return static_cast<int64_t>(value);
  }
  /// A count that is `least` if the key is missing.
  [[nodiscard]] int count(const char* key, int least, int most = INT32_MAX) const {
    return has(key) ? static_cast<int>(integer(key, least, most)) : least;
  }

  [[nodiscard]] std::vector<std::string> optional_texts(const char* key) const {
    if (!has(key)) return {};
    const Parsed& items = get(key, "an array");
    if (!std::all_of(items.begin(), items.end(), [](const Parsed& item) { return item.is_string(); }))
      reject(key, "an array of strings", "another array");
    return items.get<std::vector<std::string>>();
  }

  /// Calls `visit(object, name)` for each member of the object at `key`, if there is one.
  template <class Visit>
  void for_members(const char* key, Visit visit) const {
    if (!has(key)) return;
    const Object inner(get(key, "an object"), path_ + '.' + key);
    for (const auto& member : inner.value_->items()) visit(inner, member.key().c_str());
  }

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
  result.verdict.digest = entry.optional_text("digest");
  result.runs = entry.count("runs", 1);
  result.passed_runs = entry.count("passed_runs", 0, result.runs - 1);
  result.known_fault = entry.optional_text("known_fault");
  result.is_expected = entry.has("expected") && entry.flag("expected");
  return result;
}

DeviceResults read_device(const Object& entry) {
  DeviceResults device{entry.text("id"), entry.text("name"), entry.text("driver"), entry.number("seconds")};
  for (const Object& item : entry.objects("cases")) device.cases.push_back(read_case(item));
  entry.for_members("features",
                    [&](const Object& all, const char* name) { device.capabilities.features[name] = all.flag(name); });
  entry.for_members("limits", [&](const Object& all, const char* name) {
    device.capabilities.limits[name] = all.integer(name, 0, int64_t{1} << 62);
  });
  device.build = entry.optional_text("build");
  if (!entry.has("workarounds")) return device;
  device.workarounds.emplace();
  for (const Object& item : entry.objects("workarounds"))
    device.workarounds->push_back(
        {item.text("name"), item.has("needed") ? std::optional(item.flag("needed")) : std::nullopt});
  return device;
}

}  // namespace

std::string to_json(const Results& results) { return write_results(results).dump(2) + '\n'; }

Results from_json(std::string_view text) {
  const Parsed document = parse(text);
  if (!document.contains("kind") || document["kind"] != json_kind) {
    refuse(fmt::format(R"(not the results of a conformance run: the JSON lacks "kind": "{}")", json_kind));
  }
  const Object top(document, "");
  check_format(top);
  Results results{top.text("version")};
  for (const Object& entry : top.objects("devices")) results.devices.push_back(read_device(entry));
  results.options = top.optional_texts("options");
  results.shard.count = top.count("shards", 1, Shard::max_count);
  results.shard.number = top.count("shard", 1, results.shard.count);
  results.is_complete = !top.has("complete") || top.flag("complete");
  return results;
}

std::string journal_head(Results results) {
  results.is_complete = false;
  return write_results(results).dump() + '\n';
}

std::string journal_line(const DeviceResults& device, const CaseResult& result) {
  Written entry = write_case(result);
  entry.update({{"device", as_utf8(device.id)}, {"elapsed", stored_seconds(device.seconds)}});
  return entry.dump() + '\n';
}

Results from_journal(std::string_view text) {
  size_t end = text.find('\n');
  Results results = from_json(text.substr(0, end));
  while (end != std::string_view::npos) {
    text.remove_prefix(end + 1);
    end = text.find('\n');
    const Parsed line = Parsed::parse(text.substr(0, end), nullptr, false);
    if (line.is_discarded()) break;  // the run was killed while it wrote this line
    const Object entry(line, "a line");
    const auto device = std::ranges::find(results.devices, entry.text("device"), &DeviceResults::id);
    if (device == results.devices.end()) entry.reject("device", "a device of the first line", "another");
    device->cases.push_back(read_case(entry));
    device->seconds = entry.number("elapsed");
  }
  return results;
}

}  // namespace isokern::conformance
