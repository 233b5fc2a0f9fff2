// Prefix scans. The axis is cut into runs of 16. Each run is folded from the left, starting from the total of all runs
// before it. Those totals are the exclusive scan, by the same rule, of each run's own fold. A group does up to three
// levels of that.
#include <optional>

#include "core/expr/formula.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/tiled.hpp"
#include "kernels/gradients/algorithms.hpp"

namespace isokern::detail {
namespace {

constexpr int run_length = 16;

/// The tiling of a scan whose input is (outer, length, inner). A group has `outer` by `along` by `inner` items.
struct ScanTiles {
  ScanTiles(const Shape& shape, const Device& device, Tiling tiling)
      : is_general(tiling == Tiling::general), is_small(is_general || shape.size() < (1 << 16)) {
    if (!is_general) {
      const int items = items_for(device);
      inner = power_for(shape[2], 4, items);
      along = 1;
      while (along * run_length < shape[1] && along * run_length * inner <= items) along *= run_length;
      outer = power_for(shape[0], 16, items / inner / along);
    }
    grid = {divide_up(shape[0], outer), divide_up(shape[1], along * run_length), divide_up(shape[2], inner)};
    ragged = is_small || shape[0] % outer != 0 || shape[1] % (along * run_length) != 0 || shape[2] % inner != 0;
  }

  bool is_general;
  bool is_small;  // if true, every item checks the edge
  int outer = 1;
  int along = run_length;
  int inner = 4;
  Shape grid;
  bool ragged;
};

template <class T>
class Scan {
 public:
  Scan(LaunchList& launches, const Expr<T>& input, Combine combine, Tiling tiling, Location where)
      : launches_(launches),
        input_(input),
        combine_(combine),
        tiling_(tiling),
        where_(where),
        shape_(input.shape()),
        tiles_(shape_, input.device(), tiling) {}

  /// Adds the scan's launches, and returns its result. An exclusive scan leaves its first element undefined.
  Array<T> scanned(bool inclusive) const {
    const std::optional<Array<T>> carries = carries_of_groups(inclusive);
    Array<T> output = empty<T>(shape_, {input_.device(), where_});
    start("scan", [&](const Group& g) {
      const Values own = load(g);
      const auto carry_of_group = [&](const Int& outer, const Int& inner) {
        Val<T> carry;
        if (!carries) return carry;
        if_(is_inside(outer, inner) & (g.index()[1] > constant(0)),
            [&] { carry = (*carries)(outer, g.index()[1], inner); });
        return carry;
      };
      const Val<T> carry = tiles_.along == 1 ? carry_of_group(g.global()[0], g.global()[2])
                                             : carry_of_item(g, fold(own, real_count_of(g)), carry_of_group);
      const Values results = sweep(own, real_count_of(g), carry, g.global()[1] > constant(0), inclusive);
      if (stages_results()) return store_staged(g, results, output);
      for_each_own(g, [&](size_t k, const Int& outer, const Int& position, const Int& inner) {
        output(outer, position, inner) = results[k];
      });
    });
    return output;
  }

 private:
  using Values = std::vector<Val<T>>;
  using RealCount = std::optional<Int>;

  /// One level of a group's scan in shared memory, with a value for each of its items, as (line, position in a run,
  /// inner). Each run has one slot of padding, which avoids bank conflicts on a GPU.
  struct Level {
    Shared<T> slots;
    int along;

    Val<T>& of_item(const Int& item, int inner) const {
      const Int position = item / constant(inner);
      return slots(position / constant(run_length), position % constant(run_length), item % constant(inner));
    }
  };

  [[nodiscard]] std::optional<Array<T>> carries_of_groups(bool is_outermost) const {
    const bool serves_any_length = launches_.is_for_bundle() && tiles_.is_general;
    if (tiles_.grid[1] > 1 || (serves_any_length && is_outermost))
      return Scan(launches_, totals(), combine_, tiling_, where_).scanned(false);
    if (serves_any_length) return totals();
    if (!tiles_.is_general) return std::nullopt;
    return empty<T>({shape_[0], 1, shape_[2]}, {input_.device(), where_});  // the first group reads no carry
  }

  template <class Body>
  void start(const char* name, const Body& body) const {
    launches_.launch_groups(tiles_.grid, {tiles_.outer, tiles_.along, tiles_.inner}, body, {.name = name}, where_);
  }

  [[nodiscard]] Val<bool> is_inside(const Int& outer, const Int& inner) const {
    return (outer < param(shape_[0])) & (inner < param(shape_[2]));
  }

