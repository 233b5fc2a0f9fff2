// Activation functions. docs/nn.md has their formulas and errors.
#pragma once

#include <array>
#include <isokern/expr.hpp>
#include <string_view>

namespace isokern {
namespace detail {

struct ActivationId {
  std::string_view name;
  uint64_t seed = 0;  // of rrelu
};

ISOKERN_API Handle activate(const ActivationId& id, const Handle& x);

}  // namespace detail

namespace nn {

/// @addtogroup api_nn
/// @{

/// One of the library's activation functions, as a value. 16-bit floats are computed as `float` and rounded once. NaN
/// gives NaN, and nothing else does. isokern::derivative() and isokern::grad() work through all of them.
class Activation {
 public:
  /// @private Makes one of the library's constants.
  explicit constexpr Activation(detail::ActivationId id) : id_(id) {}

  /// The name of the activation's constant, such as "relu".
  [[nodiscard]] constexpr std::string_view name() const { return id_.name; }

  /// In a kernel, the activation of a real Val.
  template <detail::Traced X, detail::Real T = detail::ValueOf<X>>
  Val<T> operator()(const X& x) const {
    return Val<T>(detail::activate(id_, detail::handle_as<T>(x)));
  }

  /// A lazy Expr of the activation of each element of a real Array or Expr.
  template <detail::ArrayLike X, detail::Real T = detail::ElementOf<X>>
  Expr<T> operator()(const X& x, Location where = Location::here()) const {
    return detail::lift(id_.name.data(), where, *this, x);  // NOLINT(*-stringview-data-usage): a literal
  }

 private:
  detail::ActivationId id_;
};

/// The logistic function, `1 / (1 + exp(-x))`.
inline constexpr Activation sigmoid({"sigmoid"});
/// The piecewise linear sigmoid: `(x + 3) / 6`, clamped to [0, 1].
inline constexpr Activation hardsigmoid({"hardsigmoid"});
/// The piecewise linear tanh: `x`, clamped to [-1, 1].
inline constexpr Activation hardtanh({"hardtanh"});
/// The rectifier, `max(0, x)`.
inline constexpr Activation relu({"relu"});
/// The leaky rectifier: `x` if `x > 0`, else `x / 100`.
inline constexpr Activation leakyrelu({"leakyrelu"});
/// The capped rectifier: `x`, clamped to [0, 6].
inline constexpr Activation relu6({"relu6"});
/// The randomised leaky rectifier: `x` if `x > 0`, else `a * x`. All elements have one slope `a` in [1/8, 1/3), drawn
/// from the seed 0; see seeded_rrelu().
inline constexpr Activation rrelu({"rrelu"});
/// The exponential linear unit: `x` if `x >= 0`, else `exp(x) - 1`.
inline constexpr Activation elu({"elu"});
/// The Gaussian error linear unit, in its tanh form: `x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2`.
inline constexpr Activation gelu({"gelu"});
/// The sigmoid linear unit, `x * sigmoid(x)`.
inline constexpr Activation swish({"swish"});
/// The piecewise form of swish, `x * hardsigmoid(x)`.
inline constexpr Activation hardswish({"hardswish"});
/// The scaled exponential linear unit: `s * x` if `x > 0`, else `s * a * (exp(x) - 1)`; with s near 1.0507
/// and a near 1.6733.
inline constexpr Activation selu({"selu"});
/// The continuously differentiable exponential linear unit with alpha 1, which equals #elu.
inline constexpr Activation celu({"celu"});
/// The smooth rectifier, `log(1 + exp(x))`.
inline constexpr Activation softplus({"softplus"});
/// The smooth sign, `x / (1 + abs(x))`.
inline constexpr Activation softsign({"softsign"});
/// The logarithm of the logistic function, `-softplus(-x)`.
inline constexpr Activation logsigmoid({"logsigmoid"});
/// The smooth absolute value, `log(cosh(x))`.
inline constexpr Activation logcosh({"logcosh"});
/// The activation `x * tanh(softplus(x))`.
inline constexpr Activation mish({"mish"});
/// The activation `x - tanh(x)`.
inline constexpr Activation tanhshrink({"tanhshrink"});
/// Soft thresholding: `x` moved 0.5 toward 0, and no further.
inline constexpr Activation softshrink({"softshrink"});
/// The thresholded rectifier: `x` if `x > 1`, else 0.
inline constexpr Activation trelu({"trelu"});
/// The linearly scaled hyperbolic tangent, `x * tanh(x)`.
inline constexpr Activation lisht({"lisht"});
/// The hyperbolic tangent within 1e-6, with one division and no `exp`.
inline constexpr Activation tanh_fast({"tanh_fast"});
/// The logistic function within 1e-6, with one division and no `exp`.
inline constexpr Activation sigmoid_fast({"sigmoid_fast"});

/// A list of all the library's activations.
inline constexpr std::array activations{sigmoid,    hardsigmoid, hardtanh, relu,       leakyrelu, relu6,
                                        rrelu,      elu,         gelu,     swish,      hardswish, selu,
                                        celu,       softplus,    softsign, logsigmoid, logcosh,   mish,
                                        tanhshrink, softshrink,  trelu,    lisht,      tanh_fast, sigmoid_fast};

/// The activation #rrelu with the slope that `seed` draws, the same for all elements. A new seed compiles nothing.
constexpr Activation seeded_rrelu(uint64_t seed) { return Activation({"rrelu", seed}); }

/// @}

}  // namespace nn
}  // namespace isokern
