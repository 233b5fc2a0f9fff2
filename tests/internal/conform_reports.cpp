#include <limits>

#include "cli/commands.hpp"
#include "conformance/reports/expected.hpp"
#include "conformance/reports/reports.hpp"
#include "conformance/reports/runs.hpp"
#include "conformance/reports/text.hpp"
#include "tests/support.hpp"

namespace conform_reports_tests {

namespace {

using namespace isokern::conformance;
using namespace std::string_literals;
using test::has;
using Kind = Verdict::Kind;

// Users keep files like this one. Never change it: add another for a new format.
constexpr std::string_view format_1 = R"({
  "format": 1, "kind": "isokern-conform", "version": "0.1.0",
  "devices": [
    {"id": "opencl:0", "name": "Card", "driver": "1.0", "seconds": 2.5, "cases": [
      {"name": "memory/copy", "verdict": "passed", "seconds": 0.25},
      {"name": "index/linear/rank2/padded", "verdict": "failed", "seconds": 1,
       "symptom": "writes nothing", "detail": "expected 1\ngot 0", "report": "out/1"},
      {"name": "floats/f32", "verdict": "inexact", "seconds": 0.5, "symptom": "flushes subnormals"},
      {"name": "floats/f64", "verdict": "skipped", "seconds": 0, "detail": "needs fp64"}]}]})";

const std::string hostile = "<script>a</script>\"'&amp;]]>{}\x1b[2J\r\0\xff\xc2\x9b\xef\xbf\xbf \xc3\xa9"s;

Results hostile_results() {
  Results results{hostile, {{hostile, hostile, hostile}}};
  for (const Kind kind : {Kind::passed, Kind::failed, Kind::inexact, Kind::skipped}) {
    const std::string name = hostile + std::to_string(static_cast<int>(kind));
    results.devices[0].cases.push_back({name, {kind, hostile, hostile}, 0, hostile});
  }
  results.devices[0].cases.push_back({"index/linear/rank1/<script>\xff"});
  return results;
}

DeviceResults one_case(const std::string& id, const std::string& name, Kind kind, const std::string& test = "a/b") {
  return {id, name, "1.0", 0, {{test, {kind}}}};
}

Changes between(Kind before, Kind now) {
  return compare_runs({"1", {one_case("cpu", "A", before)}}, {"1", {one_case("cpu", "A", now)}});
}

std::string edited(std::string_view from, std::string_view to) {
  std::string text(format_1);
  return text.replace(text.find(from), from.size(), to);
}

std::string refusal(std::string_view text) {
  return test::message_of<ik::FileError>([&] { from_json(text); });
}

bool in_order(const std::string& text, std::initializer_list<std::string_view> phrases) {
  size_t at = 0;
  for (const std::string_view phrase : phrases) at = text.find(phrase, at);
  return at != std::string::npos;
}

}  // namespace

TEST_CASE("format 1 of the results always opens") {
  const std::string text = GENERATE(std::string(format_1), to_json(from_json(format_1)),
                                    edited(R"("version")", R"("later": {"a": [1]}, "version")"),
                                    edited(R"("symptom")", R"("later": null, "symptom")"));
  const Results results = from_json(text);
  CHECK(results.version == "0.1.0");
  REQUIRE(results.devices.size() == 1);
  const DeviceResults& device = results.devices[0];
  CHECK(device.id == "opencl:0");
  CHECK(device.name == "Card");
  CHECK(device.driver == "1.0");
  CHECK(device.seconds == 2.5);
  REQUIRE(device.cases.size() == 4);
  CHECK(device.cases[0].verdict.kind == Kind::passed);
  CHECK(device.cases[0].seconds == 0.25);
  CHECK(device.cases[1].name == "index/linear/rank2/padded");
  CHECK(device.cases[1].verdict.kind == Kind::failed);
  CHECK(device.cases[1].verdict.symptom == "writes nothing");
  CHECK(device.cases[1].verdict.detail == "expected 1\ngot 0");
  CHECK(device.cases[1].report == "out/1");
  CHECK(device.cases[2].verdict.kind == Kind::inexact);
  CHECK(device.cases[3].verdict.kind == Kind::skipped);
}

