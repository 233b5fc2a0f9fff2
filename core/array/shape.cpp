// Constructing and printing a Shape, and checking ranks and axes.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <isokern/detail/indexable.hpp>
#include <isokern/shape.hpp>
#include <ostream>

#include "core/support/fail.hpp"

namespace isokern {

using detail::fail;

Shape::Shape(std::span<const int64_t> extents, Location where) : rank_(static_cast<int>(extents.size())) {
  detail::check_rank("Shape", std::ssize(extents), where);
  // Zeros are left out of the product, or an empty array could have strides that overflow.
  int64_t product = 1;
  for (const int64_t extent : extents) {
    if (extent < 0) {
      fail<ShapeError>(where, "Shape: expected extents from 0 to 2^63 - 1, got ({}){}", fmt::join(extents, ", "),
                       extent == -1 ? "; only reshape infers an extent of -1, and only one" : "");
    }
    if (extent == 0) {
      size_ = 0;
    } else if (__builtin_mul_overflow(product, extent, &product)) {
      fail<ShapeError>(where, "Shape: ({}) is too large: the product of its extents must be below 2^63",
                       fmt::join(extents, ", "));
    }
  }
  size_ *= product;
  std::ranges::copy(extents, extents_.begin());
}

detail::NewShape::NewShape(std::span<const int64_t> extents, Location where) {
  if (std::ranges::count(extents, -1) != 1) {
    known_ = {extents, where};
    return;
  }
  std::vector<int64_t> known(extents.begin(), extents.end());
  inferred_ = static_cast<int>(std::ranges::find(known, -1) - known.begin());
  known[static_cast<size_t>(inferred_)] = 1;
  known_ = {known, where};
}

Shape detail::NewShape::of(const Shape& from, Location where) const {
  if (inferred_ < 0) return known_;
  std::vector<int64_t> extents(known_.begin(), known_.end());
  int64_t& inferred = extents[static_cast<size_t>(inferred_)] = -1;
  if (known_.size() == 0 || from.size() % known_.size() != 0) {
    fail<ShapeError>(where, "reshape: cannot infer the -1 in ({}) from the {} elements of {}", fmt::join(extents, ", "),
                     from.size(), to_string(from));
  }
  inferred = from.size() / known_.size();
  return {extents, where};
}

std::string to_string(const Shape& shape) { return fmt::format("({})", fmt::join(shape.begin(), shape.end(), ", ")); }

std::ostream& operator<<(std::ostream& out, const Shape& shape) { return out << to_string(shape); }

void detail::check_rank(const char* operation, int64_t rank, Location where) {
  if (rank < 0 || rank > max_rank) {
    fail<ShapeError>(where, "{}: expected a rank from 0 to {}, got {}", operation, max_rank, rank);
  }
}

int detail::resolve_axis(const char* operation, int64_t axis, int rank, Location where) {
  if (rank == 0) fail<ShapeError>(where, "{}: got axis {}, but rank 0 has no axes", operation, axis);
  if (axis < -rank || axis >= rank) {
    fail<ShapeError>(where, "{}: expected an axis from {} to {} for rank {}, got {}", operation, -rank, rank - 1, rank,
                     axis);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

}  // namespace isokern
