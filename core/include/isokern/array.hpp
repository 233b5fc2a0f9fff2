// Array: a handle to strided device memory, with its views and copies.
#pragma once

#include <isokern/detail/indexable.hpp>
#include <isokern/detail/view.hpp>
#include <span>
#include <utility>
#include <vector>

namespace isokern {

template <Element T>
class Expr;

namespace detail {

/// Gives the library's templates access to the private state of Array and Expr.
struct Access {
  template <class A>
  static const ViewPtr& view(const A& array, Location where) {
    return array.view(where);
  }
  template <class A>
  static Location origin(const A& array) {
    return origin_of(*array.view(Location::here()));
  }
  template <class E>
  static const auto& formula(const E& expression) {
    return expression.formula_;
  }
};

}  // namespace detail

/// @addtogroup api_arrays
/// @{

/// A shared handle to strided memory on one device. As with `std::span`, its `const` is shallow. In a kernel, `a[k]` is
/// element `k` in row-major order and `a(j, k)` is the element at those coordinates.
///
/// Views share memory and keep it alive. Negative axes, indices of at() and bounds of slice() count from the end; an
/// axis out of range throws ShapeError.
template <Storable T>
class Array : public detail::Indexable<T, Array<T>> {
 public:
  /// The element type.
  using value_type = T;

  /// Makes a handle that refers to nothing. Using it throws Error until an array is assigned to it.
  Array() = default;
  /// @private Wraps a view that the library has made.
  explicit Array(detail::ViewPtr view) : view_(std::move(view)) {}
  /// Evaluates `expression` into a new row-major array, as Expr::eval() does.
  template <Element U>
  requires std::is_same_v<T, U> Array(const Expr<U>& expression, Location where = Location::here());
  /// Makes another handle to the same elements. Use copy() to duplicate them.
  Array(const Array&) = default;
  /// Takes over a handle, which then refers to nothing.
  Array(Array&&) noexcept = default;
  /// Drops the handle. This is safe while kernels still use the array; its memory goes to the pool after the last view.
  ~Array() = default;

  /// Rebinds a named handle and copies no element, so on a temporary view it does not compile. Use assign() to write
  /// elements.
  Array& operator=(const Array&) & = default;
  /// Rebinds a named handle by taking over another, which then refers to nothing.
  Array& operator=(Array&&) & noexcept = default;

  /// The array's extents.
  [[nodiscard]] const Shape& shape(Location where = Location::here()) const& { return detail::shape_of(*view(where)); }
  /// The extents of a temporary array, as a copy, so that no reference dangles.
  [[nodiscard]] Shape shape(Location where = Location::here()) const&& { return detail::shape_of(*view(where)); }
  /// The step along each axis, in elements; any may be negative or zero. Throws ShapeError for a field() whose size
  /// does not divide that of its struct.
  [[nodiscard]] const std::vector<int64_t>& strides(Location where = Location::here()) const& {
    return detail::strides_of(*view(where), where);
  }
  /// The strides of a temporary array, as a copy, so that no reference dangles.
  [[nodiscard]] std::vector<int64_t> strides(Location where = Location::here()) const&& {
    return detail::strides_of(*view(where), where);
  }
  /// The number of axes, from 0 to #max_rank.
  [[nodiscard]] int rank(Location where = Location::here()) const { return shape(where).rank(); }
  /// The number of elements.
  [[nodiscard]] int64_t size(Location where = Location::here()) const { return shape(where).size(); }
  /// The device that holds the elements.
  [[nodiscard]] Device device(Location where = Location::here()) const { return detail::device_of(*view(where)); }
  /// Whether the elements may be written. They may not in a broadcast view, wrapped `const` memory, a reshape() that
  /// had to copy, and views of these.
  [[nodiscard]] bool writable(Location where = Location::here()) const { return detail::is_writable(*view(where)); }

  /// The device address of the first element. It does not wait for kernels, unless an Expr already reads the array.
  /// From then on the memory is exposed: each Expr copies it when it is formed.
  ///
  /// OpenCL has no addresses: there the result is the `cl_mem`, and a view that starts further in throws DeviceError.
  [[nodiscard]] T* data(Location where = Location::here()) const {
    return static_cast<T*>(detail::data_of(*view(where), where));
  }

  /// Copies the elements to the host, in row-major order. Waits for the array's writers, and throws KernelError if one
  /// of them failed.
  [[nodiscard]] std::vector<T> to_vector(Location where = Location::here()) const {
    using Stored = std::conditional_t<detail::Boolean<T>, uint8_t, T>;
    std::vector<Stored> values(detail::download_size(*view(where), where));
    detail::download(view_, values.data(), where);
    if constexpr (detail::Boolean<T>) {
      return std::vector<bool>(values.begin(), values.end());
    } else {
      return values;
    }
  }

  /// Copies the only element of an array of any rank to the host. Waits and throws as to_vector() does; throws
  /// ShapeError unless size() is 1.
  [[nodiscard]] T item(Location where = Location::here()) const {
    std::conditional_t<detail::Boolean<T>, uint8_t, T> value{};
    detail::download_item(view(where), &value, where);
    return static_cast<T>(value);
  }

  // An implicit conversion would also explain `float s = sum(a)`, but would make `std::cout << a` ambiguous.
  template <detail::Host U>
  explicit operator U() const ISOKERN_REFUSE("use .item() for the only element, as in ik::all(a > 0).item()");

