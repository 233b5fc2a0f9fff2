// Finds whether a launch is a transpose, and over which axes its tiles reach.
#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "core/compiler/emit/shuffles.hpp"
#include "core/compiler/schedule/schedule.hpp"
#include "core/compiler/schedule/size_classes.hpp"

namespace isokern::detail {
namespace {

/// Tiles are 32 items or more on a side, and a shorter axis would leave most of each empty.
constexpr int64_t min_tiled_extent = 16;
/// The shortest row for a skinny transpose. A shorter one is still in a cache when the next reads the same lines.
constexpr int64_t min_skinny_row = 1024;

class TransposeFinder {
 public:
  TransposeFinder(const Request& request, std::span<const int64_t> shape_args, ir::LayoutKey& layout)
      : request_(request), shape_args_(shape_args), layout_(layout), last_(layout.last()) {}

  void run() {
    // A GPU has more ways to transpose two long axes, which need no runs.
    if (request_.has_threads()) find_tiled_axis();
    if (layout_.size.transposed_axis < 0 && !find_runs() && !request_.has_threads()) find_tiled_axis();
  }

 private:
  [[nodiscard]] int64_t extent(size_t axis) const {
    return shape_args_[ir::shape_arg::collapsed(request_.shape.rank(), axis)];
  }

  /// Chooses the transposed axis. It prefers a long axis to a skinny one, then one that is written, and then an inner
  /// one. Returns whether there is any.
  bool find_transposed_axis(bool takes_skinny) {
    std::tuple best{false, false, -1};
    for (size_t k = 0; k < layout_.patterns.size(); ++k) {
      const ir::PatternLayout& pattern = layout_.patterns[k];
      const auto axis = static_cast<size_t>(std::bit_width(pattern.unit_axes)) - 1;
      if (!pattern.is_affine || pattern.is_broadcast || axis >= last_) continue;
      const bool is_long = extent(axis) >= min_tiled_extent;
      if (!is_long && !takes_skinny) continue;
      const bool is_written = request_.kernel.arrays[request_.patterns.all[k].array].written;
      best = std::max(best, std::tuple(is_long, is_long && is_written, static_cast<int>(axis)));
    }
    std::tie(std::ignore, layout_.size.writes_transposed, layout_.size.transposed_axis) = best;
    return layout_.size.transposed_axis >= 0;
  }

  /// Describes a transpose whose tiles lie within two axes.
  void find_tiled_axis() {
    if (extent(last_) < min_tiled_extent || !find_transposed_axis(extent(last_) >= min_skinny_row)) return;
    const int64_t length = extent(static_cast<size_t>(layout_.size.transposed_axis));
    if (length < min_tiled_extent) {
      layout_.size.skinny_extent = static_cast<int>(length);
      return;
    }
    mark_transposed_arrays();
    find_continuing_axis();
  }

  [[nodiscard]] int64_t stride_of(size_t pattern, size_t axis) const {
    return shape_args_[layout_.patterns[pattern].stride_arg(static_cast<uint32_t>(axis))];
  }

  void mark_transposed_arrays() {
    for (size_t k = 0; k < layout_.patterns.size(); ++k) {
      const ir::PatternLayout& pattern = layout_.patterns[k];
      if (!pattern.is_affine || (pattern.unit_axes >> layout_.read_axis() & 1) == 0) continue;
      const int64_t stride = stride_of(k, layout_.write_axis());
      if (stride != 0 && stride != 1) layout_.arrays[request_.patterns.all[k].array].is_transposed = true;
    }
  }

  void find_continuing_axis() {
    const size_t along = layout_.write_axis();
    for (size_t k = 0; k < layout_.patterns.size(); ++k) {
      const bool is_written = request_.kernel.arrays[request_.patterns.all[k].array].written;
      if (!layout_.patterns[k].is_affine || stride_of(k, along) != 1 || !is_written) continue;
      for (size_t axis = 0; axis <= last_ && layout_.size.continuing_axis < 0; ++axis) {
        if (axis != layout_.read_axis() && stride_of(k, axis) == extent(along))
          layout_.size.continuing_axis = static_cast<int>(axis);
      }
    }
  }

  [[nodiscard]] int64_t length_of(const ir::AxisRun& run) const {
    int64_t length = 1;
    for (const size_t axis : run.all()) length *= extent(axis);
    return length;
  }

