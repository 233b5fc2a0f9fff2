// A library call or an ik::kernel that comes again is replayed, and not traced. Each test repeats one line on inputs
// that differ in one way, which a replay must notice.
#include <numeric>
#include <thread>

#include "tests/support.hpp"

namespace repeated_calls_tests {
namespace {

using Floats = ik::Array<float>;
using Values = std::vector<float>;

Floats counting(int64_t count, float first = 0) {
  Values values(static_cast<size_t>(count));
  std::iota(values.begin(), values.end(), first);
  return ik::array(values);
}

/// Appends some hundred operations that change no finite value, so that a kernel is worth not tracing.
ik::Val<float> lengthened(ik::Val<float> x) {
  for (int k = 0; k < 6000; ++k) x = ik::Val<float>(x);
  return x;
}

float global_factor = 1;
const auto heap_factor = std::make_unique<float>(1);
thread_local int traces = 0;

}  // namespace

TEST_CASE("a repeated expression takes its new arrays and numbers") {
  ON_EVERY_DEVICE();
  for (int k = 0; k < 6; ++k) {
    const auto a = static_cast<float>(k);
    const Floats x = counting(3, a);
    const Floats y = ik::empty<float>(3);
    y.assign(a * x + (10 - a));
    CHECK(y.to_vector() == Values{a * a + 10 - a, a * (a + 1) + 10 - a, a * (a + 2) + 10 - a});
    CHECK(ik::sum((ik::cast<int>(x) + k) * k).item() == (6 * k + 3) * k);
    CHECK(ik::launch_reduce(
              3, [&](const ik::Index& i) { return x[(i + k) % 3] * a; }, ik::Max{})
              .item() == (a + 2) * a);
  }
}

TEST_CASE("a repeated call notices which of its operands are the same, or overlap") {
  ON_EVERY_DEVICE();
  const auto difference = [](const Floats& to, const Floats& a, const Floats& b) { to.assign(a - 2 * b); };
  for (int round = 0; round < 3; ++round) {
    const Floats x = counting(40, 1);
    const Floats y = counting(16, 100);
    const Floats z = ik::empty<float>(16);
    const Floats head = x.slice(0, 0, 16);
    difference(z, y, head);
    CHECK(z.at(0, 15).item() == 115 - 32);
    difference(z, head, head);
    CHECK(z.at(0, 15).item() == -16);
    difference(x.slice(0, 16, 32), y, head);
    CHECK(x.at(0, 31).item() == 115 - 32);
    difference(x.slice(0, 1, 17), y, head);
    CHECK(x.slice(0, 1, 4).to_vector() == Values{98, 97, 96});
    difference(z, y.flip(0), y);
    CHECK(z.at(0, 0).item() == 115 - 200);
  }
}

TEST_CASE("a repeated call notices a shared subexpression, and the numbers in each copy of it") {
  ON_EVERY_DEVICE();
  const Floats x = counting(2, 1);
  const auto product = [](const ik::Expr<float>& a, const ik::Expr<float>& b) { return (a * b).to_vector(); };
  for (int k = 1; k < 4; ++k) {
    const auto a = static_cast<float>(k);
    const ik::Expr<float> shifted = x + a;
    CHECK(product(shifted, shifted) == Values{(1 + a) * (1 + a), (2 + a) * (2 + a)});
    CHECK(product(shifted, x + 7.0F) == Values{(1 + a) * 8, (2 + a) * 9});
    const auto inner = ik::generate(2, [&](const ik::Index& i) { return shifted[1 - i]; });
    CHECK(product(inner, x + 2 * a) == Values{(2 + a) * (1 + 2 * a), (1 + a) * (2 + 2 * a)});
  }
}

TEST_CASE("a repeated algorithm notices its axes, options and functions") {
  ON_EVERY_DEVICE();
  for (int k = 0; k < 4; ++k) {
    const auto a = static_cast<float>(k);
    const Floats square = counting(4, a).reshape({2, 2});
    CHECK(ik::sum(square, k % 2).to_vector() ==
          (k % 2 == 0 ? Values{2 * a + 2, 2 * a + 4} : Values{2 * a + 1, 2 * a + 5}));
    CHECK(ik::var(square, ik::ddof(k == 2 ? 3 : 0)).item() == (k == 2 ? 5 : 1.25F));
    const auto biased = [&](const ik::Val<float>& p, const ik::Val<float>& q) { return p + q + a; };
    CHECK(ik::reduce(square, a, biased).item() == 9 * a + 6);
    CHECK(ik::scan(square, biased).to_vector() == Values{a, 3 * a + 1, a + 2, 3 * a + 5});
    CHECK(ik::matmul(square * a, square).at(0, 0).at(0, 0).item() == a * (a * a + (a + 1) * (a + 2)));
    CHECK(ik::sort(a - square.flip(1) * (a + 1), k % 2).at(0, 0).at(0, 0).item() ==
          a - (a + (k % 2 == 0 ? 3.0F : 1.0F)) * (a + 1));
    CHECK(ik::take(square, ik::array<int>({1}), k % 2).to_vector() == Values{a + (k % 2 == 0 ? 2.0F : 1.0F), a + 3});
    const Floats image = square.reshape({1, 1, 2, 2});
    const auto shift = [&](const ik::Val<float>& x) { return x + a; };
    CHECK(ik::nn::conv2d(image, ik::ones<float>({1, 1, 2, 2}), {}, shift).item() == 5 * a + 6);
  }
}

TEST_CASE("a repeated call still refuses a stale input, and reports its own failure") {
  ON_EVERY_DEVICE();
  for (int k = 0; k < 4; ++k) {
    const Floats x = counting(3);
    const ik::Expr<float> twice = 2 * x;
    if (k == 3) x += 1;
    const auto total = [&] { return ik::sum(twice).item(); };
    CHECK((k == 3 ? test::has(test::message_of<ik::Error>(total), "has been written") : total() == 6));
  }
  for (const int index : {0, 1, 2, 5, 1, 7}) {
    const auto indices = ik::array<int>({index});
    const Floats table = index == 7 ? ik::ones<float>(3) : counting(3);
    const auto read = [&] { return ik::generate(1, [&](const ik::Index& i) { return table[indices[i]]; }).item(); };
    if (index < 3) CHECK(read() == static_cast<float>(index));
    if (index < 3) continue;
    const std::string message = test::message_of<ik::KernelError>(read);
    CHECK(test::has(message, std::to_string(index)));
    CHECK(test::has(message, test::at(__LINE__ - 6)) == (index == 7));
  }
}

TEST_CASE("a small reduction is one launch, also after one that failed") {
  ON_DEVICES_WHERE(candidate.info().max_group_size >= 1024);
  const int64_t count = GENERATE(1, 300, 10000);
  const auto x = ik::ones<int>(count);
  const auto past_end = [&](const ik::Index& i) { return x[x[i] * (i + 1)]; };
  CHECK_THROWS_AS(ik::launch_reduce(count, past_end, ik::Sum{}).item(), ik::KernelError);
  for (int k = 0; k < 3; ++k) {
    const int64_t before = device.stats().launches;
    CHECK(ik::sum(x * k).item() == count * k);
    CHECK(device.stats().launches == before + 1);
  }
}

TEST_CASE("an ik::kernel is traced once for each layout, and takes new arrays and numbers") {
  ON_DEVICES_WHERE(candidate.id() != "reference");
  struct Pair {
    float first;
    float second;
  };
  const auto step = ik::kernel([](const ik::Index& i, const ik::Array<Pair>& out, const Floats& x,
                                  const ik::Val<float>& a, const ik::Val<int>& b) {
    ++traces;
    out.field(&Pair::second)[i] = lengthened(x.flip(0)[i]) * a + ik::cast<float>(b + x.size());
  });
  std::vector<float> results;
  for (int k = 0; k < 100; ++k) {
    if (k == 40) traces = 0;
    const auto out = ik::empty<Pair>(2);
    step(2, out, counting(2 + k % 2, 1), static_cast<float>(k), -k);
    results.push_back(out.to_vector()[0].second);
  }
  // Some calls are audits, and a global variable changes when a thread of isokern's first calls a function.
  CHECK(traces < 30);
  for (int k = 0; k < 100; ++k) CHECK(results[size_t(k)] == static_cast<float>((2 + k % 2) * (k + 1) - k));
}

TEST_CASE("an ik::kernel of groups runs in several threads, and in a graph") {
  ON_EVERY_DEVICE();
  const auto total = ik::kernel([](const ik::Group& g, const Floats& out, const Floats& x, const ik::Val<float>& a) {
    const ik::Val<float> sum = g.reduce(x[g.global()] * a, ik::Sum{});
    ik::if_(g.local() == 0, [&] { out[g.index()] += sum; });
  });
  const Floats x = counting(8);
  const std::array outs{ik::zeros<float>(2), ik::zeros<float>(2)};
  {
    const std::jthread other([&] { total(2, 4, outs[1], x, 2); });
    total(1, 8, outs[0], x, 1);
  }
  ik::record([&] { total(2, 4, outs[0], x, 10); }).replay();
  CHECK(outs[0].to_vector() == Values{88, 220});
  CHECK(outs[1].to_vector() == Values{12, 44});
}

TEST_CASE("an ik::kernel follows a global variable, and refuses what it cannot follow") {
  ON_EVERY_DEVICE();
  const Floats x = ik::empty<float>(1);
  const auto scale =
      ik::kernel([](const ik::Index& i, const Floats& out) { out[i] = lengthened(global_factor) * *heap_factor; });
  std::vector<float> results;
  for (int k = 0; k < 60; ++k) {
    if (k % 20 == 0) global_factor = static_cast<float>(k);
    scale(1, x);
    results.push_back(x.item());
  }
  for (int k = 0; k < 60; ++k) CHECK(results[size_t(k)] == static_cast<float>(k - k % 20));

  if (device.id() == "reference") return;  // it traces each call
  const std::string message = test::message_of<ik::KernelError>([&] {
    for (int k = 0; k < 2000; ++k) {
      *heap_factor = static_cast<float>(k);
      scale(1, x);
    }
  });
  *heap_factor = 1;
  CHECK(test::has(message, "pass that as an argument"));
}

TEST_CASE("an ik::kernel tells a global array from an argument that was once the same") {
  ON_EVERY_DEVICE();
  static Floats total;
  total = ik::zeros<float>(1);
  const Floats other = ik::ones<float>(1);
  const auto add =
      ik::kernel([](const ik::Index& i, const Floats& a, const Floats& b) { total[i] = lengthened(0) + a[i] + b[i]; });
  for (int round = 0; round < 3; ++round) {
    total.fill(0);
    for (int k = 0; k < 20; ++k) add(1, total, other);
    CHECK(total.item() == 20);
    add(1, other, total);
    CHECK(total.item() == 21);
    add(1, other, other.copy());
    CHECK(total.item() == 2);
    CHECK(other.item() == 1);
  }
  total = {};
}

TEST_CASE("UseMath sets the math of expressions, library calls and launches, wherever those were written") {
  ON_EVERY_DEVICE();
  // The product is 1 + 2^-11 + 2^-24, whose last term only a fused sum keeps.
  const Floats x = ik::full(1, 1 + 0x1p-12F);
  const auto residual = [&] { return x * x - (1 + 0x1p-11F); };
  const auto by_launch = [&](const ik::LaunchOptions& options) {
    const Floats out = ik::empty<float>(1);
    ik::launch(
        1, [&](const ik::Index& i) { out[i] = x[i] * x[i] - (1 + 0x1p-11F); }, options);
    return out.item();
  };
  const float fused = by_launch({.math = ik::Math::fast});
  CHECK((fused == 0x1p-24F || device.info().backend == "opencl"));  // a driver may have no true fma
  for (const ik::Math math : {ik::Math::exact, ik::Math::fast, ik::Math::exact, ik::Math::fast}) {
    const ik::UseMath scope(math);
    const float expected = math == ik::Math::fast ? fused : 0;
    CHECK(residual().item() == expected);
    CHECK(ik::amax(residual()).item() == expected);
    CHECK(by_launch({}) == expected);
    static const ik::LaunchOptions kept;
    CHECK(by_launch(kept) == expected);
    static const auto kernel =
        ik::kernel([](const ik::Index& i, const Floats& u) { u[i] = u[i] * u[i] - (1 + 0x1p-11F); });
    const Floats copy = x.copy();
    kernel(1, copy);
    CHECK(copy.item() == expected);
    CHECK(by_launch({.math = ik::Math::exact}) == 0);
    CHECK(ik::mean(residual()).item() == 0);
  }
  CHECK(residual().item() == 0);
}

}  // namespace repeated_calls_tests
