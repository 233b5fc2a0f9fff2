#include <functional>
#include <sstream>

#include <random>

#include "tests/support.hpp"

namespace expressions_tests {

using I = const ik::Index&;
using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;

namespace {

/// The launches and the bytes that `work` costs.
template <class Work>
std::pair<int64_t, int64_t> cost_of(Work&& work) {
  const ik::DeviceStats before = ik::device().stats();
  (void)work();
  return {ik::device().stats().launches - before.launches,
          ik::device().stats().bytes_allocated - before.bytes_allocated};
}

}  // namespace

TEST_CASE("a chain is one kernel with no temporary, also under views and into a reduction") {
  ON_EVERY_DEVICE();
  const auto x = ik::arange<float>(0, 6).reshape({2, 3});
  const auto y = ik::array<float>({10, 20, 30});
  const auto chain = [&] {
    return ik::select(x > 1, ik::max(x, y) * 2, -ik::cast<float>(ik::cast<int32_t>(x) % 2))
        .transpose()
        .reshape(6)
        .flip(0);
  };
  ik::Array<float> result;
  CHECK(cost_of(chain) == std::pair<int64_t, int64_t>(0, 0));
  CHECK(cost_of([&] { result = chain(); }) == std::pair<int64_t, int64_t>(1, 24));
  CHECK(result.to_vector() == Floats{60, 60, 40, -1, 20, 0});
  CHECK(cost_of([&] { result += result * chain(); }) == std::pair<int64_t, int64_t>(1, 0));
  CHECK(cost_of([&] { CHECK(ik::sum(chain()).item() == 179); }) == std::pair<int64_t, int64_t>(1, 4));
  const auto many = ik::ones<float>(20000);
  CHECK(cost_of([&] { CHECK(ik::dot(many + 1, many).item() == 40000); }).second < 1000);
}

TEST_CASE("map and generate are traced at once, with branches, loops and other arrays") {
  ON_EVERY_DEVICE();
  const auto a = ik::array<int32_t>({12, 18, 7});
  const auto make = [&] {
    const auto table = ik::array<int32_t>({100, 200});
    const std::vector<int> divisors{8};
    return ik::map(
        [&](auto u, auto v) {
          ik::while_([&] { return v != 0; }, [&] { std::swap(u %= v, v); });
          return u + table[u % 2] + divisors[0];
        },
        a, ik::array<int32_t>({8, 9}, {2, 1}));
  };
  CHECK(make().to_vector() == Ints{112, 110, 209, 211, 217, 209});

  const auto grid = ik::generate({2, 3}, [](ik::Index i) {
    const auto own = 10 * i[0] + i[1];
    i += 1;
    return ik::cast<int32_t>(100 * own + i[0]);
  });
  CHECK(grid.to_vector() == Ints{0, 100, 201, 1001, 1101, 1202});
  CHECK(grid.transpose().reshape(6).slice(0, 1, 6, 2).to_vector() == Ints{1001, 1101, 1202});
  const auto out = ik::empty<int32_t>(2);
  ik::launch(2, [&](I i) { out[i] = grid(i, 2) + grid[i]; });
  CHECK(out.to_vector() == Ints{201, 1302});
  CHECK((ik::ones<int32_t>({}, ik::device("reference")) + grid).eval().device().id() == "reference");
}

TEST_CASE("assign acts as if the right side came first") {
  ON_EVERY_DEVICE();
  const auto a = ik::arange<int32_t>(0, 10000).reshape({100, 100});
  const Ints expected = (a + a.transpose()).to_vector();
  a.assign(a + a.transpose());
  CHECK(a.to_vector() == expected);
  CHECK(ik::sum(a).item() == 99990000);

  const auto b = ik::arange<int32_t>(0, 6);
  b.slice(0, 1, 6) += b.slice(0, 0, 5);
  CHECK(b.to_vector() == Ints{0, 1, 3, 5, 7, 9});
  b -= b.at(0, 1);
  b.assign(ik::generate(6, [&](I i) { return b[5 - i]; }));
  CHECK(b.to_vector() == Ints{8, 6, 4, 2, 0, -1});
  CHECK(cost_of([&] { b.slice(0, 0, 6, 2).assign(b.slice(0, 1, 6, 2)); }).second == 0);
  b.slice(0, 0, 2).assign(7);
  CHECK(b.to_vector() == Ints{7, 7, 2, 2, -1, -1});
  CHECK_FAILS(ik::KernelError, b.broadcast_to({2, 6}).assign(b), "read-only");
}

TEST_CASE("an expression throws once an input has been written, and only then") {
  ON_EVERY_DEVICE();
  const auto u = ik::ones<float>({3, 2});
  const auto twice = u.at(0, 0) * 2;
  u.at(0, 1).assign(twice);
  u.at(0, 2).assign(twice + 1);
  CHECK(u.to_vector() == Floats{1, 1, 2, 2, 3, 3});
  const ik::Graph graph = ik::record([&] { u.at(0, 2).fill(0); });
  const std::vector<std::function<void()>> writes{[&] { u.at(1, 1).fill(5); }, [&] { u += 1; },
                                                  [&] { u.copy_from(Floats(6)); }, [&] { graph.replay(); }};
  for (const auto& write : writes) {
    const auto direct = u + 1;
    const auto captured = ik::generate(2, [&](I i) { return u[i]; });
    write();
    CHECK_FAILS(ik::Error, (void)direct.eval(), "has been written since", "(3, 2)");
    CHECK_FAILS(ik::Error, (void)ik::sum(captured), "has been written since");
  }
}

TEST_CASE("one expression adds 200 strided arrays, and a captured bool") {
  ON_EVERY_DEVICE();
  const bool flag = true;
  // A vector, since a value that is assigned in a loop would be cut.
  std::vector<ik::Expr<float>> totals{ik::generate({}, [&](I) { return ik::select(flag, 0.0F, 1.0F); })};
  for (int k = 0; k < 200; ++k)
    totals.push_back(totals.back() + ik::ones<float>({2, 4, 2, 3}).slice(1, 0, 4, 2).transpose());
  CHECK(cost_of([&] { CHECK(totals.back().to_vector() == Floats(24, 200)); }).first == 1);
}

TEST_CASE("a very long chain is cut, and a shared part is computed once") {
  const ik::UseDevice use(ik::device("reference"));
  ik::Expr<int32_t> chain = ik::zeros<int32_t>(2);
  for (int k = 0; k < 5000; ++k) chain = chain + 1;
  CHECK(chain.to_vector() == Ints{5000, 5000});
  ik::Expr<int64_t> doubled = ik::ones<int64_t>({1, 1});
  for (int k = 0; k < 60; ++k) doubled = doubled + doubled;
  CHECK(doubled.transpose().item() == int64_t{1} << 60);
}

TEST_CASE("bad expressions are refused") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<float>({2, 3});
  const auto b = ik::zeros<float>(4);
  CHECK_FAILS(ik::ShapeError, (void)ik::max(a, b), "max", "(2, 3) and (4)");
  CHECK_FAILS(ik::ShapeError, (void)(ik::zeros<float>(3) + b), "operator+", "(3) and (4)");
  CHECK_FAILS(ik::ShapeError, a.assign(b), "(4)", "(2, 3)");
  CHECK_FAILS(ik::ShapeError, (void)(a + 1).reshape(5), "(2, 3)", "(5)");
  CHECK_FAILS(ik::ShapeError, (void)(a + 1).item(), "one element");
  CHECK_FAILS(ik::KernelError, (void)ik::generate(4, [&](I i) { return b[i] = 1; }), "writes an array");
  CHECK_FAILS(ik::KernelError, (void)ik::generate(4, [&](I i) { return ik::return_if(i > 0), i; }), "ik::cond");
  CHECK_FAILS(ik::KernelError, ik::launch(4, [&](I i) { b[i] = ik::exp(b)[i]; }), "inside the kernel");
  CHECK_FAILS(ik::KernelError,
              (void)ik::min(b, ik::zeros<float>(4, ik::device(device.id() == "cpu" ? "reference" : "cpu"))),
              "to(device)");
  test::check_still_works();
}

