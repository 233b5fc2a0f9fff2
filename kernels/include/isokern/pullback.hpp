// A derivative rule of the user's own, for a function that grad() cannot look into, such as a kernel.
#pragma once

#include <functional>
#include <isokern/detail/tuples.hpp>
#include <isokern/grad.hpp>

namespace isokern {
namespace detail {

/// Gives a gradient for each input, from the result's gradient, the result, and the inputs.
using Pullback = std::function<std::vector<FormulaPtr>(const ViewPtr&, const ViewPtr&, std::span<const ViewPtr>)>;

/// Calls `forward` on the inputs as untracked arrays. If one is tracked, so is the result, with that pullback.
ISOKERN_API ViewPtr call_with_pullback(std::vector<FormulaPtr> inputs,
                                       Callback<FormulaPtr(std::span<const ViewPtr>)> forward, Pullback pullback,
                                       Location where);

template <class X>
concept HasGradient = ArrayLike<X> && Floating<ElementOf<X>>;

/// What with_pullback() gives.
template <class Forward, class Backward>
class WithPullback {
 public:
  WithPullback(Forward forward, Backward backward, Location where)
      : forward_(std::move(forward)), backward_(std::move(backward)), where_(where) {}

  template <class... X>
  requires(HasGradient<X> || ...) auto operator()(const X&... x) const {
    std::vector<FormulaPtr> inputs;
    const auto note = [&]<class Y>(const Y& y) {
      if constexpr (HasGradient<Y>) inputs.push_back(formula_in(y, where_));
    };
    (note(x), ...);
    // An integer array is among the inputs too, so that a write to it before the backward pass is noticed.
    const auto note_other = [&]<class Y>(const Y& y) {
      if constexpr (ArrayLike<Y> && !HasGradient<Y>) inputs.push_back(formula_in(y, where_));
    };
    (note_other(x), ...);

    const auto arguments = [given = std::tuple<Kept<X>...>(keep(x)...)](std::span<const ViewPtr> arrays) {
      const ViewPtr* floating = arrays.data();
      const ViewPtr* other = floating + (0 + ... + int{HasGradient<X>});
      const auto one = [&]<class Y>(const Y& y) {
        if constexpr (ArrayLike<typename Y::first_type::type>) {
          using Given = typename Y::first_type::type;
          return Array<ElementOf<Given>>(HasGradient<Given> ? *floating++ : *other++);
        } else {
          return y.second;
        }
      };
      return std::apply([&](const auto&... each) { return std::tuple<decltype(one(each))...>{one(each)...}; }, given);
    };
    using Result = std::remove_cvref_t<decltype(std::apply(forward_, arguments({})))>;
    static_assert(HasGradient<Result>, "isokern: a function with a pullback must return one real or complex array");
    using R = Array<ElementOf<Result>>;

    const auto forward = [&](std::span<const ViewPtr> arrays) {
      return formula_in(std::apply(forward_, arguments(arrays)), where_);
    };
    const auto pullback = [backward = backward_, where = where_, arguments](
                              const ViewPtr& gradient, const ViewPtr& result, std::span<const ViewPtr> arrays) {
      const auto gradients =
          std::apply(backward, std::tuple_cat(std::tuple(R(gradient), R(result)), arguments(arrays)));
      using Gradients = std::remove_cvref_t<decltype(gradients)>;
      static_assert(member_count<Gradients> == (0 + ... + size_t{HasGradient<X>}),
                    "isokern: a pullback must return an array, or a tuple of them: one for each real or complex array");
      return list_gradients(gradients, where);
    };
    return R(call_with_pullback(std::move(inputs), forward, pullback, where_));
  }

 private:
  /// An argument's type, and a copy of it unless it is an array.
  template <class X>
  using Kept = std::pair<std::type_identity<X>, std::conditional_t<ArrayLike<X>, bool, std::decay_t<const X>>>;

  template <class X>
  static Kept<X> keep([[maybe_unused]] const X& x) {
    if constexpr (ArrayLike<X>) {
      return {};
    } else {
      return {{}, x};
    }
  }

  template <class Gradients>
  static std::vector<FormulaPtr> list_gradients(const Gradients& gradients, Location where) {
    if constexpr (ArrayLike<Gradients>) {
      return {formula_in(gradients, where)};
    } else {
      return std::apply([&](const auto&... each) { return std::vector{formula_in(each, where)...}; }, gradients);
    }
  }

  Forward forward_;
  Backward backward_;
  Location where_;
};

}  // namespace detail

/// @addtogroup api_gradients
/// @{

/// A function that calls `forward`, and that grad() differentiates with `pullback`. `forward(x...)` gets each Array or
/// Expr as a plain Array, which a kernel may read but under grad not write, and other arguments as copies. It returns
/// one real or complex array.
///
/// `pullback(gradient, result, x...)` gets the gradient of that result, and returns that of each real or complex array
/// among `x`: one Array or Expr, or a tuple. One of another shape or type than its argument is a ShapeError. It is
/// called after `forward` has returned, so it must not refer to variables that are gone by then.
template <class Forward, class Backward>
auto with_pullback(Forward forward, Backward pullback, Location where = Location::here()) {
  return detail::WithPullback<Forward, Backward>(std::move(forward), std::move(pullback), where);
}

/// @}

}  // namespace isokern
