// The one place where a schedule is chosen. Each candidate is a function that gives a Schedule, or nothing if it does
// not suit the kernel or the layout. The lists at the end have them in the order of preference.
#include <algorithm>
#include <array>
#include <bit>
#include <set>
#include <span>

#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/emit/shuffles.hpp"
#include "core/compiler/lower/lower.hpp"
#include "core/compiler/schedule/item_copies.hpp"
#include "core/compiler/schedule/schedule.hpp"
#include "core/support/fail.hpp"

namespace isokern::ir {
namespace {

using Kind = Schedule::Kind;
using Candidate = std::optional<Schedule>;

/// What a schedule is chosen for.
struct Problem {
  const Kernel& item;
  const LayoutKey& layout;
  const Target& target;

  /// For GridMapping::tile: 1 along each axis but those given.
  [[nodiscard]] std::vector<int> tile(std::initializer_list<std::pair<size_t, int>> extents) const {
    std::vector<int> all(layout.axes.size(), 1);
    for (const auto& [axis, extent] : extents) all[axis] = extent;
    return all;
  }

  /// The code that a schedule would give, for the candidates that are judged by it.
  [[nodiscard]] Kernel trial(const Schedule& schedule) const {
    Kernel copy = item;
    copy.schedule = schedule;
    return merge_accesses(apply_schedule(copy, layout, target), schedule.merge_width);
  }

  /// A transpose in tiles of `size` items.
  [[nodiscard]] Schedule transpose(Kind kind, Schedule::Size size) const {
    std::vector<GridMapping::FusedAxes> fused;
    for (const std::span<const uint8_t> axes : {layout.size.write_run.all(), layout.size.read_run.all()}) {
      for (size_t k = 1; k < axes.size(); ++k) fused.push_back({axes[k], axes[k - 1]});
    }
    return {.kind = kind,
            .grid = {.tile = tile({{layout.write_axis(), size.write}, {layout.read_axis(), size.read}}),
                     .fused = std::move(fused),
                     .second_axis = static_cast<size_t>(layout.size.transposed_axis)},
            .transpose = Schedule::Transpose{layout.write_axis(), layout.read_axis()}};
  }

