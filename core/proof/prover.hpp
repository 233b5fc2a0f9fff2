// What the numbers of a launch prove about its accesses, before anything runs.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>

#include "core/compiler/expand/expand.hpp"
#include "core/proof/outline.hpp"
#include "core/trace/recording.hpp"

namespace isokern::proof {

/// What a launch does with one of its arrays.
struct Footprint {
  bool reads = false;
  /// What it writes lies between these row-major positions, which are included. If nothing, `first` is the greater.
  int64_t first = 0;
  int64_t last = -1;
  bool fills = false;  // it surely writes every element
};

struct Proof {
  /// Empty if no subscript needs a check.
  ir::Guards guards;
  std::vector<Footprint> footprints;  // by array
  /// The host numbers that it rests on, by position.
  std::vector<std::pair<uint32_t, uint64_t>> scalars;
  /// The shapes, strides and overlaps that it rests on.
  std::vector<int64_t> geometry;

  [[nodiscard]] bool holds_for(std::span<const uint64_t> values) const {
    return std::ranges::all_of(scalars, [&](const auto& entry) { return values[entry.first] == entry.second; });
  }
};

/// Proves the launches of one kernel, and remembers the latest proofs.
class Prover {
 public:
  /// `traced` has had its collectives expanded.
  explicit Prover(ir::Kernel traced);

  /// The kernel that guards refer to.
  [[nodiscard]] const ir::Kernel& kernel() const { return outline_.kernel; }

  /// Throws KernelError if an index is sure to be out of range, or two items are sure to race.
  std::shared_ptr<const Proof> prove(const Shape& shape, const detail::Recording& recording);
  /// For a launch that has opted out: it needs no check, and may write any element of what it writes.
  [[nodiscard]] const std::shared_ptr<const Proof>& trust() const { return trusting_; }
  /// The guards that serve every launch.
  [[nodiscard]] ir::Guards check_everything() const;

 private:
  Outline outline_;
  std::shared_ptr<const Proof> trusting_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Proof>> recent_;  // the latest first
};

}  // namespace isokern::proof