TEST_CASE("results that are damaged, later or of another kind are refused") {
  CHECK(has(refusal(""), "empty"));
  for (size_t size = 1; size < format_1.size(); ++size) CHECK(has(refusal(format_1.substr(0, size)), "truncated"));
  CHECK(has(refusal("<html>"), "not JSON, at byte 1"));
  CHECK(has(refusal(std::string(format_1) + "\0}"s), "damaged"));
  CHECK(has(refusal(edited("Card", "\xff")), "damaged"));
  CHECK(has(refusal(edited("2.5", "1e999")), "out of range"));
  CHECK(has(refusal(R"({"format": 2, "kind": "isokern-conform"})"), "has format 2, but this isokern reads"));
  for (const char* format : {"0", "-1", "1.5", "\"1\"", "null"}) {
    CHECK(has(refusal(edited("\"format\": 1", "\"format\": "s + format)), ".format must be"));
  }
  const std::string deep = R"({"a": )" + std::string(100000, '[') + std::string(100000, ']') + R"(, "b": 1})";
  for (const char* other : {R"({"format": 1, "version": "0.1.0", "devices": [], "backends": []})",
                            R"({"context": {}, "benchmarks": []})", R"({"kind": 1})", "[]", "3", deep.c_str()}) {
    CHECK(has(refusal(other), "not the results of a conformance run"));
  }
  CHECK(has(refusal(edited("\"Card\"", "7")), ".devices[0].name must be a string, but is a number"));
  CHECK(has(refusal(edited("\"cases\"", "\"caves\"")), ".devices[0].cases must be an array, but is missing"));
  CHECK(has(refusal(edited("\"cases\": [", "\"cases\": [[],")), ".cases[0] must be an object, but is an array"));
  CHECK(has(refusal(edited("\"out/1\"", "null")), ".cases[1].report must be a string, but is null"));
  CHECK(has(refusal(edited("inexact", "\\u001b")), R"(inexact or skipped, but is "\x1b")"));
}

TEST_CASE("any results can be stored, and match themselves afterwards") {
  Results results = hostile_results();
  results.devices.push_back(one_case("cpu", "A", Kind::passed));
  results.devices[0].seconds = std::numeric_limits<double>::quiet_NaN();
  const Results stored = from_json(to_json(results));
  std::string expected = hostile;
  CHECK(stored.devices.at(0).driver == expected.replace(expected.find('\xff'), 1, "\\xff"));
  CHECK(has(to_text(compare_runs(stored, results)), "Nothing changed in 5 cases; 2 faults as before."));
  CHECK(from_json(to_json({})).devices.empty());
}

TEST_CASE("printable shows what a terminal would obey or mangle") {
  CHECK(printable("a\n\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80") == "a\n\xc3\xa9\xe2\x82\xac\xf0\x9f\x98\x80");
  CHECK(printable("\x1b\r\t\0\x7f"s) == R"(\x1b\x0d\x09\x00\x7f)");
  CHECK(printable("\xc2\x9b") == R"(\xc2\x9b)");                  // a control of two bytes
  CHECK(printable("\xc0\xaf") == R"(\xc0\xaf)");                  // overlong
  CHECK(printable("\xed\xa0\x80") == R"(\xed\xa0\x80)");          // a surrogate
  CHECK(printable("\xf4\x90\x80\x80") == R"(\xf4\x90\x80\x80)");  // past the last character
  CHECK(printable("\xe2\x82z\xe2") == R"(\xe2\x82z\xe2)");        // cut short
}

TEST_CASE("the command drops its own line from a message, and keeps the user's") {
  const auto shown = [](const std::string& message) { return ik::cli::without_line(ik::Error(message)); };
  for (const std::string file : {"cli/bench.cpp", "/my sources/cli/bench.cpp", "../my sources/cli/bench.cpp"})
    CHECK(shown(file + ":12: ik::device: unknown") == "ik::device: unknown");
  for (const char* whole : {"for cpu, the kernel launched at app.cpp:12: it failed", "cannot replay app.cpp: too short",
                            "/src/app.cpp: it is not a bundle", "interrupted"}) {
    CHECK(shown(whole) == whole);
  }
}

