#include "kernels/algorithms/reduce_plan.hpp"

#include "core/runtime/queues/submission.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/mailbox.hpp"

namespace isokern::detail {
namespace {

/// The most items whose partial results of `bytes` fit `room` bytes of shared memory, at all levels of the tree.
int items_that_fit(int64_t bytes, int64_t room) {
  return static_cast<int>(std::bit_floor(static_cast<uint64_t>(std::clamp<int64_t>(room * 3 / 4 / bytes, 4, 1024))));
}

ReduceTiles general_reduce_tiles(int fold, int64_t bytes) {
  const int along = std::clamp(items_that_fit(bytes, 16 << 10) / 4, 2, 64);
  return {.outer = 1, .along = along, .inner = 4, .run = fold > 1 ? 1 : 4, .columns = 1, .partitions = 1};
}

constexpr int64_t small_input = 1 << 16;

/// On a GPU, up to this many values are too few to fill the device at 16 an item.
constexpr int64_t max_staged_input = 1 << 18;
constexpr int staged_items = 256;

/// The number of values that folding leaves.
int64_t folded_length(int64_t length, int fold, int step) {
  if (fold == 1) return length;
  return length / (fold * step) * step + std::min<int64_t>(length % (fold * step), step);
}

/// Whether `test` holds for the fragment of some node of the formulas.
bool has_fragment(const Sources& sources, Callback<bool(const Fragment&)> test) {
  bool found = false;
  for (const FormulaPtr& source : sources) {
    visit_nodes(*source, [&](const Formula& node, bool /*in_place*/) {
      found = found || (node.fragment != nullptr && test(*node.fragment));
    });
  }
  return found;
}

}  // namespace

int fold_step(const Reducer& reducer, int64_t length) {
  if (!reducer.start || (reducer.has_order_of_sum && length > max_fold)) return max_step;
  return power_for(divide_up(length, max_fold), 2, max_step);
}

bool is_heavy(const Sources& sources) {
  constexpr int64_t max_light_cost = 96;
  return sources[0]->cost > max_light_cost || has_fragment(sources, [](const Fragment& fragment) {
           return std::ranges::any_of(fragment.function->body.code, ir::is_loop, &ir::Instr::op);
         });
}

bool may_fail(const Sources& sources) {
  return has_fragment(sources, [](const Fragment& fragment) {
    const auto may_stray = [](const ir::Instr& instr) { return ir::is_access(instr.op) && !instr.in_range; };
    return std::ranges::any_of(fragment.function->body.code, may_stray) || !fragment.recording.messages.empty();
  });
}

ReducePlan::ReducePlan(Sources input, const Reducer& reducer, bool is_first, Tiling tiling)
    : input_(std::move(input)),
      reducer_(reducer),
      combiner_(reducer.combiner),
      starts_(is_first && reducer.start),
      device_(device_of(*input_[0])),
      shape_(input_[0]->shape),
      is_general_(tiling == Tiling::general),
      is_small_(is_general_ || shape_.size() < small_input),
      step_(fold_step(reducer, shape_[1])),
      fold_(!is_first || !combiner_.is_built_in ? 1
            : is_general_
                ? max_fold
                : power_for(divide_up(shape_[1], step_), starts_ || is_cpu_backend(device_) ? 2 : 4, max_fold)),
      length_(folded_length(shape_[1], fold_, step_)),
      by_blocks_(is_cpu_backend(device_) && !is_general_ && fold_ > 1),
      unrolls_((!is_small_ || by_blocks_) && input_.size() == 1 && input_[0]->cost <= 16),
      has_item_for_each_(is_first && suits_item_for_each()),
      tiles_(is_general_ ? general_reduce_tiles(fold_, bytes_of(combiner_.types)) : fitted_tiles()),
      span_(tiles_.along * tiles_.run),
      grid_(divide_up(shape_[0], tiles_.outer), divide_up(length_, span_),
            divide_up(shape_[2], tiles_.inner * tiles_.columns)),
      hands_over_(can_hand_over()),
      finishes_(reducer.finish && (grid_[1] == 1 || hands_over_) && !is_general_) {}

bool ReducePlan::suits_item_for_each() const {
  const int64_t bytes = bytes_of(combiner_.types) + bytes_of(input_types());
  if (is_general_ || !is_gpu(device_) || shape_[2] > 1 || shape_[1] <= staged_items / 2 ||
      items_for(device_) < staged_items ||
      items_that_fit(bytes, tiling_limits(device_).max_shared_bytes) < 2 * staged_items)
    return false;
  return is_heavy(input_) || (shape_[0] == 1 && shape_[1] <= max_staged_input && can_groups_wait(device_));
}

int ReducePlan::gatherers() const { return std::max(tiles_.stagers, tiles_.along); }

int64_t ReducePlan::mailbox_words() const {
  return grid_.size() * tiles_.outer * tiles_.inner * tiles_.columns * Mailbox::count_words(combiner_.types);
}

bool ReducePlan::can_hand_over() const {
  constexpr int max_waiting_groups = 8;
  constexpr int max_item_words = 8;
  if (is_general_ || !reducer_.may_hand_over || !can_groups_wait(device_) || grid_[1] == 1 || gatherers() == 1)
    return false;
  // A failure can end a whole group, which would then never hand over, unless it lies under a divergent branch.
  const bool may_end_early = !is_always_ragged() && (!combiner_.is_built_in || may_fail(input_));
  return !may_end_early && grid_[1] <= gatherers() * radix && grid_[0] * grid_[2] <= max_waiting_groups &&
         tiles_.columns * Mailbox::count_words(combiner_.types) <= max_item_words && mailbox_words() <= scratch_words;
}

std::vector<Type> ReducePlan::input_types() const { return starts_ ? std::vector{input_[0]->type} : combiner_.types; }

ReduceTiles ReducePlan::fitted_tiles() const {
  if (has_item_for_each_) {
    return {.outer = 1,
            .along = fold_ > 1 ? max_step : staged_items,
            .inner = 1,
            .run = 1,
            .columns = 1,
            .partitions = 1,
            .stagers = fold_ > 1 ? staged_items : 0};
  }
  const bool gpu = is_gpu(device_);
  const int64_t item_size = bytes_of(input_types());
  const int vector_width = gpu && unrolls_ && (item_size == 4 || item_size == 8) ? 16 / static_cast<int>(item_size) : 1;
  ReduceTiles tiles{};
  tiles.columns = shape_[2] % vector_width == 0 ? vector_width : 1;
  // A short line that no group could hand over is worth a larger group, which saves a second launch.
  const bool is_short_line = shape_.size() == shape_[1] && is_small_ && !can_groups_wait(device_) && !is_heavy(input_);
  const bool fits_large_group =
      is_short_line && length_ > (fold_ > 1 ? 256 : 1024) && length_ <= (fold_ > 1 ? 1024 : 4096);
  // Heavy values are shared among a CPU's threads in the smallest pieces.
  const int most = by_blocks_ && shape_[2] == 1 && is_heavy(input_)       ? max_step
                   : (gpu || !unrolls_ || is_small_) && !fits_large_group ? 256
                                                                          : 1024;
  const int items = std::min(items_for(device_, most), items_that_fit(bytes_of(combiner_.types) * tiles.columns,
                                                                      tiling_limits(device_).max_shared_bytes));
  tiles.inner = power_for(shape_[2] / tiles.columns, is_small_ ? 4 : 2, gpu ? std::min(16, items) : items);
  tiles.run = fold_ > 1 || starts_ ? 1 : power_for(length_, 4, unrolls_ && gpu ? 16 / tiles.columns : 4);
  tiles.along =
      power_for(divide_up(length_, tiles.run), items > 256 || (gpu && !is_small_) ? 2 : 4, items / tiles.inner);
  tiles.outer = power_for(shape_[0], 16, items / tiles.inner / tiles.along);
  const bool interleaves =
      !is_small_ && fold_ > 1 && items > 256 && tiles.along >= 4 * max_step && count_inputs(*input_[0]) == 1;
  tiles.partitions = interleaves ? 4 : 1;
  return tiles;
}

bool ReducePlan::has_known_end() const {
  return by_blocks_ && unrolls_ && combiner_.is_built_in && shape_[0] >= 16 && shape_[1] < 4096 && shape_[2] == 1;
}

bool ReducePlan::is_always_ragged() const { return is_small_ || has_item_for_each_; }

bool ReducePlan::is_ragged() const {
  return is_always_ragged() || shape_[0] % tiles_.outer != 0 || length_ % span_ != 0 ||
         (fold_ > 1 && shape_[1] % (fold_ * step_) != 0) || shape_[2] % (tiles_.inner * tiles_.columns) != 0;
}

}  // namespace isokern::detail
