// Times isokern and its fastest rival on one workload, and finds out whether the times can be trusted.
#pragma once

#include "bench/results.hpp"
#include "bench/workloads.hpp"

namespace isokern::bench {

struct Method {
  int samples;
  /// The time of one batch of launches, which makes waiting for the device once a negligible part of it.
  double batch_seconds;
};

struct Measurement {
  // The seconds of one run in each sample. `native` is empty if there is no rival.
  std::vector<double> ours = {};
  std::vector<double> native = {};
  std::string baseline = {};
  double first_seconds = 0;  // of isokern's first call, which includes compiling
  Doubt doubt = Doubt::none;
  int attempts = 1;
};

/// Checks the entrants' results, and times isokern and the fastest rival in turn. A measurement that is in doubt is
/// made again, up to three times in all. Throws Error if an entrant cannot run, or gives a wrong result.
Measurement measure(const Match& match, const Method& method);

/// The value below which lies `share` of the values.
double quantile(std::vector<double> values, double share);

/// Whether the times scatter too much for their median to mean anything.
bool is_unsteady(const std::vector<double>& times);

/// Whether a time between two events fits the host's time for the same work, which includes waiting for it.
bool is_plausible(double on_device, double on_host);

}  // namespace isokern::bench
