#include "core/compiler/schedule/size_classes.hpp"

#include <algorithm>
#include <bit>

#include "core/compiler/schedule/schedule.hpp"

namespace isokern::detail {
namespace {

constexpr int64_t max_small_items = 1 << 12;
constexpr int64_t max_short_row = 15;
/// A size above that of the last-level cache of most processors.
constexpr int64_t cache_bytes = int64_t{64} << 20;
/// The shortest row for non-temporal stores, since the cache lines at the ends of a row get plain ones.
constexpr int64_t min_long_row_bytes = 1024;

class Classifier {
 public:
  Classifier(const Request& request, std::span<int64_t> shape_args, ir::LayoutKey& layout)
      : request_(request), shape_args_(shape_args), layout_(layout), last_(layout.last()) {}

  void run() {
    // Even a few items with loops or functions are worth a CPU's whole vectors.
    if (!is_large(request_)) {
      const bool is_heavy =
          request_.patterns.has_loops || request_.shape.size() * request_.kernel.size() > 2 * max_small_items;
      if (request_.has_threads() || request_.kernel.group_size > 0 || find_private_arrays()) return;
      if (is_heavy) find_short_row();
      return;
    }
    layout_.size.large = true;
    if (find_private_arrays()) return;
    classify_transpose(request_, shape_args_, layout_);
    find_main_output();
    if (request_.has_threads()) {
      for (size_t axis = 0; axis <= last_; ++axis)
        layout_.size.long_axes |= uint64_t{extent(axis) >= ir::warp_size} << axis;
      if (layout_.size.main_output >= 0 && layout_.size.is_long(last_))
        find_alike(static_cast<size_t>(layout_.size.main_output));
    } else {
      find_short_row();
      layout_.size.exceeds_caches =
          layout_.size.main_output >= 0 && exceeds_caches(static_cast<size_t>(layout_.size.main_output));
    }
  }

 private:
  [[nodiscard]] int64_t extent(size_t axis) const {
    return shape_args_[ir::shape_arg::collapsed(request_.shape.rank(), axis)];
  }
  [[nodiscard]] int size_of(size_t array) const { return ir::bytes(request_.kernel.arrays[array].type); }
  [[nodiscard]] uintptr_t first_element(size_t array) const {
    return request_.address(array) / static_cast<uintptr_t>(size_of(array));
  }
  /// Whether offsets count whole elements from an address that is a multiple of their size.
  [[nodiscard]] bool is_plain(size_t array) const {
    return request_.kernel.arrays[array].parts == 1 && request_.recording.arrays[array].view->unit == size_of(array) &&
           request_.address(array) % static_cast<uintptr_t>(size_of(array)) == 0;
  }
  [[nodiscard]] bool runs_along_rows(const ir::PatternLayout& pattern) const {
    return pattern.is_affine && (pattern.unit_axes >> last_ & 1) != 0;
  }

  void find_short_row() {
    if (last_ > 0 && extent(last_) <= max_short_row) layout_.size.short_row = static_cast<int>(extent(last_));
  }

  /// Chooses the arrays whose atomics are privatised: those so small that clearing and flushing a copy costs less than
  /// the atomics that it takes. Returns whether there are any.
  bool find_private_arrays() {
    constexpr int64_t max_bytes = 32 << 10;
    constexpr int64_t min_items_per_slot = 4;  // in each group
    constexpr int64_t min_groups = 64;
    constexpr int64_t ample_groups = 4096;
    const ir::Target& target = request_.target;
    if (request_.has_threads() &&
        (!target.has_large_groups || target.workarounds.has(ir::Workaround::conditional_barriers)))
      return false;
    const int64_t items = request_.shape.size();
    // An item with a loop is likely to make many atomics, and too long to share a thread unless there are plenty.
    const int64_t atomics_each = request_.patterns.has_loops ? 16 : 1;
    int64_t slots = 0;
    int64_t bytes = 0;
    for (size_t array = 0; array < layout_.arrays.size(); ++array) {
      const View& view = *request_.recording.arrays[array].view;
      if (!request_.patterns.is_accumulator[array] || layout_.arrays[array].aliased || !view.contiguous()) continue;
      const auto own =
          static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(std::max<int64_t>(view.shape.size(), 16))));
      // A CPU's small launch adds floats in the order of its items.
      const bool is_exact = !request_.has_threads() && ir::is_integer(request_.kernel.arrays[array].type);
      if (!is_exact && !layout_.size.large) continue;
      const int64_t max_slots = items * atomics_each / min_items_per_slot / (is_exact ? 2 : min_groups);
      if (slots + own > max_slots || bytes + own * view.item_size > max_bytes) continue;
      layout_.arrays[array].private_slots = static_cast<int>(own);
      slots += own;
      bytes += own * view.item_size;
    }
    if (slots == 0) return false;