  template <class Visit>
  void for_each_own(const Group& g, const Visit& visit) const {
    const Int outer = g.global()[0];
    const Int first = g.global()[1] * constant(run_length);
    // Where `inner` is a constant, it proves that an item's values are aligned, so that they move 16 bytes at a time.
    const Int inner = shape_[2] == 1 && !tiles_.is_general ? Int(constant(0)) : Int(g.global()[2]);
    const auto all = [&](bool guarded) {
      for (int k = 0; k < run_length; ++k) {
        const auto one = [&] { visit(static_cast<size_t>(k), outer, first + constant(k), inner); };
        guarded ? if_(first + constant(k) < param(shape_[1]), one) : one();
      }
    };
    if (!tiles_.ragged) return all(false);
    if_(is_inside(outer, inner), [&] {
      if (tiles_.is_small) return all(true);
      if_(
          first + constant(run_length) <= param(shape_[1]), [&] { all(false); }, [&] { all(true); });
    });
  }

  /// Loads the item's run. Values past the end are 0, and reach no result.
  Values load(const Group& g) const {
    Values own(run_length);
    for_each_own(g, [&](size_t k, const Int& outer, const Int& position, const Int& inner) {
      own[k] = input_({outer, where_}, position, inner);
    });
    return own;
  }

  [[nodiscard]] bool stages_results() const {
    const Device device = input_.device();
    return !tiles_.is_general && is_gpu(device) && shape_[2] == 1 && tiles_.outer == 1 &&
           tiles_.along * (run_length + 3) * int64_t{sizeof(T)} <= tiling_limits(device).max_shared_bytes;
  }

  /// Stores the results through shared memory, so that neighbouring items write neighbouring elements.
  void store_staged(const Group& g, const Values& results, const Array<T>& output) const {
    const Level stage{g.shared<T>({tiles_.along, run_length + 1, 1}), tiles_.along * run_length};
    for (size_t k = 0; k < run_length; ++k) stage.slots(g.local(), constant(k), constant(0)) = results[k];
    g.barrier();
    for (int k = 0; k < run_length; ++k) {
      const Int in_group = g.local() + constant(k * tiles_.along);
      const Int position = g.index()[1] * constant(stage.along) + in_group;
      const auto store = [&] { output(g.index()[0], position, constant(0)) = stage.of_item(in_group, 1); };
      tiles_.ragged ? if_(position < param(shape_[1]), store) : store();
    }
  }

  /// Returns how many values of a run are not padding, where each stands for `step` elements; or nothing if padding
  /// does no harm.
  [[nodiscard]] RealCount real_count(const Int& outer, const Int& first, const Int& inner, int step) const {
    if (combine_.is_built_in() || !tiles_.ragged) return std::nullopt;
    return select(is_inside(outer, inner), (param(shape_[1] + step - 1) - first) / constant(step), constant(0));
  }
  [[nodiscard]] RealCount real_count_of(const Group& g) const {
    return real_count(g.global()[0], g.global()[1] * constant(run_length), g.global()[2], 1);
  }

  Val<T> step(const Val<T>& total, const Values& values, size_t k, const RealCount& real) const {
    return real ? combined_if(constant(k) < *real, combine_, total, values[k], total)
                : combined(combine_, total, values[k]);
  }

  Val<T> fold(const Values& values, const RealCount& real) const {
    Val<T> total = values[0];
    for (size_t k = 1; k < run_length; ++k) total = step(total, values, k, real);
    return total;
  }

  Values sweep(const Values& values, const RealCount& real, const Val<T>& carry, const Val<bool>& has_carry,
               bool inclusive) const {
    Values results{carry, combined_if(real ? has_carry & (*real > constant(0)) : has_carry, combine_, carry, values[0],
                                      values[0])};
    for (size_t k = 1; k < run_length; ++k) results.push_back(step(results.back(), values, k, real));
    return {results.begin() + (inclusive ? 1 : 0), results.end()};
  }

  /// Calls `work(values, real count, line, inner)` in one item for each run of the level.
  template <class Work>
  void for_each_run(const Group& g, const Level& level, const Work& work) const {
    g.barrier();
    if_(g.local() < constant(tiles_.outer * level.along / run_length * tiles_.inner), [&] {
      const Int line = g.local() / constant(tiles_.inner);
      const Int inner = g.local() % constant(tiles_.inner);
      const int runs = level.along / run_length;
      const int elements = tiles_.along * run_length / level.along;  // the input elements that one slot stands for
      const Int first = (g.index()[1] * constant(runs) + line % constant(runs)) * constant(run_length * elements);
      work(several(run_length, [&](int k) { return level.slots(line, constant(k), inner); }),
           real_count(in_grid(g, 0, line / constant(runs)), first, in_grid(g, 2, inner), elements), line, inner);
    });
  }

