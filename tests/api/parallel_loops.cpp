// Parallel loops inside an item, and tiles that part. The conformance suite has their orders of operations.
#include "tests/support.hpp"

namespace parallel_loops_tests {

TEST_CASE("a parallel reduction takes tuples, Vecs and a user's combiner") {
  ON_EVERY_DEVICE();
  using V2 = ik::Vec<int, 2>;
  const auto a = ik::array<int>({4, 9, 2, 7, 2, 8, 1, 1, 5, 3, 6, 0}, {2, 6});
  const auto out = ik::empty<ik::Vec<int, 5>>(2);
  ik::launch(2, [&](const ik::Index& i) {
    const auto lower = [](const auto& x, const auto& y) {
      return ik::select(x[0] < y[0] || (x[0] == y[0] && x[1] < y[1]), x, y);
    };
    const auto least = ik::parallel_reduce(
        0, 6,
        [&](const ik::Int& k) {
          return ik::Val<V2>{a(i, k), ik::cast<int>(k)};
        },
        V2{INT32_MAX, 0}, lower);
    const auto [sum, top] = ik::parallel_reduce(
        1, 6, [&](const ik::Int& k) { return std::pair(a(i, k), a(i, k)); }, std::pair(ik::Sum{}, ik::Max{}),
        ik::lanes(2));
    out[i] = {least[0], least[1], sum, top,
              ik::parallel_reduce(
                  5, 2, [&](auto k) { return a[k]; }, 3, ik::Product{})};
  });
  CHECK(out.to_vector() == std::vector<ik::Vec<int, 5>>{{2, 2, 28, 9, 3}, {0, 5, 15, 6, 3}});
}

TEST_CASE("a parallel reduction has the same bits in a launch, a group, an Expr and another reduction") {
  ON_DEVICES_WHERE(candidate.info().exact);
  const ik::Array<float> a = ik::random::normal<float>({4, 50}, 1);
  const auto row = [&](const ik::Int& r) { return ik::parallel_reduce(0, 50, [&](auto k) { return a(r, k); }); };
  const auto plain = ik::empty<float>(4);
  const auto grouped = ik::empty<float>(4);
  const auto nested = ik::empty<float>(4);
  ik::launch(4, [&](const ik::Index& i) { plain[i] = row(i); });
  ik::launch_groups(2, 2, [&](const ik::Group& g) { grouped[g.global()] = row(g.global()); });
  ik::launch({}, [&](const ik::Index&) { ik::parallel_for(0, 4, [&](const ik::Int& r) { nested[r] = row(r); }); });
  CHECK(grouped.to_vector() == plain.to_vector());
  CHECK(nested.to_vector() == plain.to_vector());
  CHECK(ik::generate(4, row).to_vector() == plain.to_vector());
  CHECK(ik::launch_reduce(4, row, ik::Sum{}).item() == ik::sum(plain).item());
}

TEST_CASE("a derivative goes through a parallel reduction") {
  ON_EVERY_DEVICE();
  const auto out = ik::empty<float>(3);
  ik::launch(3, [&](const ik::Index& i) {
    const auto energy = [&](const auto& t) {
      return ik::parallel_reduce(0, 10 * i, [&](auto k) { return ik::cast<float>(k) * t * t; });
    };
    out[i] = ik::derivative(energy, 0.5F);
  });
  CHECK(out.to_vector() == std::vector<float>{0, 45, 190});
}

TEST_CASE("the iterations of a parallel loop must be independent") {
  ON_EVERY_DEVICE();
  const auto a = ik::zeros<int>({3, 4});
  const auto failure = [&](const auto& body) {
    return test::message_of<ik::KernelError>([&] {
      ik::launch(3, [&](const ik::Index& i) {
        ik::Val<int> total;
        const auto own = ik::local<int>(4);
        ik::parallel_for(0, 4, [&](const ik::Int& k) { body(i, k, total, own); });
        a(i, 0) = total + own[0];
      });
      device.synchronize();
    });
  };
  CHECK(test::has(failure([&](auto&, auto& k, auto& total, auto&) { total += a[k]; }), "ik::parallel_reduce"));
  CHECK(test::has(failure([&](auto&, auto& k, auto&, auto& own) { own[k] = 1; }), "a local array from outside"));
  CHECK(test::has(failure([&](auto&, auto& k, auto&, auto&) { ik::break_if(k > 1); }), "leaves the loop"));
  CHECK(test::has(failure([&](auto&, auto& k, auto&, auto&) { ik::return_if(k > 1); }), "leaves the loop"));
  CHECK(test::has(failure([&](auto&, auto&, auto&, auto&) {
                    ik::parallel_for(
                        0, 1, [](auto) {}, ik::lanes(3));
                  }),
                  "got 3"));
  if (device.id() == "reference")
    CHECK(test::has(failure([&](auto& i, auto& k, auto&, auto&) { a(i, 1) = ik::cast<int>(k); }),
                    "race: lane 1 of item 0"));
  CHECK(test::has(failure([&](auto& i, auto& k, auto&, auto&) { a(i, k + i / 2) = 1; }), "item 2 writes"));
}

TEST_CASE("a tile's collective needs control that is uniform in the tile") {
  ON_EVERY_DEVICE();
  const auto out = ik::zeros<int>(8);
  const auto run = [&](const auto& condition, int size) {
    ik::launch_groups(1, {2, 4}, [&](const ik::Group& g) {
      ik::if_(condition(g), [&] { out[g.local()] = g.tile(size).reduce(1, ik::Sum{}); });
    });
  };
  run([](const ik::Group& g) { return g.local()[0] == 1; }, 4);
  run([](const ik::Group& g) { return g.tile(4).any(g.local() == 1); }, 2);
  CHECK(out.to_vector() == std::vector<int>{2, 2, 2, 2, 4, 4, 4, 4});
  const auto refusal = [&](const auto& condition, int size) {
    return test::message_of<ik::KernelError>([&] { run(condition, size); });
  };
  CHECK(test::has(refusal([](const ik::Group& g) { return g.tile(2).index() == 0; }, 4), "all items of a tile"));
  CHECK(test::has(refusal([](const ik::Group& g) { return g.local()[1] == 0; }, 2), "all items of a tile"));
  CHECK(test::has(test::message_of<ik::KernelError>([&] {
                    ik::launch_groups(1, 8, [&](const ik::Group& g) {
                      ik::return_if(g.tile(4).index() == 0);
                      g.barrier();
                    });
                  }),
                  "all items of a group"));
}

}  // namespace parallel_loops_tests