TEST_CASE("hostile strings stay text in every report") {
  const Results results = hostile_results();
  Results before = results;
  for (CaseResult& result : before.devices[0].cases) result.verdict = {};
  before.devices.push_back(one_case("other", hostile, Kind::passed));
  const Changes changes = compare_runs(before, results);
  for (const std::string& text : {to_table(results), to_text(changes)}) CHECK(printable(text) == text);
  for (const std::string& text : {to_junit(results), to_html(results, &changes)}) {
    CHECK(printable(text) == text);
    CHECK(has(text, R"(&lt;script&gt;a&lt;/script&gt;&quot;&#39;&amp;amp;]]&gt;{}\x1b[2J\x0d\x00\xff\xc2\x9b\xef)"));
    for (const char* raw : {"<script", "]]>", "\"'&"}) CHECK_FALSE(has(text, raw));
  }
}

TEST_CASE("every change of verdict since a baseline is classed") {
  const auto classes = [](Kind before) {
    std::string letters;
    for (const Kind now : {Kind::passed, Kind::inexact, Kind::failed, Kind::skipped}) {
      const Changes changes = between(before, now);
      letters += std::string(changes.broke.size(), 'B') + std::string(changes.fixed.size(), 'F') +
                 std::string(changes.now_skipped.size(), 'S') + std::string(changes.new_faults.size(), 'N') + ',';
      CHECK(has(to_text(changes), "Nothing changed") == (before == now && now != Kind::skipped));
    }
    return letters;
  };
  CHECK(classes(Kind::passed) == ",B,B,S,");
  CHECK(classes(Kind::inexact) == "F,,B,S,");
  CHECK(classes(Kind::failed) == "F,F,,S,");
  CHECK(classes(Kind::skipped) == ",N,N,,");
  CHECK(has(to_text(between(Kind::passed, Kind::failed)), "Broke (1):\n  cpu a/b: passed -> failed\n"));
}

TEST_CASE("a case that the new run lacks is no change, but a fault that the baseline lacks is") {
  const Results whole = from_json(format_1);
  Results filtered = whole;
  filtered.devices[0].cases.resize(1);
  CHECK(has(to_text(compare_runs(whole, filtered)), "Nothing changed in 1 case."));
  CHECK(has(to_text(compare_runs(filtered, whole)), "rank2/padded: not run -> failed: writes nothing"));

  for (int k = 0; k < 5000; ++k) filtered.devices[0].cases.push_back({"fuzz/" + std::to_string(k), {Kind::failed}});
  const Changes changes = compare_runs(whole, filtered);
  CHECK(changes.new_faults.size() == 5000);
  CHECK(has(to_text(changes), "fuzz: 4990 more"));
  CHECK(to_text(changes).size() < 1000);
  CHECK(has(to_html(filtered, &changes), "fuzz/4999"));
}

TEST_CASE("devices are matched with those of a baseline") {
  const Results before{"1", {one_case("opencl:0", "A", Kind::failed), one_case("opencl:0", "B", Kind::passed)}};
  const auto since = [&](const DeviceResults& device) { return compare_runs(before, {"1", {device}}); };
  CHECK(since(one_case("opencl:0", "B", Kind::inexact)).broke.size() == 1);
  CHECK(since(one_case("opencl:0", "renamed", Kind::inexact)).fixed.size() == 1);
  CHECK(in_order(to_text(since(one_case("cuda:0", "C", Kind::passed))),
                 {"cuda:0 (C, 1.0): not in the baseline", "only in the baseline", "No device matches"}));
  CHECK(has(to_text(since(one_case("opencl:0", "B", Kind::passed, "other"))), "No case ran both"));

  Results more = before;
  more.devices.push_back(one_case("cuda:0", "C", Kind::failed));
  CHECK(has(to_text(compare_runs(before, more)), "0 broke, 0 fixed; 1 fault as before; 1 device not compared."));

  const Changes single = compare_runs({"1", {before.devices[1]}}, {"1", {more.devices[2]}});
  CHECK(single.broke.at(0).device == "cuda:0");
  CHECK(has(to_text(single), "cuda:0 (C, 1.0), was opencl:0 (B, 1.0)"));
}

