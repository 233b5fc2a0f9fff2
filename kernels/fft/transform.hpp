// Forward transforms of complex lines, whose points come from one function and go to another.
#pragma once

#include <functional>

#include "kernels/algorithms/common.hpp"
#include "kernels/fft/butterfly.hpp"
#include "kernels/fft/plan.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail::fourier {

using Load = std::function<Point(const Int& outer, const Int& k, const Int& inner)>;
using Store = std::function<void(const Int& outer, const Int& k, const Int& inner, const Point& value)>;
/// Gives result `k` from the points `k` and `-k` of the spectrum.
using Unpack = std::function<Point(const Int& k, const Point& own, const Point& mirrored)>;

struct Transform {
  /// Submits the launches. The plan is not of the kind `real`.
  void run(const Plan& plan) const;

  Shape lines;  // (outer, length, inner)
  Device device;
  Location where;
  Load load = {};
  Store store = {};
  /// If it is set, it makes the results, of which each line then has one more than points.
  Unpack unpack = {};
  /// Whether `load` finds the points of a line closer together than those of neighbouring lines.
  bool loads_along = lines[2] == 1;
};

/// Some stages in one launch, whose points stay in shared memory between them. A line falls into `blocks()` columns
/// of `size` points, each of which is transformed alone.
struct Pass {
  /// The place of a column, in a kernel.
  struct Column {
    Int outer;
    Int block;
    Int inner;
    Int phase;  // the block modulo `span`
    Int start;  // the position in its line of the column's first result
  };

  [[nodiscard]] int64_t blocks() const { return transform.lines[1] / size; }
  /// The length of the transforms that a stage joins, within a column.
  [[nodiscard]] int span_of(const Stage& stage) const { return static_cast<int>(stage.span / span); }

  // The other functions record operations in a kernel.
  [[nodiscard]] Column column_at(const Int& outer, const Int& block, const Int& inner) const;
  [[nodiscard]] Point load(const Column& column, const Int& point) const;
  void store(const Column& column, const Int& point, const Point& value) const;
  /// Butterfly `number` of stage `s`, whose `phase` is that modulo span_of(stage). Input j is the point
  /// `number + j * size / radix`, and output j is `(number - phase) * radix + phase + j * span_of(stage)`.
  [[nodiscard]] std::vector<Point> apply(size_t s, const Column& column, const Int& number, const Int& phase,
                                         std::vector<Point> inputs) const;

  Transform transform;
  const Plan& plan;
  std::vector<Stage> stages;
  int size;
  int64_t span;  // of the first stage
  /// If it is set, it changes each point before the stage `restart`, where a second transform begins.
  std::function<Point(const Int& k, const Point& value)> between = {};
  size_t restart = 0;
};

/// The greatest size of a pass on the device: of one that takes whole lines with neighbouring points, or of any other.
int64_t max_size_on_threads(const Transform& transform, Type real, bool is_along);
int64_t max_size_on_vectors(Type real, bool is_along);
/// Adds a pass in which each thread keeps its butterflies in registers.
void add_on_threads(LaunchList& launches, Pass pass);
/// Adds a pass in which a group is one vector of a CPU, and loops over the butterflies.
void add_on_vectors(LaunchList& launches, const Pass& pass);

/// Entry `k` of a table of (real or imaginary, count).
inline Point table_entry(const ViewPtr& table, Type real, const Int& k, int64_t count, Location where) {
  return {element(table, real, {k}, where).read(), element(table, real, {k + constant(count)}, where).read()};
}

inline Point point_or_zero(const Val<bool>& exists, const Point& point) {
  return {choose(Term(exists), point.re, 0), choose(Term(exists), point.im, 0)};
}

}  // namespace isokern::detail::fourier
