// Domain decomposition: a shape cut into one block for each rank, and the exchange of halos between blocks.
#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <isokern/array.hpp>
#include <isokern/mpi/communicator.hpp>
#include <optional>
#include <vector>

namespace isokern {
namespace mpi {
struct Box;
}

namespace detail {

class Halo;

/// The untyped implementation of Box::of.
ISOKERN_API ViewPtr part_of(const ViewPtr& view, const mpi::Box& box, Location where);

/// One value for all axes, or one for each.
template <class T>
struct PerAxis {
  PerAxis(T value) : all(value) {}
  PerAxis(std::initializer_list<T> values) : each(values) {}
  template <class U>
  PerAxis(const std::vector<U>& values) : each(std::in_place, values.begin(), values.end()) {}
  template <std::same_as<Shape> S>
  PerAxis(const S& values) : each(std::in_place, values.begin(), values.end()) {}

  T all = {};
  std::optional<std::vector<T>> each;
};

/// One array, or several of any types in braces.
struct Fields {
  template <Storable T>
  Fields(const Array<T>& array) : list{Field(array)} {}
  template <Storable T>
  Fields(const std::vector<Array<T>>& arrays) : list(arrays.begin(), arrays.end()) {}
  Fields(std::initializer_list<Field> arrays) : list(arrays) {}

  std::vector<Field> list;
};

}  // namespace detail

namespace mpi {

/// @addtogroup api_mpi
/// @{

/// A rectangular part of an array.
struct ISOKERN_API Box {
  std::vector<int64_t> offset;  ///< the coordinates of the box's first element
  Shape shape;                  ///< the box's extents

  /// A view of the part of `array` that the box covers. Throws ShapeError unless the box lies inside it.
  template <Storable T>
  [[nodiscard]] Array<T> of(const Array<T>& array, Location where = Location::here()) const {
    return Array<T>(detail::part_of(detail::Access::view(array, where), *this, where));
  }

  /// The box with `cells` more at both ends of the axes: one number for all, or a list with one for each.
  [[nodiscard]] Box grown(const detail::PerAxis<int64_t>& cells, Location where = Location::here()) const;
  /// The box moved by `cells` along one axis. Throws ShapeError if there is no such axis.
  [[nodiscard]] Box shifted(int64_t axis, int64_t cells, Location where = Location::here()) const;

  /// Whether two boxes have the same offset and shape.
  friend bool operator==(const Box&, const Box&) = default;
};

/// The options of a Decomposition. `halo`, `periodic` and `grid` each take one value for all axes, or a list or Shape
/// with one for each.
struct DecompositionOptions {
  /// The number of ghost cells at each end of a block. A block must be at least as wide as the halo that it fills.
  detail::PerAxis<int64_t> halo = 1;
  /// Whether the two ends of the whole shape are neighbours.
  detail::PerAxis<bool> periodic = false;
  /// The number of blocks along an axis; 0 lets the decomposition choose.
  detail::PerAxis<int64_t> grid = 0;
  /// Whether an exchange also fills the ghost cells that lie diagonally from the block.
  bool corners = true;
};

/// A shared handle to a shape that is cut into one block for each rank. A rank keeps its part of an array in a *padded*
/// array: its block, with ghost cells around it. The constructor, `exchange` and `gather` are collective.
class ISOKERN_API Decomposition {
 public:
  /// Cuts `shape` into one block for each rank, as evenly as can be. It is collective. Throws ShapeError on all ranks
  /// if the options do not fit the shape, or the ranks differ in either.
  Decomposition(const Communicator& communicator, const Shape& shape, const DecompositionOptions& options = {},
                Location where = Location::here());
  /// Makes another handle to the same decomposition. It is not collective.
  Decomposition(const Decomposition&) = default;  // a move copies, so no handle is ever empty
  /// Rebinds the handle to another decomposition.
  Decomposition& operator=(const Decomposition&) = default;
  /// Drops the handle.
  ~Decomposition() = default;

  /// The extents of the whole, over all ranks.
  [[nodiscard]] Shape shape() const;
  /// The number of blocks along each axis. Ranks lie in its row-major order.
  [[nodiscard]] Shape grid() const;
  /// The number of ghost cells at each end of a block, for each axis.
  [[nodiscard]] Shape halo() const;
  /// The extents of this rank's padded arrays: its block, with the halo at both ends of each axis.
  [[nodiscard]] Shape padded_shape() const;

  /// This rank's block, in the coordinates of the whole.
  [[nodiscard]] Box block() const;
  /// This rank's block, in the coordinates of a padded array.
  [[nodiscard]] Box owned() const;
  /// Converts `box` from the coordinates of a padded array to those of the whole. Throws ShapeError if its rank
  /// differs.
  [[nodiscard]] Box to_global(const Box& box, Location where = Location::here()) const;

  /// Copies the neighbours' cells into the ghost cells of padded arrays: one, a `std::vector`, or several of any types
  /// in braces. It is collective, and later work on the device sees the result. Ghost cells past an end that is not
  /// periodic are the application's to set.
  void exchange(const detail::Fields& arrays, Location where = Location::here()) const;
  /// Fills the ghost cells of padded arrays, overlapped with `work`. It is collective. `work` is called on boxes that
  /// together make up owned(): first, while the messages travel, on the interior, which is a halo away from the cells
  /// that they fill; then on the rest. It may read a halo's width around its box, and must make no collective call.
  void exchange(const detail::Fields& arrays, const std::function<void(const Box&)>& work,
                Location where = Location::here()) const;

  /// Gives `root` the whole array, from the ranks' padded arrays or bare blocks. It is collective; the other ranks get
  /// an empty `std::optional`.
  template <Storable T>
  [[nodiscard]] std::optional<Array<T>> gather(const Array<T>& part, int root = 0,
                                               Location where = Location::here()) const {
    const detail::ViewPtr whole = gather_field(part, root, where);
    return whole ? std::optional(Array<T>(whole)) : std::nullopt;
  }

 private:
  [[nodiscard]] detail::ViewPtr gather_field(const detail::Field& field, int root, Location where) const;

  std::shared_ptr<detail::Ranks> ranks_;
  std::shared_ptr<detail::Halo> halo_;
};

/// @}

}  // namespace mpi
}  // namespace isokern
