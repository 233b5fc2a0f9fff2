// A pass of a transform on a CPU. A group is one vector. Its lanes take neighbouring butterflies of one long line, or
// else the same butterfly of neighbouring columns. Each index is a uniform part plus the lane wherever that is
// possible, so that the vectoriser finds contiguous accesses. The stages alternate between two buffers.
#include "kernels/algorithms/members.hpp"
#include "kernels/fft/transform.hpp"

namespace isokern::detail::fourier {
namespace {

/// The bytes of one part of the points in a buffer.
constexpr int64_t plane_bytes = 64 << 10;
constexpr int64_t vector_bytes = 32;

class VectorPass {
 public:
  explicit VectorPass(const Pass& pass)
      : pass_(pass),
        lanes_(static_cast<int>(vector_bytes / ir::bytes(pass.plan.real))),
        grid_{pass.transform.lines[0], pass.blocks(), pass.transform.lines[2]} {
    const int radix = std::ranges::max(pass.stages, {}, &Stage::radix).radix;
    const bool fits_across = pass.size <= max_size_on_vectors(pass.plan.real, false);
    const bool is_long = pass.size / radix >= lanes_ && grid_[2] < lanes_ / 2;
    if (pass.blocks() == 1 && (is_long || !fits_across)) return;
    across_ = grid_[2] >= lanes_ / 2 ? 2 : grid_[1] > 1 ? 1 : grid_[0] >= grid_[2] ? 0 : 2;
    extent_ = grid_[*across_];
    // Rows lie far apart, so a group takes several cache lines of each, as long as every thread still has work.
    const int64_t spare = Shape(grid_).size() / lanes_ / tiling_limits(pass.transform.device).compute_units / 4;
    const int64_t room = plane_bytes / (pass.stages.size() > 2 ? 2 : 1) / vector_bytes / pass.size;
    if (*across_ > 0) depth_ = std::max<int64_t>(std::min({spare, room, divide_up(extent_, lanes_), int64_t{32}}), 1);
    depth_ = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(depth_)));
    grid_[*across_] = divide_up(extent_, lanes_ * depth_);
  }

  void add_to(LaunchList& launches) const {
    launches.launch_groups(
        grid_, lanes_, [&](const Group& g) { run(g); }, {.name = "fft"}, pass_.transform.where);
  }

 private:
  /// One vector of a group's columns.
  struct Columns {
    Pass::Column column;
    Int first;  // the number of its first lane's column in the group
  };

  /// Calls `visit(first, first + lane)` for the numbers below `count`, a vector at a time. Only the last has a mask.
  template <class Visit>
  void share(const Group& g, const Int& count, bool is_ragged, const Visit& visit) const {
    const Int whole = count & constant(-lanes_);
    for (const Int first : range(constant(0), whole, constant(lanes_))) visit(first, first + g.local());
    if (is_ragged) if_(whole + g.local() < count, [&] { visit(whole, whole + g.local()); });
  }
  template <class Visit>
  void share(const Group& g, int count, const Visit& visit) const {
    share(g, constant(count), count % lanes_ != 0, visit);
  }

  /// Calls `visit(columns)` for each vector of the group's columns.
  template <class Visit>
  void for_each_vector(const Group& g, const Visit& visit) const {
    const auto at = [&](size_t axis) {
      return axis == 1 && pass_.blocks() == 1 ? Int(constant(0)) : g.index()[int(axis)];
    };
    if (!across_) return visit(Columns{pass_.column_at(at(0), at(1), at(2)), constant(0)});
    const Int start = g.index()[int(*across_)] * constant(lanes_ * depth_);
    const Int count = min(param(extent_) - start, constant(lanes_ * depth_));
    share(g, count, extent_ % lanes_ != 0, [&](const Int& first, const Int& own) {
      const auto column_at = [&](const Int& k) {
        return pass_.column_at(*across_ == 0 ? start + k : at(0), *across_ == 1 ? start + k : at(1),
                               *across_ == 2 ? start + k : at(2));
      };
      if (*across_ != 1 || pass_.span % lanes_ != 0) return visit(Columns{column_at(own), first});
      const Pass::Column c = column_at(first);
      visit(Columns{{c.outer, c.block + g.local(), c.inner, c.phase + g.local(), c.start + g.local()}, first});
    });
  }

  /// Calls `visit(number, phase, first output, the number of the first lane)` for the item's butterflies of a stage.
  template <class Visit>
  void for_each_butterfly(const Group& g, const Stage& stage, const Visit& visit) const {
    const int span = pass_.span_of(stage);
    const int count = pass_.size / stage.radix;
    if (!across_ && 2 * span <= lanes_) {
      return share(g, count, [&](const Int& first, const Int& number) {
        const Int phase = span == 1 ? Int(constant(0)) : number % constant(span);
        visit(number, phase, (number - phase) * constant(stage.radix) + phase, first);
      });
    }
    for (const Int block : range(constant(0), constant(count), constant(span))) {
      const auto one = [&](const Int& first, const Int& phase) {
        visit(block + phase, phase, block * constant(stage.radix) + phase, block + first);
      };
      if (!across_) {
        share(g, span, one);
      } else {
        for (const Int phase : range(constant(span))) one(phase, phase);
      }
    }
  }