  /// A transpose in which each of a tile's `threads` runs its own `items`.
  [[nodiscard]] Schedule thread_transpose(Kind kind, Schedule::Size items, Schedule::Size threads,
                                          int warp_width) const {
    Schedule schedule = transpose(kind, {items.write * threads.write, items.read * threads.read});
    schedule.grid.threads = threads.write * threads.read;
    schedule.transpose->items = items;
    schedule.transpose->threads = threads;
    schedule.transpose->warp_width = warp_width;
    return schedule;
  }
};

// On a GPU, memory runs at its full rate only if each thread has about 16 bytes in flight. So a thread gets several
// items where it can.

/// By instruction, the accesses outside branches for which `merges` holds. Empty unless every store is among them,
/// since scattered narrow stores would cost more than the vector loads gain.
template <class Merges>
std::vector<bool> find_vector_accesses(const Kernel& item, int width, const Merges& merges) {
  std::vector<bool> found(item.size());
  int depth = 0;
  for (Value v = 0; v < item.size(); ++v) {
    const Instr& instr = item[v];
    depth += depth_change(instr.op);
    if (instr.op != Op::load && instr.op != Op::store) continue;
    const ArrayInfo& array = item.arrays[instr.imm];
    if (array.internal) continue;  // the log
    found[v] = depth == 0 && array.pitch == array.parts && merges(instr);
    const bool suits = found[v] ? bytes(array.type) * array.parts * width <= wide_bytes : instr.op == Op::load;
    if (!suits && width > 1) return {};
  }
  return std::ranges::count(found, true) > 0 ? found : std::vector<bool>();
}

Candidate one_item(const Problem& /*p*/) { return Schedule{.kind = Kind::one_item, .merge_width = wide_bytes}; }

/// Whether one item loads the members of a record at once, or a short row of its own. That is worth more than merging
/// its neighbours' accesses.
bool loads_whole_records(const Problem& p) {
  const std::vector<InnerStride> strides = find_inner_strides(p.item, p.layout);
  std::set<uint64_t> arrays;
  for (const Instr& instr : p.item.code) {
    if (is_load(instr) &&
        (p.item.arrays[instr.imm].record > 0 || strides[instr.args[0]].step == InnerStride::Step::unknown))
      arrays.insert(instr.imm);
  }
  const auto is_whole = [&](const Instr& instr) { return instr.op == Op::load_wide && arrays.contains(instr.imm); };
  return !arrays.empty() && std::ranges::any_of(p.trial(*one_item(p)).code, is_whole);
}

/// For rows whose stores start aligned.
Candidate vectorized(const Problem& p) {
  const auto hinders = [](Op op) { return is_loop(op) || op == Op::return_if; };
  if (uses_on_common_path(p.item, hinders) || !uses(p.item, Op::store) || loads_whole_records(p)) return std::nullopt;
  for (int log_width = std::countr_zero(unsigned{wide_bytes}); log_width >= 0; --log_width) {
    const int width = 1 << log_width;
    if (width > 1 && !is_short(p.item, width)) continue;
    const std::vector<InnerStride> strides = find_inner_strides(p.item, p.layout, log_width);
    std::vector<bool> accesses = find_vector_accesses(p.item, width, [&](const Instr& access) {
      const ArrayInfo& array = p.item.arrays[access.imm];
      const InnerStride& offset = strides[access.args[0]];
      if (width == 1) return array.aligned && array.parts > 1;  // one complex number
      return array.aligned && offset.step == InnerStride::Step::one && offset.zeros >= log_width;
    });
    if (accesses.empty()) continue;
    return Schedule{.kind = Kind::vectorized,
                    .grid = {.tile = p.tile({{p.layout.last(), width}})},
                    .vector_width = width,
                    .vector_accesses = std::move(accesses)};
  }
  return std::nullopt;
}

/// For a small launch, and for an item that makes vector accesses by itself.
Candidate one_item_if_enough(const Problem& p) {
  if (!p.layout.size.large) return one_item(p);
  const Kernel code = p.trial(*one_item(p));
  return uses(code, Op::load_wide) || uses(code, Op::store_wide) ? one_item(p) : std::nullopt;
}

/// Whether two items that are neighbours along the axis load some of the same elements.
bool neighbours_share_loads(const Problem& p, size_t axis) {
  Builder b(p.item, Stage::lowered);
  const TileOrigin tile(b, p.layout, begin_thread(b, p.layout));
  const auto position_of = [&](Value k) { return tile.moved(axis, digit_of(b, k, 1, 2)).position(); };
  unroll_and_jam(b, p.item, p.layout, {2, position_of}, Edges::none);
  return count_loads(b.kernel()) < 2 * count_loads(p.item);
}

/// For stencils. With one item a thread they are bound by the L2 cache, which serves each element once for every row
/// that reads it. Items from neighbouring rows share those loads, while a warp still runs along the last axis.
Candidate register_tiled(const Problem& p) {
  constexpr int items = 4;
  constexpr int max_loads = 32;     // those of all items then still fit in registers
  constexpr int sector_bytes = 32;  // a warp whose stores start inside a sector leaves the cache two parts to merge
  const size_t last = p.layout.last();
  if (!p.layout.size.is_long(last) || count_loads(p.item) > max_loads || !can_jam(p.item, items)) return std::nullopt;
  std::vector<size_t> axes;
  for (size_t axis = last; axis-- > 0 && axes.size() < 2;) {
    if (p.layout.size.is_long(axis) && neighbours_share_loads(p, axis)) axes.push_back(axis);
  }
  if (axes.empty()) return std::nullopt;
  const int side = items / static_cast<int>(axes.size());
  const std::optional<Value> store = find_main_store(p.item, p.layout);
  const int threads = store ? sector_bytes / bytes(p.item.arrays[p.item[*store].imm].type) : 1;
  return Schedule{.kind = Kind::register_tiled,
                  .grid = {.tile = p.tile({{last, threads}, {axes.front(), side}, {axes.back(), side}}),
                           .peel = threads - 1,
                           .threads = threads},
                  .aligned_store = store,
                  .register_axes = axes};
}

/// For arrays that are all misaligned by the same amount.
Candidate peeled(const Problem& p) {
  const std::optional<Value> store = find_main_store(p.item, p.layout);
  for (int width = wide_bytes; store && width > 1; width /= 2) {
    std::vector<bool> accesses = find_vector_accesses(p.item, width, [&](const Instr& access) {
      return access.imm < p.layout.arrays.size() && p.layout.arrays[access.imm].is_aligned_alike;
    });
    if (accesses.empty() || !can_jam(p.item, 2 * width)) continue;
    return Schedule{.kind = Kind::peeled,
                    .grid = {.tile = p.tile({{p.layout.last(), width}}), .peel = width - 1},
                    .vector_width = width,
                    .vector_accesses = std::move(accesses),
                    .aligned_store = store};
  }
  return std::nullopt;
}

/// For an item with few accesses. Those of a warp coalesce whatever the extents are.
Candidate coarsened(const Problem& p) {
  constexpr int threads = 256;
  constexpr int items = 4;
  constexpr int max_accesses = 8;  // an item with more has enough in flight
  const auto accesses = std::ranges::count_if(
      p.item.code, [&](const Instr& instr) { return is_access(instr.op) && !p.item.arrays[instr.imm].internal; });
  if (accesses > max_accesses || !can_jam(p.item, items)) return std::nullopt;
  return Schedule{.kind = Kind::coarsened, .grid = {.threads = threads, .tiles = threads * items}};
}

/// For atomics that go to private copies. The more items a block runs, the fewer copies are cleared and flushed.
Candidate privatized(const Problem& p) {
  if (p.item.private_copies.empty()) return std::nullopt;
  return Schedule{.kind = Kind::privatized,
                  .grid = {.tiles = large_group_size * p.layout.size.private_items},
                  .merge_width = wide_bytes};
}

/// Where the transposed axis has only a few items, each thread runs all of them.
Candidate skinny_transpose(const Problem& p) {
  if (p.layout.size.skinny_extent == 0) return std::nullopt;
  return p.thread_transpose(Kind::cached_transpose, {1, p.layout.size.skinny_extent}, {warp_size, 1}, warp_size);
}

/// For aligned rows, where the accesses in both directions become vector accesses.
Candidate register_transpose(const Problem& p) {
  constexpr int max_side = 8;
  int widest = 1;
  for (const ArrayInfo& array : p.item.arrays) widest = std::max(widest, bytes(array.type));
  int side = std::min(wide_bytes / widest, max_side);
  while (side > 1 && !can_jam(p.item, side * side)) side /= 2;
  const SizeClass& size = p.layout.size;
  if (size.read_lanes > 0) return std::nullopt;  // a square must not cross from one line of a run into the next
  if (side == 1 || !size.is_long(p.layout.write_axis()) || !size.is_long(p.layout.read_axis())) return std::nullopt;

  Schedule schedule = p.thread_transpose(Kind::register_transpose, {side, side}, {16, 16}, 4);
  schedule.merge_width = side;
  const Kernel code = p.trial(schedule);
  const auto count_stores = [](const Kernel& kernel) { return std::ranges::count(kernel.code, Op::store, &Instr::op); };
  // The loop for the edges keeps one scalar copy of each access, and a broadcast element is read once a line.
  if (count_stores(code) > count_stores(p.item) || count_loads(code) > count_loads(p.item) * (1 + side))
    return std::nullopt;
  return schedule;
}

/// For rows that are not aligned.
Candidate shared_transpose(const Problem& p) {
  // The tile is longer along the write axis, since a sector that is written in two parts costs more than one that is
  // read twice.
  constexpr Schedule::Size size{64, 32};
  constexpr int max_staged_bytes = 8;  // for each item
  if (!p.target.has_large_groups || p.target.workarounds.has(Workaround::barrier_loads)) return std::nullopt;
  // A long item, or one with local arrays, might not fit a group whose size is fixed.
  if (!can_jam(p.item, size.write * size.read / large_group_size)) return std::nullopt;
  Schedule schedule = p.transpose(Kind::shared_transpose, size);
  schedule.transpose->staged_loads = find_transposed_loads(p.item, p.layout, max_staged_bytes);
  if (schedule.transpose->staged_loads.empty()) return std::nullopt;
  if (const int axis = p.layout.size.continuing_axis; axis >= 0)
    schedule.grid.fused = {{static_cast<size_t>(axis), p.layout.write_axis()}};
  return schedule;
}

/// A wider warp would load from too many lines at once, and a narrower one would store too little of each.
Candidate cached_transpose(const Problem& p) { return p.thread_transpose(Kind::cached_transpose, {1, 4}, {32, 8}, 16); }

/// A CPU reads each cache line before it writes it, unless the whole line is written with non-temporal stores. Those
/// pay for an output that the caches could not hold anyway, and that each item only stores to, once and in order.
bool suits_nontemporal(const Kernel& item, const LayoutKey& layout) {
  constexpr Value max_instructions = 128;  // a longer item is bound by arithmetic
  constexpr int max_loads_in_rows = 4;  // with more, each row's set-up waits for the plain stores at the last one's end
  if (layout.axes.size() > 1 && count_loads(item) > max_loads_in_rows) return false;
  if (item.size() > max_instructions || !can_jam(item, 1) ||
      uses_on_common_path(item, [](Op op) { return op == Op::if_; }))
    return false;
  const std::optional<Value> store = find_main_store(item, layout);
  if (!store) return false;
  const Instr& instr = item[*store];
  const auto touches = [&](const Instr& other) { return is_access(other.op) && other.imm == instr.imm; };
  return !item.arrays[instr.imm].aliased && std::ranges::count_if(item.code, touches) == 1 &&
         find_inner_strides(item, layout)[instr.args[0]].step == InnerStride::Step::one;
}

/// Whether short rows take their elements from as many long lines, or from places that they compute. With a copy of
/// the item for each element of a row, the lanes are different rows, and their accesses become shuffles.
bool suits_unrolled_rows(const Problem& p) {
  const int row = p.layout.size.short_row;
  const auto is_line = [&](const PatternLayout& pattern) {
    return !pattern.is_affine || (!pattern.is_broadcast && pattern.unit_axes >> (p.layout.last() - 1) == 1);
  };
  return row > 1 && row <= max_shuffled_step && can_jam(p.item, 4 * row) &&
         std::ranges::any_of(p.layout.patterns, is_line);
}

Candidate row_loops(const Problem& p) {
  const SizeClass& size = p.layout.size;
  Schedule schedule{.kind = Kind::row_loops, .unrolled_row = size.short_row};
  if (size.short_row > 0) schedule.grid.tile = p.tile({{p.layout.last(), size.short_row}});
  if (suits_unrolled_rows(p)) schedule.register_axes = {p.layout.last()};
  schedule.nontemporal = size.exceeds_caches && suits_nontemporal(p.item, p.layout);
  return schedule;
}

/// For a transpose on a CPU, whose loads can be turned in vector registers before the items run.
Candidate buffered_tiles(const Problem& p) {
  constexpr int side = 64;
  constexpr int min_written_bytes = 256;  // a line that is written in shorter pieces is not prefetched
  constexpr int max_staged_bytes = 32;    // for each item; the buffers are on the stack
  const SizeClass& size = p.layout.size;
  if (size.read_lanes == 0 || uses_on_common_path(p.item, [](Op op) { return op == Op::return_if; }))
    return std::nullopt;
  std::vector<Value> loads = find_transposed_loads(p.item, p.layout, max_staged_bytes);
  // Only a staged load finds its way from one line of the write run into the next.
  const auto accesses = std::ranges::count_if(p.item.code, [&](const Instr& instr) {
    return is_access(instr.op) && instr.imm < p.layout.arrays.size() && p.layout.arrays[instr.imm].is_transposed;
  });
  if (loads.empty() || (size.write_run.count > 1 && accesses > std::ssize(loads))) return std::nullopt;

  unsigned staged_bytes = 0;
  for (const Value load : loads) staged_bytes += static_cast<unsigned>(bytes(p.item[load].type));
  const int item_bytes = static_cast<int>(std::bit_ceil(staged_bytes));
  Schedule schedule = p.transpose(
      Kind::tile_loops, {std::max(side, min_written_bytes / item_bytes), item_bytes > wide_bytes ? side / 2 : side});
  schedule.transpose->read_lanes = std::min(
      {size.read_lanes, line_bytes / bytes(p.item[loads[0]].type), schedule.grid.extent(p.layout.read_axis())});
  schedule.transpose->staged_loads = std::move(loads);
  return schedule;
}

/// Tiles let a CPU use what it has fetched of each array before that is evicted.
Candidate plain_tiles(const Problem& p) {
  constexpr int side = 64;
  constexpr int skinny_length = 256;
  const SizeClass& size = p.layout.size;
  if (size.transposed_axis < 0 || size.short_row > 0) return std::nullopt;
  const int skinny = size.skinny_extent;
  Schedule schedule = p.transpose(Kind::tile_loops, {skinny > 0 ? skinny_length : side, skinny > 0 ? skinny : side});
  schedule.grid.fused.clear();
  return schedule;
}

bool has_faulty_barrier(const Kernel& kernel, Workarounds workarounds) {
  if (workarounds.has(Workaround::barrier_loads)) return true;
  if (!workarounds.has(Workaround::conditional_barriers)) return false;
  const std::vector<Value> match = match_regions(kernel);
  const auto has_barrier = [&](Value first, Value last) {
    return std::any_of(&kernel[first], &kernel[last] + 1, [](const Instr& instr) { return instr.op == Op::barrier; });
  };
  std::vector<Value> loops;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Op op = kernel[v].op;
    if (is_loop(op)) loops.push_back(v);
    if (op == Op::if_ && has_barrier(v, end_of(kernel, match, v))) return true;
    if (op == Op::return_if && has_barrier(loops.empty() ? v : loops.front(), kernel.size() - 1)) return true;
    if (is_exit(op) && !loops.empty() && has_barrier(loops.back(), match[loops.back()])) return true;
    if (!loops.empty() && v == match[loops.back()]) loops.pop_back();
  }
  return false;
}

Candidate thread_groups(const Problem& p) {
  if (p.target.model != Target::Model::threads || has_faulty_barrier(p.item, p.target.workarounds)) return std::nullopt;
  return Schedule{.kind = Kind::thread_groups, .merge_width = wide_bytes};
}

Candidate loop_fission(const Problem& /*p*/) { return Schedule{.kind = Kind::loop_fission}; }

// The last candidate of each list suits everything.
constexpr std::array for_groups{thread_groups, loop_fission};
constexpr std::array for_cpus{buffered_tiles, plain_tiles, row_loops};
constexpr std::array for_gpu_transposes{skinny_transpose, register_transpose, shared_transpose, cached_transpose};
constexpr std::array for_gpus{privatized, vectorized, one_item_if_enough, register_tiled, peeled, coarsened, one_item};

std::span<Candidate (*const)(const Problem&)> candidates_for(const Problem& p) {
  if (p.item.group_size > 0) return for_groups;
  if (p.target.model != Target::Model::threads) return for_cpus;
  if (p.layout.size.transposed_axis >= 0) return for_gpu_transposes;
  return for_gpus;
}

/// A guess at the operations that one item executes. A loop whose bounds are not constants counts as long: sharing a
/// short launch among threads wastes microseconds, while running a long one on a single thread wastes far more.
int64_t estimate_cost(const Kernel& kernel) {
  constexpr double unknown_iterations = 4096;
  constexpr double most = 1e9;
  std::vector<double> weights{1};
  double cost = 1;
  for (const Instr& instr : kernel.code) {
    if (instr.op != Op::constant && instr.op != Op::argument) cost += weights.back();
    if (instr.op == Op::end) weights.pop_back();
    if (!opens_region(instr.op)) continue;
    double iterations = is_loop(instr.op) ? unknown_iterations : is_rare(instr) ? 0 : 1;
    if (instr.op == Op::range && kernel[instr.args[0]].op == Op::constant && kernel[instr.args[1]].op == Op::constant) {
      iterations = static_cast<double>(kernel[instr.args[1]].imm - kernel[instr.args[0]].imm);
    }
    weights.push_back(std::min(weights.back() * iterations, most));
  }
  return static_cast<int64_t>(std::min(cost, most));
}

}  // namespace

