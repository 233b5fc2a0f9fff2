// The definitions of the activation functions. Where a function is smooth, each side of a `choose` is the whole
// function there, never a piece that `abs`, `min` or `max` has cut off, so that derivatives of every order are right at
// the seam. At a corner the slope is PyTorch's.
#include <algorithm>
#include <isokern/nn/activations.hpp>
#include <isokern/random.hpp>
#include <numbers>

#include "core/support/fail.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {
namespace {

Term fused(const Term& a, const Term& b, double c) { return call(Op::fma, a, b, a.like(c)); }
Term mirrored(const Term& x) { return choose(x < 0, -x, x); }
/// Returns e^-|x|.
Term decay(const Term& x) { return call(Op::exp, choose(x < 0, x, -x)); }
Term between(const Term& x, double low, double high) { return choose(x <= low, low, choose(x >= high, high, x)); }
/// `x * gate`, for a gate that is 0 long before -2^20, so that -infinity gives no NaN.
Term gated(const Term& x, const Term& gate) { return choose(x < -0x1p20, -0x1p20, x) * gate; }

Term sigmoid(const Term& x) {
  const Term e = decay(x);
  return choose(x < 0, e, 1) / (1 + e);
}

Term hardsigmoid(const Term& x) { return (between(x, -3, 3) + 3) / 6; }
Term leaky(const Term& x, const Term& slope) { return choose(x > 0, x, slope * x); }
Term elu(const Term& x) { return choose(x >= 0, x, call(Op::expm1, x)); }
Term selu(const Term& x) { return choose(x > 0, 1.0507009873554805 * x, 1.7580993408473766 * call(Op::expm1, x)); }
Term softplus(const Term& x) { return choose(x < 0, 0, x) + call(Op::log1p, decay(x)); }

/// The tanh approximation of GELU. It computes (1 + tanh u) / 2 as sigmoid(2 u), which does not cancel.
Term gelu(const Term& x) {
  constexpr double scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  const Term near = between(x, -30, 30);
  return gated(x, sigmoid(near * fused(near * near, x.like(scale * 0.044715), scale)));
}

Term softsign(const Term& x) {
  const Term rest = 1 / (1 + mirrored(x));
  return choose(rest > 0.5, x * rest, choose(x < 0, rest - 1, 1 - rest));
}

/// Computes log cosh x from cosh a - 1 = u^2 / 2(1 + u), where a = |x| and u = e^a - 1.
Term logcosh(const Term& x) {
  const Term a = mirrored(x);
  const Term u = call(Op::expm1, a);
  return choose(a > 20, a - std::numbers::ln2, call(Op::log1p, 0.5 * u * (u / (1 + u))));
}

/// Computes x tanh softplus x, from tanh softplus x = n / (n + 2), where n = e^x (e^x + 2).
Term mish(const Term& x) {
  const Term e = call(Op::exp, choose(x > 20, 20, x));
  const Term n = e * (e + 2);
  return gated(x, choose(x < 0, n / (n + 2), 1 - 2 / (n + 2)));
}

/// Computes x - tanh x. By Lambert's continued fraction, tanh x = x / (1 + q), where q = x^2 / (3 + x^2 / (5 + ...)).
Term tanhshrink(const Term& x) {
  const Term square = x * x;
  Term top = x.like(0);  // q = top / bottom
  Term bottom = x.like(1);
  for (int odd = x.type() == Type::f64 ? 21 : 13; odd >= 3; odd -= 2)
    top = square * std::exchange(bottom, call(Op::fma, bottom, x.like(odd), top));
  return choose(square < 1, x * (top / (top + bottom)), x - call(Op::tanh, x));
}

/// A convergent of Lambert's continued fraction: tanh(x / 2) is near odd / even, for |x| up to 9.
struct HalfTanh {
  explicit HalfTanh(const Term& x)
      : square(x * x),
        odd(x * fused(fused(square, x.like(21. / 32 / 10395), 1260. / 8 / 10395), square, 0.5)),
        even(fused(fused(fused(square, x.like(1. / 64 / 10395), 210. / 16 / 10395), square, 4725. / 4 / 10395), square,
                   1)) {}

  Term square;
  Term odd;
  Term even;
};

/// A rational tanh, from the double-angle formula. Doubling shrinks the error where it was largest, and the way that
/// the quotient is written keeps the result within 1.
Term tanh_fast(const Term& x) {
  const HalfTanh half(mirrored(x));
  const Term product = (half.odd + half.odd) * half.even;
  const Term gap = half.even - half.odd;
  const Term size = choose(half.square > 81, 1, product / call(Op::fma, gap, gap, product));
  return choose(x < 0, -size, size);
}

Term sigmoid_fast(const Term& x) {
  const HalfTanh quarter(0.5 * x);
  const Term rising = quarter.even + quarter.odd;
  const Term falling = quarter.even - quarter.odd;
  const Term top = rising * rising;
  return choose(quarter.square > 81, choose(x < 0, 0, x.like(1)), top / call(Op::fma, falling, falling, top));
}

/// Returns the slope of rrelu: uniform from 1/8 up to the last float below 1/3.
Term random_slope(uint64_t seed) {
  return 0.125 + 0x1.aaaaa8p-3 * Term(random::uniform_at<float>(seed, constant(0)).handle());
}

using Function = Term (*)(const Term&);

constexpr auto functions = std::to_array<std::pair<std::string_view, Function>>({
    {"sigmoid", sigmoid},
    {"hardsigmoid", hardsigmoid},
    {"hardtanh", [](const Term& x) { return between(x, -1, 1); }},
    {"relu", [](const Term& x) { return choose(x <= 0, 0, x); }},
    {"leakyrelu", [](const Term& x) { return leaky(x, x.like(0.01)); }},
    {"relu6", [](const Term& x) { return between(x, 0, 6); }},
    {"elu", elu},
    {"gelu", gelu},
    {"swish", [](const Term& x) { return gated(x, sigmoid(x)); }},
    {"hardswish", [](const Term& x) { return gated(x, hardsigmoid(x)); }},
    {"selu", selu},
    {"celu", elu},
    {"softplus", softplus},
    {"softsign", softsign},
    {"logsigmoid", [](const Term& x) { return -softplus(-x); }},
    {"logcosh", logcosh},
    {"mish", mish},
    {"tanhshrink", tanhshrink},
    {"softshrink", [](const Term& x) { return choose(mirrored(x) <= 0.5, 0, choose(x < 0, x + 0.5, x - 0.5)); }},
    {"trelu", [](const Term& x) { return choose(x <= 1, 0, x); }},
    {"lisht", [](const Term& x) { return x * call(Op::tanh, x); }},
    {"tanh_fast", tanh_fast},
    {"sigmoid_fast", sigmoid_fast},
});

}  // namespace

Handle activate(const ActivationId& id, const Handle& x) {
  const Term given(x);
  const Term wide = given.read().widened();
  if (id.name == "rrelu") return leaky(wide, random_slope(id.seed).as(wide.type())).as(given.type()).handle();
  const auto* const entry = std::ranges::find(functions, id.name, &decltype(functions)::value_type::first);
  if (entry == functions.end()) bug("there is no activation {}", id.name);
  return entry->second(wide).as(given.type()).handle();
}

}  // namespace isokern::detail
