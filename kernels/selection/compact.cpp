// Stream compaction, and compress and nonzero. On CUDA and HIP a group learns where its values go by a look-back at the
// groups before it (Merrill and Garland, 2016), so the input is read once. A CPU counts each block first. Other devices
// scan the flags.
#include "kernels/selection/compact.hpp"

#include <isokern/print.hpp>
#include <isokern/reduce.hpp>
#include <isokern/scan.hpp>
#include <isokern/sort.hpp>

#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/mailbox.hpp"
#include "kernels/algorithms/reduce_pass.hpp"
#include "kernels/algorithms/scan.hpp"

namespace isokern::detail {
namespace {

class Compactor {
 public:
  /// `sources` are the flags and then the values. Entries past `room` are counted, and not stored.
  Compactor(std::vector<FormulaPtr> sources, int64_t room, const Sizing& sizing)
      : sources_(std::move(sources)),
        size_(sources_[0]->shape.size()),
        room_(room),
        device_(device_of(*sources_[0])),
        where_(sizing.where),
        options_{.name = sizing.operation},
        output_(MemberArrays::on_device(types(), room, device_, where_).unchecked()),
        count_(empty<int64_t>({}, {device_, where_})) {}

  /// Gives the arrays, and then the count.
  [[nodiscard]] std::vector<ViewPtr> run() const {
    if (size_ == 0) {
      count_.assign(0, where_);
    } else if (is_cpu_backend(device_)) {
      LaunchList::run(device_, std::nullopt, [&](LaunchList& launches) { add_serial_blocks(launches); });
    } else if (can_groups_wait(device_) && !may_fail(sources_) && !deals_with_bundles(device_)) {
      LaunchList::run(device_, std::nullopt, [&](LaunchList& launches) { add_look_back(launches); });
    } else {
      run_with_scan();
    }
    std::vector<ViewPtr> results = output_.views();
    results.push_back(view_of(count_));
    return results;
  }

 private:
  // A block's status word is 0, or else one of these flags and a count.
  static constexpr uint64_t has_own = uint64_t{1} << 62;
  static constexpr uint64_t has_all_so_far = uint64_t{1} << 63;

  [[nodiscard]] std::vector<Type> types() const {
    return several(int(sources_.size()) - 1, [&](int k) { return sources_[size_t(k) + 1]->type; });
  }
  [[nodiscard]] Val<bool> flag(const Int& k) const { return holds(value_at(*sources_[0], {k}, where_)); }
  [[nodiscard]] Members values(const Int& k) const {
    return several(int(sources_.size()) - 1, [&](int j) { return value_at(*sources_[size_t(j) + 1], {k}, where_); });
  }

  void run_with_scan() const {
    const Array<int64_t> ends = cumsum(Expr<bool>(sources_[0]), where_);
    const auto body = [&](const Index& i) {
      const Int end = ends[i];
      const Int start = select(i > constant(0), ends[max(i - constant(1), constant(0))], constant(0));
      if_((end > start) & (start < param(room_)), [&] { output_.store({start}, values(i)); });
      if_(i == param(size_ - 1), [&] { count_[constant(0)] = end; });
    };
    launch(size_, body, options_, where_);
  }

