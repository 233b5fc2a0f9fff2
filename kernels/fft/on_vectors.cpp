// A pass of a transform on a CPU. A group is one vector. Its lanes take neighbouring butterflies of one long line, or
// else the same butterfly of neighbouring columns. Each index is a uniform part plus the lane wherever that is possible,
// so that the vectoriser finds contiguous accesses. The stages alternate between two buffers.
#include "kernels/fft/transform.hpp"

namespace isokern::detail::fourier {
namespace {

/// The bytes of one part of the points in a buffer.
constexpr int64_t plane_bytes = 64 << 10;
constexpr int64_t vector_bytes = 32;

class VectorPass {
 public:
  explicit VectorPass(const Pass& pass)
      : pass_(pass), lanes_(static_cast<int>(vector_bytes / ir::bytes(pass.plan.real))), grid_(3) {
    const Shape& lines = pass.transform.lines;
    grid_ = {lines[0], pass.blocks(), lines[2]};
    const int radix = std::ranges::max(pass.stages, {}, &Stage::radix).radix;
    const bool fits_across = pass.size <= max_size_on_vectors(pass.plan.real, false);
    const bool is_long = pass.size / radix >= lanes_ && lines[2] < lanes_ / 2;
    if (pass.blocks() == 1 && (is_long || !fits_across)) {
      if (pass.size / radix >= 2 * lanes_ && std::has_single_bit(unsigned(pass.size)) && pass.stages[0].radix >= 2 * lanes_)
        lanes_ *= 2;
      return;
    }
    // A whole cache line of each row is used at once, if the buffers have room for that.
    across_ = lines[2] >= lanes_ / 2 ? 2 : pass.blocks() > 1 ? 1 : lines[0] >= lines[2] ? 0 : 2;
    extent_ = grid_[*across_];
    if (extent_ >= 2 * lanes_ && 2 * pass.size * vector_bytes <= plane_bytes / 2) lanes_ *= 2;
    grid_[*across_] = divide_up(extent_, lanes_);
  }

  void add_to(LaunchList& launches) const {
    launches.launch_groups(
        grid_, lanes_, [&](const Group& g) { run(g); }, {.name = "fft"}, pass_.transform.where);
  }

 private:
  [[nodiscard]] Pass::Column column_of(const Group& g) const {
    std::array<Int, 3> at{g.index()[0], g.index()[1], g.index()[2]};
    if (pass_.blocks() == 1) at[1] = constant(0);
    if (!across_) return pass_.column_at(at[0], at[1], at[2]);
    at[*across_] *= constant(lanes_);
    if (*across_ == 1 && pass_.span % lanes_ == 0) {
      const Pass::Column first = pass_.column_at(at[0], at[1], at[2]);
      return {first.outer, first.block + g.local(), first.inner, first.phase + g.local(), first.start + g.local()};
    }
    at[*across_] += g.local();
    return pass_.column_at(at[0], at[1], at[2]);
  }

  /// Calls `visit(k)` for each k below `count`, which the lanes share.
  template <class Visit>
  void share(const Group& g, int count, const Visit& visit) const {
    for (const Int first : range(constant(0), constant(count), constant(lanes_))) {
      const Int k = first + g.local();
      count % lanes_ == 0 ? visit(k) : if_(k < constant(count), [&] { visit(k); });
    }
  }

  /// Calls `visit(number, phase, first output)` for the item's share of the butterflies of a stage.
  template <class Visit>
  void for_each_butterfly(const Group& g, const Stage& stage, const Visit& visit) const {
    const int span = pass_.span_of(stage);
    const int count = pass_.size / stage.radix;
    if (!across_ && 2 * span <= lanes_) {
      return share(g, count, [&](const Int& number) {
        const Int phase = number % constant(span);
        visit(number, phase, span == 1 ? number * constant(stage.radix) : (number - phase) * constant(stage.radix) + phase);
      });
    }
    for (const Int first : range(constant(0), constant(count), constant(span))) {
      const auto one = [&](const Int& phase) { visit(first + phase, phase, first * constant(stage.radix) + phase); };
      if (!across_) {
        share(g, span, one);
      } else {
        for (const Int phase : range(constant(span))) one(phase);
      }
    }
  }

  void run(const Group& g) const {
    const Unpack& unpack = pass_.transform.unpack;
    const size_t stages = pass_.stages.size();
    const int exchanges = int(stages) - (unpack ? 0 : 1);
    const auto buffers = several(std::min(exchanges, 2), [&](int) {
      return MemberArrays::declared(Op::shared, std::vector(2, pass_.plan.real), pass_.size * (across_ ? lanes_ : 1),
                                    pass_.transform.where)
          .unchecked();
    });
    const auto slot = [&](const Int& point) { return across_ ? point * constant(lanes_) + g.local() : point; };
    const auto read = [&](size_t s, const Int& point) {
      const Members parts = buffers[(s - 1) % 2].load({slot(point)});
      return Point{parts[0], parts[1]};
    };
    // The column is made anew for each stage, so that it is not kept in memory across a barrier.
    const auto with_column = [&](const auto& body) {
      const auto whole = [&] { body(column_of(g)); };
      if (!across_ || extent_ % lanes_ == 0) return whole();
      if_(g.index()[int(*across_)] * constant(lanes_) + g.local() < param(extent_), whole);
    };
    for (size_t s = 0; s < stages; ++s) {
      const Stage& stage = pass_.stages[s];
      with_column([&](const Pass::Column& column) {
        for_each_butterfly(g, stage, [&](const Int& number, const Int& phase, const Int& first) {
          const std::vector<Point> results = pass_.apply(s, column, number, phase, several(stage.radix, [&](int j) {
            const Int point = number + constant(j * (pass_.size / stage.radix));
            return s == 0 ? pass_.load(column, point) : read(s, point);
          }));
          for (int j = 0; j < stage.radix; ++j) {
            const Int point = first + constant(j * pass_.span_of(stage));
            const Point& value = results[size_t(j)];
            int(s) < exchanges ? buffers[s % 2].store({slot(point)}, std::array{value.re, value.im})
                               : pass_.store(column, point, value);
          }
        });
      });
      if (int(s) < exchanges && !across_) g.barrier();
    }
    if (!unpack) return;
    with_column([&](const Pass::Column& column) {
      const auto store = [&](const Int& k, const Int& own, const Int& mirrored) {
        const Point point = read(stages, own);
        pass_.store(column, k, unpack(k, point, read(stages, mirrored)));
      };
      const auto inside = [&](const Int& k) { store(k + constant(1), k + constant(1), constant(pass_.size - 1) - k); };
      const auto end = [&](const Int& k) { store(k * constant(pass_.size), constant(0), constant(0)); };
      if (!across_) {
        share(g, pass_.size - 1, inside);
        return share(g, 2, end);
      }
      for (const Int k : range(constant(pass_.size - 1))) inside(k);
      for (const Int k : range(constant(2))) end(k);
    });
  }

  const Pass& pass_;
  int lanes_;
  std::vector<int64_t> grid_;     // (outer, blocks, inner), of groups
  std::optional<size_t> across_;  // the axis of the grid that the lanes share; none if they share a line
  int64_t extent_ = 0;            // of that axis, in columns
};

}  // namespace

int64_t max_size_on_vectors(Type real, bool is_along) { return plane_bytes / (is_along ? ir::bytes(real) : vector_bytes); }

void add_on_vectors(LaunchList& launches, const Pass& pass) { VectorPass(pass).add_to(launches); }

}  // namespace isokern::detail::fourier
