// Ways to make an Array, and pinned host memory. New arrays are row-major, on the Device that is given last, or else on
// the default one.
#pragma once

#include <isokern/array.hpp>
#include <isokern/device.hpp>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

namespace isokern {
namespace detail {

/// A maker's last argument: a device, or the default one, with the caller's line.
struct Placement {
  Placement(const Device& chosen, Location at = Location::here()) : device(chosen), where(at) {}
  explicit Placement(Location at) : device(isokern::device(at)), where(at) {}

  Device device;
  Location where;
};

inline Placement anywhere(Location where = Location::here()) { return Placement(where); }

template <class T>
Array<T> filled(Array<T> array, const T& value, Location where) {
  array.fill(value, where);
  return array;
}

}  // namespace detail

/// @addtogroup api_arrays
/// @{

/// A new array, not initialised, on the Device `on` or the default one. Throws OutOfMemory if there is no room even
/// with the pool emptied.
template <Storable T>
Array<T> empty(const Shape& shape, const detail::Placement& on = detail::anywhere()) {
  return Array<T>(detail::allocate(shape, sizeof(T), on.device, on.where));
}

/// A new array, not initialised, with the shape and type of `model`, on its device.
template <Storable T>
Array<T> empty_like(const Array<T>& model, Location where = Location::here()) {
  return empty<T>(model.shape(where), {model.device(where), where});
}

/// A new array, not initialised, with the shape and type of `model`, on `device`.
template <Storable T>
Array<T> empty_like(const Array<T>& model, const Device& device, Location where = Location::here()) {
  return empty<T>(model.shape(where), {device, where});
}

/// A new array, not initialised, with the shape and type of the Expr `model`, on its device. `model` is not evaluated.
template <Element T>
Array<T> empty_like(const Expr<T>& model, Location where = Location::here()) {
  return empty<T>(model.shape(), {model.device(), where});
}

/// A new array, not initialised, with the shape and type of the Expr `model`, on `device`. `model` is not evaluated.
template <Element T>
Array<T> empty_like(const Expr<T>& model, const Device& device, Location where = Location::here()) {
  return empty<T>(model.shape(), {device, where});
}

/// A new array in which every element is `value`, on the Device `on` or the default one.
template <Storable T>
Array<T> full(const Shape& shape, T value, const detail::Placement& on = detail::anywhere()) {
  return detail::filled(empty<T>(shape, on), value, on.where);
}

/// A new array in which every element is `T{}`, on the Device `on` or the default one. A struct gets the defaults of
/// its members.
template <Storable T>
Array<T> zeros(const Shape& shape, const detail::Placement& on = detail::anywhere()) {
  return full<T>(shape, T{}, on);
}

/// A new array in which every element is 1, or true, on the Device `on` or the default one.
template <Element T>
Array<T> ones(const Shape& shape, const detail::Placement& on = detail::anywhere()) {
  return full<T>(shape, T(1), on);
}

/// A new array of zeros with the shape and type of an Array or Expr, on its device. `model` is not evaluated.
template <class Model, Storable T = typename Model::value_type>
Array<T> zeros_like(const Model& model, Location where = Location::here()) {
  return detail::filled(empty_like(model, where), T{}, where);
}

/// A new array of zeros with the shape and type of an Array or Expr, on `device`. `model` is not evaluated.
template <class Model, Storable T = typename Model::value_type>
Array<T> zeros_like(const Model& model, const Device& device, Location where = Location::here()) {
  return detail::filled(empty_like(model, device, where), T{}, where);
}

/// A new array of ones with the shape and type of an Array or Expr, on its device. `model` is not evaluated.
template <class Model, Element T = typename Model::value_type>
Array<T> ones_like(const Model& model, Location where = Location::here()) {
  return detail::filled(empty_like(model, where), T(1), where);
}

/// A new array of ones with the shape and type of an Array or Expr, on `device`. `model` is not evaluated.
template <class Model, Element T = typename Model::value_type>
Array<T> ones_like(const Model& model, const Device& device, Location where = Location::here()) {
  return detail::filled(empty_like(model, device, where), T(1), where);
}

/// A new array of rank 1 with `start`, `start + 1` and so on below `stop`, on the Device `on` or the default one.
/// Throws ShapeError if a bound is not finite, or a value does not fit `T`.
template <detail::Numeric T, detail::Host Start, detail::Host Stop>
requires(detail::Implicit<Start, T>&& detail::Implicit<Stop, T>) Array<T> arange(
    Start start, Stop stop, const detail::Placement& on = detail::anywhere()) {
  return Array<T>(detail::arange(detail::type_of<T>, detail::number(start), detail::number(stop), on.device, on.where));
}

/// A new array of rank 1 with 0, 1 and so on below `stop`, on the Device `on` or the default one. Throws ShapeError if
/// `stop` is not finite, or a value does not fit `T`.
template <detail::Numeric T, detail::Host Stop>
requires detail::Implicit<Stop, T> Array<T> arange(Stop stop, const detail::Placement& on = detail::anywhere()) {
  return arange<T>(0, stop, on);
}

/// A new array with a copy of `values`, which are in row-major order, on the Device `on` or the default one. Throws
/// ShapeError unless their number is the size of `shape`.
template <Storable T>
Array<T> array(const std::vector<T>& values, const Shape& shape, const detail::Placement& on = detail::anywhere()) {
  if constexpr (detail::Boolean<T>) {
    const std::vector<uint8_t> bytes(values.begin(), values.end());
    return Array<T>(detail::upload(bytes.data(), bytes.size(), shape, 1, on.device, on.where));
  } else {
    return Array<T>(detail::upload(values.data(), values.size(), shape, sizeof(T), on.device, on.where));
  }
}

/// A new array of rank 1 with a copy of `values`, on the Device `on` or the default one.
template <Storable T>
Array<T> array(const std::vector<T>& values, const detail::Placement& on = detail::anywhere()) {
  return array(values, Shape(values.size()), on);
}

/// An array over the application's own memory on the Device `on`, with no copy. `pointer` is a host pointer on `cpu`
/// and `reference`, a device, managed or pinned pointer on CUDA and HIP, and a `cl_mem` of the device's context on
/// OpenCL. A pointer to `const` gives a read-only array.
///
/// `strides` are in elements, and row-major if empty. `owner` is kept until the last view is gone and its kernels have
/// run; without one, keep the memory alive that long. Throws DeviceError for null or misaligned memory, and ShapeError
/// unless there is one stride for each axis.
template <class T>
requires Storable<std::remove_const_t<T>> Array<std::remove_const_t<T>> wrap(T* pointer, const Shape& shape,
                                                                             const detail::Placement& on,
                                                                             detail::Integers strides = {},
                                                                             std::shared_ptr<const void> owner = {}) {
  using Stored = std::remove_const_t<T>;
  detail::ForeignMemory memory{const_cast<Stored*>(pointer), !std::is_const_v<T>, alignof(T), std::move(strides.values),
                               std::move(owner)};
  return Array<Stored>(detail::wrap(std::move(memory), shape, sizeof(T), on.device, on.where));
}

/// A shared handle to pinned host memory, which a device copies to and from while the host goes on. It comes from
/// pinned(), and converts to `std::span`. Dropping the last handle waits for the device.
template <Storable T>
class Pinned {
 public:
  /// Makes a handle to no memory, with the size 0.
  Pinned() = default;
  /// @private Wraps memory that the library has pinned.
  Pinned(std::shared_ptr<void> memory, size_t size) : memory_(std::move(memory)), size_(size) {}

  /// The host address of the first element.
  [[nodiscard]] T* data() const { return static_cast<T*>(memory_.get()); }
  /// The number of elements.
  [[nodiscard]] size_t size() const { return memory_ != nullptr ? size_ : 0; }
  /// Points to the first element.
  [[nodiscard]] T* begin() const { return data(); }
  /// Points past the last element.
  [[nodiscard]] T* end() const { return data() + size(); }
  /// Element `k`. The index is not checked, and the access does not wait for a copy.
  T& operator[](size_t k) const { return data()[k]; }

 private:
  std::shared_ptr<void> memory_;
  size_t size_ = 0;
};

/// Pinned host memory for the elements of `shape`, not initialised, for copies with the Device `on` or the default one.
/// Throws OutOfMemory if that much cannot be pinned.
template <Storable T>
Pinned<T> pinned(const Shape& shape, const detail::Placement& on = detail::anywhere()) {
  return {detail::allocate_pinned(shape, sizeof(T), on.device, on.where), static_cast<size_t>(shape.size())};
}

/// @}

}  // namespace isokern