  void add_serial_blocks(LaunchList& launches) const {
    constexpr int block = 2048;
    constexpr int lanes = 32;
    const int64_t blocks = divide_up(size_, block);
    const Array<uint32_t> counts = empty<uint32_t>(blocks, {device_, where_});
    const Array<uint32_t> masks = empty<uint32_t>({blocks, block / lanes}, {device_, where_});
    const auto count = [&](const Group& g) {
      // Bit j of an item's mask is the flag of element j * size + item, so the items read neighbours.
      const Int first = g.index() * constant(block) + g.local();
      Val<uint32_t> mask;
      const auto note = [&](const Int& j, const Val<bool>& is_set) { mask |= cast<uint32_t>(is_set) << j; };
      const auto whole = [&] {
        for (const Int j : range(constant(lanes))) note(j, flag(first + j * constant(g.size())));
      };
      if_(g.index() < param(size_ / block), whole, [&] {
        for (const Int j : range(constant(lanes))) {
          const Int k = first + j * constant(g.size());
          if_(k < param(size_), [&] { note(j, flag(k)); });
        }
      });
      masks(g.index(), g.local()) = mask;
      const Val<uint32_t> total = g.reduce(cast<uint32_t>(popcount(mask)), Sum{});
      if_(g.local() == constant(0), [&] { counts[g.index()] = total; });
    };
    launches.launch_groups(blocks, block / lanes, count, options_, where_);
    const Array<uint64_t> ends = running_sums(launches, counts, where_);

    const auto move = [&](const Group& g) {
      const Int end = cast<int64_t>(ends[g.index()]);
      const Int start = end - counts[g.index()];
      if_(g.index() == param(blocks - 1), [&] { count_[constant(0)] = end; });
      return_if(start == end);
      // Listing the places first needs no branch, which would be mispredicted.
      const Shared<int32_t> places = g.shared<int32_t>(block);
      Val<uint32_t> listed;
      for (const Int j : range(constant(lanes))) {
        for (const Int item : range(constant(block / lanes))) {
          places[listed & constant(block - 1)] = cast<int32_t>(j * constant(block / lanes) + item);
          listed += masks(g.index(), item) >> j & constant(1U);
        }
      }
      for (const Int k : range(min(end, param(room_)) - start))
        output_.store({start + k}, values(g.index() * constant(block) + places[k & constant(block - 1)]));
    };
    launches.launch_groups(blocks, 1, move, options_, where_);
  }

  /// Waits for the blocks before `number`, and returns how many flags they have.
  static Int look_back(const Tile& tile, const Array<uint64_t>& status, const Int& number) {
    Int sum;
    Int last = tile.broadcast(number, constant(0)) - constant(1);
    while_([&] { return tile.any(last >= constant(0)); },
           [&] {
             Val<uint64_t> word = constant(has_all_so_far);
             if_(last >= tile.local(), [&] { word = atomic_load(status[last - tile.local()]); });
             const Int ready = ctz(tile.ballot(word == constant(0U)));
             const Int complete = ctz(tile.ballot(word >= constant(has_all_so_far)));
             const Val<bool> counts = (tile.local() < ready) & (tile.local() <= complete);
             sum += tile.reduce(select(counts, cast<int64_t>(word & constant(has_own - 1)), constant(0)), Sum{});
             last = select(complete < ready, constant(-1), last - ready);
           });
    return sum;
  }