  /// Adds an axis to the read run, along which the transposed arrays continue, or to the write run, along which all
  /// others do. Returns whether there is one.
  bool extend(ir::AxisRun& run) {
    const ir::SizeClass& size = layout_.size;
    const bool is_read = &run == &size.read_run;
    const size_t inner = run.axes[run.count - 1];
    const auto continues = [&](size_t axis) {
      for (size_t k = 0; k < layout_.patterns.size(); ++k) {
        if (layout_.arrays[request_.patterns.all[k].array].is_transposed != is_read) continue;
        if (layout_.patterns[k].is_affine ? stride_of(k, axis) != stride_of(k, inner) * extent(inner) : is_read)
          return false;
      }
      // The items of a line of the write run must have consecutive numbers, and need no coordinate within it.
      return is_read || (axis + 1 == inner && layout_.axes[axis] == ir::LayoutKey::merged &&
                         layout_.axes[inner] == ir::LayoutKey::merged);
    };
    for (size_t axis = 0; axis <= last_ && run.count < ir::AxisRun::max_axes; ++axis) {
      const bool is_taken =
          std::ranges::count(size.read_run.all(), axis) + std::ranges::count(size.write_run.all(), axis) > 0;
      if (is_taken || !continues(axis)) continue;
      run.axes[run.count++] = static_cast<uint8_t>(axis);
      return true;
    }
    return false;
  }

  /// Whether a CPU reads long rows at a stride so short that it is compiled in, and needs only shuffles.
  [[nodiscard]] bool deinterleaves() const {
    const auto is_interleaved = [&](const ir::PatternLayout& pattern) {
      return pattern.is_affine && std::cmp_equal(pattern.known_axis, last_) && pattern.known_stride > 1 &&
             pattern.unit_axes != 0;
    };
    return !request_.has_threads() && extent(last_) >= 2 * min_tiled_extent &&
           std::ranges::any_of(layout_.patterns, is_interleaved);
  }

  /// Describes a transpose whose tiles reach over several axes where those are short. Returns false if its
  /// runs would be too short for vectors, or for a GPU's tiles.
  bool find_runs() {
    constexpr int64_t ample_length = 256;
    const int64_t min_written = request_.has_threads() ? ir::warp_size : 6;
    const int64_t min_read = request_.has_threads() ? min_tiled_extent : 4;
    ir::SizeClass& size = layout_.size;
    if (deinterleaves() || !find_transposed_axis(true)) return false;
    mark_transposed_arrays();
    const auto grows = [&](ir::AxisRun& run) { return length_of(run) < ample_length && extend(run); };
    const bool interleaves = layout_.read_axis() + 1 == last_ && extent(last_) <= ir::max_shuffled_step;
    // Both runs may want the same axis. The shorter gets it, or else the write run.
    for (const bool is_fair : {true, false}) {
      size.write_run = {{static_cast<uint8_t>(layout_.write_axis())}, 1};
      size.read_run = {{static_cast<uint8_t>(layout_.read_axis())}, 1};
      for (bool goes_on = !size.writes_transposed; goes_on;) {
        const bool is_read_first = is_fair && length_of(size.read_run) < length_of(size.write_run);
        goes_on = (is_read_first && grows(size.read_run)) || grows(size.write_run) || grows(size.read_run);
      }
      if (interleaves || length_of(size.write_run) < min_written || length_of(size.read_run) < min_read) continue;
      size.read_lanes =
          static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::min<int64_t>(length_of(size.read_run), 64))));
      return true;
    }
    if (request_.has_threads() && size.read_run.count == 1 && length_of(size.write_run) >= min_skinny_row) {
      size.skinny_extent = static_cast<int>(extent(layout_.read_axis()));
      return true;
    }
    size = {.large = true};
    for (ir::ArrayLayout& array : layout_.arrays) array.is_transposed = false;
    return false;
  }

  const Request& request_;
  std::span<const int64_t> shape_args_;
  ir::LayoutKey& layout_;
  size_t last_;
};

}  // namespace

void classify_transpose(const Request& request, std::span<const int64_t> shape_args, ir::LayoutKey& layout) {
  TransposeFinder(request, shape_args, layout).run();
}

}  // namespace isokern::detail