  /// Whether the results of a first stage go to the buffer a vector's worth of each butterfly at a time. The stores of
  /// such a piece become one transposition, where those of a long butterfly would be scattered.
  [[nodiscard]] bool stores_pieces(size_t s) const {
    const Stage& stage = pass_.stages[s];
    return !across_ && stage.span == 1 && stage.radix > 8 && stage.radix % lanes_ == 0 && s + 1 < pass_.stages.size() &&
           pass_.stages[s + 1].span > 1;
  }

  [[nodiscard]] Int slot(const Group& g, const Columns& own, const Int& point) const {
    return across_ ? point * constant(lanes_ * depth_) + own.first + g.local() : point;
  }

  static Point read(const MemberArrays& buffer, const Int& slot) {
    const Members parts = buffer.load({slot});
    return {parts[0], parts[1]};
  }

  /// Without a buffer to read, it loads the pass's input. Without one to write, it stores the results.
  void run_stage(const Group& g, size_t s, const MemberArrays* from, const MemberArrays* to) const {
    const Stage& stage = pass_.stages[s];
    const int count = pass_.size / stage.radix;
    for_each_butterfly(g, stage, [&](const Int& number, const Int& phase, const Int& output, const Int& first) {
      for_each_vector(g, [&](const Columns& own) {
        const auto input = [&](int j) {
          if (from == nullptr) return pass_.load(own.column, number + constant(j * count));
          if (!stores_pieces(s - 1)) return read(*from, slot(g, own, number + constant(j * count)));
          const int radix = pass_.stages[s - 1].radix;
          const Int piece =
              first % constant(radix) * constant(pass_.size / radix) + first / constant(radix) * constant(lanes_);
          return read(*from, piece + g.local() + constant(j * count / radix * lanes_));
        };
        const std::vector<Point> results = pass_.apply(s, own.column, number, phase, several(stage.radix, input));
        for (int j = 0; j < stage.radix; ++j) {
          const Point& value = results[size_t(j)];
          const Int point = stores_pieces(s)
                                ? number * constant(lanes_) + constant((j - j % lanes_) * count + j % lanes_)
                                : output + constant(j * pass_.span_of(stage));
          to != nullptr ? to->store({slot(g, own, point)}, std::array{value.re, value.im})
                        : pass_.store(own.column, point, value);
        }
      });
    });
  }

  void unpack_results(const Group& g, const MemberArrays& from) const {
    const auto store = [&](const Int& k, const Int& point, const Int& mirrored) {
      for_each_vector(g, [&](const Columns& own) {
        const Point value = read(from, slot(g, own, point));
        pass_.store(own.column, k, pass_.transform.unpack(k, value, read(from, slot(g, own, mirrored))));
      });
    };
    const auto for_each = [&](int count, const auto& visit) {
      if (!across_) return share(g, count, [&](const Int& /*first*/, const Int& k) { visit(k); });
      for (const Int k : range(constant(count))) visit(k);
    };
    for_each(pass_.size - 1,
             [&](const Int& k) { store(k + constant(1), k + constant(1), constant(pass_.size - 1) - k); });
    for_each(2, [&](const Int& k) { store(k * constant(pass_.size), constant(0), constant(0)); });
  }

  void run(const Group& g) const {
    const size_t stages = pass_.stages.size();
    const size_t exchanges = stages - (pass_.transform.unpack ? 0 : 1);
    const auto buffers = several(std::min(int(exchanges), 2), [&](int) {
      return MemberArrays::declared(Op::shared, std::vector(2, pass_.plan.real),
                                    pass_.size * (across_ ? lanes_ * depth_ : 1), pass_.transform.where)
          .unchecked();
    });
    for (size_t s = 0; s < stages; ++s) {
      run_stage(g, s, s > 0 ? &buffers[(s - 1) % 2] : nullptr, s < exchanges ? &buffers[s % 2] : nullptr);
      if (s < exchanges && !across_) g.barrier();
    }
    if (pass_.transform.unpack) unpack_results(g, buffers[(stages - 1) % 2]);
  }

  const Pass& pass_;
  int lanes_;
  std::vector<int64_t> grid_;     // (outer, blocks, inner), of groups
  std::optional<size_t> across_;  // the axis of the grid that the lanes share; none if they share a line
  int64_t extent_ = 0;            // of that axis, in columns
  int64_t depth_ = 1;             // the vectors of columns that a group takes
};

}  // namespace

int64_t max_size_on_vectors(Type real, bool is_along) {
  return plane_bytes / (is_along ? ir::bytes(real) : vector_bytes);
}

void add_on_vectors(LaunchList& launches, const Pass& pass) { VectorPass(pass).add_to(launches); }

}  // namespace isokern::detail::fourier