  /// This array if it is on `target` already, else a row-major copy there. A copy between devices goes through the
  /// host, and waits for the source.
  [[nodiscard]] Array to(const Device& target, Location where = Location::here()) const {
    return Array(detail::transfer(view(where), target, where));
  }
  /// A new row-major array with the same elements, on the same device.
  [[nodiscard]] Array copy(Location where = Location::here()) const {
    return Array(detail::duplicate(view(where), where));
  }

  /// Writes the elements from host memory, in row-major order, and gives the event at which the copy is done. Pinned
  /// memory must be left alone until then; any other is free again on return. Throws ShapeError if the sizes differ,
  /// and Error if the array is read-only.
  Event copy_from(std::span<const T> source, Location where = Location::here()) const {
    return detail::copy_from_host(view(where), source.data(), source.size(), where);
  }
  /// Copies the elements to host memory, in row-major order, and gives the event at which the copy is done. Pinned
  /// memory is filled by then, and any other on return. Throws ShapeError if the sizes differ.
  Event copy_to(std::span<T> target, Location where = Location::here()) const {
    return detail::copy_to_host(view(where), target.data(), target.size(), where);
  }
  /// Writes the elements from an array on any device, which may overlap this one, and gives the event at which the copy
  /// is done. Throws ShapeError if the shapes differ, and Error if this array is read-only.
  Event copy_from(const Array& source, Location where = Location::here()) const {
    return detail::copy_from_array(view(where), source.view(where), where);
  }

  /// Writes an Array, an Expr or a number, broadcast to this shape, as if `source` were computed first, so the two may
  /// overlap. It does not wait. A conversion that can lose information needs a cast(). Throws ShapeError if `source`
  /// does not broadcast.
  template <class X>
  void assign(const X& source, Location where = Location::here()) const;
  /// Sets every element to `value`. Like a launch, it may run after it returns.
  void fill(T value, Location where = Location::here()) const { detail::fill(view(where), &value, where); }

  /// The same elements in row-major order, with the shape `target`: a view if the strides allow it, else a read-only
  /// copy. One extent may be -1, and is then inferred. Throws ShapeError if the sizes differ.
  [[nodiscard]] Array reshape(const detail::NewShape& target, Location where = Location::here()) const {
    return Array(detail::reshape(view(where), target.of(shape(where), where), where));
  }
  /// A view whose axis `d` is axis `axes[d]` of this array. `axes` is a list in braces or a `std::vector`. Throws
  /// ShapeError unless it names each axis once.
  [[nodiscard]] Array permute(const detail::Integers& axes, Location where = Location::here()) const {
    return Array(detail::permute(*view(where), axes.values, where));
  }
  /// A view with the order of all axes reversed.
  [[nodiscard]] Array transpose(Location where = Location::here()) const {
    return Array(detail::transpose(*view(where)));
  }
  /// A view with the elements reversed along one axis.
  [[nodiscard]] Array flip(int64_t axis, Location where = Location::here()) const {
    return Array(detail::flip(*view(where), axis, where));
  }
  /// A read-only view that repeats elements by NumPy's rules. Throws ShapeError if those do not lead to `target`.
  [[nodiscard]] Array broadcast_to(const Shape& target, Location where = Location::here()) const {
    return Array(detail::broadcast_to(*view(where), target, where));
  }
  /// A view of NumPy's `start:stop:step` along one axis. Bounds past either end are clamped, and `step` may be
  /// negative. Throws ShapeError if `step` is 0.
  [[nodiscard]] Array slice(int64_t axis, int64_t start, int64_t stop, int64_t step = 1,
                            Location where = Location::here()) const {
    return Array(detail::slice(*view(where), axis, start, stop, step, where));
  }
  /// A view with the coordinate along `axis` fixed at `index`, and that axis dropped. Throws ShapeError if `index` is
  /// out of range.
  [[nodiscard]] Array at(int64_t axis, int64_t index, Location where = Location::here()) const {
    return Array(detail::at(*view(where), axis, index, where));
  }

  /// A view of one member of each struct, as in `a.field(&Particle::mass)`. A member that is an array adds its extents
  /// as further axes. Throws ShapeError for a misaligned member of a packed struct.
  template <class M, class Owner>
  requires std::is_base_of_v<Owner, T>
  [[nodiscard]] auto field(M Owner::*member, Location where = Location::here()) const {
    using Item = typename detail::Member<M>::Item;
    return Array<Item>(detail::field(*view(where), detail::layout_of<T>(member), Element<Item>, where));
  }

  /// A view of the numbers in an array of Vecs or Mats, with their extents as further axes. All array functions take
  /// that.
  [[nodiscard]] auto components(Location where = Location::here()) const requires detail::VecOrMat<T> {
    using Item = typename T::value_type;
    using Row = typename detail::PartsOf<T>::Part;
    detail::MemberLayout layout{0, sizeof(Item), alignof(Item), {detail::PartsOf<T>::count}};
    if (!Element<Row>) layout.extents.push_back(detail::PartsOf<Row>::count);
    return Array<Item>(detail::field(*view(where), layout, true, where));
  }

 private:
  template <class, class>
  friend class detail::Indexable;
  friend detail::Access;

  [[nodiscard]] const detail::ViewPtr& view(Location where) const {
    if (!view_) detail::fail_unbound(where);
    return view_;
  }
  [[nodiscard]] detail::ElementSlot element(const detail::Subscripts& subscripts) const {
    if constexpr (Element<T>) {
      return detail::array_element(view(subscripts.where), detail::type_of<T>, subscripts);
    } else {
      const detail::Handle place = detail::element_place(view(subscripts.where), subscripts);
      return {detail::val_storage(), place};
    }
  }

  detail::ViewPtr view_;
};

/// @}

}  // namespace isokern