  /// Traces the up-sweep, and returns its levels: from the level of the items' own totals up to the one with a single
  /// run.
  std::vector<Level> climb(const Group& g, const Val<T>& total) const {
    std::vector<Level> levels;
    for (int along = tiles_.along; along > 1; along /= run_length) {
      levels.push_back({g.shared<T>({tiles_.outer * along / run_length, run_length + 1, tiles_.inner}), along});
    }
    levels[0].of_item(g.local(), tiles_.inner) = total;
    for (size_t k = 1; k < levels.size(); ++k) {
      for_each_run(g, levels[k - 1], [&](const Values& slots, const RealCount& real, const Int&, const Int&) {
        levels[k].of_item(g.local(), tiles_.inner) = fold(slots, real);
      });
    }
    return levels;
  }

  template <class Carry>
  Val<T> carry_of_item(const Group& g, const Val<T>& total, const Carry& carry_of_group) const {
    const std::vector<Level> levels = climb(g, total);
    for (size_t k = levels.size(); k-- > 0;) {
      for_each_run(g, levels[k], [&](const Values& slots, const RealCount& real, const Int& line, const Int& inner) {
        const Val<T> carry = k + 1 < levels.size() ? Val<T>(levels[k + 1].of_item(g.local(), tiles_.inner))
                                                   : carry_of_group(in_grid(g, 0, line), in_grid(g, 2, inner));
        const Val<bool> has_carry =
            (g.index()[1] > constant(0)) | (line % constant(levels[k].along / run_length) > constant(0));
        const Values carries = sweep(slots, real, carry, has_carry, false);
        for (size_t j = 0; j < run_length; ++j) levels[k].slots(line, constant(j), inner) = carries[j];
      });
    }
    g.barrier();
    return levels[0].of_item(g.local(), tiles_.inner);
  }

  [[nodiscard]] static Int in_grid(const Group& g, int axis, const Int& local) {
    return g.index()[axis] * constant(g.shape()[axis]) + local;
  }

  /// Adds the launch that computes the total of each group's elements, and returns those totals.
  Array<T> totals() const {
    Array<T> output = empty<T>({shape_[0], tiles_.grid[1], shape_[2]}, {input_.device(), where_});
    start("scan_totals", [&](const Group& g) {
      const auto store = [&](const Int& outer, const Int& inner, const Val<T>& total) {
        if_(is_inside(outer, inner), [&] { output(outer, g.index()[1], inner) = total; });
      };
      const Val<T> own = fold(load(g), real_count_of(g));
      if (tiles_.along == 1) return store(g.global()[0], g.global()[2], own);
      for_each_run(g, climb(g, own).back(),
                   [&](const Values& slots, const RealCount& real, const Int& line, const Int& inner) {
                     store(in_grid(g, 0, line), in_grid(g, 2, inner), fold(slots, real));
                   });
    });
    return output;
  }

  LaunchList& launches_;
  Expr<T> input_;
  Combine combine_;
  Tiling tiling_;
  Location where_;
  Shape shape_;
  ScanTiles tiles_;
};

/// The inclusive scan of `lines`, which is (outer, length, inner), along its middle axis.
template <class T>
Array<T> scan_lines(LaunchList& launches, const Expr<T>& lines, Combine combine, Location where) {
  return launches.with_best_tiling(
      [&](LaunchList& list, Tiling tiling) { return Scan<T>(list, lines, combine, tiling, where).scanned(true); });
}

}  // namespace

Array<uint64_t> running_sums(LaunchList& launches, const Array<uint32_t>& counts, Location where) {
  const Sum sum;
  const Expr<uint64_t> lines = cast<uint64_t>(borrowed(counts, where), where).reshape(around(counts.shape(), 0));
  return scan_lines(launches, lines, {on_handles<uint64_t>(sum), Op::add}, where).reshape(counts.shape());
}

ViewPtr scan_axis(const char* operation, const FormulaPtr& input, int64_t axis, Combine combine, Location where) {
  return scan_axis(operation, input, axis, combine, where, std::nullopt);
}

ViewPtr scan_axis(const char* operation, const FormulaPtr& input, int64_t axis, Combine combine, Location where,
                  std::optional<Tiling> tiling) {
  const Shape& shape = shape_of(*input);
  const int along = resolve_axis(operation, axis, shape.rank(), where);
  if (combine.op != Op::add) refuse_tracked(*input, "scan with another function than ik::Sum", where);
  const TrackedCall step({input}, where);
  const ViewPtr result = for_type(input->type, [&]<class T>(T) {
    const Expr<T> values(step.inputs()[0]);
    if (shape.size() == 0) return view_of(values.eval(where));
    const Expr<T> lines = values.reshape(around(shape, along));
    const auto add = [&](LaunchList& launches) { return scan_lines(launches, lines, combine, where); };
    return view_of(LaunchList::run(values.device(), tiling, add).reshape(shape));
  });
  return step.finish(result, input->type, cumsum_rule(along, where));
}

}  // namespace isokern::detail
