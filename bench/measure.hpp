#pragma once

#include "bench/baselines/baseline.hpp"
#include "bench/workloads.hpp"

namespace isokern::bench {

/// A workload and its baseline on one device, compiled, tuned and checked.
class Contest {
 public:
  /// Seconds for one launch of each.
  struct Sample {
    double ours;
    double native;
  };

  /// Throws Error if either cannot run, or gives a wrong result.
  Contest(const Workload& workload, const Device& device, Baseline& baseline, bool quick);

  /// Times a batch of each, one right after the other, so that both meet the same state of the machine.
  Sample sample();

  [[nodiscard]] double bytes() const { return 4.0 * workload_.arrays_moved * static_cast<double>(arrays_.out.size()); }

 private:
  double time(const Submit& submit, int64_t times) const;
  double settle_and_time(const Submit& submit) const;
  void check(const Submit& submit, const char* who) const;

  const Workload& workload_;
  Device device_;
  Arrays arrays_;
  Submit ours_;
  Submit native_;
  int64_t batch_ = 1;
  bool ours_first_ = true;
};

}  // namespace isokern::bench
