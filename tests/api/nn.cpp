// Layers and convolutions. The conformance groups `networks` and `convolutions` run them on every device.
#include <filesystem>

#include "conformance/cases/values.hpp"
#include "tests/differences.hpp"

namespace nn_tests {

namespace {

namespace nn = ik::nn;
using ik::conformance::wave_array;
using A = ik::Array<double>;
using Dense = nn::Dense<double>;
using Chain = nn::Chain<double>;

A waves(const ik::Shape& shape) { return wave_array<double>(shape, 0.7 + 0.01 * static_cast<double>(shape.size())); }

template <class T>
ik::Array<T> in_kernel(const nn::Chain<T>& net, const ik::Array<T>& x, int64_t outputs) {
  ik::Array<T> y = ik::empty<T>({x.shape()[0], outputs});
  ik::launch(x.shape()[0], [&](const ik::Index& i) {
    std::vector<ik::Val<T>> point;
    while (std::ssize(point) < x.shape()[1]) point.push_back(x(i, point.size()));
    const std::vector<ik::Val<T>> results = net(point);
    for (size_t k = 0; k < results.size(); ++k) y(i, k) = results[k];
  });
  return y;
}

}  // namespace

TEST_CASE("a layer is the activation of its sums and then its bias") {
  const ik::UseDevice use(ik::device("reference"));
  const Chain net{nn::Scale<double>{ik::array<double>({2, 1}), ik::array<double>({0, -1})},
                  Dense{ik::array<double>({1, 2, -3, 1}, {2, 2}), ik::array<double>({0.5, 1}), nn::relu},
                  Chain{Dense{ik::array<double>({10, 1}, {1, 2})}, nn::Scale<double>{ik::array<double>({-1})}}};
  const A x = ik::array<double>({1, 2, -1, 1}, {2, 2});
  CHECK(net(x).to_vector() == std::vector<double>{-45, -7});
  CHECK(in_kernel(net, x, 1).to_vector() == std::vector<double>{-45, -7});
  CHECK(net(x.at(0, 0) + 0).shape() == ik::Shape{1});
  CHECK(net(x.broadcast_to({3, 2, 2})).shape() == ik::Shape{3, 2, 1});
  CHECK(net(x.slice(0, 0, 0)).shape() == ik::Shape{0, 1});
}

TEST_CASE("a kernel and a batch agree on both sides of each change of layout") {
  const ik::UseDevice use(ik::device("reference"));
  const std::vector<int64_t> widths = GENERATE(values<std::vector<int64_t>>({{16, 16, 17, 8},
                                                                             {17, 16, 9},
                                                                             {64, 65, 64, 3},
                                                                             {65, 7, 70, 72, 80, 1},
                                                                             {300, 1},
                                                                             {0, 20, 0, 2},
                                                                             {2, 600, 600, 2}}));
  std::vector<Dense> layers;
  for (size_t k = 1; k < widths.size(); ++k)
    layers.emplace_back(waves({widths[k - 1], widths[k]}).transpose(), waves(widths[k]), nn::softsign);
  const Chain net(layers);
  const A x = waves({2, widths[0]});
  CHECK(in_kernel(net, x, widths.back()).to_vector() == net(x).to_vector());
}

TEST_CASE("weights load from files, and changing them compiles nothing") {
  ON_EVERY_DEVICE();
  const std::filesystem::path file = "nn-weights.npy";
  const auto x = ik::ones<float>({5, 24});
  int64_t compilations = 0;
  for (const float weight : {1.0F, 2.0F, 3.0F}) {
    ik::save_npy(file, ik::full<float>({24, 24}, weight));
    const auto w = ik::load_npy<float>(file);
    const nn::Dense<float> layer{w, {}, nn::relu};
    CHECK(in_kernel(layer, x, 24).to_vector() == std::vector<float>(120, 24 * weight));
    w.fill(0.5F);
    CHECK(layer(x).to_vector() == std::vector<float>(120, 12));
    if (weight > 1) CHECK(device.stats().compilations == compilations);
    compilations = device.stats().compilations;
  }
  std::filesystem::remove(file);
}

TEST_CASE("gradients of networks and convolutions agree with finite differences") {
  const ik::UseDevice use(ik::device("reference"));
  const auto check_each = [](const std::vector<A>& arrays, const auto& function) {
    for (size_t k = 0; k < arrays.size(); ++k) {
      INFO("argument " << k);
      const auto of_one = [&](const A& array) {
        std::vector<A> changed = arrays;
        changed[k] = array;
        const A result = function(changed);
        return ik::dot(result, waves(result.shape()));
      };
      test::check_gradient(of_one, arrays[k]);
    }
  };
  const Chain net{nn::Scale<double>{waves(2), waves(2)}, Dense{waves({18, 2}), waves(18), nn::mish},
                  Dense{waves({1, 18})}};
  check_each(net.parameters(), [&](const std::vector<A>& p) { return net.with_parameters(p)(waves({3, 2})); });
  check_each({waves({3, 2})}, [&](const std::vector<A>& x) { return net(x[0]); });
  test::check_slope([&](const ik::Val<double>& v) { return net({v, v * v})[0]; }, waves(3));

  const nn::ConvOptions options{.stride = {2, 3}, .padding = {1, 2}, .dilation = {2, 1}, .groups = 2};
  check_each({waves({2, 6, 4, 3}), waves({8, 3, 2, 2}), waves(8)},
             [&](const std::vector<A>& p) { return nn::conv2d(p[0], p[1], p[2], nn::swish, options); });
  check_each({waves({3, 1, 8, 2}), waves({2, 1, 2, 1})},
             [](const std::vector<A>& p) { return nn::conv2d(p[0].flip(2), p[1] * p[1]); });
}

TEST_CASE("a convolution gives the same bits inside grad, and takes empty operands") {
  const ik::UseDevice use(ik::device("reference"));
  const auto x = wave_array<ik::half>({1, 2, 3, 3}, 0.9);
  const auto last = [&](const auto& w) { return nn::conv2d(x, w, w.at(1, 0).reshape(9).slice(0, 0, 1), nn::gelu); };
  CHECK(ik::value_and_grad(last, x).first.item() == last(x).item());

  CHECK(nn::conv2d(waves({0, 2, 3, 3}), waves({4, 2, 2, 2})).shape() == ik::Shape{0, 4, 2, 2});
  CHECK(nn::conv2d(waves({1, 0, 1, 1}), waves({2, 0, 1, 1}), ik::array<double>({3, 4})).to_vector() ==
        std::vector<double>{3, 4});
  CHECK(nn::conv2d(waves({1, 1, 0, 1}), waves({1, 1, 1, 1}), {}, {.padding = {1, 0}}).to_vector() ==
        std::vector<double>{0, 0});
}

TEST_CASE("shapes that do not fit name the layer and both shapes") {
  const ik::UseDevice use(ik::device("reference"));
  const Dense first{waves({4, 3}), waves(4)};
  const Dense second{waves({2, 5})};
  CHECK_FAILS(ik::ShapeError, (Chain{first, second}), "layer 1", "(2, 5)", "layer 0", "(4, 3)");
  CHECK_FAILS(ik::ShapeError, (Dense{waves({4, 3}), waves(3)}), "Dense", "(4, 3)", "(3)");
  CHECK_FAILS(ik::ShapeError, Dense{waves(4)}, "(out, in)", "(4)");
  CHECK_FAILS(ik::ShapeError, nn::Scale<double>{waves({1, 4})}, "Scale", "(1, 4)");
  CHECK_FAILS(ik::ShapeError, Chain(std::vector<Dense>()), "at least one layer");
  CHECK_FAILS(ik::ShapeError, first(waves({7, 4})), "layer 0", "(4, 3)", "(7, 4)");
  CHECK_FAILS(ik::ShapeError, ik::launch(1, [&](ik::Index) { first(std::vector<ik::Val<double>>(2)); }), "(4, 3)",
              "(2)");
  CHECK_FAILS(ik::ShapeError, first.with_parameters({waves({4, 3})}), "2 arrays");
  CHECK_FAILS(ik::ShapeError, first.with_parameters({waves({3, 4}), waves(4)}), "layer 0", "(4, 3)", "(3, 4)");
  CHECK_FAILS(ik::KernelError, (Dense{waves({4, 3}), waves(4).to(ik::device("cpu"))}), "reference", "cpu");
  CHECK_FAILS(ik::KernelError, first(std::vector<ik::Val<double>>(3)), "outside a kernel");

  const A x = waves({1, 4, 5, 5});
  const A w = waves({6, 4, 3, 3});
  CHECK_FAILS(ik::ShapeError, nn::conv2d(x, waves({6, 3, 3, 3})), "conv2d", "(1, 4, 5, 5)", "(6, 3, 3, 3)",
              "4 channels");
  CHECK_FAILS(ik::ShapeError, nn::conv2d(x.at(0, 0), w), "(4, 5, 5)", "(n, channels, height, width)");
  CHECK_FAILS(ik::ShapeError, nn::conv2d(x, w, waves(4)), "(6, 4, 3, 3)", "(6)", "(4)");
  CHECK_FAILS(ik::ShapeError, nn::conv2d(x, w, {}, {.groups = 4}), "groups is 4");
  CHECK_FAILS(ik::ShapeError, nn::conv2d(x, w, {}, {.groups = 0}), "groups is 0");
  CHECK_FAILS(ik::ShapeError, nn::conv2d(x, w, {}, {.dilation = 3}), "larger than the padded image");
  CHECK_FAILS(ik::ShapeError, nn::conv2d(x, w, {}, {.stride = {1, 0}}), "stride", "(1, 0)");
  CHECK_FAILS(ik::ShapeError, nn::conv2d(x, w, {}, {.padding = -1}), "padding");
  CHECK_FAILS(ik::ShapeError, nn::conv2d(x, w, {}, {.padding = INT32_MAX}), "too");
  CHECK_FAILS(ik::ShapeError, nn::conv2d(x, w.slice(2, 0, 0)), "at least one row");
}

TEST_CASE("softmax and layer_norm take any axis, view and real type") {
  ON_EVERY_DEVICE();
  constexpr float low = -std::numeric_limits<float>::infinity();
  const auto x = ik::array<float>({1000, 1000, low, 1000}, {2, 2});
  CHECK(ik::softmax(x).to_vector() == std::vector<float>{0.5F, 0.5F, 0, 1});
  CHECK(ik::softmax(x, 0).to_vector() == std::vector<float>{1, 0.5F, 0, 0.5F});
  CHECK(ik::softmax(ik::cast<ik::half>(x.transpose())).to_vector() == std::vector<ik::half>{1.0F, 0.0F, 0.5F, 0.5F});
  for (const int axis : {0, 1}) CHECK(ik::softmax(ik::zeros<float>({3, 0}), axis).shape() == ik::Shape{3, 0});

  const auto y = ik::array<float>({1, 5, -3, -7}, {2, 2});
  const auto weight = ik::array<float>({2, 3});
  CHECK(ik::nn::layer_norm(y, {}, {}, 0).to_vector() == std::vector<float>{-1, 1, 1, -1});
  CHECK(ik::nn::layer_norm(y, weight, {}, 12).to_vector() == std::vector<float>{-1, 1.5F, 1, -1.5F});
  CHECK(ik::nn::layer_norm(y + 1, {}, weight, 0).to_vector() == std::vector<float>{1, 4, 3, 2});
  CHECK_FAILS(ik::ShapeError, ik::nn::layer_norm(y, y), "a gain and a bias of shape (2), got (2, 2)");
  CHECK_FAILS(ik::ShapeError, ik::nn::layer_norm(ik::sum(y)), "no axis");
  CHECK_FAILS(ik::Error, ik::nn::layer_norm(y, {}, {}, -1), "epsilon", "-1");
  CHECK(ik::nn::layer_norm(ik::zeros<float>({3, 0}), ik::zeros<float>(0)).shape() == ik::Shape{3, 0});
  CHECK_FAILS(ik::ShapeError, ik::softmax(y, 2), "softmax", "for rank 2, got 2");
}

TEST_CASE("softmax and layer_norm have gradients") {
  ON_EVERY_DEVICE();
  const auto pick = ik::array<float>({1, 0});
  const auto first_share = [&](const auto& v) { return ik::sum(ik::softmax(v) * pick); };
  CHECK(ik::grad(first_share, ik::array<float>({3, 3})).to_vector() == std::vector<float>{0.25F, -0.25F});
  const auto y = ik::array<float>({1, 5});
  const auto by_gain = [&](const auto& gain) { return ik::sum(ik::nn::layer_norm(y, gain, {}, 12)); };
  CHECK(ik::grad(by_gain, pick).to_vector() == std::vector<float>{-0.5F, 0.5F});
  const auto by_input = [&](const auto& v) { return ik::sum(ik::nn::layer_norm(v, pick, {}, 12)); };
  CHECK(ik::grad(by_input, y).to_vector() == std::vector<float>{0.09375F, -0.09375F});
  const auto of_no_rows = [&](const auto& v) { return ik::sum(ik::nn::layer_norm(ik::zeros<float>({0, 2}), v, v)); };
  CHECK(ik::grad(of_no_rows, pick).to_vector() == std::vector<float>{0, 0});
}

TEST_CASE("an activation sees only the sums of the result") {
  ON_EVERY_DEVICE();
  const auto only = [](float sum) {
    return [sum](const ik::Val<float>& v) {
      ik::check(v == sum, "got {}", v);
      return v;
    };
  };
  for (const auto [side, channels] : {std::array<int64_t, 2>{5, 1}, {37, 5}}) {
    const auto y = nn::conv2d(ik::ones<float>({1, 1, side, side}), ik::ones<float>({channels, 1, 3, 3}), {}, only(9));
    CHECK(y.to_vector() == std::vector<float>(static_cast<size_t>(channels * (side - 2) * (side - 2)), 9));
  }
  const nn::Dense<float> layer{ik::ones<float>({5, 7}), ik::zeros<float>(5), only(7)};
  CHECK(layer(ik::ones<float>({3, 7})).to_vector() == std::vector<float>(15, 7));
}

}  // namespace nn_tests
