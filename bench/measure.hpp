// Times isokern and its fastest rival on one workload.
#pragma once

#include "bench/workloads.hpp"

namespace isokern::bench {

/// A workload and its best baseline, compiled, tuned and checked.
class Contest {
 public:
  /// The seconds that one launch takes with isokern and with the baseline. With no rival, `native` is 0.
  struct Sample {
    double ours;
    double native;
  };

  // A batch lasts about this many seconds, so that waiting for the device once is a negligible part of it. A sweep has
  // too many calls for long ones.
  static constexpr double long_batch = 0.02;
  static constexpr double short_batch = 0.005;

  /// Throws Error if an entrant cannot run, or gives a wrong result.
  explicit Contest(const Match& match, double batch_seconds = long_batch);

  /// Times a batch of isokern's launches and one of the baseline's back to back, so that both meet the same state of
  /// the machine.
  Sample sample();

  [[nodiscard]] std::string baseline() const { return native_.entrant != nullptr ? native_.entrant->name : ""; }
  /// The time of isokern's first call, which includes compiling.
  [[nodiscard]] double first_seconds() const { return ours_.first_seconds; }

 private:
  struct Timed {
    const Entrant* entrant;
    int64_t batch;
    double first_seconds = 0;

    [[nodiscard]] double seconds() const;
    [[nodiscard]] double settled_seconds() const;
  };

  static Timed admit(const Entrant& entrant, double batch_seconds);

  Timed ours_;
  Timed native_ = {};
  bool ours_first_ = true;
};

}  // namespace isokern::bench
