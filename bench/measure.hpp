#pragma once

#include "bench/workloads.hpp"

namespace isokern::bench {

/// A workload and its best baseline, compiled, tuned and checked.
class Contest {
 public:
  /// Seconds for one launch of each.
  struct Sample {
    double ours;
    double native;
  };

  /// The match has a rival. Throws Error if an entrant cannot run, or gives a wrong result.
  explicit Contest(const Match& match);

  /// Times a batch of each, one right after the other, so that both meet the same state of the machine.
  Sample sample();

  [[nodiscard]] const std::string& baseline() const { return native_.entrant->name; }

 private:
  struct Timed {
    const Entrant* entrant;
    int64_t batch;

    [[nodiscard]] double seconds() const;
    [[nodiscard]] double settled_seconds() const;
  };

  static Timed admit(const Entrant& entrant);

  Timed ours_;
  Timed native_ = {};
  bool ours_first_ = true;
};

}  // namespace isokern::bench
