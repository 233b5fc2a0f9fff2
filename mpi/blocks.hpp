// The geometry of a decomposition. It makes no call to MPI.
#pragma once

#include <isokern/mpi/decomposition.hpp>
#include <optional>
#include <string>
#include <vector>

#include "mpi/calls.hpp"

namespace isokern::detail {

using mpi::Box;

/// A range of consecutive elements along one axis.
struct Run {
  int64_t first;
  int64_t extent;
};

/// Cuts `extent` into `parts` runs, and returns run number `part`. If it does not divide evenly, the first runs are
/// longer by one.
constexpr Run cut(int64_t extent, int64_t parts, int64_t part) {
  return {part * (extent / parts) + std::min(part, extent % parts), extent / parts + (part < extent % parts ? 1 : 0)};
}

/// Expands an option to a value for each axis of `shape`. Throws ShapeError for a list of another length.
template <class T>
std::vector<T> per_axis(const PerAxis<T>& option, const char* name, const Shape& shape, const Call& call) {
  const auto rank = static_cast<size_t>(shape.rank());
  std::vector<T> values = option.each.value_or(std::vector<T>(rank, option.all));
  if (values.size() != rank) {
    call.fail<ShapeError>("shape {} has {} axes, but `{}` lists {}; give one value for each, or one without braces",
                          to_string(shape), rank, name, values.size());
  }
  return values;
}

Box box_of(const std::vector<Run>& runs);

/// The grid of blocks into which a global array is cut, one for each rank, and this rank's position in it.
class Blocks {
 public:
  struct Axis {
    int64_t extent;  // of the global array
    int64_t halo;
    bool is_periodic;
    int64_t parts;
    int64_t part = 0;  // this rank's block number along the axis

    [[nodiscard]] Run block() const { return cut(extent, parts, part); }
    [[nodiscard]] Run owned() const { return {halo, block().extent}; }
    [[nodiscard]] Run padded() const { return {0, block().extent + 2 * halo}; }
    /// Whether another rank fills the ghost cells on a side, which is -1 or 1.
    [[nodiscard]] bool has_neighbour(int side) const {
      return halo > 0 && parts > 1 && (is_periodic || (part + side >= 0 && part + side < parts));
    }
    /// Whether the block is its own neighbour.
    [[nodiscard]] bool wraps() const { return halo > 0 && parts == 1 && is_periodic; }
  };

  /// Throws ShapeError if there can be no such decomposition.
  Blocks(const Shape& shape, const mpi::DecompositionOptions& options, int rank, int ranks, const Call& call);

  [[nodiscard]] const std::vector<Axis>& axes() const { return axes_; }
  [[nodiscard]] bool has_corners() const { return has_corners_; }
  /// The box whose range along each axis is that axis's `run`: Axis::block, Axis::owned or Axis::padded.
  [[nodiscard]] Box box(Run (Axis::*run)() const) const;
  [[nodiscard]] Shape shape(int64_t Axis::*extent) const;
  /// The block of any rank, in the coordinates of the global array.
  [[nodiscard]] Box block_of(int rank) const;
  /// The rank that is `steps` blocks away, along each axis.
  [[nodiscard]] int rank_at(const std::vector<int>& steps) const;
  /// Everything about the decomposition that the ranks must agree on, as text.
  [[nodiscard]] std::string description() const;

 private:
  std::vector<Axis> axes_;
  bool has_corners_;
};

}  // namespace isokern::detail
