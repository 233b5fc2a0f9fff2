// What a benchmark run has measured, and the reports that are made of it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace isokern::bench {

/// Why a measurement cannot be trusted. The numbers are stored in the JSON.
enum class Doubt : uint8_t { none = 0, unsteady = 1, busy_cores = 2, wrong_clock = 3 };

std::string describe(Doubt doubt);

/// The best that a device has been seen to do. What a stored run lacks is 0.
struct Roofline {
  double bytes_per_second = 0;
  double launch_seconds = 0;
  double float_flops = 0;   // a second
  double double_flops = 0;  // likewise, or 0 without fp64
  Doubt doubt = Doubt::none;

  /// The least time that the work could take.
  [[nodiscard]] double seconds_for(double bytes, double flops, bool is_double) const;
  /// The figures as a phrase, such as "copies at 3058 GB/s, ...".
  [[nodiscard]] std::string in_words() const;
};

struct Result {
  std::string device;
  std::string workload;
  std::string baseline;                    // or, in a sweep, the call
  std::map<std::string, double> counters;  // as docs/command.md lists them

  /// A result with no counters yet, from a name such as "cpu/triad/linear/rank1".
  static Result named(const std::string& name);

  [[nodiscard]] bool has(const char* counter) const { return counters.contains(counter); }
  [[nodiscard]] double operator[](const char* counter) const { return counters.at(counter); }
  /// Half the interquartile range of the times, as a share of their median.
  [[nodiscard]] double spread() const { return ((*this)["us_p75"] - (*this)["us_p25"]) / 2 / (*this)["us"]; }
  [[nodiscard]] Doubt doubt() const { return has("doubt") ? static_cast<Doubt>((*this)["doubt"]) : Doubt::none; }
  /// What would bound the workload at the roofline: "memory", "arithmetic" or "launch". It must have a share.
  [[nodiscard]] const char* bound(const Roofline& roofline) const;
  /// The rate as text: "3058 GB/s", or "40.5 TFLOP/s" for a workload that is bound by arithmetic.
  [[nodiscard]] std::string rate() const;
};

struct MeasuredDevice {
  std::string id;
  std::string description;
  Roofline roofline = {};
};

struct Results {
  std::vector<MeasuredDevice> devices;
  std::vector<Result> all;
  std::vector<std::string> failures = {};  // a line for each workload that could not run, or was wrong
  std::optional<bool> is_quick = {};       // empty if a stored run does not say
  std::string sweep = {};                  // its seed, if the run was a sweep
};

/// The result of a workload on a device, or null if there is none.
const Result* find_result(const std::vector<Result>& results, const std::string& device, const std::string& workload);

/// Parses the text that `isokern bench --json` wrote. Throws FileError, with a message that calls the file "it".
Results parse_results(const std::string& json);

/// A line for each result that has changed by more than the noise, and a last one that counts them.
std::vector<std::string> describe_changes(const std::vector<Result>& before, const std::vector<Result>& now);

/// What a gate finds. It passes if both lists are empty.
struct Regressions {
  std::vector<std::string> slower;  // a line for each result that is gone, or has slowed beyond the threshold and noise
  std::vector<std::string> unjudged;  // a line for each reason why the gate cannot tell
};

/// `before` holds the results that this run should have too. `threshold` is a share of the earlier time.
Regressions find_regressions(const std::vector<Result>& before, const std::vector<Result>& now, double threshold);

/// Joins stored runs, with the file's name before each device's id.
Results side_by_side(const std::vector<std::pair<std::string, Results>>& files);

/// A row for each workload, and a column for each device: its rate, and that over the rate of the row's first. The
/// first row and column are headings.
std::vector<std::vector<std::string>> comparison(const Results& results);

/// The results and `changes` as one HTML page with no external resource.
std::string to_html(const Results& results, const std::vector<std::string>& changes);

}  // namespace isokern::bench
