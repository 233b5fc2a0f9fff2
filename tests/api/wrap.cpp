#include <array>
#include <functional>

#include "tests/support.hpp"

namespace wrap_tests {

TEST_CASE("wrapped host memory is used in place") {
  const ik::Device device = ik::device(GENERATE("reference", "cpu"));
  std::vector<float> values{0, 1, 2, 3, 4, 5};
  const auto columns = ik::wrap(&values[3], {3, 2}, device, {1, -3});
  CHECK(columns.data() == &values[3]);
  CHECK(columns.to_vector() == std::vector<float>{3, 0, 4, 1, 5, 2});
  ik::launch(columns.shape(), [&](const ik::Index& i) { columns[i] = ik::cast<float>(i) * 10; });
  device.synchronize();
  CHECK(values == std::vector<float>{10, 30, 50, 0, 20, 40});
}

TEST_CASE("an array's data can be wrapped again, and the owner lives as long as the views") {
  ON_EVERY_DEVICE();
  auto owner = std::make_shared<ik::Array<int32_t>>(ik::arange<int32_t>(0, 6));
  const ik::Array<int32_t> original = *owner;
  const std::weak_ptr<void> watch = owner;
  {
    const auto column = ik::wrap(original.data(), {3, 2}, device, {}, std::move(owner)).at(1, 1);
    column.fill(-1);
    CHECK_FALSE(watch.expired());
  }
  CHECK(watch.expired());
  CHECK(original.to_vector() == std::vector<int32_t>{0, -1, 2, -1, 4, -1});
}

TEST_CASE("wrapped memory that is const or repeats itself is read-only") {
  const ik::Device device = ik::device("cpu");
  std::array<float, 2> values{1, 2};
  const ik::Array<float> constant = ik::wrap(std::as_const(values).data(), 2, device);
  CHECK(constant.to_vector() == std::vector<float>{1, 2});
  CHECK_FAILS(ik::KernelError, constant.fill(0), "const");
  CHECK_FAILS(ik::KernelError, ik::wrap(values.data(), {2, 2}, device, {0, 1}).fill(0), "stride of 0");
}

TEST_CASE("memory that cannot be wrapped is refused") {
  ON_EVERY_DEVICE();
  std::array<float, 4> host{};
  auto* const odd = reinterpret_cast<float*>(reinterpret_cast<char*>(host.data()) + 1);
  CHECK_FAILS(ik::DeviceError, ik::wrap<float>(nullptr, 4, device), "null");
  CHECK_FAILS(ik::DeviceError, ik::wrap(odd, 2, device), "aligned");
  CHECK_FAILS(ik::ShapeError, ik::wrap(host.data(), {2, 2}, device, {1}), "2 strides", "got 1");
  CHECK_FAILS(ik::ShapeError, ik::wrap(host.data(), 3, device, {INT64_MIN}), "2^63");
  if (device.native().context != nullptr) CHECK_FAILS(ik::DeviceError, ik::wrap(host.data(), 4, device), "ik::array");
  if (device.info().backend == "opencl") {
    const auto small = ik::empty<float>(4);
    CHECK_FAILS(ik::DeviceError, ik::wrap(small.data(), 1 << 20, device), "cl_mem has");
    CHECK_FAILS(ik::DeviceError, (void)small.slice(0, 1, 4).data(), "no addresses");
  }
  test::check_still_works();
}

namespace {

using A = ik::Array<float>;
using Floats = std::vector<float>;

template <class Work>
int64_t bytes_taken(const Work& work) {
  const int64_t before = ik::device().stats().bytes_allocated;
  (void)work();
  return ik::device().stats().bytes_allocated - before;
}

}  // namespace

TEST_CASE("an Expr keeps the values that wrapped memory had when it was formed") {
  const ik::UseDevice use(ik::device(GENERATE("reference", "cpu")));
  Floats host{1, 2, 3, 4, 5, 6, 7, 8};
  const A w = ik::wrap(host.data(), {2, 4}, ik::device());
  const A column = w.at(1, 1);
  const auto whole = w + 1;
  const ik::Expr<float> plain = w;
  const auto sparse = column.broadcast_to({2, 2}) * 2;
  const auto constant = ik::stop_gradient(w.flip(1));
  const auto table = ik::generate(2, [&](const ik::Index& i) { return w(i, 3) + column[i]; });
  const auto windows = -ik::wrap(host.data(), {2, 2}, ik::device(), {1, 1});
  ik::zeros<float>(8).copy_to(host);
  host[0] = 10;
  CHECK(whole.transpose().reshape(8).to_vector() == Floats{2, 6, 3, 7, 4, 8, 5, 9});
  CHECK((plain - w).to_vector() == Floats{-9, 2, 3, 4, 5, 6, 7, 8});
  CHECK(sparse.to_vector() == Floats{4, 12, 4, 12});
  CHECK(constant.at(0, 1).to_vector() == Floats{8, 7, 6, 5});
  CHECK(table.to_vector() == Floats{6, 14});
  CHECK(windows.to_vector() == Floats{-1, -2, -2, -3});
  CHECK(ik::nn::conv2d(plain.reshape({1, 1, 2, 4}), ik::ones<float>({1, 1, 2, 4})).item() == 36);

  const auto twice = w * 2;
  const A out = ik::empty<float>(8);
  ik::launch(8, [&](const ik::Index& i) { w[i] = 3, out[i] = twice[i]; });
  CHECK(out.to_vector() == Floats(8, 6));
  CHECK_FAILS(ik::Error, (void)twice.eval(), "has been written since");
}

TEST_CASE("so does an Expr over an array whose address is given out, before or after it is formed") {
  ON_EVERY_DEVICE();
  const A a = ik::array<float>({1, 2, 3});
  const auto before = a.slice(0, 1, 3) * 2;
  float* const address = a.data();
  const auto after = a + 1;
  if (device.id() == "cpu" || device.id() == "reference") address[1] = 9;
  CHECK(before.to_vector() == Floats{4, 6});
  CHECK(after.to_vector() == Floats{2, 3, 4});
}

TEST_CASE("only an Expr that the program can keep copies wrapped memory, and only once") {
  const ik::UseDevice use(ik::device("reference"));
  Floats host(64, 1);
  std::vector<int32_t> places(64);
  const auto calls = [](const A& x, const ik::Array<int32_t>& k) {
    const A m = x.reshape({8, 8});
    (void)ik::sum(k), ik::mean(x), ik::var(x), ik::norm(x), ik::argmax(x), ik::any(x), ik::dot(k, k);
    (void)ik::cumsum(k), ik::scan(x, 1, ik::Sum{}), ik::reduce(x, 0, ik::Max{}), ik::argsort(x), ik::take(x, k);
    (void)ik::matmul(m, m), ik::concatenate({x, x}), ik::nn::Dense<float>(m, x.slice(0, 0, 8))(m);
    (void)ik::nn::conv2d(x.reshape({1, 1, 8, 8}), x.reshape({1, 1, 8, 8}));
    (void)ik::launch_reduce(
        64, [&](const ik::Index& i) { return x[i]; }, ik::Sum{});
    x.assign(x), ik::empty<int64_t>(64).assign(k), x += x, x *= 2;
  };
  const A w = ik::wrap(host.data(), 64, ik::device());
  const A own = ik::ones<float>(64);
  const auto own_places = ik::zeros<int32_t>(64);
  calls(own, own_places);
  CHECK(bytes_taken([&] { calls(w, ik::wrap(places.data(), 64, ik::device())); }) ==
        bytes_taken([&] { calls(own, own_places); }));

  CHECK(bytes_taken([&] { return ik::exp(w * w + 1).flip(0) / 2; }) == 256);
  CHECK(bytes_taken([&] { return w.broadcast_to({100, 64}) + 1; }) == 256);
  CHECK(bytes_taken([&] { return w.reshape({8, 8}).at(1, 0) + 1; }) == 32);

  (void)ik::ones<float>(64).data();
  const A reused = ik::ones<float>(64);
  CHECK(bytes_taken([&] { return reused + 1; }) == 0);
}

TEST_CASE("a graph copies wrapped memory at each replay") {
  const ik::UseDevice use(ik::device(GENERATE("reference", "cpu")));
  Floats host{1, 2};
  const A w = ik::wrap(host.data(), 2, ik::device());
  const A y = ik::zeros<float>(2);
  std::optional<ik::Expr<float>> escaped;
  const ik::Graph graph = ik::record([&] { y.assign(escaped.emplace(2 * w) + y); });
  CHECK(escaped->to_vector() == Floats{2, 4});
  graph.replay();
  host[0] = 10;
  graph.replay();
  CHECK(y.to_vector() == Floats{22, 8});
}

TEST_CASE("a gradient uses the values that each operation saw in wrapped memory") {
  const ik::UseDevice use(ik::device(GENERATE("reference", "cpu")));
  Floats host(2);
  const A w = ik::wrap(host.data(), 2, ik::device());
  const ik::Shape image{1, 2, 1, 1};
  const std::vector<std::function<A(const A&)>> products{
      [&](const A& p) { return ik::sum(p * w); },
      [&](const A& p) { return ik::dot(p, w); },
      [&](const A& p) { return ik::matmul(w, p); },
      [&](const A& p) {
        return ik::sum(ik::nn::Dense<float>(w.reshape({1, 2}))(p));
      },
      [&](const A& p) { return ik::sum(ik::nn::Scale<float>(w)(p)); },
      [&](const A& p) { return ik::sum(ik::nn::conv2d(p.reshape(image), w.reshape(image))); },
      [&](const A& p) { return ik::sum(ik::nn::conv2d(w.reshape(image), p.reshape(image))); },
      [&](const A& p) {
        return ik::sum(ik::map([&](auto v, auto k) { return v * w[k]; }, p, ik::arange<int64_t>(0, 2)));
      }};
  for (const auto& product : products) {
    const auto loss = [&](const A& p) {
      host[0] = 3, host[1] = 4;
      const A first = product(p);
      host[0] = 5, host[1] = 6;
      const A second = product(p);
      host[0] = host[1] = 0;
      return first + second;
    };
    CHECK(ik::grad(loss, ik::ones<float>(2)).to_vector() == Floats{8, 10});
  }

  host[0] = 1, host[1] = 2;
  const auto squares = [&](const A& p) {
    const A first = ik::dot(p, p);
    host[0] = 7;
    return first + ik::dot(p, p);
  };
  CHECK(ik::grad(squares, w).to_vector() == Floats{4, 8});
}

}  // namespace wrap_tests
