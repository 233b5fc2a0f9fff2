// Convolutions and networks. Their baseline is PyTorch, which bench/peers.py times beside them.
#include <cmath>

#include "bench/workloads.hpp"

namespace isokern::bench {
namespace {

double swish_on_host(double x) { return x / (1 + std::exp(-x)); }

int64_t shrunk(int64_t count, const Device& device, bool quick) {
  return std::max<int64_t>(1, count / (device.info().kind == DeviceKind::gpu ? 1 : 16) / (quick ? 4 : 1));
}

/// A padded 3 by 3 convolution, with a bias and swish.
Match convolution(const Shape& full, int64_t filters, Math math, const Device& device, Baseline& /*baseline*/,
                  bool quick) {
  const Array<float> x = noise({shrunk(full[0], device, quick), full[1], full[2], full[3]}, 1, device);
  const Array<float> w = noise({filters, full[1], 3, 3}, 2, device) / 16;
  const Array<float> bias = noise(filters, 3, device);
  const int64_t outputs = x.size() / full[1] * filters;
  const auto run = [=] {
    const UseMath scope(math);
    return nn::conv2d(x, w, bias, nn::swish, {.padding = 1});
  };
  const auto check = [=] {
    // Checks the last pixel of the last channel, whose last row and column of taps fall on padding.
    const std::vector<float> window = x.at(0, -1).slice(1, -2, full[2]).slice(2, -2, full[3]).to_vector();
    const std::vector<float> taps = w.at(0, -1).slice(1, 0, 2).slice(2, 0, 2).to_vector();
    double sum = bias.at(0, -1).item();
    for (size_t k = 0; k < taps.size(); ++k) sum += double{window[k]} * taps[k];
    require_near(run().at(0, -1).at(0, -1).at(0, -1).at(0, -1).item(), swish_on_host(sum),
                 math == Math::fast ? 1e-2 : 1e-4);
  };
  return {.ours = {"isokern", repeated(run), empty<float>(1, device), check},
          .rivals = {},
          .bytes = 4.0 * static_cast<double>(x.size() + outputs),
          .runs_alone = true,
          .flops = full[1] < 16 ? 0 : 18.0 * static_cast<double>(x.size() * filters)};
}

template <class T>
Array<T> weights(const Shape& shape, uint32_t seed, const Device& device) {
  return (cast<T>(noise(shape, seed, device)) / 16).eval();
}

template <class T>
nn::Chain<T> small_network(uint32_t seed, const Device& device) {
  return {nn::Dense<T>{weights<T>({4, 4}, seed, device), weights<T>(4, seed + 1, device), nn::relu},
          nn::Dense<T>{weights<T>({1, 4}, seed + 2, device), weights<T>(1, seed + 3, device)}};
}

template <class T>
nn::Chain<T> closure(uint32_t seed, const Device& device) {
  const auto next = [&](const Shape& shape) { return weights<T>(shape, seed++, device); };
  return {nn::Scale<T>{next(11), next(11)}, nn::Dense<T>{next({128, 11}), next(128), nn::swish},
          nn::Dense<T>{next({128, 128}), next(128), nn::swish}, nn::Dense<T>{next({1, 128}), next(1)},
          nn::Scale<T>{next(1), next(1)}};
}

/// One kernel that evaluates `count` networks at each point, and sums their outputs.
template <class T>
Match networks(nn::Chain<T> (*make)(uint32_t, const Device&), uint32_t count, int64_t most, const Device& device,
               Baseline& /*baseline*/, bool quick) {
  std::vector<nn::Chain<T>> nets;
  while (nets.size() < count) nets.push_back(make(100 * static_cast<uint32_t>(nets.size()), device));
  const int64_t width = nets[0].parameters()[0].shape()[-1];
  // Wide layers are loops, which a CPU runs one item at a time.
  const int64_t points = shrunk(most, device, quick) / (width > 4 && device.info().kind != DeviceKind::gpu ? 16 : 1);
  const Array<T> x = cast<T>(noise({points, width}, 7, device)).eval();
  const Array<T> y = empty<T>(points, device);
  const auto body = [=](const Index& i) {
    std::vector<Val<T>> point;
    while (std::ssize(point) < width) point.push_back(x(i, point.size()));
    Val<T> sum;
    for (const nn::Chain<T>& net : nets) sum += net(point)[0];
    y[i] = sum;
  };
  const auto check = [=] {
    double sum = 0;
    for (const nn::Chain<T>& net : nets) sum += net(x.at(0, -1)).item();
    require_near(y.at(0, -1).item(), sum, 1e-6);
  };
  return {.ours = {"isokern", repeated([=] { launch(y.shape(), body); }), empty<float>(1, device), check},
          .rivals = {},
          .bytes = static_cast<double>(sizeof(T)) * static_cast<double>(x.size() + y.size()),
          .runs_alone = true};
}

/// The same network on a whole batch, under Math::fast.
Match batched_network(const Device& device, Baseline& /*baseline*/, bool quick) {
  const nn::Chain<float> net = closure<float>(0, device);
  const Array<float> x = noise({shrunk(1 << 22, device, quick), 11}, 7, device);
  const auto run = [=] {
    const UseMath fast(Math::fast);
    return net(x);
  };
  const auto check = [=] { require_near(run().at(0, -1).item(), net(x.at(0, -1)).item(), 1e-3); };
  return {.ours = {"isokern", repeated(run), empty<float>(1, device), check},
          .rivals = {},
          .bytes = 4.0 * 12 * static_cast<double>(x.shape()[0]),
          .runs_alone = true};
}

/// softmax, or else layer_norm, of rows of 1024 values.
Match normalized_rows(bool is_softmax, const Device& device, Baseline& /*baseline*/, bool quick) {
  const Array<float> x = noise({shrunk(1 << 16, device, quick), 1024}, 1, device);
  const auto run = [=] { return is_softmax ? softmax(x) : nn::layer_norm(x); };
  const auto check = [=] {
    const Array<float> row = run().at(0, -1);
    require_near((is_softmax ? sum(row) : var(row)).item(), 1, 1e-3);
  };
  return {.ours = {"isokern", repeated(run), empty<float>(1, device), check},
          .rivals = {},
          .bytes = 8.0 * static_cast<double>(x.size()),
          .runs_alone = true};
}

Match log_sums_of_rows(const Device& device, Baseline& /*baseline*/, bool quick) {
  const Array<float> x = noise({shrunk(1 << 16, device, quick), 1024}, 1, device);
  const auto run = [=] { return logsumexp(x, -1); };
  const auto check = [=] { require_near(run().at(0, -1).item(), std::log(sum(exp(x.at(0, -1))).item()), 1e-5); };
  return {.ours = {"isokern", repeated(run), empty<float>(1, device), check},
          .rivals = {},
          .bytes = 4.0 * static_cast<double>(x.size()),
          .runs_alone = true};
}

}  // namespace

void add_nn(std::vector<Workload>& all) {
  all.push_back({"nn/conv/1-to-1", std::bind_front(convolution, Shape{32, 1, 1024, 1024}, 1, Math::exact)});
  all.push_back({"nn/conv/3-to-32", std::bind_front(convolution, Shape{64, 3, 224, 224}, 32, Math::exact)});
  all.push_back({"nn/conv/64-to-64", std::bind_front(convolution, Shape{64, 64, 56, 56}, 64, Math::exact)});
  all.push_back({"nn/conv/64-to-64/fast", std::bind_front(convolution, Shape{64, 64, 56, 56}, 64, Math::fast)});
  all.push_back({"nn/softmax", std::bind_front(normalized_rows, true)});
  all.push_back({"nn/logsumexp", log_sums_of_rows});
  all.push_back({"nn/layer-norm", std::bind_front(normalized_rows, false)});
  all.push_back({"nn/batch/fast", batched_network});
  all.push_back({"nn/4-4-1", std::bind_front(networks<double>, small_network<double>, 1U, 1 << 24)});
  all.push_back({"nn/closure", std::bind_front(networks<float>, closure<float>, 1U, 1 << 22)});
  all.push_back({"nn/two-closures", std::bind_front(networks<float>, closure<float>, 2U, 1 << 22)});
}

}  // namespace isokern::bench
