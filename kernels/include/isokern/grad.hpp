// Gradients of functions of whole arrays, in reverse mode. docs/gradients.md lists the operations that have a rule.
#pragma once

#include <isokern/expr.hpp>
#include <tuple>
#include <utility>
#include <vector>

namespace isokern {
namespace detail {

class Ledger;

/// Follows what is computed from its arguments, for as long as it lives.
class ISOKERN_API GradientTrace {
 public:
  /// A null file stands for the line that made the function's result.
  explicit GradientTrace(Location where);
  GradientTrace(const GradientTrace&) = delete;
  GradientTrace& operator=(const GradientTrace&) = delete;
  ~GradientTrace();

  template <ArrayLike X, class T = ElementOf<X>>
  Array<T> argument(const X& x) {
    static_assert(Floating<T>, "isokern: a gradient needs real or complex arrays; use ik::cast<T>");
    return Array<T>(add_argument(formula_in(x, line())));
  }

  template <ArrayLike X, class T = ElementOf<X>>
  std::vector<Array<T>> argument(const std::vector<X>& list) {
    std::vector<Array<T>> arrays;
    arrays.reserve(list.size());
    for (const X& x : list) arrays.push_back(argument(x));
    return arrays;
  }

  /// Works out all gradients, and gives the result as a plain array.
  template <class Result>
  auto finish(const Result& result) {
    static_assert(ArrayLike<Result> || Host<Result>, "isokern: the function of grad must return an Array or an Expr");
    if constexpr (ArrayLike<Result>) {
      return Array<ElementOf<Result>>(go_backward(formula_in(result, line())));
    } else {
      return Array<ValueOf<Result>>(go_backward(nullptr));
    }
  }

  /// For what `argument` gave.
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
  [[nodiscard]] Location line() const { return where_.file != nullptr ? where_ : Location::here(); }
  ViewPtr add_argument(const FormulaPtr& argument);
  ViewPtr go_backward(const FormulaPtr& result);
  [[nodiscard]] ViewPtr gradient_of(const View& argument) const;

  Location where_;
  std::shared_ptr<Ledger> ledger_;
  std::vector<ViewPtr> gradients_;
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

/// `function(x)`, which must be one real number, and its gradient, which has the shape and type of `x`. For complex `x`
/// that is d/dRe + i d/dIm. `x` is an Array or an Expr, or a std::vector of them; the function gets Arrays. An
/// operation with no rule throws KernelError.
template <class Function, detail::Differentiable X>
auto value_and_grad(Function&& function, const X& x, Location where = Location::here()) {
  const auto [value, gradients] = detail::value_and_gradients(where, function, x);
  return std::pair(value, std::get<0>(gradients));
}

/// A std::tuple of the value and then a gradient for each argument.
template <class Function, detail::Differentiable X, detail::Differentiable Y, detail::Differentiable... More>
auto value_and_grad(Function&& function, const X& x, const Y& y, const More&... more) {
  const auto [value, gradients] = detail::value_and_gradients({}, function, x, y, more...);
  return std::tuple_cat(std::tuple(value), gradients);
}

/// The gradient alone.
template <class Function, detail::Differentiable X>
auto grad(Function&& function, const X& x, Location where = Location::here()) {
  return value_and_grad(function, x, where).second;
}

/// A std::tuple with a gradient for each argument.
template <class Function, detail::Differentiable X, detail::Differentiable Y, detail::Differentiable... More>
auto grad(Function&& function, const X& x, const Y& y, const More&... more) {
  return detail::value_and_gradients({}, function, x, y, more...).second;
}

/// The same values as a constant: no gradient flows through them, and any operation may use them.
template <detail::ArrayLike X>
Expr<detail::ElementOf<X>> stop_gradient(const X& x, Location where = Location::here()) {
  return Expr<detail::ElementOf<X>>(detail::untracked(detail::formula_in(x, where)));
}

}  // namespace isokern
