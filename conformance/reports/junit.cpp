// The results of a conformance run as JUnit XML.
#include <fmt/format.h>

#include "conformance/reports/reports.hpp"
#include "conformance/reports/tally.hpp"
#include "conformance/reports/text.hpp"

namespace isokern::conformance {
namespace {

std::string counts(size_t tests, size_t failures, double seconds) {
  return fmt::format(R"(tests="{}" failures="{}" errors="0" time="{:.3f}")", tests, failures, seconds);
}

std::string outcome(const CaseResult& result) {
  const Verdict& verdict = result.verdict;
  const std::string body = markup(verdict.detail + (result.report.empty() ? "" : "\nreport: " + result.report));
  switch (verdict.kind) {
    case Verdict::Kind::failed:
      if (result.is_expected) return fmt::format(R"(<skipped message="{}"/>)", attribute(symptom_of(result)));
      return fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", result.is_flaky() ? "flaky" : "failed",
                         attribute(symptom_of(result)), body);
    case Verdict::Kind::inexact:
      return fmt::format("<system-out>inexact (legal there, but not exact): {}\n{}</system-out>",
                         markup(verdict.symptom), body);
    case Verdict::Kind::skipped: return fmt::format(R"(<skipped message="{}"/>)", attribute(verdict.detail));
    case Verdict::Kind::passed: break;
  }
  return "";
}

std::string test_case(const DeviceResults& device, const CaseResult& result) {
  // Viewers tell cases apart by class and name, not by suite, so the class holds the device.
  const std::string start =
      fmt::format(R"(    <testcase classname="{}.{}" name="{}" time="{:.3f}")", attribute(device.id),
                  attribute(result.group()), attribute(result.name), result.seconds);
  const std::string inside = outcome(result);
  return inside.empty() ? start + "/>\n" : fmt::format("{}>\n      {}\n    </testcase>\n", start, inside);
}

std::string property(std::string_view name, std::string_view value) {
  return fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", name, attribute(value));
}

}  // namespace

std::string to_junit(const Results& results, const std::vector<std::string>& problems) {
  std::string suites;
  size_t tests = 0, failures = 0;
  double seconds = 0;
  std::vector<DeviceResults> devices = results.devices;
  if (!problems.empty()) devices.push_back({"run", "all", "all"});
  for (const std::string& problem : problems)
    devices.back().cases.push_back({"run/" + problem, {Verdict::Kind::failed, problem}});
  for (const DeviceResults& device : devices) {
    const Tally tally = tally_of(device);
    tests += tally.total();
    failures += tally.failed - tally.expected;
    seconds += device.seconds;
    suites += fmt::format("  <testsuite name=\"{}\" {} skipped=\"{}\">\n", attribute(device.id),
                          counts(tally.total(), tally.failed - tally.expected, device.seconds),
                          tally.skipped + tally.expected);
    suites += fmt::format("    <properties>\n{}{}{}    </properties>\n", property("device", device.name),
                          property("driver", device.driver), property("isokern", results.version));
    for (const CaseResult& result : device.cases) suites += test_case(device, result);
    suites += "  </testsuite>\n";
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"isokern conform\" {}>\n{}</testsuites>\n",
      counts(tests, failures, seconds), suites);
}

}  // namespace isokern::conformance
