// Arrays made by a rule: evenly spaced numbers, grids and identity matrices.
#pragma once

#include <isokern/manipulation.hpp>

namespace isokern {

/// @addtogroup api_arrays
/// @{

/// Whether linspace() ends at `stop`, or one step before it.
enum class Endpoint : uint8_t {
  no,  ///< leave `stop` out, as for a periodic grid
  yes  ///< include `stop`
};

/// The order of the first two axes of meshgrid().
enum class Indexing : uint8_t {
  xy,  ///< the first array runs along the second axis, and the second along the first
  ij   ///< array `k` runs along axis `k`
};

/// @}

namespace detail {

ISOKERN_API ViewPtr evenly_spaced(Type type, double start, double stop, int64_t count, Endpoint endpoint,
                                  const Device& device, Location where);
ISOKERN_API ViewPtr arange_by(Type type, Number start, Number stop, Number step, const Device& device, Location where);

}  // namespace detail

/// @addtogroup api_arrays
/// @{

/// A new array of `count` evenly spaced numbers from `start` to `stop`, on the Device `on` or the default one. They are
/// computed as `double`, and then rounded. Throws ShapeError for a negative count, or a bound that is not finite.
template <detail::Real T>
Array<T> linspace(double start, double stop, int64_t count, Endpoint endpoint = Endpoint::yes,
                  const detail::Placement& on = detail::anywhere()) {
  return Array<T>(detail::evenly_spaced(detail::type_of<T>, start, stop, count, endpoint, on.device, on.where));
}

/// As `linspace<T>(start, stop, count, Endpoint::yes, on)`.
template <detail::Real T>
Array<T> linspace(double start, double stop, int64_t count, const detail::Placement& on) {
  return linspace<T>(start, stop, count, Endpoint::yes, on);
}

/// A new array with `start`, `start + step` and so on up to, or down to, but not including `stop`, on the Device `on`
/// or the default one. Floats are computed as `double`, and then rounded. Throws ShapeError if `step` is 0, a number is
/// not finite, or a value does not fit `T`.
template <detail::Numeric T, detail::Host Start, detail::Host Stop, detail::Host Step>
requires(detail::Implicit<Start, T>&& detail::Implicit<Stop, T>&& detail::Implicit<Step, T>) Array<T> arange(
    Start start, Stop stop, Step step, const detail::Placement& on = detail::anywhere()) {
  return Array<T>(detail::arange_by(detail::type_of<T>, detail::number(start), detail::number(stop),
                                    detail::number(step), on.device, on.where));
}

/// A lazy Expr of a matrix with ones on one diagonal, and zeros elsewhere. Diagonal 0 is the main one, and positive
/// ones lie above it. As with generate(), it is on the device of what it is combined with.
template <Element T>
Expr<T> eye(int64_t rows, int64_t columns, int64_t diagonal = 0, Location where = Location::here()) {
  return generate(
      {std::array{rows, columns}, where}, [&](const Index& i) { return cast<T>(i[1] - i[0] == param(diagonal)); },
      where);
}

/// A lazy Expr of the identity matrix with `rows` rows.
template <Element T>
Expr<T> eye(int64_t rows, Location where = Location::here()) {
  return eye<T>(rows, rows, 0, where);
}

/// A new array with the shape and type of an Array or Expr, on its device, in which every element is `value`.
template <class Model, Storable T = typename Model::value_type>
Array<T> full_like(const Model& model, std::type_identity_t<T> value, Location where = Location::here()) {
  return detail::filled(empty_like(model, where), value, where);
}

/// A `std::tuple` with a read-only view of each of the Arrays or Exprs, repeated along the others, so that together
/// they give the coordinates of each point of a grid.
template <detail::Takes... X>
std::tuple<X...> meshgrid(Indexing indexing, const X&... lines) {
  std::vector<int64_t> extents{lines.size()...};
  const bool swaps = indexing == Indexing::xy && extents.size() > 1;
  if (swaps) std::swap(extents[0], extents[1]);
  size_t next = 0;
  const auto spread = [&](const auto& line) {
    const size_t k = next++;
    std::vector<int64_t> own(extents.size(), 1);
    own[swaps && k < 2 ? 1 - k : k] = line.size();
    return line.reshape(own).broadcast_to(extents);
  };
  return {spread(lines)...};
}

/// As `meshgrid(Indexing::xy, lines...)`.
template <detail::Takes... X>
std::tuple<X...> meshgrid(const X&... lines) {
  return meshgrid(Indexing::xy, lines...);
}

/// @}

}  // namespace isokern
