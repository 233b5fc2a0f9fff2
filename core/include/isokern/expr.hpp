// Lazy elementwise work on whole arrays. A chain of it is fused into one kernel.
#pragma once

#include <isokern/array.hpp>
#include <isokern/detail/formula.hpp>
#include <tuple>

namespace isokern {

/// @addtogroup api_expressions
/// @{

/// A shared handle to a lazy elementwise function of arrays, which it keeps alive. A chain of Exprs becomes one kernel
/// when it is evaluated, assigned to an Array, or given to an algorithm. Each such use computes it again, and throws
/// Error if an input has been written since the Expr was formed.
///
/// An input that the application can write with no notice, such as wrapped memory, is copied when the Expr is formed.
template <Element T>
class [[nodiscard]] Expr {
 public:
  /// The element type.
  using value_type = T;

  /// Makes an Expr whose elements are those of `array`.
  Expr(const Array<T>& array, Location where = Location::here())
      : formula_(detail::captured(detail::Access::view(array, where), detail::type_of<T>, where)) {}
  /// Makes another handle to `other`. This overload keeps generic code that passes a Location from evaluating it.
  Expr(const Expr& other, Location /*where*/) : Expr(other) {}
  /// @private Wraps a formula that the library has made.
  explicit Expr(detail::FormulaPtr formula) : formula_(std::move(formula)) {}
  /// Makes another handle to the same expression, and computes nothing.
  Expr(const Expr&) = default;  // a move copies, so no handle is ever empty
  /// Drops the handle, and with the last one the expression's hold on its inputs.
  ~Expr() = default;

  /// Rebinds a named handle. An expression that a loop keeps extending is evaluated here every few iterations.
  Expr& operator=(const Expr& other) & {
    if (this != &other) formula_ = detail::assigned(other.formula_);
    return *this;
  }

  /// The expression's extents, after broadcasting.
  [[nodiscard]] const Shape& shape() const& { return detail::shape_of(*formula_); }
  /// The extents of a temporary expression, as a copy, so that no reference dangles.
  [[nodiscard]] Shape shape() const&& { return detail::shape_of(*formula_); }
  /// The number of axes.
  [[nodiscard]] int rank() const { return shape().rank(); }
  /// The number of elements.
  [[nodiscard]] int64_t size() const { return shape().size(); }
  /// The device on which the expression is evaluated.
  [[nodiscard]] Device device() const { return detail::device_of(*formula_); }

  /// Computes the elements into a new row-major array, and does not wait. Throws Error if an input has been written
  /// since the Expr was formed.
  [[nodiscard]] Array<T> eval(Location where = Location::here()) const {
    return Array<T>(detail::evaluate(formula_, where));
  }
  /// Evaluates the expression, waits, and gives its elements in row-major order.
  [[nodiscard]] std::vector<T> to_vector(Location where = Location::here()) const {
    return eval(where).to_vector(where);
  }
  /// Evaluates the expression, waits, and gives its only element. Throws ShapeError unless size() is 1.
  [[nodiscard]] T item(Location where = Location::here()) const { return eval(where).item(where); }

  template <detail::Host U>
  explicit operator U() const ISOKERN_REFUSE("use .item() for the only element, as in ik::all(a > 0).item()");

  /// A lazy Expr of the same elements in row-major order, with the shape `target`; see Array::reshape().
  [[nodiscard]] Expr reshape(const detail::NewShape& target, Location where = Location::here()) const {
    return Expr(detail::reshape(formula_, target.of(shape(), where), where));
  }
  /// A lazy Expr whose axis `d` is axis `axes[d]` of this one; see Array::permute().
  [[nodiscard]] Expr permute(const detail::Integers& axes, Location where = Location::here()) const {
    return viewed([&](const detail::View& view) { return detail::permute(view, axes.values, where); });
  }
  /// A lazy Expr with the order of all axes reversed.
  [[nodiscard]] Expr transpose() const {
    return viewed([](const detail::View& view) { return detail::transpose(view); });
  }
  /// A lazy Expr with the elements reversed along one axis.
  [[nodiscard]] Expr flip(int64_t axis, Location where = Location::here()) const {
    return viewed([&](const detail::View& view) { return detail::flip(view, axis, where); });
  }
  /// A lazy Expr that repeats elements by NumPy's rules; see Array::broadcast_to().
  [[nodiscard]] Expr broadcast_to(const Shape& target, Location where = Location::here()) const {
    return viewed([&](const detail::View& view) { return detail::broadcast_to(view, target, where); });
  }
  /// A lazy Expr of NumPy's `start:stop:step` along one axis; see Array::slice().
  [[nodiscard]] Expr slice(int64_t axis, int64_t start, int64_t stop, int64_t step = 1,
                           Location where = Location::here()) const {
    return viewed([&](const detail::View& view) { return detail::slice(view, axis, start, stop, step, where); });
  }
  /// A lazy Expr with one coordinate fixed, and its axis dropped; see Array::at().
  [[nodiscard]] Expr at(int64_t axis, int64_t index, Location where = Location::here()) const {
    return viewed([&](const detail::View& view) { return detail::at(view, axis, index, where); });
  }

