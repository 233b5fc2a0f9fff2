// Compares a run with a baseline, and puts the changes into words.
#include <fmt/format.h>
#include <algorithm>
#include <map>
#include <unordered_map>

#include "conformance/reports/reports.hpp"
#include "conformance/reports/tally.hpp"
#include "conformance/reports/text.hpp"

namespace isokern::conformance {
namespace {

using Kind = Verdict::Kind;

/// Compares two strings as they would be after a trip through JSON, which holds only UTF-8, since a baseline has made
/// that trip.
bool same(std::string_view a, std::string_view b) { return as_utf8(a) == as_utf8(b); }

/// For each device of `now`, its match in `before`, or null.
std::vector<const DeviceResults*> match_devices(const std::vector<DeviceResults>& before,
                                                const std::vector<DeviceResults>& now) {
  if (before.size() == 1 && now.size() == 1) return {before.data()};
  std::vector<const DeviceResults*> matches(now.size());
  std::vector<bool> taken(before.size());
  for (const bool any_name : {false, true}) {
    for (size_t n = 0; n < now.size(); ++n) {
      for (size_t b = 0; b < before.size() && !matches[n]; ++b) {
        if (taken[b] || !same(before[b].id, now[n].id) || !(any_name || same(before[b].name, now[n].name))) continue;
        matches[n] = &before[b];
        taken[b] = true;
      }
    }
  }
  return matches;
}

std::string describe(const DeviceResults& device) {
  return as_utf8(fmt::format("{} ({}, {})", device.id, device.name, device.driver));
}

/// Verdicts in order, from a pass to a failure that takes the process with it.
int severity(const Verdict& verdict) {
  if (verdict.kind != Kind::failed) return verdict.kind == Kind::inexact ? 1 : 0;
  return verdict.symptom == symptom::crashes || verdict.symptom == symptom::hangs ? 3 : 2;
}

bool is_worse(const CaseResult& before, const CaseResult& now) {
  // A case that fails in a fifth of its runs fails three times in a row less than once in a hundred.
  const bool was_rare = before.is_flaky() && 5 * (before.runs - before.passed_runs) <= before.runs;
  return severity(now.verdict) > severity(before.verdict) || (was_rare && now.runs >= 3 && !now.is_flaky());
}

void compare_capabilities(const Capabilities& before, const DeviceResults& device, Changes& changes) {
  for (const auto& [name, has] : device.capabilities.features) {
    if (!has && before.features.contains(name) && before.features.at(name))
      changes.losses.push_back(fmt::format("{} has lost {}", device.id, name));
  }
  for (const auto& [name, limit] : device.capabilities.limits) {
    // Many drivers derive the largest allocation from the memory that is free.
    const int64_t leeway = name == "max_allocation_bytes" ? limit : 0;
    if (const auto old = before.limits.find(name); old != before.limits.end() && old->second - leeway > limit)
      changes.losses.push_back(fmt::format("{}: {} has fallen from {} to {}", device.id, name, old->second, limit));
  }
}

void compare_devices(const DeviceResults& earlier, const DeviceResults& device, Changes& changes) {
  compare_capabilities(earlier.capabilities, device, changes);
  std::unordered_map<std::string, const CaseResult*> known;
  for (const CaseResult& result : earlier.cases) known[as_utf8(result.name)] = &result;

  Changes::Match match{describe(earlier), describe(device)};
  for (const CaseResult& result : device.cases) {
    const auto found = known.find(as_utf8(result.name));
    const Kind before = found == known.end() ? Kind::skipped : found->second->verdict.kind;
    const Kind now = result.verdict.kind;
    const auto add_to = [&](std::vector<Change>& list) {
      list.push_back({device.id, result.name, before, result.verdict, result.is_expected});
    };
    if (before == Kind::skipped) {
      if (now == Kind::failed || now == Kind::inexact) add_to(changes.new_faults);
    } else if (now == Kind::skipped) {
      add_to(changes.now_skipped);
    } else {
      ++match.cases;
      if (is_worse(*found->second, result)) {
        add_to(changes.broke);
      } else if (now != before) {
        add_to(changes.fixed);
      } else if (now != Kind::passed) {
        ++changes.same_faults;
      }
    }
  }
  changes.matches.push_back(match);
}

constexpr size_t most_fuzz_lines = 10;

std::string lines_of(const ChangeList& list) {
  std::string text = fmt::format("{} ({}):\n", list.title, list.changes->size());
  std::map<std::string, size_t> fuzzed;
  for (const Change& change : *list.changes) {
    if (change.name.starts_with("fuzz/") && ++fuzzed[change.device] > most_fuzz_lines) continue;
    const std::string_view why = gist(change.now);
    text += printable_line(fmt::format("  {} {}: {} -> {}{}{}", change.device, change.name, name_of_before(change),
                                       name_of(change.now.kind), why.empty() ? "" : ": ", why));
    text += '\n';
  }
  for (const auto& [device, count] : fuzzed) {
    if (count <= most_fuzz_lines) continue;
    text += fmt::format("  {} fuzz: {} more, which --html lists\n", printable_line(device), count - most_fuzz_lines);
  }
  return text;
}

}  // namespace

Changes compare_runs(const Results& baseline, const Results& now) {
  const std::vector<const DeviceResults*> matches = match_devices(baseline.devices, now.devices);
  Changes changes;
  for (size_t k = 0; k < matches.size(); ++k) {
    if (matches[k]) {
      compare_devices(*matches[k], now.devices[k], changes);
    } else {
      changes.only_now.push_back(describe(now.devices[k]));
      const Tally tally = tally_of(now.devices[k]);
      changes.unmatched_failures += tally.failed - tally.expected;
    }
  }
  for (const DeviceResults& device : baseline.devices) {
    if (std::count(matches.begin(), matches.end(), &device) > 0) continue;
    changes.only_before.push_back(describe(device));
    const auto chooses = [](const std::string& option) { return option.starts_with("--device"); };
    if (std::ranges::none_of(now.options, chooses)) changes.losses.push_back(device.id + " is gone");
  }
  return changes;
}

std::vector<std::string> objections(const Changes& changes) {
  std::vector<std::string> found = changes.losses;
  const auto add = [&](auto count, std::string_view noun, std::string_view rest) {
    if (count > 0) found.push_back(fmt::format("{} {}", counted(static_cast<size_t>(count), noun), rest));
  };
  const auto is_new_failure = [](const Change& change) {
    return change.now.kind == Kind::failed && !change.is_expected;
  };
  add(std::ranges::count(changes.broke, false, &Change::is_expected), "case", "broke");
  add(std::ranges::count_if(changes.new_faults, is_new_failure), "case", "failed that the baseline did not run");
  add(changes.unmatched_failures, "case", "failed on a device that the baseline lacks");
  add(changes.now_skipped.size(), "case", "now skipped");
  const auto has_compared = [](const Changes::Match& match) { return match.cases > 0; };
  if (changes.matches.empty()) {
    found.emplace_back("no device matches the baseline");
  } else if (found.empty() && std::ranges::none_of(changes.matches, has_compared)) {
    found.emplace_back("no case ran both in the baseline and now");
  }
  return found;
}

std::vector<ChangeList> lists_of(const Changes& changes) {
  std::vector<ChangeList> lists{{"Broke", &changes.broke},
                                {"Faults in cases that the baseline did not run", &changes.new_faults},
                                {"Ran before, now skipped", &changes.now_skipped},
                                {"Fixed", &changes.fixed}};
  std::erase_if(lists, [](const ChangeList& list) { return list.changes->empty(); });
  return lists;
}

std::string headline(const Changes& changes) {
  if (changes.matches.empty()) {
    return "No device matches the baseline, so nothing was compared. To compare devices whose ids differ, give each "
           "run one --device.";
  }
  size_t compared = 0, left_out = changes.only_now.size();
  for (const Changes::Match& match : changes.matches) {
    compared += match.cases;
    if (match.cases == 0) ++left_out;
  }
  std::string text = "No case ran both in the baseline and now";
  if (compared > 0 && left_out == 0 && changes.only_before.empty() && changes.losses.empty() &&
      lists_of(changes).empty()) {
    text = fmt::format("Nothing changed in {}", counted(compared, "case"));
  } else if (compared > 0) {
    text = fmt::format("{} compared: {} broke, {} fixed", counted(compared, "case"), changes.broke.size(),
                       changes.fixed.size());
  }
  const auto add = [&](size_t count, std::string_view noun, std::string_view rest) {
    if (count > 0) text += fmt::format("; {} {}", counted(count, noun), rest);
  };
  add(changes.same_faults, "fault", "as before");
  add(changes.new_faults.size(), "fault", "in cases not run before");
  add(changes.now_skipped.size(), "case", "now skipped");
  if (!changes.losses.empty())
    text += fmt::format("; {} lost", changes.losses.size() == 1 ? "a capability" : "capabilities");
  add(left_out + changes.only_before.size(), "device", "not compared");
  return text + '.';
}

std::vector<std::string> device_notes(const Changes& changes) {
  std::vector<std::string> notes;
  notes.reserve(changes.matches.size() + changes.only_now.size() + changes.only_before.size());
  for (const Changes::Match& match : changes.matches) {
    notes.push_back(fmt::format("{}{}: {} in common", match.now,
                                match.before == match.now ? "" : ", was " + match.before,
                                counted(match.cases, "case")));
  }
  for (const std::string& device : changes.only_now) notes.push_back(device + ": not in the baseline");
  for (const std::string& device : changes.only_before) notes.push_back(device + ": only in the baseline");
  notes.insert(notes.end(), changes.losses.begin(), changes.losses.end());
  return notes;
}

std::string_view name_of_before(const Change& change) {
  return change.before == Verdict::Kind::skipped ? "not run" : name_of(change.before);
}

std::string to_text(const Changes& changes) {
  std::string text = "Since the baseline:\n";
  for (const std::string& note : device_notes(changes)) text += fmt::format("  {}\n", printable_line(note));
  for (const ChangeList& list : lists_of(changes)) text += lines_of(list);
  return text + headline(changes) + '\n';
}

}  // namespace isokern::conformance
