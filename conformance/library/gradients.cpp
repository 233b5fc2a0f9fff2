// Cases for `derivative` inside kernels, and for `grad` of array expressions.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"
#include "conformance/library/rules.hpp"

namespace isokern::conformance {
namespace {

using ComplexFloat = std::complex<float>;

template <class T>
void rules(Probe& probe) {
  std::vector<T> points = wave<T>(40, 0.37, 1.5);
  for (const float edge : {0.0F, -0.0F, 0.5F, 1.0F, -1.0F, INFINITY}) points.push_back(static_cast<T>(edge));
  const Array<T> x = array(points);
  record_values(probe, x.shape(), [&](const Index& i, const Outputs& out) {
    for (const RuleUse<T>& use : rule_uses<T>())
      out(std::string("the derivative of ") + use.name, derivative(use.function, x[i]));
  });
}

/// Differentiates x^n, computed by a loop with exits and a local array.
void through_control(Probe& probe) {
  const Array<float> x = array<float>({2, 2, 2, 3, -1});
  const Array<float> out = Probe::filled<float>({2, 5});
  probe.launch(5, [&](const Index& n) {
    const auto power = [&](const Val<float>& v) {
      const Local<float> powers = local<float>(8);
      powers[0] = 1;
      for (const Int k : range(7)) {
        break_if(k == n);
        if_(
            k == 0, [&] { powers[1] = v; }, [&] { powers[k + 1] = powers[k] * v; });
      }
      return Val<float>(powers[n]);
    };
    out(0, n) = derivative(power, x[n]);
    out(1, n) = derivative([&](const Val<float>& v) { return derivative(power, v); }, x[n]);
  });
  probe.expect<float>("the first and second derivatives of x^n", out, {0, 1, 4, 27, -4, 0, 0, 2, 18, 12});
}

void at_zero(Probe& probe) {
  const auto magnitudes = [](const auto& x) { return sum(abs(x)); };
  const Array<float> zero = Probe::filled<float>(2, 0);
  probe.expect<float>("the gradient of the sum of abs", grad(magnitudes, zero), {0, 0});
  probe.expect<ComplexFloat>("that of complex numbers", grad(magnitudes, Probe::filled<ComplexFloat>(2, 0)), {0, 0});
  probe.expect<float>("that of the norm, squared", grad([](const auto& x) { return abs2(norm(x)) + norm(x); }, zero),
                      {0, 0});
}

void side_not_taken(Probe& probe) {
  const auto roots = [](const Array<float>& x) { return sum(select(x > 0, sqrt(x).eval(), 3 * x)); };
  probe.expect<float>("the gradient", grad(roots, array<float>({4, 0, -1})), {0.25F, 3, 3});
}

template <class T>
void complex_powers(Probe& probe) {
  const Array<int64_t> k = array<int64_t>({0, 1, 2, 3, -1});
  const auto loss = [&](const Array<T>& z) { return sum(abs2(pow(z, k))); };
  // The gradient is 2 k |z|^(2k - 2) z, which is exact here.
  probe.expect<T>("the gradient at 1 + i", grad(loss, Probe::filled<T>(5, {1, 1})),
                  {0, {2, 2}, {8, 8}, {24, 24}, {-0.5, -0.5}});
  probe.expect<bool>("whether it is 0 at 0", (grad(loss, array<T>({0, 0, 0, 0, 1})) == 0).eval(),
                     {true, true, true, true, false});
  probe.record("the gradient", grad(loss, wave_array<T>(5, 0.7)));
}

void through_arrays(Probe& probe) {
  const auto loss = [](const Array<ComplexFloat>& a, const Array<float>& b) {
    return amax(abs(matmul(a.transpose().reshape({2, 6}) * b.flip(0), cast<ComplexFloat>(b))));
  };
  const auto [value, of_a, of_b] =
      value_and_grad(loss, wave_array<ComplexFloat>({3, 4}, 0.7), wave_array<float>(6, 1.3));
  probe.record("the value", value);
  probe.record("the complex gradient", of_a);
  probe.record("the real gradient", of_b);
}

}  // namespace

void add_gradients(Cases& cases) {
  cases.insert(cases.end(), {
                                {"gradients/control", through_control},
                                {"gradients/at-zero", at_zero},
                                {"gradients/side-not-taken", side_not_taken, needs_for<float>},
                                {"gradients/rules/f32", rules<float>, needs_for<float>},
                                {"gradients/rules/c64", rules<ComplexFloat>, needs_for<float>},
                                {"gradients/complex-powers", complex_powers<std::complex<double>>, needs_for<double>},
                                {"gradients/arrays", through_arrays, needs_for<float>},
                            });
}

}  // namespace isokern::conformance