  /// In a kernel, computes element `k` in row-major order. The inputs are read at that point of the kernel.
  Val<T> operator[](const detail::Subscript& k) const { return element({{&k.handle, 1}, true, k.where}); }
  /// In a kernel, computes the element at these coordinates, one for each axis.
  template <detail::IntegerOperand... Rest>
  Val<T> operator()(const detail::Subscript& first, const Rest&... rest) const {
    return element({std::array{first.handle, detail::index_handle(rest)...}, false, first.where});
  }
  /// In a kernel, computes the element at `coords`: a Coords, a `std::vector` or a `std::array`.
  Val<T> operator()(const detail::CoordinateList& coords) const { return element(coords.subscripts()); }
  /// In a kernel, computes the only element of an expression of rank 0.
  Val<T> operator()(Location where = Location::here()) const { return element({{}, false, where}); }

 private:
  friend detail::Access;

  template <class Function>
  [[nodiscard]] Expr viewed(const Function& function) const {
    return Expr(detail::rearrange(formula_, function));
  }
  [[nodiscard]] Val<T> element(const detail::Subscripts& at) const { return Val<T>(detail::element_of(*formula_, at)); }

  detail::FormulaPtr formula_;
};

namespace detail {

template <class X>
inline constexpr bool is_array_like = false;
template <Element T>
inline constexpr bool is_array_like<Array<T>> = true;
template <Element T>
inline constexpr bool is_array_like<Expr<T>> = true;

template <class X>
inline constexpr bool is_expr = false;
template <Element T>
inline constexpr bool is_expr<Expr<T>> = true;

template <class X>
concept ArrayLike = is_array_like<X>;
/// Operands that are Arrays, Exprs or host numbers, and not all host numbers.
template <class... X>
concept ArrayOperands = ((ArrayLike<X> || Host<X> || Forced<X>)&&...) && (ArrayLike<X> || ...);

template <ArrayLike X>
using ElementOf = typename X::value_type;

/// The formula of `x`, for an operation that reads it before it returns. No array is copied.
template <ArrayLike X>
FormulaPtr formula_in(const X& x, Location where) {
  if constexpr (is_expr<X>) {
    return Access::formula(x);
  } else {
    return formula_of(Access::view(x, where), type_of<ElementOf<X>>);
  }
}

/// As `formula_in`, but gives an Expr, which must not reach the application. A host number passes as it is.
template <class X>
auto borrowed(const X& x, Location where = Location::here()) {
  if constexpr (ArrayLike<X>) {
    return Expr<ElementOf<X>>(formula_in(x, where));
  } else {
    return x;
  }
}

/// Traces `function` into an Expr. `arguments()` makes the tuple that it is applied to, anew for each trace.
template <class Function, class Arguments>
auto record_function(FunctionTrace& trace, Function& function, const Arguments& arguments) {
  using Tuple = decltype(arguments());
  using Result = std::remove_cvref_t<decltype(std::apply(function, std::declval<Tuple&>()))>;
  static_assert(
      Operand<Result>,
      "isokern: this function must return a Val or a number; fill an array of Vecs or structs with ik::launch");
  using T = ValueOf<Result>;
  return Expr<T>(trace.record([&] {
    Tuple values = arguments();
    const Val<T> result = std::apply(function, values);
    return std::vector{result.handle()};
  }));
}

/// The formulas of those of `x` that are arrays, for an Expr that the application may keep.
template <class... X>
std::vector<FormulaPtr> operands_among(Location where, const X&... x) {
  std::vector<FormulaPtr> operands;
  operands.reserve(sizeof...(X));
  const auto note = [&]<class Y>(const Y& y) {
    if constexpr (ArrayLike<Y>) operands.push_back(formula_in(y, where.file != nullptr ? where : Location::here()));
    if constexpr (ArrayLike<Y> && !is_expr<Y>) capture_last(operands, where);
  };
  (note(x), ...);
  return operands;
}

/// An Expr of `function` applied elementwise: it gets one element of each array operand, and each host number as it is.
template <class Function, class... X>
auto trace_elementwise(const char* operation, Location where, std::vector<FormulaPtr> operands, Function& function,
                       const X&... x) {
  FunctionTrace trace(operation, std::move(operands), where);
  const auto argument = [&]<class Y>(const Y& y) {
    if constexpr (ArrayLike<Y>) {
      return Val<ElementOf<Y>>(trace.next_parameter());
    } else {
      return y;
    }
  };
  return record_function(trace, function, [&] { return std::tuple<decltype(argument(x))...>{argument(x)...}; });
}

/// As trace_elementwise, for a function of the library's. With no captures and no host numbers, it is traced only once.
template <class Function, class... X>
requires ArrayOperands<X...>
auto lift(const char* operation, Location where, Function&& function, const X&... x) {
  std::vector<FormulaPtr> operands = operands_among(where, x...);
  if constexpr (std::is_empty_v<std::remove_reference_t<Function>> && (ArrayLike<X> && ...)) {
    using Result = decltype(trace_elementwise(operation, where, {}, function, x...));
    static constinit FixedFunction fixed;
    if (FormulaPtr known = fixed.apply(operation, operands, where)) return Result(std::move(known));
    Result traced = trace_elementwise(operation, where, std::move(operands), function, x...);
    fixed.learn(*Access::formula(traced));
    return traced;
  } else {
    return trace_elementwise(operation, where, std::move(operands), function, x...);
  }
}

template <class Function>
auto of_index(const char* operation, const Shape& shape, Function& function, bool once, Location where) {
  FunctionTrace trace(operation, shape, once, where);
  return record_function(trace, function, [&] { return std::tuple{Index(trace.next_parameter(), shape.rank())}; });
}

}  // namespace detail

/// A lazy Expr of `function` applied to the elements of `operands`, after broadcasting. The operands are Arrays, Exprs
/// and host numbers, and `function` gets each element as a Val. It is traced at once, perhaps several times, and may
/// branch, loop and read other arrays, but not write them. Throws ShapeError if the operands do not broadcast.
template <class Function, class... X>
requires detail::ArrayOperands<X...>
auto map(Function&& function, const X&... operands) {
  return detail::trace_elementwise("map", {}, detail::operands_among({}, operands...), function, operands...);
}

/// A lazy Expr whose elements are `function(Index)`, for each position in `shape`. The function is traced at once,
/// perhaps several times, and may read arrays, but not write them. If it reads none, the Expr is on the device of what
/// it is combined with, or else on the default one.
template <class Function>
auto generate(const Shape& shape, Function&& function, Location where = Location::here()) {
  return detail::of_index("generate", shape, function, false, where);
}

template <Storable T>
template <Element U>
requires std::is_same_v<T, U> Array<T>::Array(const Expr<U>& expression, Location where)
    : Array(expression.eval(where)) {}

template <Storable T>
template <class X>
void Array<T>::assign(const X& source, Location where) const {
  [[maybe_unused]] const auto converted = [](const auto& x) {
    static_assert(detail::Implicit<std::remove_cvref_t<decltype(x)>, T>,
                  "isokern: this conversion can lose information; use ik::cast<T>");
    return Val<T>(x);
  };
  if constexpr (std::is_same_v<X, Array> && !Element<T>) {
    copy_from(source.broadcast_to(shape(where), where), where);
  } else if constexpr (!Element<T>) {
    static_assert(std::is_same_v<X, T>, "isokern: an array of structs takes one, or an array of them; use field()");
    fill(source, where);
  } else if constexpr (!detail::ArrayLike<X>) {
    assign(generate(
               {}, [&](const Index& /*i*/) { return converted(source); }, where),
           where);
  } else if constexpr (std::is_same_v<detail::ElementOf<X>, T>) {
    detail::assign(view(where), detail::formula_in(source, where), where);
  } else {
    assign(detail::lift("assign", where, converted, detail::borrowed(source, where)), where);
  }
}

/// @}

}  // namespace isokern
