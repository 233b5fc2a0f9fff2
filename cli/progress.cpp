#include "cli/progress.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/trial.hpp"
#include "conformance/reports/reports.hpp"

namespace isokern::cli {
namespace {

/// Roughly how many small cases take as long as this one.
double cost_of(const conformance::Case& test) {
  if (!test.needs.compiler) return 1;
  return test.name.starts_with("sweeps/") ? 300 : test.name.starts_with("large/") ? 30 : 6;
}

template <class Duration>
double in_seconds(Duration time) {
  return std::chrono::duration<double>(time).count();
}

}  // namespace

Progress::Progress(const std::vector<conformance::Case>& planned, double fuzz_seconds)
    : planned_(planned.size()), fuzz_seconds_(fuzz_seconds) {
  for (const conformance::Case& test : planned) {
    ++groups_[conformance::CaseResult{test.name}.group()].planned;
    costs_[test.name] = cost_of(test);
  }
  if (fuzz_seconds > 0) groups_["fuzz"].planned = SIZE_MAX;
}

void Progress::add(const conformance::CaseResult& result, const std::string& output) {
  using enum conformance::Verdict::Kind;
  clear_status();
  Group& group = groups_[result.group()];
  group.tally.add(result);
  total_.add(result);
  if (const auto cost = costs_.extract(result.name)) {
    if (result.verdict.kind != skipped) cost_done_ += cost.mapped();
    last_planned_ = Clock::now();
  }
  if (result.verdict.kind == skipped) group.reasons.insert(result.verdict.detail);
  if (result.verdict.is_fault())
    say_verdict(result.name, {result.verdict.kind, symptom_of(result), result.verdict.detail});
  if (result.verdict.kind == passed && !output.empty()) say("  " + result.name + " printed:\n" + output);
  if (group.tally.total() == group.planned) end_group(result.group());
  show_status();
}

void Progress::finish() {
  clear_status();
  if (groups_.contains("fuzz")) end_group("fuzz");
}

void Progress::end_group(const std::string& name) {
  const Group group = groups_.extract(name).mapped();
  const Clock::time_point now = Clock::now();
  say(fmt::format("  {:<18} {} in {:.1f} s{}", name, group.tally.in_words(),
                  in_seconds(now - std::exchange(last_group_, now)),
                  group.reasons.empty() ? "" : fmt::format(" ({})", fmt::join(group.reasons, "; "))));
}

void Progress::show_status() const {
  if (!on_terminal_) return;
  double cost_left = 0;
  for (const auto& [name, cost] : costs_) cost_left += cost;
  const double left = in_seconds(last_planned_ - start_) * cost_left / std::max(cost_done_, 1.0) + fuzz_seconds_ -
                      in_seconds(Clock::now() - last_planned_);
  const auto seconds = static_cast<int64_t>(std::ceil(std::max(left, 0.0)));
  const std::string count = total_.total() > planned_ ? "" : fmt::format(" of {}", planned_);
  fmt::print(stderr, "  {}{} cases, {} failed; about {}:{:02} left", total_.total(), count, total_.failed, seconds / 60,
             seconds % 60);
}

void Progress::clear_status() const {
  if (on_terminal_) fmt::print(stderr, "\r\033[K");
}

}  // namespace isokern::cli
