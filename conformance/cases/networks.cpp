// A network inside a kernel must give what it gives on a batch, whichever way each layer is laid out.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/waves.hpp"

namespace isokern::conformance {
namespace {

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

void add_networks(Cases& cases) {
  cases.insert(cases.end(), {
                                in_kernel<double>({4, 4, 1}),
                                in_kernel<float>({11, 128, 128, 1}),
                                in_kernel<float>({131, 141, 19, 10}),
                                in_kernel<half>({3, 18, 2}),
                                {"networks/derivative", derivative_by_input, needs_for<float>},
                                {"networks/gradients", network_gradients, needs_for<float>},
                            });
}

}  // namespace isokern::conformance