Kernel choose_schedule(Kernel item, const LayoutKey& layout, const Target& target) {
  item.cost = estimate_cost(item);
  // A CPU's chunks are sized by the cost, and each flushes the private copies.
  for (const PrivateCopy& copy : item.private_copies) {
    if (!uses_on_common_path(item, [](Op op) { return is_loop(op); }))
      item.cost = std::min<int64_t>(item.cost, std::max(1024 / copy.slots, 1));
  }
  const Problem problem{item, layout, target};
  for (const auto candidate : candidates_for(problem)) {
    if (Candidate schedule = candidate(problem)) {
      item.schedule = *std::move(schedule);
      break;
    }
  }
  return item;
}

Kernel apply_schedule(const Kernel& item, const LayoutKey& layout, const Target& target) {
  switch (item.schedule.kind) {
    case Kind::one_item: return apply_one_item(item, layout);
    case Kind::vectorized: return apply_vectorized(item, layout);
    case Kind::peeled: return apply_peeled(item, layout);
    case Kind::register_tiled: return apply_register_tiled(item, layout);
    case Kind::coarsened: return apply_coarsened(item, layout);
    case Kind::privatized: return apply_privatized(item, layout);
    case Kind::register_transpose:
    case Kind::cached_transpose: return apply_thread_transpose(item, layout);
    case Kind::shared_transpose: return apply_shared_transpose(item, layout);
    case Kind::row_loops: return apply_row_loops(item, layout);
    case Kind::tile_loops: return apply_tile_loops(item, layout);
    case Kind::thread_groups: return apply_thread_groups(item, layout);
    case Kind::loop_fission: return apply_loop_fission(item, layout, target.model);
    case Kind::none: break;
  }
  detail::bug("kernel {} has no schedule", item.name);
}

}  // namespace isokern::ir
