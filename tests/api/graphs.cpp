// A replay does what calling the recorded function again would, or ik::record throws.
#include <array>
#include <functional>

#include "tests/support.hpp"

namespace graphs_tests {

namespace {

using I = const ik::Index&;
using Ints = std::vector<int32_t>;
using Array = ik::Array<int32_t>;

void replay(const ik::Graph& graph, int times) {
  for (int k = 0; k < times; ++k) graph.replay();
}

struct Triple {
  int32_t first, second, third;
};

}  // namespace

TEST_CASE("a function that rebinds a handle that it reads is refused") {
  ON_EVERY_DEVICE();
  Array u = ik::zeros<int32_t>(4);
  const unsigned line = __LINE__ + 1;
  const auto step = [&] { u = u + 1; };
  CHECK_FAILS(ik::Error, ik::record(step), "the launch at " + test::at(line), "u.assign(u + 1)", "lost its values");
  CHECK_FAILS(ik::Error, ik::record([&] { step(), step(); }), "u.assign(u + 1)");
  CHECK_FAILS(ik::Error, ik::record([&] { u = u.flip(0) + 1; }), "u.assign(u + 1)");
  CHECK_FAILS(ik::Error, ik::record([&] { u = u.copy(); }), "a copy of the array made at");
  CHECK_FAILS(ik::Error, ik::record([&] { ik::record(step).replay(); }), "u.assign(u + 1)");
  test::check_still_works();
}

TEST_CASE("a function that reads an array that its previous call made is refused") {
  ON_EVERY_DEVICE();
  const Array a = ik::zeros<int32_t>(2);
  const Array out = ik::zeros<int32_t>(2);
  const bool subtracts = GENERATE(true, false);
  std::optional<Array> previous;
  const auto step = [&] {
    const Array current = a * 2;
    if (!previous) previous = current;
    subtracts ? out.assign(current - *previous) : out.assign(*previous);
    previous = current;
  };
  CHECK_FAILS(ik::Error, ik::record(step), "uses other memory");
}

TEST_CASE("a training step repeats") {
  ON_EVERY_DEVICE();
  const auto w = ik::full<float>(2, 8);
  const auto loss = [](const ik::Array<float>& x) { return ik::sum(x * x); };
  replay(ik::record([&] { w -= ik::grad(loss, w) * 0.25f; }), 3);
  CHECK(w.to_vector() == std::vector<float>{1, 1});
}

TEST_CASE("an odd number of swaps is refused, and an even number is right") {
  ON_EVERY_DEVICE();
  std::array pair{ik::zeros<int32_t>(2), ik::zeros<int32_t>(2)};
  Array* from = pair.data();
  Array* to = &pair[1];
  size_t current = 0;
  const std::array<std::function<void()>, 3> steps{[&] { pair[1].assign(pair[0] + 1), std::swap(pair[0], pair[1]); },
                                                   [&] { to->assign(*from + 1), std::swap(from, to); },
                                                   [&] { pair[current ^ 1].assign(pair[current] + 1), current ^= 1; }};
  for (const auto& step : steps) {
    pair[0].fill(0);
    CHECK_FAILS(ik::Error, ik::record(step), "record two steps");
    CHECK_FAILS(ik::Error, ik::record([&] { step(), step(), step(); }), "record two steps");
    replay(ik::record([&] { step(), step(); }), 3);
    CHECK(pair[0].to_vector() == Ints{6, 6});
  }
}

TEST_CASE("host state that the function changes, and that bears on its work, is refused") {
  ON_EVERY_DEVICE();
  const Array a = ik::zeros<int32_t>(8);
  int n = 0;
  CHECK_FAILS(ik::Error, ik::record([&] { a += ++n; }), "other host values", "in an array");
  CHECK_FAILS(ik::Error, ik::record([&] { a.at(0, n++).fill(1); }), "a slice moves");
  CHECK_FAILS(ik::Error, ik::record([&] { a.copy_from(Ints(8, ++n)); }), "other host values");
  CHECK_FAILS(ik::Error, ik::record([&] { ++n, ik::launch(1, [&](I) { ik::print("{}", n); }); }), "other host values");
  n = 0;
  CHECK_FAILS(ik::Error, ik::record([&] { ik::launch(++n, [&](I i) { a[i] = 1; }); }), "another kernel or shape");
  CHECK_FAILS(ik::Error, ik::record([&] { (void)a.at(0, 5 + n++); }), "it throws");

  Ints one(8);
  Ints other(8);
  CHECK_FAILS(ik::Error, ik::record([&] { a.copy_to(one), std::swap(one, other); }), "other memory");

  bool is_first = true;
  const auto once = [&] {
    if (std::exchange(is_first, false)) a.fill(0);
    a += 1;
  };
  CHECK_FAILS(ik::Error, ik::record(once), "is missing", "one-time work");
  CHECK(a.to_vector() == Ints(8, 0));
}

TEST_CASE("handles may change if the next call does not depend on that") {
  ON_EVERY_DEVICE();
  const Array a = ik::ones<int32_t>(2);
  Array result;
  std::optional<Array> workspace;
  std::vector<Array> outputs;
  const ik::Graph graph = ik::record([&] {
    if (!workspace) workspace = ik::empty<int32_t>(2);
    Array local = a.copy();
    for (int k = 0; k < 3; ++k) local = local + k;
    workspace->assign(local);
    result = *workspace + ik::cast<int32_t>(ik::sum(a));
    result = result * 2;
    outputs.emplace_back(result + 1);
    a += 1;
  });
  replay(graph, 2);
  CHECK(result.to_vector() == Ints{18, 18});
  for (const Array& output : outputs) CHECK(output.to_vector() == Ints{19, 19});
}

TEST_CASE("a function may record and replay a graph of its own") {
  ON_EVERY_DEVICE();
  const Array a = ik::zeros<int32_t>(2);
  const auto inner = [&] { a.assign((a + 1).eval()); };
  replay(ik::record([&] { replay(ik::record(inner), 2); }), 3);
  CHECK(a.to_vector() == Ints{6, 6});

  Array result;
  const auto outer = [&] {
    ik::record([&] { result = a + 1; }).replay();
    a.assign(result);
  };
  replay(ik::record(outer), 2);
  CHECK(result.to_vector() == Ints{8, 8});

  const std::array graphs{ik::record([&] { a += 1; }), ik::record([&] { a += 2; })};
  size_t turn = 0;
  CHECK_FAILS(ik::Error, ik::record([&] { graphs[turn ^= 1].replay(); }), "second call");
}

TEST_CASE("checks, spilled arguments, structs and copies with the host repeat") {
  ON_EVERY_DEVICE();
  std::vector<Array> terms(600);
  for (Array& term : terms) term = ik::ones<int32_t>(2);
  const auto triples = ik::empty<Triple>(2);
  Ints host(2);
  int calls = 0;
  const ik::Graph graph = ik::record([&] {
    ++calls;
    triples.fill({1, 2, 3});
    const Array sum = ik::array(Ints{1, 2});
    ik::launch(2, [&](I i) {
      ik::check(sum[i] > 0, "item {} of {}", i, 2);
      for (const Array& term : terms) sum[i] += term[i];
    });
    (sum + triples.field(&Triple::third)).eval().flip(0).copy_to(host);
  });
  replay(graph, 2);
  device.synchronize();
  CHECK(host == Ints{605, 604});
  CHECK(calls == 2);
}

}  // namespace graphs_tests
