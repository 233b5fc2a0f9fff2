// Gradients of functions of whole arrays, in reverse mode. docs/gradients.md lists the operations that have a rule.
#pragma once

#include <isokern/expr.hpp>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

namespace isokern {
namespace detail {

class GradientTape;

/// What ik::maybe_unused gives.
template <class X>
struct MaybeUnused {
  X argument;
};

/// Records the operations on the arguments of `grad` for the backward pass, for as long as it lives.
class ISOKERN_API GradientTrace {
 public:
  /// Begins the recording. If `where` has a null file, errors name the line that made the function's result.
  explicit GradientTrace(Location where);
  GradientTrace(const GradientTrace&) = delete;
  GradientTrace& operator=(const GradientTrace&) = delete;
  ~GradientTrace();

  /// Registers the next argument, and gives the tracked array that the function gets.
  template <ArrayLike X>
  Array<ElementOf<X>> argument(const X& x, bool may_be_unused = false) {
    return add(x, {++count_, std::nullopt, may_be_unused});
  }

  template <ArrayLike X>
  std::vector<Array<ElementOf<X>>> argument(const std::vector<X>& list, bool may_be_unused = false) {
    std::vector<Array<ElementOf<X>>> arrays;
    arrays.reserve(list.size());
    ++count_;
    for (const X& x : list) arrays.push_back(add(x, {count_, arrays.size(), may_be_unused}));
    return arrays;
  }

  template <class X>
  auto argument(const MaybeUnused<X>& x) {
    return argument(x.argument, true);
  }

  /// Runs the backward pass, and gives `result` as a plain array.
  template <class Result>
  auto finish(const Result& result) {
    static_assert(ArrayLike<Result> || Host<Result>, "isokern: the function of grad must return an Array or an Expr");
    if constexpr (ArrayLike<Result>) {
      return Array<ElementOf<Result>>(go_backward(formula_in(result, line())));
    } else {
      return Array<ValueOf<Result>>(go_backward(nullptr));
    }
  }

  /// The gradient with respect to an array that `argument` gave. It is known after `finish`.
  template <class T>
  [[nodiscard]] Array<T> gradient(const Array<T>& array) const {
    return Array<T>(gradient_of(*Access::view(array, line())));
  }

  template <class T>
  [[nodiscard]] std::vector<Array<T>> gradient(std::vector<Array<T>> list) const {
    for (Array<T>& array : list) array = gradient(array);
    return list;
  }

 private:
  /// Where an array is among the arguments.
  struct ArgumentPosition {
    size_t argument;                // from 1
    std::optional<size_t> element;  // of a std::vector
    bool may_be_unused;
  };

  template <ArrayLike X, class T = ElementOf<X>>
  Array<T> add(const X& x, const ArgumentPosition& position) {
    static_assert(Floating<T>, "isokern: a gradient needs real or complex arrays; use ik::cast<T>");
    return Array<T>(add_argument(formula_in(x, line()), position));
  }

  [[nodiscard]] Location line() const { return where_.file != nullptr ? where_ : Location::here(); }
  ViewPtr add_argument(const FormulaPtr& argument, ArgumentPosition position);
  void require_used() const;
  ViewPtr go_backward(const FormulaPtr& result);
  [[nodiscard]] ViewPtr gradient_of(const View& argument) const;

  Location where_;
  std::shared_ptr<GradientTape> gradient_tape_;
  size_t count_ = 0;                         // the number of arguments so far
  std::vector<ArgumentPosition> positions_;  // one for each array among the arguments
  std::vector<ViewPtr> gradients_;           // one for each array among the arguments
};

template <class X>
concept Differentiable = requires(GradientTrace trace, const X& x) {
  trace.argument(x);
};

template <class Function, class... X>
auto value_and_gradients(Location where, Function& function, const X&... x) {
  GradientTrace trace(where);
  const std::tuple<decltype(trace.argument(x))...> arguments{trace.argument(x)...};
  auto copies = arguments;  // the function may rebind them
  const auto value = trace.finish(std::apply(function, copies));
  return std::pair(value,
                   std::apply([&](const auto&... each) { return std::tuple(trace.gradient(each)...); }, arguments));
}

}  // namespace detail

/// @addtogroup api_gradients
/// @{

/// Marks an argument of grad() or value_and_grad() that the result need not depend on: an array, or a `std::vector` of
/// them. The function gets it as usual, and an array that it leaves unused has a gradient of zeros.
template <detail::Differentiable X>
[[nodiscard]] detail::MaybeUnused<X> maybe_unused(X x) {
  return {std::move(x)};
}

/// A `std::pair` of `function(x)` and its gradient, by reverse mode. `x` is a real or complex Array or Expr, or a
/// `std::vector` of them. The function gets Arrays, and must return an Array or Expr of one real number. The gradient
/// has the shape and type of `x`; for complex `x` it is d/dRe + i d/dIm.
///
/// Throws KernelError for an operation that has no rule, and for an array that the result does not depend on: see
/// maybe_unused().
template <class Function, detail::Differentiable X>
auto value_and_grad(Function&& function, const X& x, Location where = Location::here()) {
  const auto [value, gradients] = detail::value_and_gradients(where, function, x);
  return std::pair(value, std::get<0>(gradients));
}

/// A `std::tuple` of `function(x, y, ...)` and then its gradient for each argument. The requirements and errors are
/// those of `value_and_grad(function, x)`.
template <class Function, detail::Differentiable X, detail::Differentiable Y, detail::Differentiable... More>
auto value_and_grad(Function&& function, const X& x, const Y& y, const More&... more) {
  const auto [value, gradients] = detail::value_and_gradients({}, function, x, y, more...);
  return std::tuple_cat(std::tuple(value), gradients);
}

/// The gradient of `function` at `x`: the second result of value_and_grad(), with the same requirements and errors.
template <class Function, detail::Differentiable X>
auto grad(Function&& function, const X& x, Location where = Location::here()) {
  return value_and_grad(function, x, where).second;
}

/// A `std::tuple` with the gradient of `function` for each argument. The requirements and errors are those of
/// value_and_grad().
template <class Function, detail::Differentiable X, detail::Differentiable Y, detail::Differentiable... More>
auto grad(Function&& function, const X& x, const Y& y, const More&... more) {
  return detail::value_and_gradients({}, function, x, y, more...).second;
}

/// A lazy Expr of the values of `x` as a constant: no gradient flows through them, and any operation may use them.
template <detail::ArrayLike X>
Expr<detail::ElementOf<X>> stop_gradient(const X& x, Location where = Location::here()) {
  return Expr<detail::ElementOf<X>>(detail::as_constant(detail::Access::formula(Expr<detail::ElementOf<X>>(x, where))));
}

/// @}

}  // namespace isokern
