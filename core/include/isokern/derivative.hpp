// Derivatives inside kernels, in forward mode.
#pragma once

#include <isokern/complex.hpp>
#include <isokern/expr.hpp>
#include <isokern/values/vec.hpp>
#include <utility>

namespace isokern {
namespace detail {

/// Differentiates what is recorded on the active tape between its construction and `finish`.
class ISOKERN_API Differentiation {
 public:
  /// The function's value and its tangents. The tangents of a 16-bit float are floats.
  struct Slopes {
    Handle value;
    Handle along_real;
    Handle along_imaginary;  // 0 unless it is asked for
  };

  Differentiation(const char* operation, const Handle& point, Location where);
  Differentiation(const Differentiation&) = delete;
  Differentiation& operator=(const Differentiation&) = delete;
  ~Differentiation();

  [[nodiscard]] const Handle& argument() const { return argument_; }
  /// Throws KernelError if the result is not floating, or depends on the argument through something without a rule.
  /// The argument's tangent is `seed`, which was recorded before it, or 1 if that is null.
  Slopes finish(const Handle& result, bool along_both_axes, const Handle* seed = nullptr);

 private:
  const char* operation_;
  Location where_;
  Handle argument_;
  size_t first_site_;
  uint32_t depth_;  // 0 once finished
};

/// `function(x)`, for a derivative that traces it several times. Throws KernelError if it has an effect.
template <class Function, class X>
auto call_without_effects(Function& function, const X& x, Location where) {
  const uint32_t first = tape_position();
  const Val<StoredOf<std::remove_cvref_t<decltype(function(X(x)))>>> result = function(X(x));
  refuse_repeated_effects(first, where);
  return result;
}

/// Whether a function of the number X gives a Vec or a Mat.
template <class Function, class X>
concept GivesVector = Vectorial<std::remove_cvref_t<std::invoke_result_t<Function&, Val<ValueOf<X>>>>>;

}  // namespace detail

/// @addtogroup api_gradients
/// @{

/// In a kernel, a `std::pair` of `function(x)` and its derivative at `x`, by forward mode. `x` is real or complex. The
/// function may branch, loop, use local arrays and take derivatives itself. For a complex `x` and a real result, the
/// derivative is d/dRe + i d/dIm.
///
/// Throws KernelError if the result depends on `x` through an operation that has no rule: bit_cast(), a shared array, a
/// collective, or an Array that the function writes and reads.
template <class Function, detail::Operand X>
requires(!detail::GivesVector<Function, X>) auto value_and_derivative(Function&& function, const X& x,
                                                                      Location where = Location::here()) {
  using T = detail::ValueOf<X>;
  static_assert(detail::Floating<T>, "isokern: a derivative needs a real or complex argument; use ik::cast<T>");
  using Result = std::remove_cvref_t<std::invoke_result_t<Function&, Val<T>>>;
  static_assert(detail::Operand<Result>, "isokern: this function must return a Val or a number");
  using U = std::conditional_t<detail::Symbolic<Result>, detail::ValueOf<Result>, detail::Common<Val<T>, Result>>;
  using Rate = Val<std::conditional_t<detail::Half<U>, float, U>>;
  constexpr bool is_gradient = detail::Complex<T> && detail::Real<U>;

  detail::visit("derivative", where);
  detail::Differentiation trace("derivative", detail::handle_as<T>(x, where), where);
  const Val<U> result = function(Val<T>(detail::copy(trace.argument())));
  const detail::Differentiation::Slopes slopes = trace.finish(result.handle(), is_gradient);
  if constexpr (is_gradient) {
    return std::pair(Val<U>(slopes.value), make_complex(Rate(slopes.along_real), Rate(slopes.along_imaginary)));
  } else {
    return std::pair(Val<U>(slopes.value), cast<U>(Rate(slopes.along_real)));
  }
}

/// The same for a function of a number that gives a Vec or a Mat. `function` is traced for each component, so an effect
/// in it throws KernelError.
template <class Function, detail::Operand X>
requires detail::GivesVector<Function, X>
auto value_and_derivative(Function&& function, const X& x, Location where = Location::here()) {
  using Point = Val<detail::ValueOf<X>>;
  using T = detail::StoredOf<std::remove_cvref_t<std::invoke_result_t<Function&, Point>>>;
  const auto of_component = [&](int k) {
    const auto one = [&](const Point& t) {
      return Val<detail::ComponentOf<T>>(detail::component(detail::call_without_effects(function, t, where), k));
    };
    return value_and_derivative(one, x, where);
  };
  Val<T> value;
  const auto slopes = detail::vector_of<T>([&](int k) {
    const auto both = of_component(k);
    detail::component(value, k) = both.first;
    return both.second;
  });
  return std::pair(value, slopes);
}

/// The same for a function of a Vec or a Mat. If it gives a number, the derivative is the gradient, with the extents of
/// `x`. If it takes and gives Vecs, it is the Jacobian: a Mat with a row for each component of the result. `function`
/// is traced for each component of the derivative, so an effect in it throws KernelError.
template <class Function, detail::Vectorial X>
auto value_and_derivative(Function&& function, const X& x, Location where = Location::here()) {
  using T = detail::StoredOf<X>;
  using Result = detail::StoredOf<std::remove_cvref_t<std::invoke_result_t<Function&, Val<T>>>>;
  constexpr int count = detail::VectorTraits<T>::count;
  const Val<T> point = x;
  Val<Result> value;
  const auto along = [&](int k) {
    const auto of_one = [&](const Val<detail::ComponentOf<T>>& t) {
      Val<T> moved = point;
      detail::component(moved, k) = t;
      return detail::call_without_effects(function, moved, where);
    };
    const auto both = value_and_derivative(of_one, detail::component(point, k), where);
    if (k == 0) value = both.first;
    return both.second;
  };
  if constexpr (Element<Result>) {
    const auto gradient = detail::vector_of<detail::WithComponents<T, detail::ValueOf<decltype(along(0))>>>(along);
    return std::pair(value, gradient);
  } else {
    static_assert(
        detail::PartsOf<T>::count == count && detail::PartsOf<Result>::count == detail::VectorTraits<Result>::count,
        "isokern: a Jacobian needs a function from a Vec to a Vec; differentiate by one row at a time");
    Val<Mat<detail::ComponentOf<Result>, detail::VectorTraits<Result>::count, count>> jacobian;
    for (int c = 0; c < count; ++c) {
      const Val<Result> column = along(c);
      for (int r = 0; r < detail::VectorTraits<Result>::count; ++r) jacobian(r, c) = column[r];
    }
    return std::pair(value, jacobian);
  }
}

/// In a kernel, the derivative of `function` at `x`: the second result of value_and_derivative().
template <class Function, class X>
requires detail::Operand<X> || detail::Vectorial<X>
auto derivative(Function&& function, const X& x, Location where = Location::here()) {
  return value_and_derivative(function, x, where).second;
}

/// A lazy Expr of the derivative of `function`, which takes one Val, at each element of an Array or Expr.
template <class Function, detail::ArrayLike X>
auto derivative(Function&& function, const X& x, Location where = Location::here()) {
  return detail::lift(
      "derivative", where, [&](const auto& v) { return derivative(function, v, where); }, x);
}

/// @}

}  // namespace isokern
