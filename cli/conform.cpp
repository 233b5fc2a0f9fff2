#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "cli/commands.hpp"
#include "conformance/suite.hpp"

namespace isokern::cli {
namespace {

using conformance::Case;
using Kind = conformance::Verdict::Kind;

struct Tally {
  int passed = 0;
  int failed = 0;
  int skipped = 0;

  void add(Kind kind) { ++(kind == Kind::passed ? passed : kind == Kind::failed ? failed : skipped); }
  [[nodiscard]] std::string text() const {
    return fmt::format("{} passed, {} failed, {} skipped", passed, failed, skipped);
  }
};

std::string group_of(const Case& test) { return test.name.substr(0, test.name.find('/')); }

void run_on(const Device& device, const std::vector<Case>& cases, Tally& total) {
  fmt::print("{}: {} ({})\n", device.id(), device.name(), device.info().driver);
  for (auto test = cases.begin(); test != cases.end();) {
    const std::string group = group_of(*test);
    const auto start = std::chrono::steady_clock::now();
    Tally tally;
    for (; test != cases.end() && group_of(*test) == group; ++test) {
      std::fflush(stdout);
      const conformance::Verdict verdict = conformance::run(*test, device);
      tally.add(verdict.kind);
      total.add(verdict.kind);
      if (verdict.kind == Kind::passed) continue;
      fmt::print("  {} {}: {}\n", verdict.kind == Kind::failed ? "FAILED" : "skipped", test->name, verdict.detail);
    }
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    fmt::print("  {:<18} {} in {:.1f} s\n", group, tally.text(), elapsed.count());
  }
}

}  // namespace

int run_conform(const Selection& selection) {
  std::vector<Case> cases = conformance::all_cases();
  std::vector<std::string> names(cases.size());
  std::ranges::transform(cases, names.begin(), &Case::name);
  if (selection.only_lists(names)) return exit_ok;
  std::erase_if(cases, [&](const Case& test) { return !selection.matches(test.name); });

  Tally total;
  for (const Device& device : selection.devices()) run_on(device, cases, total);
  fmt::print("conform: {}\n", total.text());
  return total.failed == 0 ? exit_ok : exit_fault;
}

}  // namespace isokern::cli