  void add_look_back(LaunchList& launches) const {
    constexpr int items = 256;
    const int64_t filling = size_ / items / tiling_limits(device_).compute_units;
    const int each = filling < 32 || is_heavy(sources_) ? 4 : filling < 512 || bytes_of(types()) > 8 ? 16 : 32;
    const int64_t blocks = divide_up(size_, items * each);
    const Array<uint64_t> status = empty<uint64_t>(blocks + 1, {device_, where_});  // the last word gives tickets
    if (blocks > 1) {
      launches.launch(
          status.shape(), [&](const Index& i) { status[i] = constant(0U); }, options_, where_);
    }
    const auto body = [&](const Group& g) {
      const Tile tile = g.tile(ir::max_subgroup);
      const int tiles = items / tile.size();
      const Shared<int64_t> shared = g.shared<int64_t>(tiles + 1);
      Int number;
      if (blocks > 1) {
        // Blocks are taken in the order in which groups start, so a group waits only for others that are running.
        if_(g.local() == constant(0),
            [&] { shared[constant(tiles)] = cast<int64_t>(atomic_add(status[param(blocks)], constant(1U))); });
        g.barrier();
        number = clamp(Int(shared[constant(tiles)]), constant(0), param(blocks - 1));
      }
      const Int first = (number * constant(tiles) + tile.index()) * constant(tile.size() * each) + tile.local();
      Val<uint32_t> mask;
      const std::vector<Members> own = several(each, [&](int k) {
        const Int place = first + constant(k * tile.size());
        const Int inside = min(place, param(size_ - 1));
        mask |= cast<uint32_t>(flag(inside) & (place == inside)) << constant(k);
        return values(inside);
      });
      const Val<int32_t> in_tile = tile.reduce(cast<int32_t>(popcount(mask)), Sum{});
      if_(tile.local() == constant(0), [&] { shared[tile.index()] = in_tile; });
      g.barrier();

      if_(tile.index() == constant(0), [&] {
        const Int count = select(tile.local() < constant(tiles), shared[tile.local() % constant(tiles)], constant(0));
        const Int end = tile.scan(count, Sum{});
        const auto publish = [&](const Int& total, uint64_t kind) {
          if_(tile.local() == constant(tiles - 1),
              [&] { atomic_exchange(status[number], cast<uint64_t>(total) | constant(kind)); });
        };
        Int earlier;
        if (blocks > 1) {
          publish(end, has_own);
          earlier = look_back(tile, status, number);
          publish(earlier + end, has_all_so_far);
        }
        if_((tile.local() == constant(tiles - 1)) & (number == param(blocks - 1)),
            [&] { count_[constant(0)] = earlier + end; });
        if_(tile.local() < constant(tiles), [&] { shared[tile.local()] = earlier + end - count; });
      });
      g.barrier();

      const Int start = shared[tile.index()];
      const auto left = cast<int32_t>(clamp(param(room_) - start, constant(0), constant(1 << 30)));
      const Val<uint32_t> below = (Val<uint32_t>(constant(1U)) << tile.local()) - constant(1U);
      Val<int32_t> next;
      for (int k = 0; k < each; ++k) {
        const Val<bool> is_set = (mask >> constant(k) & constant(1U)) != constant(0U);
        const Val<uint32_t> votes = tile.ballot(is_set);
        const Val<int32_t> rank = next + cast<int32_t>(popcount(votes & below));
        if_(is_set & (rank < left), [&] { output_.store({start + rank}, own[size_t(k)]); });
        next += cast<int32_t>(popcount(votes));
      }
    };
    launches.launch_groups(blocks, items, body, {.name = options_.name, .checked = false}, where_);
  }

