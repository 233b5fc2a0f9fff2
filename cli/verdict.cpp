#include "cli/verdict.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/settings.hpp"
#include "cli/trial.hpp"
#include "conformance/reports/tally.hpp"
#include "conformance/suite.hpp"

namespace isokern::cli {

std::vector<std::string> all_case_names() {
  std::vector<std::string> names{conformance::load_case};
  for (const conformance::Case& test : conformance::all_cases(true)) names.push_back(test.name);
  return names;
}

conformance::Results parse_run(const std::string& path, std::string_view text) {
  return path.ends_with(journal_suffix) ? conformance::from_journal(text) : conformance::from_json(text);
}

Reporter::Reporter(const VerdictOptions& options)
    : options_(options),
      baseline_(load(options.baseline, "a baseline",
                     [&](std::string_view text) { return parse_run(options.baseline, text); })),
      expected_(load(
          options.expected_failures, "the expected failures",
          [](std::string_view text) { return conformance::ExpectedFailures(text, all_case_names()); },
          conformance::ExpectedFailures::max_bytes)) {
  if (options.gate) keep_baseline(options.baseline, options.json);
  for (const std::string& path : {options.json, options.junit, options.html}) write_output(path, std::nullopt);
}

bool Reporter::expects(const std::string& device, const conformance::CaseResult& result) const {
  return expected_ && result.verdict.is_fault() && expected_->names(device, result.name);
}

std::optional<conformance::Changes> Reporter::changes_in(const conformance::Results& results) const {
  return baseline_ ? std::optional(compare_runs(*baseline_, results)) : std::nullopt;
}

void Reporter::save(const conformance::Results& results) const {
  const std::optional changes = changes_in(results);
  std::vector<std::string> problems;
  if (!results.is_complete) problems.emplace_back("the results are not complete");
  for (const std::string& news : options_.gate&& changes ? objections(*changes) : std::vector<std::string>())
    problems.push_back("gate: " + news);
  write_output(options_.json, to_json(results));
  write_output(options_.junit, to_junit(results, problems));
  write_output(options_.html, to_html(results, changes ? &*changes : nullptr, problems));
}

int Reporter::conclude(conformance::Results& results, const char* command, const char* advice_on_failures) const {
  conformance::Tally total;
  for (conformance::DeviceResults& device : results.devices) {
    for (conformance::CaseResult& result : device.cases) {
      result.is_expected = expects(device.id, result);
      total.add(result);
    }
  }
  fmt::print("\n{}\n", to_table(results));
  for (const conformance::DeviceResults& device : results.devices) {
    for (const std::string& note : workaround_notes(device)) say(device.id + ": " + note);
  }
  save(results);
  const std::optional changes = changes_in(results);
  if (changes) fmt::print("\n{}\n", to_text(*changes));
  for (const std::string& line : expected_ ? expected_->unexpected_passes(results) : std::vector<std::string>())
    say(line);
  const bool has_failed = total.failed > total.expected;
  if (has_failed && advice_on_failures != nullptr) say(advice_on_failures);
  say(fmt::format("{}: {}", command, total.in_words()));
  if (!options_.gate || !changes || !results.is_complete) return has_failed ? exit_fault : exit_ok;

  const std::vector<std::string> news = objections(*changes);
  say(news.empty() ? "gate: passed, since nothing is new" : fmt::format("gate: FAILED: {}", fmt::join(news, "; ")));
  return news.empty() ? exit_ok : exit_fault;
}

}  // namespace isokern::cli
