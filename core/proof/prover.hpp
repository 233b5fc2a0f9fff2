// Static checks of a launch. From its shape, its arrays and its host numbers, the prover finds which subscripts need a
// bounds check and which elements are written, and refuses certain faults before anything runs.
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
  /// The launch writes only between these row-major positions, inclusive. If it writes nothing, `first` > `last`.
  int64_t first = 0;
  int64_t last = -1;
  bool fills = false;  // the launch is certain to write every element
};

/// What has been proved about a launch. It holds for any launch with the same `scalars` and `geometry`.
struct Proof {
  /// The bounds check of each subscript. Empty if that would change nothing in the code.
  ir::Guards guards;
  std::vector<Footprint> footprints;  // by array
  /// The host numbers that the proof depends on: the position of each among the scalars, and its bits.
  std::vector<std::pair<uint32_t, uint64_t>> scalars;
  /// The shapes, strides and overlaps that the proof depends on.
  std::vector<int64_t> geometry;

  [[nodiscard]] bool holds_for(std::span<const uint64_t> values) const {
    return std::ranges::all_of(scalars, [&](const auto& entry) { return values[entry.first] == entry.second; });
  }
};

/// Proves the launches of one kernel, and remembers the latest proofs.
class Prover {
 public:
  /// `traced` must have had its collectives expanded.
  explicit Prover(ir::Kernel traced);

  /// The kernel that guards refer to.
  [[nodiscard]] const ir::Kernel& kernel() const { return outline_.kernel; }

  /// Proves one launch. Throws KernelError if an index is certain to be out of range, or two items are certain to race.
  std::shared_ptr<const Proof> prove(const Shape& shape, const detail::Recording& recording);
  /// The proof for a launch that has opted out of checks: it has no guards, and any element of a written array may be
  /// written.
  [[nodiscard]] const std::shared_ptr<const Proof>& trust() const { return trusting_; }
  /// Guards that check every subscript, and so are valid for any launch.
  [[nodiscard]] ir::Guards check_everything() const;

 private:
  Outline outline_;
  std::shared_ptr<const Proof> trusting_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<const Proof>> recent_;  // the latest first
};

}  // namespace isokern::proof
