// Scans, for the algorithms that are built on them.
#pragma once

#include "core/runtime/launch_list.hpp"
#include "kernels/algorithms/members.hpp"

namespace isokern::detail {

enum class ScanKernel : uint8_t {
  serial,   // an item scans a tile
  running,  // the same with no local array, which needs suits_running_scan
  groups,   // a group scans a tile
  /// A group scans a tile, and waits for the totals of earlier groups, so the input is read only once. That needs a
  /// device on which a group that has started keeps running.
  look_back
};

/// How to scan. Every choice gives the same bits, and by default the best is taken.
struct ScanMethod {
  std::optional<Tiling> tiling = {};
  std::optional<ScanKernel> kernel = {};  // of the fitted tiling
};

/// Scans an untracked formula, and gives an array for each member.
std::vector<ViewPtr> scan_members(const FormulaPtr& input, const Combiner& combiner, const ScanRequest& request,
                                  ScanMethod method = {});

/// Adds the launches that scan `lines`, which is (outer, length, inner), along its middle axis into `output`.
void scan_by_groups(LaunchList& launches, const Formula& lines, const Combiner& combiner, const ScanRequest& request,
                    const MemberArrays& output, bool prefers_look_back);

bool suits_running_scan(const Combiner& combiner);
/// As scan_by_groups.
void scan_running(LaunchList& launches, const Formula& lines, const Combiner& combiner, const ScanRequest& request,
                  const MemberArrays& output);

/// Adds the launches for the running sums of `counts`, which has rank 1, to those of another algorithm.
Array<uint64_t> running_sums(LaunchList& launches, const Array<uint32_t>& counts, Location where);

}  // namespace isokern::detail
