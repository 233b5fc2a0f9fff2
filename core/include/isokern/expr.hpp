// Elementwise work on whole arrays, which waits so that a chain of it becomes one kernel.
#pragma once

#include <isokern/array.hpp>
#include <isokern/detail/formula.hpp>
#include <tuple>

namespace isokern {

/// A shared handle to an elementwise function of arrays, which it keeps alive. Nothing runs until it is evaluated,
/// assigned, or given to a function that is not elementwise; that throws if an input has been written meanwhile.
/// An input that the application can write with no notice, such as wrapped memory, is copied when the Expr is formed.
template <Element T>
class [[nodiscard]] Expr {
 public:
  using value_type = T;

  /// The array's own elements.
  Expr(const Array<T>& array, Location where = Location::here())
      : formula_(detail::captured(detail::Access::view(array, where), detail::type_of<T>, where)) {}
  /// Without this, generic code that passes a line would evaluate an Expr to an Array first.
  Expr(const Expr& other, Location /*where*/) : Expr(other) {}
  explicit Expr(detail::FormulaPtr formula) : formula_(std::move(formula)) {}
  Expr(const Expr&) = default;  // a move copies, so no handle is ever empty
  ~Expr() = default;

  /// Rebinds a named handle. A value that a loop keeps extending is evaluated here every few iterations.
  Expr& operator=(const Expr& other) & {
    if (this != &other) formula_ = detail::assigned(other.formula_);
    return *this;
  }

  [[nodiscard]] const Shape& shape() const& { return detail::shape_of(*formula_); }
  [[nodiscard]] Shape shape() const&& { return detail::shape_of(*formula_); }
  [[nodiscard]] int rank() const { return shape().rank(); }
  [[nodiscard]] int64_t size() const { return shape().size(); }
  [[nodiscard]] Device device() const { return detail::device_of(*formula_); }

  /// A new row-major array.
  [[nodiscard]] Array<T> eval(Location where = Location::here()) const {
    return Array<T>(detail::evaluate(formula_, where));
  }
  /// Evaluates it, and waits for the elements, in row-major order.
  [[nodiscard]] std::vector<T> to_vector(Location where = Location::here()) const {
    return eval(where).to_vector(where);
  }
  /// Likewise, for the only element.
  [[nodiscard]] T item(Location where = Location::here()) const { return eval(where).item(where); }

  template <detail::Host U>
  explicit operator U() const ISOKERN_REFUSE("use .item() for the only element, as in ik::all(a > 0).item()");

  // As those of Array, and just as lazy as the rest.
  [[nodiscard]] Expr reshape(const Shape& target, Location where = Location::here()) const {
    return Expr(detail::reshape(formula_, target, where));
  }
  [[nodiscard]] Expr permute(const detail::Integers& axes, Location where = Location::here()) const {
    return viewed([&](const detail::View& view) { return detail::permute(view, axes.values, where); });
  }
  [[nodiscard]] Expr transpose() const {
    return viewed([](const detail::View& view) { return detail::transpose(view); });
  }
  [[nodiscard]] Expr flip(int64_t axis, Location where = Location::here()) const {
    return viewed([&](const detail::View& view) { return detail::flip(view, axis, where); });
  }
  [[nodiscard]] Expr broadcast_to(const Shape& target, Location where = Location::here()) const {
    return viewed([&](const detail::View& view) { return detail::broadcast_to(view, target, where); });
  }
  [[nodiscard]] Expr slice(int64_t axis, int64_t start, int64_t stop, int64_t step = 1,
                           Location where = Location::here()) const {
    return viewed([&](const detail::View& view) { return detail::slice(view, axis, start, stop, step, where); });
  }
  [[nodiscard]] Expr at(int64_t axis, int64_t index, Location where = Location::here()) const {
    return viewed([&](const detail::View& view) { return detail::at(view, axis, index, where); });
  }

  // In a kernel, these compute one element.
  Val<T> operator[](const detail::Subscript& k) const { return element({{&k.handle, 1}, true, k.where}); }
  template <detail::IntegerOperand... Rest>
  Val<T> operator()(const detail::Subscript& first, const Rest&... rest) const {
    return element({std::array{first.handle, detail::index_handle(rest)...}, false, first.where});
  }
  Val<T> operator()(const detail::CoordinateList& coords) const { return element(coords.subscripts()); }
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
/// Arrays and host numbers, and at least one array.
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

/// `arguments()` makes the tuple that `function` is applied to, anew for each trace.
template <class Function, class Arguments>
auto record_function(FunctionTrace& trace, Function& function, const Arguments& arguments) {
  using Tuple = decltype(arguments());
  using Result = std::remove_cvref_t<decltype(std::apply(function, std::declval<Tuple&>()))>;
  static_assert(Operand<Result>, "isokern: this function must return a Val or a number");
  using T = ValueOf<Result>;
  return Expr<T>(trace.record([&] {
    Tuple values = arguments();
    const Val<T> result = std::apply(function, values);
    return result.handle();
  }));
}

/// `function` of an element of each array, and of each host number as it is.
template <class Function, class... X>
auto lift(const char* operation, Location where, Function&& function, const X&... x) {
  std::vector<FormulaPtr> operands;
  const auto note = [&]<class Y>(const Y& y) {
    if constexpr (ArrayLike<Y>) operands.push_back(formula_in(y, where.file != nullptr ? where : Location::here()));
    if constexpr (ArrayLike<Y> && !is_expr<Y>) capture_last(operands, where);
  };
  (note(x), ...);
  FunctionTrace trace(operation, operands, where);
  const auto argument = [&]<class Y>(const Y& y) {
    if constexpr (ArrayLike<Y>) {
      return Val<ElementOf<Y>>(trace.next_parameter());
    } else {
      return y;
    }
  };
  return record_function(trace, function, [&] { return std::tuple<decltype(argument(x))...>{argument(x)...}; });
}

template <class Function>
auto of_index(const char* operation, const Shape& shape, Function& function, bool once, Location where) {
  FunctionTrace trace(operation, shape, once, where);
  return record_function(trace, function, [&] { return std::tuple{Index(trace.next_parameter(), shape.rank())}; });
}

}  // namespace detail

/// `function` of the operands' elements, which are Vals, after broadcasting. It is traced at once, and may read other
/// arrays, but not write them.
template <class Function, class... X>
requires detail::ArrayOperands<X...>
auto map(Function&& function, const X&... operands) { return detail::lift("map", {}, function, operands...); }

/// `function(Index)` for each element of `shape`, likewise. If it reads no array, it is on the device of what it is
/// combined with, or else on the default one.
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
  const auto converted = [](const auto& x) {
    static_assert(detail::Implicit<std::remove_cvref_t<decltype(x)>, T>,
                  "isokern: this conversion can lose information; use ik::cast<T>");
    return Val<T>(x);
  };
  if constexpr (!detail::ArrayLike<X>) {
    assign(generate(
               {}, [&](const Index& /*i*/) { return converted(source); }, where),
           where);
  } else if constexpr (std::is_same_v<detail::ElementOf<X>, T>) {
    detail::assign(view(where), detail::formula_in(source, where), where);
  } else {
    assign(detail::lift("assign", where, converted, detail::borrowed(source, where)), where);
  }
}

}  // namespace isokern