    int& each = layout_.size.private_items = 1;
    int& replicas = layout_.size.private_replicas = 1;
    if (!request_.has_threads()) return true;
    const auto atomics_in_group = [&] { return int64_t{each} * ir::large_group_size * atomics_each; };
    while (atomics_in_group() < min_items_per_slot * slots ||
           (each < 64 && items / each / ir::large_group_size > ample_groups))
      each *= 4;
    while (replicas < ir::max_subgroup && 2 * bytes * replicas <= max_bytes / 2 &&
           2 * slots * replicas * min_items_per_slot <= atomics_in_group())
      replicas *= 2;
    return true;
  }

  void find_main_output() {
    const int main_output = request_.patterns.first_stored;
    if (main_output < 0 || layout_.size.transposed_axis >= 0 || !is_plain(static_cast<size_t>(main_output))) return;
    layout_.size.main_output = main_output;
    shape_args_[ir::shape_arg::misalignment] =
        static_cast<int64_t>(first_element(static_cast<size_t>(main_output)) % ir::line_bytes);
  }

  [[nodiscard]] const ir::PatternLayout& first_pattern(size_t array) const {
    return layout_.patterns[request_.patterns.first_of(array)];
  }

  /// Whether the offset of every access to the array is the item's number.
  [[nodiscard]] bool is_in_item_order(size_t array) const {
    const ir::PatternLayout& pattern = first_pattern(array);
    if (!pattern.is_affine || std::ranges::count(request_.patterns.all, array, &ir::AccessPattern::array) > 1)
      return false;
    int64_t stride = 1;
    for (size_t axis = last_ + 1; axis-- > 0; stride *= extent(axis)) {
      if (extent(axis) > 1 && shape_args_[pattern.stride_arg(static_cast<uint32_t>(axis))] != stride) return false;
    }
    return true;
  }

  [[nodiscard]] bool exceeds_caches(size_t main_output) const {
    if (request_.shape.size() < cache_bytes / size_of(main_output)) return false;
    const int64_t least_items = min_long_row_bytes / size_of(main_output);
    if (layout_.size.short_row == 0) return extent(last_) >= least_items;
    return extent(last_ - 1) >= least_items && is_in_item_order(main_output) &&
           request_.address(main_output) % ir::wide_bytes == 0;
  }

  /// Sets ArrayLayout::is_aligned_alike of each array.
  void find_alike(size_t main_output) {
    const std::vector<ir::AccessPattern>& patterns = request_.patterns.all;
    const ir::PatternLayout& model = first_pattern(main_output);
    if (model.aligned || !runs_along_rows(model)) return;
    for (size_t array = 0; array < layout_.arrays.size(); ++array) layout_.arrays[array].is_aligned_alike = true;
    for (size_t k = 0; k < patterns.size(); ++k) {
      const size_t array = patterns[k].array;
      const ir::PatternLayout& pattern = layout_.patterns[k];
      const auto width = static_cast<uint64_t>(ir::wide_bytes / std::max(size_of(array), size_of(main_output)));
      const auto agree = [&](auto a, auto b) {
        return (static_cast<uint64_t>(a) - static_cast<uint64_t>(b)) % width == 0;
      };
      bool& is_aligned_alike = layout_.arrays[array].is_aligned_alike;
      is_aligned_alike = is_aligned_alike && is_plain(array) && runs_along_rows(pattern) &&
                         agree(first_element(array), first_element(main_output));
      for (uint32_t axis = 0; is_aligned_alike && axis < last_; ++axis)
        is_aligned_alike = agree(shape_args_[pattern.stride_arg(axis)], shape_args_[model.stride_arg(axis)]);
    }
  }

  const Request& request_;
  std::span<int64_t> shape_args_;
  ir::LayoutKey& layout_;
  size_t last_;
};

}  // namespace

bool is_large(const Request& request) {
  return request.kernel.group_size == 0 && request.shape.size() > max_small_items;
}

void classify_size(const Request& request, std::span<int64_t> shape_args, ir::LayoutKey& layout) {
  Classifier(request, shape_args, layout).run();
}

}  // namespace isokern::detail
