// Cases for activation functions and networks. A network inside a kernel must give what it gives on a batch, whichever
// way each layer is laid out.
#include <cmath>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"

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

/// Known answers at inputs where a naive formula with exp would overflow in an intermediate value.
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

template <class T>
nn::Chain<T> network(const std::vector<int64_t>& widths) {
  std::vector<nn::Chain<T>> layers{nn::Scale<T>{wave_array<T>(widths[0], 0.3), wave_array<T>(widths[0], 0.8)}};
  for (size_t k = 1; k < widths.size(); ++k) {
    const auto step = static_cast<double>(k);
    layers.push_back(nn::Dense<T>{wave_array<T>({widths[k], widths[k - 1]}, step + 0.7), wave_array<T>(widths[k], step),
                                  k % 2 == 0 ? nn::leakyrelu : nn::softsign});
  }
  return nn::Chain<T>(layers);
}

template <class T>
std::vector<Val<T>> row_of(const Array<T>& x, const Index& i) {
  return tabulate(x.shape()[1], [&](int64_t k) { return Val<T>(x(i, k)); });
}

template <class T>
Case in_kernel(const std::vector<int64_t>& widths) {
  const auto body = [=](Probe& probe) {
    const nn::Chain<T> net = network<T>(widths);
    const Array<T> x = wave_array<T>({9, widths[0]}, 0.37);
    const Array<T> y = probe.output<T>("in a kernel", {9, widths.back()});
    probe.launch(9, [&](const Index& i) {
      const std::vector<Val<T>> results = net(row_of(x, i));
      for (size_t k = 0; k < results.size(); ++k) y(i, k) = results[k];
    });
    probe.expect("on a batch", net(x), y.to_vector(), "the network in a kernel");
  };
  std::string name = "networks/" + type_name<T>() + '/';
  for (const int64_t width : widths) name += std::to_string(width) + '-';
  name.pop_back();
  return {name, body, needs_for<T>};
}

void derivative_by_input(Probe& probe) {
  const nn::Chain<float> net = network<float>({2, 20, 20, 1});
  const Array<float> x = wave_array<float>({9, 2}, 0.37);
  record_values(probe, 9, [&](const Index& i, const Outputs& out) {
    out("the derivative", derivative([&](const Val<float>& v) { return net({v, x(i, 1)})[0]; }, x(i, 0)));
  });
}

void network_gradients(Probe& probe) {
  const nn::Chain<float> net = network<float>({3, 5});
  const Array<float> x = wave_array<float>({2100, 3}, 0.37);
  const auto loss = [&](const std::vector<Array<float>>& arrays) { return mean(net.with_parameters(arrays)(x)); };
  for (const Array<float>& gradient : grad(loss, net.parameters())) probe.record("a parameter's gradient", gradient);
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

void add_networks(Cases& cases) {
  cases.insert(cases.end(), {
                                in_kernel<double>({4, 4, 1}),
                                in_kernel<float>({11, 128, 128, 1}),
                                in_kernel<float>({131, 141, 19, 10}),
                                in_kernel<half>({3, 18, 2}),
                                in_kernel<float>({2, 2100, 9}),
                                in_kernel<float>({2, 3100, 2}),
                                {"networks/derivative", derivative_by_input, needs_for<float>},
                                {"networks/gradients", network_gradients, needs_for<float>},
                            });
}

}  // namespace isokern::conformance
