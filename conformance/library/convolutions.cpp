// Cases for nn::conv2d, compared with the same convolution on the host.
#include <cmath>
#include <isokern/nn/conv.hpp>
#include <vector>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/trees.hpp"
#include "conformance/cases/values.hpp"
#include "kernels/products/tiled.hpp"

namespace isokern::conformance {
namespace {

/// The first term of the chain that term `k` of a filter belongs to. A chain is a power of two of channels if one fits,
/// or else of rows, or else of columns.
int64_t chain_of(const Shape& filters, int64_t k) {
  int64_t whole = filters[1] * filters[2] * filters[3];
  if (whole <= 1024) return 0;
  for (const int64_t unit : {filters[2] * filters[3], filters[3], int64_t{1}}) {
    if (unit <= 1024)
      return k - k % whole % (unit * static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(1024 / unit))));
    whole = unit;
  }
  return 0;
}

/// Computes conv2d on the host, with no activation, in the order of operations that nn::conv2d promises.
template <class T>
std::vector<T> convolved(const Array<T>& images, const Array<T>& filters, const Array<T>& biases,
                         const nn::ConvOptions& options) {
  using Wide = std::conditional_t<detail::Half<T>, float, T>;
  const Shape& in = images.shape();
  const Shape& f = filters.shape();
  const auto reader = [](const Array<T>& a) {
    return [all = a.to_vector()](int64_t k) { return static_cast<Wide>(all[static_cast<size_t>(k)]); };
  };
  const auto x = reader(images);
  const auto w = reader(filters);
  const auto bias = reader(biases);
  const nn::PerAxis stride = options.stride;
  const nn::PerAxis padding = options.padding;
  const nn::PerAxis dilation = options.dilation;
  const int64_t rows = (in[2] + 2 * padding.rows - (f[2] - 1) * dilation.rows - 1) / stride.rows + 1;
  const int64_t columns = (in[3] + 2 * padding.columns - (f[3] - 1) * dilation.columns - 1) / stride.columns + 1;
  const int64_t depth = f[1] * f[2] * f[3];
  std::vector<T> result;
  for (int64_t position = 0; position < in[0] * f[0] * rows * columns; ++position) {
    const int64_t filter = position / columns / rows % f[0];
    const int64_t first_plane = position / columns / rows / f[0] * in[1] + filter / (f[0] / options.groups) * f[1];
    const auto factors = [&](int64_t k) {
      const int64_t row = position / columns % rows * stride.rows + k / f[3] % f[2] * dilation.rows - padding.rows;
      const int64_t column = position % columns * stride.columns + k % f[3] * dilation.columns - padding.columns;
      const bool inside = row >= 0 && row < in[2] && column >= 0 && column < in[3];
      return std::pair(inside ? x(((first_plane + k / f[3] / f[2]) * in[2] + row) * in[3] + column) : 0,
                       w(filter * depth + k));
    };
    result.push_back(static_cast<T>(chained<Wide>(
                                        depth, [&](int64_t k) { return chain_of(f, k); }, factors) +
                                    bias(filter)));
  }
  return result;
}

template <class T>
Case against_host(const std::string& name, const Shape& images, const Shape& filters, const nn::ConvOptions& options) {
  const auto body = [=](Probe& probe) {
    const Array<T> x = wave_array<T>(images, 0.9);
    const Array<T> w = wave_array<T>(filters, 1.7);
    const Array<T> bias = wave_array<T>(filters[0], 2.3);
    probe.expect("conv2d", nn::conv2d(x, w, bias, options), convolved(x, w, bias, options));
  };
  return {"convolutions/" + name, body, needs_for<T>};
}

void general_tiling(Probe& probe) {
  const nn::ConvOptions options{{2, 1}, {1, 3}, {3, 2}, 2};
  const Array<float> x = wave_array<float>({2, 4, 9, 11}, 0.9);
  const Array<float> w = wave_array<float>({6, 2, 2, 3}, 1.7);
  const Array<float> bias = wave_array<float>(6, 2.3);
  const Location where = Location::here();
  const Array<float> result(detail::convolve(detail::formula_in(x, where), detail::formula_in(w, where),
                                             detail::formula_in(bias, where), {}, options, where,
                                             detail::Tiling::general));
  probe.expect("conv2d", result, convolved(x, w, bias, options));
}

void composed_activation(Probe& probe) {
  const auto activation = [](const Val<float>& v) { return nn::softsign(nn::swish(v)) + v * nn::sigmoid_fast(v); };
  const Array<float> x = wave_array<float>({1, 2, 5, 5}, 0.9);
  const int64_t before = device().stats().launches;
  probe.record("conv2d", nn::conv2d(x, wave_array<float>({3, 2, 3, 3}, 1.7), wave_array<float>(3, 1), activation));
  probe.require(device().stats().launches == before + 1, "it takes more than one kernel");
}

void convolution_gradients(Probe& probe) {
  const auto loss = [](const Array<float>& x, const Array<float>& w, const Array<float>& bias) {
    return sum(nn::conv2d(x, w, bias, nn::gelu, {.stride = {2, 1}, .padding = 1, .dilation = {1, 2}, .groups = 2}));
  };
  const auto [of_x, of_w, of_bias] =
      grad(loss, wave_array<float>({2, 6, 19, 6}, 0.9), wave_array<float>({8, 3, 3, 2}, 1.7), wave_array<float>(8, 1));
  probe.record("the input's gradient", of_x);
  probe.record("the filters' gradient", of_w);
  probe.record("the bias's gradient", of_bias);
}

}  // namespace

void add_convolutions(Cases& cases) {
  // From 2^14 results on, a GPU uses register tiling: each item computes a block of pixels.
  cases.insert(cases.end(),
               {
                   against_host<float>("plain", {1, 1, 5, 5}, {1, 1, 3, 3}, {}),
                   against_host<float>("options", {2, 4, 9, 11}, {6, 2, 2, 3}, {{2, 1}, {1, 3}, {3, 2}, 2}),
                   against_host<float>("long-filter", {1, 2, 3, 104}, {1, 2, 2, 101}, {.padding = {0, 2}}),
                   against_host<float>("one-channel", {2, 1, 64, 128}, {1, 1, 3, 3}, {.padding = 1}),
                   against_host<float>("whole-patches", {2, 2, 16, 32}, {16, 2, 3, 3}, {.padding = 1}),
                   against_host<float>("ragged-patches", {1, 2, 49, 62}, {22, 1, 5, 4},
                                       {.stride = 2, .padding = 2, .groups = 2}),
                   against_host<float>("chains-of-channels", {1, 300, 3, 4}, {2, 300, 3, 3}, {}),
                   against_host<float>("chains-of-rows", {1, 2, 360, 4}, {1, 2, 360, 3}, {}),
                   against_host<float>("chains-of-columns", {1, 1, 2, 1031}, {1, 1, 2, 1030}, {}),
                   against_host<double>("f64", {1, 2, 43, 39}, {10, 2, 3, 1}, {.padding = {1, 0}}),
                   against_host<half>("f16", {1, 3, 64, 64}, {4, 3, 1, 1}, {}),
                   {"convolutions/composed-activation", composed_activation, needs_for<float>},
                   {"convolutions/general-tiling", general_tiling, needs_for<float>},
                   {"convolutions/gradients", convolution_gradients, needs_for<float>},
               });
}

}  // namespace isokern::conformance
