// An Expr that a loop extends: its kernels repeat, its memory is bounded, and its values are those of eager code.
#include <functional>
#include <sstream>

#include "tests/support.hpp"

namespace lazy_values_tests {

namespace {

using A = ik::Array<float>;
using E = ik::Expr<float>;
using Floats = std::vector<float>;

constexpr int64_t few = 10;

/// How much a counter of the default device rises during `work`.
int64_t rise(int64_t ik::DeviceStats::*counter, const std::function<void()>& work) {
  const int64_t before = ik::device().stats().*counter;
  work();
  return ik::device().stats().*counter - before;
}

int64_t compilations(const std::function<void()>& work) { return rise(&ik::DeviceStats::compilations, work); }
int64_t launches(const std::function<void()>& work) { return rise(&ik::DeviceStats::launches, work); }

A inputs() { return ik::array<float>({0.1F, 0.7F, -0.3F, 1.9F, 0.2F, -1.1F}); }

/// Runs `loop` on Exprs and on Arrays, which are evaluated at each step.
template <class Loop>
void check_loop(const Loop& loop, int64_t most = few) {
  const A x = inputs();
  Floats lazy;
  CHECK(compilations([&] { lazy = loop(E(x), x).to_vector(); }) <= most);
  CHECK(lazy == loop(x, x).to_vector());
}

}  // namespace

TEST_CASE("a value that is extended and read by turns compiles a few kernels") {
  const ik::UseDevice use(ik::device("cpu"));
  const A out = ik::empty<float>(6);
  std::ostringstream log;
  const std::vector<std::function<void(const E&)>> reads{
      [](const E& e) { (void)e.to_vector(); },
      [](const E& e) { (void)e.at(0, 2).item(); },
      [](const E& e) { (void)ik::norm(e); },
      [&](const E& e) { log << e; },
      [&](const E& e) { out.assign(e * 2); },
      [&](const E& e) { ik::launch(6, [&](const ik::Index& i) { out[i] = e[i]; }); }};
  const auto& read = reads[GENERATE(range<size_t>(0, 6))];
  check_loop([&](auto e, const A& x) {
    for (int step = 0; step < 50; ++step) {
      e = e * 0.9F + x;
      read(e);
    }
    return e;
  });
}

TEST_CASE("so does one that is never read, a stencil, and a pair that feed each other") {
  const ik::UseDevice use(ik::device("cpu"));
  check_loop([](auto e, const A& x) {
    for (int step = 0; step < 500; ++step) e = e * 0.5F - x;
    return e;
  });
  for (const bool reads : {false, true}) {
    check_loop([&](auto e, const A& /*x*/) {
      for (int step = 0; step < 50; ++step) {
        e = 0.25F * (e.flip(0) + e.slice(0, 0, 1)) + 0.5F * e;
        if (reads) (void)e.to_vector();
      }
      return e;
    });
    check_loop([&](auto u, const A& x) {
      decltype(u) v = x;
      for (int step = 0; step < 100; ++step) {
        u = u + 0.1F * v;
        v = v - 0.1F * u;
        if (reads) (void)u.to_vector();
      }
      return u;
    });
  }
}

TEST_CASE("so does a history, whether it is read meanwhile or afterwards") {
  const ik::UseDevice use(ik::device("cpu"));
  const bool meanwhile = GENERATE(true, false);
  check_loop([&](auto first, const A& x) {
    std::vector history{first};
    for (int step = 0; step < 300; ++step) {
      history.push_back(history.back() * x - 1);
      if (meanwhile) (void)history.back().to_vector();
    }
    for (const auto& each : history) (void)each.to_vector();
    return history[40];
  });
  check_loop([&](auto e, const A& x) {
    std::vector<decltype(e)> history;
    history.reserve(92);
    for (int step = 0; step < 92; ++step) history.push_back(e = ik::max(e * 0.5F, x) + 1);
    for (const auto& each : history) (void)each.to_vector();
    return history[20];
  });
}

TEST_CASE("launches grow with the steps, and memory does not") {
  const ik::UseDevice use(ik::device("reference"));
  const bool reads = GENERATE(true, false);
  const auto peak = [&](int steps) {
    int64_t bytes = 0;
    E total = ik::zeros<float>(4);
    for (int step = 0; step < steps; ++step) {
      total = total + ik::ones<float>(4);
      if (reads) (void)total.to_vector();
      bytes = std::max(bytes, ik::device().stats().bytes_in_use);
    }
    CHECK(total.to_vector() == Floats(4, static_cast<float>(steps)));
    return bytes;
  };
  CHECK(peak(1000) == peak(50));
  CHECK(launches([&] { peak(1000); }) <= 3002);
}

TEST_CASE("a loop under grad compiles a few kernels") {
  const ik::UseDevice use(ik::device("cpu"));
  const auto loss = [](const A& p) {
    E total = ik::sum(p) * 0;
    for (int step = 0; step < 200; ++step) total = total + ik::sum(p * p);
    return total;
  };
  const A x = ik::array<float>({1, 2});
  CHECK(compilations([&] { CHECK(ik::grad(loss, x).to_vector() == Floats{400, 800}); }) <= 2 * few);

  const auto check_history = [&](int steps) {
    const auto last = [&](const A& p) {
      std::vector<E> totals{ik::sum(p)};
      for (int step = 0; step < steps; ++step) totals.push_back(totals.back() - ik::sum(p));
      return totals.back();
    };
    CHECK(ik::grad(last, x).to_vector() == Floats(2, static_cast<float>(1 - steps)));
  };
  // It needs 24 kernels, of which other tests may have compiled some.
  CHECK(compilations([&] { check_history(100); }) <= 24);
  CHECK(compilations([&] { check_history(400); }) == 0);
}

TEST_CASE("a loop in a graph is cut there, and each replay sees new values") {
  ON_EVERY_DEVICE();
  const A x = ik::ones<float>(2);
  const A out = ik::empty<float>(2);
  std::optional<E> escaped;
  const ik::Graph graph = ik::record([&] {
    E total = x;
    for (int step = 1; step < 100; ++step) total = total + x;
    out.assign(total);
    escaped.emplace(total);
  });
  CHECK_FAILS(ik::Error, (void)escaped->eval(), "has not been replayed");
  graph.replay();
  CHECK(escaped->to_vector() == Floats{100, 100});
  x.fill(2);
  graph.replay();
  CHECK(out.to_vector() == Floats{200, 200});
}

TEST_CASE("a value that was cut before a graph is recorded never mixes old and new inputs") {
  const ik::UseDevice use(ik::device("reference"));
  const A x = ik::ones<float>(1);
  const A out = ik::empty<float>(1);
  E total = x;
  for (int step = 1; step < 40; ++step) total = total + x;
  const ik::Graph graph = ik::record([&] { out.assign(total * 2); });
  x.fill(5);
  graph.replay();
  CHECK(out.item() == 80);
}

TEST_CASE("a value that reads no array still goes to any device after a cut") {
  const ik::UseDevice use(ik::device("reference"));
  E e = ik::generate(2, [](const ik::Index& i) { return ik::cast<float>(i); });
  for (int step = 0; step < 50; ++step) e = e + 1;
  const A other = ik::ones<float>(2, ik::device("cpu"));
  CHECK((other + e).to_vector() == Floats{51, 52});
  CHECK(ik::take(other, ik::cast<int32_t>(e - 50)).to_vector() == Floats{1, 1});
  other.assign(e);
  CHECK(other.to_vector() == Floats{50, 51});
}

TEST_CASE("code that only looks like such a loop stays one kernel") {
  const ik::UseDevice use(ik::device("reference"));
  const A x = inputs();
  const auto polynomial = [&] {
    E p = x;
    for (int degree = 0; degree < 20; ++degree) p = p * x + degree;
    (void)p.eval();
  };
  CHECK(launches(polynomial) == 1);

  const E shared = ik::exp(x) * 2;
  E e = shared;
  for (int step = 0; step < 100; ++step) {
    CHECK(launches([&] { e = shared * step + x, (void)e.eval(); }) == 1);
  }

  // Its values would not fit any device.
  E huge = x.at(0, 0).broadcast_to({1 << 25, 1 << 25});
  CHECK(launches([&] {
          for (int step = 0; step < 100; ++step) huge = huge * 1;
        }) == 0);
  CHECK(huge.at(0, 5).at(0, 7).item() == 0.1F);
}

TEST_CASE("writing the result of a read does not change the value") {
  const ik::UseDevice use(ik::device("reference"));
  E total = ik::zeros<float>(1);
  for (int step = 0; step < 20; ++step) {
    total = total + 1;
    total.eval().fill(-1);
    total.eval().fill(-2);
  }
  CHECK(total.item() == 20);
}

}  // namespace lazy_values_tests
