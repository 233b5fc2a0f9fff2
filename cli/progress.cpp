#include "cli/progress.hpp"

#include <fmt/format.h>

#include "cli/trial.hpp"

namespace isokern::cli {

void Progress::add(const conformance::CaseResult& result, const std::string& output) {
  using enum conformance::Verdict::Kind;
  if (result.group() != group_) end_group();
  clear_count();
  group_ = result.group();
  tally_.add(result.verdict.kind);
  last_ = Clock::now();
  if (result.verdict.kind == skipped) reasons_.insert(result.verdict.detail);
  if (!result.verdict.symptom.empty()) say_verdict(result.name, result.verdict);
  if (result.verdict.kind == passed && !output.empty()) say("  " + result.name + " printed:\n" + output);
  if (on_terminal_) fmt::print(stderr, "  {:<18} {}", group_, tally_.in_words());
}

void Progress::end_group() {
  clear_count();
  if (!group_.empty()) {
    say(fmt::format("  {:<18} {} in {:.1f} s{}", group_, tally_.in_words(),
                    std::chrono::duration<double>(last_ - start_).count(),
                    reasons_.empty() ? "" : fmt::format(" ({})", fmt::join(reasons_, "; "))));
  }
  reasons_.clear();
  tally_ = {};
  start_ = last_;
}

void Progress::clear_count() const {
  if (on_terminal_) fmt::print(stderr, "\r\033[K");
}

}  // namespace isokern::cli
