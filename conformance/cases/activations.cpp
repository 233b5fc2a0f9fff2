#include <cmath>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/waves.hpp"

namespace isokern::conformance {
namespace {

template <class T>
void values_and_slopes(Probe& probe) {
  std::vector<T> points;
  for (const double size : {0.0, 1e-30, 1e-4, 0.5, 1.0, 3.0, 6.0, 11.0, 20.0, 50.0, 100.0, 3e4, double{INFINITY}})
    points.insert(points.end(), {static_cast<T>(size), static_cast<T>(-size)});
  points.push_back(static_cast<T>(NAN));
  for (const T value : wave<T>(100, 0.37, 12)) points.push_back(value);
  const Array<T> x = array(points);
  record_values(probe, x.shape(), [&](const Index& i, const Outputs& out) {
    for (const nn::Activation& activation : nn::activations) {
      const auto [value, slope] = value_and_derivative(activation, x[i]);
      out(std::string(activation.name()), value);
      out("the derivative of " + std::string(activation.name()), slope);
    }
  });
}

/// Written with exp, these overflow on the way.
void activation_answers(Probe& probe) {
  const Array<float> x = array<float>({11, -11, 50});
  const Array<float> out = Probe::filled<float>(4);
  probe.launch({}, [&](const Index&) {
    out[0] = nn::gelu(x[0]);
    out[1] = cast<float>(abs(nn::gelu(x[1])) < 1e-30F);
    out[2] = tanh(x[2]);
    out[3] = nn::tanh_fast(x[2]);
  });
  probe.expect<float>("gelu at 11, whether it is about 0 at -11, and both tanh at 50", out, {11, 1, 1, 1});
}

}  // namespace

void add_activations(Cases& cases) {
  cases.push_back({"activations/known-answers", activation_answers});
  const auto add = [&]<class T>(T) {
    cases.push_back({"activations/" + type_name<T>(), values_and_slopes<T>, needs_for<T>});
  };
  add(float{});
  add(double{});
  add(half{});
}

}  // namespace isokern::conformance
