// Shape: the extents of an array or a launch.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <isokern/detail/export.hpp>
#include <isokern/detail/parameters.hpp>
#include <isokern/detail/type.hpp>
#include <isokern/location.hpp>
#include <span>
#include <string>
#include <vector>

namespace isokern {

/// @addtogroup api_arrays
/// @{

/// The maximum number of axes of an array or a launch.
inline constexpr int max_rank = 64;

namespace detail {

/// `axis` in [0, rank), counting from the end if negative. Throws ShapeError if there is no such axis.
ISOKERN_API int resolve_axis(const char* operation, int64_t axis, int rank, Location where);

}  // namespace detail

/// The extents of an array or a launch: 0 to 64 of them, none negative, with a product that fits `int64_t`. The
/// constructors throw ShapeError for anything else. Iterating gives the extents.
class ISOKERN_API Shape {
 public:
  /// Makes the shape of rank 0, which has one element.
  Shape() {}  // NOLINT(modernize-use-equals-default): `= default` would clear all 64 extents

  /// Makes a shape of rank 1 from any integer.
  template <detail::Integer I>
  Shape(I extent, Location where = Location::here()) : Shape(std::array{static_cast<int64_t>(extent)}, where) {}

  /// Makes a shape from two or more integers of any types, as in `{rows, columns}`.
  template <detail::Integer Second, detail::Integer... Rest>
  Shape(detail::Located first, Second second, Rest... rest)
      : Shape(std::array{first.value, static_cast<int64_t>(second), static_cast<int64_t>(rest)...}, first.where) {}

  /// Makes a shape with one axis for each of `extents`.
  Shape(const std::vector<int64_t>& extents, Location where = Location::here()) : Shape(std::span(extents), where) {}

  /// Makes a shape from a vector of any integer type.
  template <detail::Integer I>
  Shape(const std::vector<I>& extents, Location where = Location::here())
      : Shape(std::vector<int64_t>(extents.begin(), extents.end()), where) {}

  /// Makes a shape from a span of extents. An error names the line `where`.
  Shape(std::span<const int64_t> extents, Location where);

  /// Copies the extents of `other`.
  Shape(const Shape& other) : rank_(other.rank_), size_(other.size_) {
    std::copy(other.begin(), other.end(), extents_.begin());
  }
  /// Replaces the extents with those of `other`.
  Shape& operator=(const Shape& other) {  // NOLINT(bugprone-unhandled-self-assignment): it copies in place
    for (size_t k = 0; k < static_cast<size_t>(other.rank_); ++k) extents_[k] = other.extents_[k];
    rank_ = other.rank_;
    size_ = other.size_;
    return *this;
  }
  /// Does nothing: a shape holds its extents in place.
  ~Shape() = default;

  /// The number of axes.
  [[nodiscard]] int rank() const { return rank_; }
  /// The number of elements, which is the product of the extents.
  [[nodiscard]] int64_t size() const { return size_; }

  /// The extent along `axis`, which counts from the end if negative. Throws ShapeError if there is no such axis.
  int64_t operator[](detail::Located axis) const {
    const bool plain = axis.value >= 0 && axis.value < rank_;
    return begin()[plain ? axis.value : detail::resolve_axis("Shape[]", axis.value, rank_, axis.where)];
  }

  /// Points to the first extent.
  [[nodiscard]] const int64_t* begin() const { return extents_.data(); }
  /// Points past the last extent.
  [[nodiscard]] const int64_t* end() const { return extents_.data() + rank_; }

  /// Whether two shapes have the same rank and extents.
  friend bool operator==(const Shape& a, const Shape& b) { return std::equal(a.begin(), a.end(), b.begin(), b.end()); }

 private:
  int rank_ = 0;
  int64_t size_ = 1;
  std::array<int64_t, max_rank> extents_;  // only the first rank_ are set
};

namespace detail {

/// The argument of reshape(): whatever makes a Shape, but one extent may be -1.
class ISOKERN_API NewShape {
 public:
  NewShape() = default;
  NewShape(const Shape& shape) : known_(shape) {}
  template <Integer I>
  NewShape(I extent, Location where = Location::here()) : NewShape(std::array{static_cast<int64_t>(extent)}, where) {}
  template <Integer Second, Integer... Rest>
  NewShape(Located first, Second second, Rest... rest)
      : NewShape(std::array{first.value, static_cast<int64_t>(second), static_cast<int64_t>(rest)...}, first.where) {}
  template <Integer I>
  NewShape(const std::vector<I>& extents, Location where = Location::here())
      : NewShape(std::span<const int64_t>(std::vector<int64_t>(extents.begin(), extents.end())), where) {}
  NewShape(std::span<const int64_t> extents, Location where);

  /// The shape for the elements of `from`. Throws ShapeError if no extent in place of -1 gives it their number.
  [[nodiscard]] Shape of(const Shape& from, Location where) const;

 private:
  Shape known_;  // with 1 in place of -1
  int inferred_ = -1;
};

}  // namespace detail

/// The extents of `shape` as text, as in "(3, 4)".
ISOKERN_API std::string to_string(const Shape& shape);
/// Writes the extents of `shape` to `out`, as in "(3, 4)".
ISOKERN_API std::ostream& operator<<(std::ostream& out, const Shape& shape);

/// @}

}  // namespace isokern

// Keeps `std::ranges` from taking Shape::size(), which counts elements, for the number of extents.
template <>
inline constexpr bool std::ranges::disable_sized_range<isokern::Shape> = true;
