// Writes what compare.py has PyTorch compute again, from the arrays that it has put in a folder.
//
//   isokern_torch_results FOLDER DEVICE
#include <isokern/isokern.hpp>
#include <string>

namespace ik = isokern;
namespace nn = ik::nn;

namespace {

std::string folder;

template <class T>
ik::Array<T> input(const std::string& name) {
  using Stored = std::conditional_t<ik::detail::Complex<T>, std::complex<double>, double>;
  return ik::cast<T>(ik::load_npy<Stored>(folder + "/in." + name + ".npy"));
}

template <class X>
void output(const std::string& name, const X& x) {
  ik::save_npy(folder + "/out." + name + ".npy", x);
}

/// The value, and the gradient by each array.
template <class T, class Function>
void differentiate(const std::string& name, std::initializer_list<const char*> inputs, const Function& function) {
  std::vector<ik::Array<T>> arrays;
  for (const char* each : inputs) arrays.push_back(input<T>(each));
  const auto [value, gradients] = ik::value_and_grad(function, arrays);
  output(name + ".value", value);
  for (size_t k = 0; k < gradients.size(); ++k) output(name + ".gradient" + std::to_string(k), gradients[k]);
}

template <class T>
void activations(const std::string& type) {
  const ik::Array<T> x = input<T>("points");
  const ik::Array<T> out = ik::empty<T>({nn::activations.size(), 2, x.size()});
  ik::launch(x.shape(), [&](const ik::Index& i) {
    for (size_t k = 0; k < nn::activations.size(); ++k)
      std::tie(out(k, 0, i), out(k, 1, i)) = ik::value_and_derivative(nn::activations[k], x[i]);
  });
  for (int64_t k = 0; k < out.shape()[0]; ++k)
    output(type + '.' + std::string(nn::activations[static_cast<size_t>(k)].name()), out.at(0, k));
}

template <class T>
void models(const std::string& type) {
  using Arrays = const std::vector<ik::Array<T>>&;
  const auto convolution = [&](const std::string& name, const char* filters, const nn::ConvOptions& options) {
    const auto run = [&](Arrays a) { return nn::conv2d(a[0], a[1], a[2], nn::swish, options); };
    output(type + '.' + name + ".result", run({input<T>("images"), input<T>(filters), input<T>("bias")}));
    differentiate<T>(type + '.' + name, {"images", filters, "bias"},
                     [&](Arrays a) { return ik::sum(ik::abs2(run(a))) / 256; });
  };
  convolution("padded", "filters", {.padding = 1});
  convolution("grouped", "half_filters", {.stride = {2, 3}, .padding = {2, 1}, .dilation = {1, 2}, .groups = 2});
  differentiate<T>(type + ".network", {"batch", "w1", "bias", "w2"}, [](Arrays a) {
    return ik::sum(ik::abs2(nn::Chain<T>{nn::Dense<T>{a[1], a[2], nn::gelu}, nn::Dense<T>{a[3]}}(a[0]))) / 256;
  });
}

template <class T>
void all_of(const std::string& type) {
  activations<T>(type);
  models<T>(type);
}

void array_functions() {
  using Z = std::complex<double>;
  differentiate<double>("f64.reductions", {"w1", "w2"}, [](const auto& a) {
    const auto product = ik::matmul(a[1], a[0]);
    return ik::sum(ik::amax(ik::cumsum(product, 1), 0) * ik::prod(1 + a[0] / 4, 0)) +
           ik::var(a[0].flip(1).slice(0, 1, 9, 2)) * ik::norm(a[1]);
  });
  differentiate<double>("f64.functions", {"w1"}, [](const auto& a) {
    const auto& x = a[0];
    return ik::sum(ik::lgamma(9 * x) * ik::erf(x) + ik::atan2(x, x.flip(0)) * ik::pow(1.5 + x, x) -
                   ik::max(ik::asinh(x), ik::tan(x)));
  });
  differentiate<Z>("f64.powers", {"z"},
                   [](const auto& a) { return ik::sum(ik::abs2(ik::pow(a[0], ik::arange<int64_t>(0, 6)))); });
  differentiate<Z>("f64.complex", {"z"}, [](const auto& a) {
    return ik::sum(ik::imag(ik::matmul(ik::tanh(a[0]), ik::conj(a[0]).transpose()))) +
           ik::mean(ik::abs(a[0]) * ik::real(ik::exp(a[0]) / (a[0] + 3)));
  });
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 3) return 2;
  folder = arguments[1];
  const ik::UseDevice use(ik::device(arguments[2]));
  all_of<double>("f64");
  all_of<float>("f32");
  all_of<ik::half>("f16");
  array_functions();
}