TEST_CASE("an expression prints as its array") {
  std::ostringstream out;
  out << ik::arange<int32_t>(0, 3) * 5;
  CHECK(out.str() == "[ 0  5 10]");
}

TEST_CASE("a stencil of an Expr in a loop is cut before it grows large") {
  const ik::UseDevice use(ik::device("reference"));
  ik::Expr<float> e = ik::arange<float>(0, 41);
  for (int k = 0; k < 40; ++k) e = 0.5F * (e.slice(0, 1, 100) + e.slice(0, 0, -1));
  CHECK(e.item() == 20);
}

TEST_CASE("an Expr goes stale exactly when an element that it reads is written") {
  const auto u = ik::zeros<int32_t>({5, 6}, ik::device("reference"));
  std::mt19937 random(1);
  const auto window = [&](const ik::Array<int32_t>& whole, unsigned bits) {
    const auto part = [&](unsigned k, int count) { return static_cast<int>(bits >> 4 * k & 15) % count; };
    return whole.slice(0, part(0, 5), 5 - part(1, 2), 1 + part(2, 2))
        .slice(1, part(3, 6), 6 - part(4, 4), 1 + part(5, 3))
        .flip(part(6, 2));
  };
  for (int round = 0; round < 300; ++round) {
    u.fill(0);
    const auto read = window(u, static_cast<unsigned>(random()));
    const auto e = read + 1;
    window(u, static_cast<unsigned>(random())).fill(1);
    const bool stale = test::message_of<ik::Error>([&] { static_cast<void>(e.eval()); }) != "nothing was thrown";
    CHECK(stale == ik::any(read).item());
  }
}

TEST_CASE("assign drops leading extents of 1, and std::max does not take over") {
  const auto m = ik::arange<int64_t>(0, 6).reshape({2, 3});
  const auto row = ik::zeros<int64_t>(3);
  row.assign(ik::sum(m, 0, ik::keepdims));
  using std::max;
  CHECK(max(row, m.at(0, 1)).to_vector() == std::vector<int64_t>{3, 5, 7});
  CHECK_FAILS(ik::ShapeError, row.assign(m), "assign: (2, 3)", "(3");
}

TEST_CASE("the composed names of <cmath> take arrays and host numbers") {
  ON_EVERY_DEVICE();
  using Values = std::vector<float>;
  const auto x = ik::array<float>({-2.5F, 0, 3.5F});
  const auto holed = ik::array<float>({std::numeric_limits<float>::quiet_NaN(), -1, 4});
  CHECK(fabs(x).to_vector() == Values{2.5F, 0, 3.5F});
  CHECK(nearbyint(x).to_vector() == Values{-2, 0, 4});
  CHECK(scalbn(x, 2).to_vector() == Values{-10, 0, 14});
  CHECK(fmin(x, holed).to_vector() == Values{-2.5F, -1, 3.5F});
  CHECK(fmax(0.5, holed).to_vector() == Values{0.5F, 0.5F, 4});
  CHECK(fdim(x, 1).to_vector() == Values{0, 0, 2.5F});
  CHECK(isnormal(x).to_vector() == std::vector<bool>{true, false, true});
  const auto total = [&](const auto& v) { return ik::sum(fmax(v, holed)); };
  CHECK(ik::grad(total, x).to_vector() == Values{1, 1, 0});
}

}  // namespace expressions_tests
