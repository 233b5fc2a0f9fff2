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

  /// Throws Error if an entrant cannot run, or gives a wrong result.
  explicit Contest(const Match& match);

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

  static Timed admit(const Entrant& entrant);

  Timed ours_;
  Timed native_ = {};
  bool ours_first_ = true;
};

}  // namespace isokern::bench