  std::vector<FormulaPtr> sources_;
  int64_t size_;
  int64_t room_;
  Device device_;
  Location where_;
  LaunchOptions options_;
  MemberArrays output_;
  Array<int64_t> count_;
};

/// Writes zeros into the slices along `axis` from `count` on, and fails if there are not that many.
void clear_padding(std::span<const ViewPtr> arrays, std::span<const Type> types, int axis, const ViewPtr& count,
                   const Sizing& sizing) {
  const Shape& shape = shape_of(*arrays[0]);
  const auto body = [&](const Index& i) {
    const Int used = as_int(element(count, Type::i64, {constant(0)}, sizing.where));
    check_room(used, sizing);
    if (shape.size() == 0) return;
    if_(i[axis] >= used, [&] {
      for (size_t k = 0; k < arrays.size(); ++k)
        element(arrays[k], types[k], {i}, sizing.where).write(Term(zero(types[k], sizing.where)));
    });
  };
  // With no room, the count must show the failure.
  const auto check_alone = [&](const Index& i) {
    const Term used = element(count, Type::i64, {constant(0)}, sizing.where);
    used.write(used.read());
    body(i);
  };
  shape.size() == 0 ? launch(1, check_alone, {.name = sizing.operation}, sizing.where)
                    : launch(shape, body, {.name = sizing.operation}, sizing.where);
}

/// The condition of a compress as one axis, once it is known to suit the values.
FormulaPtr flags_for(const FormulaPtr& condition, const Shape& values, std::optional<int64_t> axis,
                     const Sizing& sizing) {
  const int64_t length =
      axis ? values[resolve_axis(sizing.operation, *axis, values.rank(), sizing.where)] : values.size();
  if (condition->shape != Shape(length) && (axis || condition->shape != values)) {
    fail<ShapeError>(sizing.where, "{}: for values of {}{}, expected a condition of ({}){}, got {}", sizing.operation,
                     to_string(values), axis ? fmt::format(" and the axis {}", *axis) : "", length,
                     axis || values.rank() == 1 ? "" : " or of their shape", to_string(condition->shape));
  }
  return reshape(condition, length, sizing.where);
}

Selection positions_of(const FormulaPtr& flags, const Sizing& sizing) {
  return compact(flags, {row_major_positions(flags->shape, sizing.where)}, sizing);
}

}  // namespace

void require_sizing(const Sizing& sizing) {
  require_host(sizing.operation, sizing.where);
  if (sizing.room && sizing.room->size < 0)
    fail<ShapeError>(sizing.where, "{}: expected at_most(0) or more, got {}", sizing.operation, sizing.room->size);
  if (!sizing.room && CommandGraph::recording != nullptr)
    fail<Error>(sizing.where, "{} waits for the size of its result, so it cannot be recorded; pass ik::at_most(n)",
                sizing.operation);
}

void check_room(const Int& count, const Sizing& sizing) {
  const int64_t room = sizing.room->size;
  check({count <= param(room), sizing.where}, "{}: the result has {} entries, which do not fit at_most({})",
        sizing.operation, count, room);
}

Selection compact(const FormulaPtr& flags, std::vector<FormulaPtr> values, const Sizing& sizing) {
  const Location where = sizing.where;
  require_sizing(sizing);
  const int64_t size = flags->shape.size();
  if (gradient_tape_of(values, where) != nullptr) {
    Selection kept = positions_of(flags, sizing);
    kept.arrays = several(int(values.size()), [&](int k) {
      return take_selected(reshape(values[size_t(k)], size, where), kept, 0, sizing);
    });
    return kept;
  }
  std::vector<Type> types;
  types.reserve(values.size());
  for (const FormulaPtr& each : values) types.push_back(each->type);
  values.insert(values.begin(), flags);
  share_device(sizing.operation, values, where);
  // A result gets room for the whole input, which saves a pass, unless that is a large share of the memory.
  const bool counts_first = !sizing.room && size > device_of(*values[0]).info().memory_bytes / 64 / bytes_of(types);
  const int64_t room = sizing.room    ? sizing.room->size
                       : counts_first ? sum(Expr<bool>(values[0]), KeepDims::no, KeepDims::no, where).item(where)
                                      : size;
  Selection kept;
  {
    // Several kernels may compute a flag, and must agree on it.
    const UseMath exact(Math::exact);
    ArrayCall call(sizing.operation, where, static_cast<uint64_t>(room) << 1 | (sizing.room ? 1U : 0U));
    for (const FormulaPtr& each : values) call.add(*each);
    kept.arrays = call.make_all([&] {
      const auto flat = several(int(values.size()),
                                [&](int k) { return reshape(with_parts_cut(values[size_t(k)], where), size, where); });
      std::vector<ViewPtr> made = Compactor(flat, room, sizing).run();
      if (sizing.room) clear_padding(std::span(made).first(types.size()), types, 0, made.back(), sizing);
      return made;
    });
  }
  kept.count = kept.arrays.back();
  kept.arrays.pop_back();
  if (sizing.room) return kept;
  const int64_t count = std::clamp<int64_t>(Array<int64_t>(kept.count).item(where), 0, room);
  for (ViewPtr& array : kept.arrays) {
    array = slice(*array, 0, 0, count, 1, where);
    if (count < room / 4 && room > 4096) array = duplicate(array, where);
  }
  return kept;
}

ViewPtr take_selected(const FormulaPtr& values, const Selection& positions, int axis, const Sizing& sizing) {
  const Location where = sizing.where;
  const Array<int64_t> places = positions.array<int64_t>();
  if (values->shape[axis] == 0 && places.size() > 0) {
    as_constant(values);
    return zeros_of(with_extent(values->shape, axis, places.size(), where), ir::bytes(values->type), places.device(),
                    where);
  }
  ViewPtr taken = take_axis(values, borrowed(places, where), axis, where);
  if (!sizing.room) return taken;
  const auto is_used = [&](const Index& i) { return Term(i[axis] < Array<int64_t>(positions.count)[constant(0)]); };
  return evaluate(
      masked(formula_of(taken, values->type), generated(sizing.operation, shape_of(*taken), is_used, where), where),
      where);
}

FormulaPtr heads_of_runs(const FormulaPtr& keys, bool nans_are_equal, Location where) {
  const FormulaPtr plain = as_constant(keys);
  const auto differs = [&](const Index& i) {
    const Term key = value_at(*plain, {i}, where);
    const Term before = value_at(*plain, {max(i - constant(1), constant(0))}, where);
    const Term is_new =
        nans_are_equal && ir::is_float(key.type()) ? (key != before) & Term(!holds(is_nan(before))) : key != before;
    return is_new | Term(i == constant(0));
  };
  return generated("unique", keys->shape, differs, where);
}

Selection compress_axis(const FormulaPtr& condition, const FormulaPtr& values, std::optional<int64_t> axis,
                        const Sizing& sizing) {
  const FormulaPtr flags = flags_for(condition, values->shape, axis, sizing);
  if (!axis || values->shape.rank() == 1) return compact(flags, {reshape(values, flags->shape, sizing.where)}, sizing);
  std::array operands{flags, values};
  share_device("compress", operands, sizing.where);
  Selection kept = positions_of(operands[0], sizing);
  kept.arrays = {take_selected(operands[1], kept, resolve_axis("", *axis, values->shape.rank(), sizing.where), sizing)};
  return kept;
}

Selection compress_structs(const FormulaPtr& condition, const ViewPtr& values, LeafList leaves,
                           std::optional<int64_t> axis, const Sizing& sizing) {
  const Location where = sizing.where;
  std::array operands{flags_for(condition, values->shape, axis, sizing),
                      formula_of(leaf_view(*values, leaves[0], where), leaves[0].type)};
  share_device("compress", operands, where);
  Selection kept = positions_of(operands[0], sizing);
  const ViewPtr source = axis ? values : reshape(values, values->shape.size(), where);
  const int along = resolve_axis("compress", axis.value_or(0), source->shape.rank(), where);
  const Array<int64_t> places = kept.array<int64_t>();
  kept.arrays = {source->shape[along] > 0 ? take_structs(source, leaves, borrowed(places, where), along, where)
                                          : allocate(with_extent(source->shape, along, places.size(), where),
                                                     source->item_size, device_of(*source), where)};
  if (sizing.room) {
    const int count = static_cast<int>(leaves.size());
    clear_padding(several(count, [&](int k) { return leaf_view(*kept.arrays[0], leaves[size_t(k)], where); }),
                  several(count, [&](int k) { return leaves[size_t(k)].type; }), along, kept.count, sizing);
  }
  return kept;
}

Selection find_nonzero(const FormulaPtr& condition, bool is_flat, const Sizing& sizing) {
  const Shape& shape = condition->shape;
  const Location where = sizing.where;
  if (!is_flat && shape.rank() == 0) fail<ShapeError>(where, "nonzero: rank 0 has no coordinates; use flatnonzero");
  Selection found = positions_of(reshape(condition, shape.size(), where), sizing);
  if (is_flat || shape.rank() == 1) return found;
  const Array<int64_t> positions = found.array<int64_t>();
  const Array<int64_t> all = empty<int64_t>({shape.rank(), positions.size()}, {positions.device(), where});
  const auto body = [&](const Index& i) {
    Int rest = positions[i];
    for (int axis = shape.rank(); axis-- > 0;) {
      const auto extent = param(std::max<int64_t>(shape[axis], 1));
      all(constant(axis), i) = axis > 0 ? rest % extent : rest;
      if (axis > 0) rest /= extent;
    }
  };
  launch(positions.shape(), body, {.name = "nonzero"}, where);
  found.arrays = several(shape.rank(), [&](int axis) { return view_of(all.at(0, axis)); });
  return found;
}

Selection order_by_condition(const FormulaPtr& condition, const Shape& values, Location where) {
  const Array<bool> flags = Expr<bool>(flags_for(condition, values, 0, {"partition", where})).eval(where);
  return {{view_of(argsort(flags, 0, descending, where))}, view_of(sum(flags, KeepDims::no, KeepDims::no, where))};
}

}  // namespace isokern::detail
