#pragma once

#include <vector>

#include "core/compiler/analysis/access_patterns.hpp"
#include "core/compiler/schedule/size_classes.hpp"
#include "core/device/overlaps.hpp"
#include "core/device/view.hpp"
#include "core/ir/layout_key.hpp"
#include "core/ir/target.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

/// Splits a launch's shapes, strides and addresses into a layout key, which selects the variant, and shape arguments,
/// which are passed at run time. This runs at every launch; reusing the object allocates nothing.
class Plan {
 public:
  /// Plans the launch with the layout key that the fastest code can be made for.
  void specialize(const Request& request);
  /// Plans the launch with the general layout key, which is the same for every launch of the kernel.
  void generalize(const Request& request);

  ir::LayoutKey layout;
  std::vector<int64_t> shape_args;
  Overlaps overlaps;

 private:
  void start(const Request& request);
  uint64_t find_affine(const Request& request);
  void order_axes(const Request& request);
  void collapse(const Request& request, uint64_t needed_axes);
  void add_pattern(const Request& request, size_t pattern);
  void add_shape_args(ir::PatternLayout& pattern, const View& view);

  /// For each access pattern, its stride along each launch axis; all 0 if it is not affine.
  std::vector<int64_t> affine_strides_;
  std::vector<int> order_;      // the launch axes, the slowest first
  std::vector<int> innermost_;  // for each collapsed axis, the last launch axis in it
  std::vector<Dimension> dimensions_;
};

}  // namespace isokern::detail
