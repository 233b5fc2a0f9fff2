// What a benchmark run has measured, and the reports that are made of it.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace isokern::bench {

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
  /// The rate as text: "3058 GB/s", or "40.5 TFLOP/s" for a workload that is bound by arithmetic.
  [[nodiscard]] std::string rate() const;
};

struct MeasuredDevice {
  std::string id;
  std::string description;
  double copy_rate = 0;  // GB/s
};

struct Results {
  std::vector<MeasuredDevice> devices;
  std::vector<Result> all;
};

/// The result of a workload on a device, or null if there is none.
const Result* find_result(const std::vector<Result>& results, const std::string& device, const std::string& workload);

/// Parses the text that `isokern bench --json` wrote. Throws FileError, with a message that calls the file "it".
std::vector<Result> parse_results(const std::string& json);

/// A line for each result that has changed by more than the noise, and a last one that counts them.
std::vector<std::string> describe_changes(const std::vector<Result>& before, const std::vector<Result>& now);

/// The results and `changes` as one HTML page with no external resource.
std::string to_html(const Results& results, const std::vector<std::string>& changes);

}  // namespace isokern::bench
