// An item's position in a launch, as one number or as coordinates.
#pragma once

#include <initializer_list>
#include <isokern/val.hpp>

namespace isokern {

/// @addtogroup api_kernels
/// @{

/// The coordinates of an element in a kernel: one #Int for each axis. `a(coords)` indexes an array with them.
class ISOKERN_API Coords {
 public:
  /// Makes `rank` zeros. Throws ShapeError unless `rank` is from 0 to #max_rank.
  explicit Coords(int rank, Location where = Location::here());
  /// Makes coordinates from copies of `values`, one for each axis.
  Coords(std::initializer_list<Int> values, Location where = Location::here());
  /// Copies the values into new variables.
  Coords(const Coords& other);
  /// Assigns each coordinate. Throws ShapeError if the ranks differ.
  Coords& operator=(const Coords& other) &;
  /// Ends the variables, which must be in the branch or loop that made them.
  ~Coords();

  /// The number of coordinates, as a host value.
  [[nodiscard]] int rank() const { return rank_; }

  /// The coordinate along `axis`, a host integer that counts from the end if negative. Throws ShapeError if there is no
  /// such axis.
  Int& operator[](detail::Located axis) { return begin()[resolve(axis)]; }
  /// The coordinate along `axis`, read-only. A negative axis counts from the end, and one out of range throws
  /// ShapeError.
  const Int& operator[](detail::Located axis) const { return begin()[resolve(axis)]; }

  /// Points to the first coordinate.
  Int* begin() { return storage_.values; }
  /// Points past the last coordinate.
  Int* end() { return begin() + rank_; }
  /// Points to the first coordinate, read-only.
  [[nodiscard]] const Int* begin() const { return storage_.values; }
  /// Points past the last coordinate, read-only.
  [[nodiscard]] const Int* end() const { return begin() + rank_; }

 private:
  friend class Index;

  // Holds its values in place, so that a launch allocates nothing.
  union Storage {
    Storage() {}   // NOLINT(modernize-use-equals-default): would be deleted
    ~Storage() {}  // NOLINT(modernize-use-equals-default): would be deleted
    Int values[max_rank];
  };

  Coords() = default;
  void push(const detail::Handle& handle);
  [[nodiscard]] int resolve(detail::Located axis) const {
    return detail::resolve_axis("Coords[]", axis.value, rank_, axis.where);
  }

  Storage storage_;
  int rank_ = 0;
};

/// An #Int that is a row-major position in the shape of a launch or of a group. Its coordinates follow its value, also
/// after `i += 1`.
class ISOKERN_API Index : public Int {
 public:
  /// @private Made by a launch.
  Index(const detail::Handle& handle, int rank, detail::Op coordinate = detail::Op::coordinate)
      : Int(handle), rank_(rank), coordinate_(coordinate) {}
  using Int::operator=;

  /// The coordinate along `axis`, a host integer that counts from the end if negative. Throws ShapeError if there is no
  /// such axis.
  Int operator[](detail::Located axis) const {
    return Int(detail::coordinate(coordinate_, handle(), rank_, axis.value, axis.where));
  }

  /// All coordinates, as variables of their own: changing one does not move the index.
  [[nodiscard]] Coords coords(Location where = Location::here()) const;
  /// The rank of the shape that the index is a position in, as a host value.
  [[nodiscard]] int rank() const { return rank_; }

 private:
  int rank_;
  detail::Op coordinate_;  // tells which shape
};

/// @}

}  // namespace isokern