TEST_CASE("a gate objects to what is new, and to nothing else") {
  using Phrases = std::vector<std::string>;
  const Results stored = from_json(format_1);
  Results now = stored;
  now.devices[0].capabilities = {{{"fp64", false}}, {{"max_group_size", 256}}};
  now.devices[0].cases.push_back({"limits/new", {Kind::skipped}});
  CHECK(objections(compare_runs(stored, now)).empty());
  now.devices[0].cases[1].verdict.symptom = symptom::hangs;
  CHECK(objections(compare_runs(stored, now)) == Phrases{"1 case broke"});
  now.devices[0].cases[1].is_expected = true;
  CHECK(objections(compare_runs(stored, now)).empty());

  CHECK(objections(between(Kind::passed, Kind::inexact)) == Phrases{"1 case broke"});
  CHECK(objections(between(Kind::failed, Kind::skipped)) == Phrases{"1 case now skipped"});
  CHECK(objections(between(Kind::skipped, Kind::failed)) == Phrases{"1 case failed that the baseline did not run"});

  CHECK(objections(between(Kind::skipped, Kind::passed)) == Phrases{"no case ran both in the baseline and now"});

  Results flaky{"1", {one_case("cpu", "A", Kind::failed)}};
  Results steady = flaky;
  steady.devices[0].cases[0].runs = 3;
  flaky.devices[0].cases[0].runs = 10;
  flaky.devices[0].cases[0].passed_runs = 9;
  CHECK(objections(compare_runs(flaky, steady)) == Phrases{"1 case broke"});
  CHECK(objections(compare_runs(steady, flaky)).empty());

  Results able{"1", {one_case("cpu", "A", Kind::passed), one_case("cuda:0", "B", Kind::passed)}};
  able.devices[0].capabilities = {{{"fp64", true}}, {{"max_group_size", 1024}, {"max_allocation_bytes", 100}}};
  Results less{"1", {able.devices[0], one_case("hip:0", "C", Kind::failed)}};
  less.devices[0].capabilities = {{{"fp64", false}}, {{"max_group_size", 512}, {"max_allocation_bytes", 90}}};
  CHECK(objections(compare_runs(from_json(to_json(able)), less)) ==
        Phrases{"cpu has lost fp64", "cpu: max_group_size has fallen from 1024 to 512", "cuda:0 is gone",
                "1 case failed on a device that the baseline lacks"});
  CHECK(objections(compare_runs(able, {"1", {able.devices[0]}, {"--device=cpu"}})).empty());
  CHECK(objections(compare_runs(able, {"1", {less.devices[1]}, {"--device=hip"}})).back() ==
        "no device matches the baseline");
}

TEST_CASE("expected failures are read however they were saved") {
  const std::vector<std::string> names{"math/f32", "math/f64", "groups/a"};
  std::string wide = "\xff\xfe";
  for (const char c : std::string("math/f3?\r\nopencl groups/*\r\n")) wide += std::string{c, '\0'};
  const std::string text =
      GENERATE_COPY(as<std::string>(), "math/f32\nopencl:0 groups/a", wide,
                    "\xef\xbb\xbf# caf\xc3\xa9\r\r  'Math/f32'\t# why\rOpenCL,\xc2\xa0\"groups/*\"\r");
  const ExpectedFailures expected(text, names);
  CHECK(expected.names("cpu", "math/f32"));
  CHECK_FALSE(expected.names("cpu", "math/f64"));
  CHECK(expected.names("opencl:0", "groups/a"));
  CHECK_FALSE(expected.names("opencl:1", "groups/a"));
  const auto refusal = [&](const char* wrong) {
    return test::message_of<ik::FileError>([&] { ExpectedFailures(wrong, names); });
  };
  CHECK(has(refusal("\r\n\r\nmath/f32 is flaky"), "line 3: expected a glob"));
  CHECK(has(refusal("math"), "line 1: \"math\" matches no case"));
}

TEST_CASE("a merge keeps devices apart, and the worse of two results") {
  Results first{"1", {one_case("cpu", "A", Kind::failed)}};
  Results second{"1", {one_case("cpu", "A", Kind::passed), one_case("cpu", "B", Kind::passed)}};
  first.devices[0].capabilities = {{{"fp64", true}}, {{"max_group_size", 256}}};
  second.devices[0].capabilities = {{{"fp64", false}}, {{"max_group_size", 1024}}};
  const Merged merged = merge_runs({{"a", first}, {"b", second}});
  CHECK_FALSE(merged.results.devices.at(0).capabilities.features.at("fp64"));
  CHECK(merged.results.devices.at(0).capabilities.limits.at("max_group_size") == 256);
  CHECK(merged.gaps.empty());
  REQUIRE(merged.results.devices.size() == 2);
  REQUIRE(merged.results.devices[0].cases.size() == 1);
  CHECK(merged.results.devices[0].cases[0].verdict.kind == Kind::failed);
  first.shard = {1, 2};
  second.shard = {2, 2};
  CHECK(merge_runs({{"a", first}, {"b", second}}).gaps == std::vector<std::string>{"cpu (B, 1.0) lacks shard 1 of 2"});
  second.version = "2";
  CHECK(has(test::message_of<ik::FileError>([&] { merge_runs({{"a", first}, {"b", second}}); }), "run one release"));
}

TEST_CASE("JUnit has a suite for each device") {
  Results results = from_json(format_1);
  results.devices.push_back(one_case("cpu", "A", Kind::passed));
  CHECK(in_order(to_junit(results),
                 {R"(<testsuites name="isokern conform" tests="5" failures="1")",
                  R"(<testsuite name="opencl:0" tests="4" failures="1" errors="0" time="2.500" skipped="1">)",
                  R"(<testcase classname="opencl:0.memory" name="memory/copy" time="0.250"/>)",
                  "message=\"writes nothing\">expected 1\ngot 0\nreport: out/1</failure>",
                  "<system-out>inexact (legal there, but not exact): flushes subnormals",
                  R"(<skipped message="needs fp64"/>)", R"(<testsuite name="cpu" tests="1" failures="0")"}));
}

TEST_CASE("the closing table counts by group and device") {
  Results results = from_json(format_1);
  results.devices.push_back(one_case("cpu", "A", Kind::passed, "atomics/add"));
  CHECK(to_table(results) ==
        "group    opencl:0      cpu\n"
        "memory   1/1            -\n"
        "index    0/1 1F         -\n"
        "floats   0/2 1I 1S      -\n"
        "atomics   -            1/1\n"
        "total    1/4 1F 1I 1S  1/1\n"
        "passed/cases; F failed, I inexact, S skipped\n");
}

TEST_CASE("the page gives verdicts first, and needs nothing else") {
  const Results results = from_json(format_1);
  const Changes changes = between(Kind::passed, Kind::failed);
  const std::string page = to_html(results, &changes);
  CHECK(
      in_order(page, {"1 passed, 1 failed, 1 inexact, 1 skipped", "Breaks the vendor's specification", "writes nothing",
                      "got 0", "out/1", "Legal there, but not exact", "flushes subnormals", "Since the baseline", "a/b",
                      "By group and device", "Rank against layout", "<td>needs fp64</td><td>1</td>"}));
  for (const char* outside : {"<script", "<link", "src=", "href=", "url(", "@import"}) CHECK_FALSE(has(page, outside));
  CHECK_FALSE(has(to_html(results, nullptr), "baseline"));
  CHECK(has(to_html({"1", {one_case("cpu", "A", Kind::skipped)}}, nullptr), "nothing ran"));
}

TEST_CASE("the matrix has ranks in numeric order and the worst verdict in each cell") {
  DeviceResults device{"cpu", "A", "1.0"};
  device.cases = {{"index/linear/rank16/padded"},
                  {"index/linear/rank2/padded", {Kind::inexact}},
                  {"index/linear/rank2/padded/general", {Kind::failed}},
                  {"index/computed/rank2/padded"},
                  {"index/linear/rank16/flipped", {Kind::skipped}},
                  {"index/lopsided/general"},
                  {"index/linear/rank3x/padded"},
                  {"general"}};
  CHECK(in_order(to_html({"1", {device}}, nullptr),
                 {"<tr><th>rank</th><th>2</th><th>16</th></tr>",
                  R"(<th>padded</th><td class="failed" title="1 passed, 1 failed, 1 inexact">)", "class=\"passed\"",
                  R"(<th>flipped</th><td></td><td class="skipped")"}));
}

TEST_CASE("many failures with one symptom do not hide another") {
  DeviceResults device{"cpu", "A", "1.0"};
  for (int k = 0; k < 100; ++k) device.cases.push_back({"a/" + std::to_string(k), {Kind::failed, "writes nothing"}});
  device.cases.push_back({"b/last", {Kind::failed, "crashes"}});
  CHECK(in_order(to_html({"1", {device}}, nullptr), {"95 more", "a/99", "</div>", "open=", "b/last"}));
}

}  // namespace conform_reports_tests
