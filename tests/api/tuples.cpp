// Reductions, scans and collectives of tuples, and the exclusive scan.
#include <algorithm>

#include "tests/support.hpp"

namespace tuples_tests {

using Floats = std::vector<float>;
using Ints = std::vector<int32_t>;

TEST_CASE("launch_reduce gives several results, and runs its body once") {
  ON_EVERY_DEVICE();
  const ik::Array<float> x = ik::random::normal<float>(5000, 1);
  const ik::Array<int32_t> visits = ik::zeros<int32_t>(5000);
  const auto body = [&](const ik::Index& i) {
    visits[i] += 1;
    return std::tuple{x[i], x[i], x[i] > 0, x[i] > 9};
  };
  const auto [total, top, count, any] =
      ik::launch_reduce(x.shape(), body, std::tuple{ik::Sum{}, ik::Max{}, ik::Sum{}, ik::Max{}});
  static_assert(std::is_same_v<decltype(count), const ik::Array<int64_t>>);
  CHECK(total.item() == ik::sum(x).item());
  CHECK(top.item() == ik::amax(x).item());
  CHECK(count.item() == ik::sum(x > 0).item());
  CHECK_FALSE(any.item());
  CHECK(visits.to_vector() == Ints(5000, 1));
}

TEST_CASE("tuples of no values, and tuples that do not broadcast") {
  const auto pair = [](const ik::Index& i) { return std::pair{i, 2.0F}; };
  const auto [sum, product] = ik::launch_reduce(0, pair, std::pair{ik::Sum{}, ik::Product{}});
  CHECK((sum.item() == 0 && product.item() == 1));
  CHECK_FAILS(ik::ShapeError, ik::launch_reduce(0, pair, std::pair{ik::Sum{}, ik::Min{}}), "at least one value");

  const ik::Array<float> none = ik::empty<float>({0, 2});
  const auto [low, high] = ik::reduce(std::tuple{none, none}, std::tuple{1, 2}, ik::Min{}, 0);
  CHECK((low.to_vector() == Floats{1, 1} && high.to_vector() == Floats{2, 2}));
  CHECK_FAILS(ik::ShapeError, ik::scan(std::tuple{none, ik::ones<float>(3)}, ik::Sum{}), "scan", "broadcast");

  const auto first_sum = [](const auto& v) {
    return std::get<0>(ik::reduce(std::tuple{v, v}, std::tuple{0, 0}, ik::Sum{}));
  };
  CHECK(test::has(test::message_of<ik::KernelError>([&] { ik::grad(first_sum, ik::ones<float>(2)); }), "of a tuple"));
  const auto last_sums = [](const auto& v) {
    return ik::sum(std::get<1>(ik::scan(std::tuple{v, v}, std::tuple{0, 0}, ik::Sum{})));
  };
  CHECK(test::has(test::message_of<ik::KernelError>([&] { ik::grad(last_sums, ik::ones<float>(2)); }), "of a tuple"));
}

TEST_CASE("a combiner of whole tuples, on members that broadcast") {
  ON_EVERY_DEVICE();
  // A linear recurrence, y = a * y + b, is a scan of its coefficients.
  const auto compose = [](const auto& f, const auto& g) {
    return std::pair{f.first * g.first, g.first * f.second + g.second};
  };
  const ik::Array<int32_t> a = ik::array<int32_t>({2, -1}, {2, 1});
  const ik::Array<int32_t> b = ik::array<int32_t>({1, 2, 3});
  CHECK(ik::scan(std::pair{a, b + 0}, compose).second.to_vector() == Ints{1, 4, 11, 1, 1, 2});
  CHECK(ik::scan(std::pair{a, b}, std::pair{0, 10}, compose).second.to_vector() == Ints{21, 44, 91, -9, 11, -8});
  CHECK(ik::reduce(std::pair{a, b}, std::pair{0, 10}, compose, 1).second.to_vector() == Ints{91, -8});
}

TEST_CASE("collectives take tuples, with a combiner for each member") {
  ON_EVERY_DEVICE();
  const ik::Array<int32_t> out = ik::empty<int32_t>({5, 4});
  ik::launch_groups(1, 4, [&](const ik::Group& g) {
    const ik::Val<int32_t> own = ik::cast<int32_t>(g.local()) + 1;
    const std::tuple combiners{ik::Sum{}, [](const auto& a, const auto& b) { return a * 10 + b; }};
    const auto [total, digits] = g.reduce(std::tuple{own, own}, combiners);
    ik::if_(total == 10, [&] { g.barrier(); });  // each member is uniform
    const auto [before, least] = g.exclusive_scan(std::pair{own, 5 - own}, std::pair{ik::Product{}, ik::Min{}});
    const auto [next, twice] = g.shuffle(std::pair{own, own * 2}, g.local() + 1);
    int row = 0;
    for (const auto& value : {total, digits, before, least, next + twice}) out(row++, g.local()) = value;
  });
  CHECK(out.to_vector() == Ints{10, 10, 10, 10, 154, 154, 154, 154, 1, 1, 2, 6, INT32_MAX, 4, 3, 2, 6, 9, 12, 3});
}

TEST_CASE("running sums of weights never fall, and the exclusive ones are the same one place on") {
  ON_DEVICES_WHERE(candidate.id() != "reference");
  const int64_t count = 1'100'003;
  const ik::Array<float> draws = ik::random::uniform<float>(count, 7);
  const ik::Array<float> weights = ik::select(draws < 0.5F, 0, ik::exp(40 * draws - 30));
  const ik::Array<float> sums = ik::cumsum(weights);
  const ik::Array<float> before = ik::exclusive_scan(weights, ik::Sum{});
  CHECK(ik::all(before.slice(0, 1, count) == sums.slice(0, 0, count - 1)).item());
  CHECK(before.at(0, 0).item() == 0);
  CHECK(ik::all(ik::select(weights == 0, sums == before, sums >= before)).item());
}

TEST_CASE("the exclusive scan has a gradient, and starts from the identity or the initial value") {
  const ik::Array<float> x = ik::array<float>({3, 1, 2});
  CHECK(ik::exclusive_scan(x, ik::Min{}).to_vector() == Floats{INFINITY, 3, 1});
  CHECK(ik::exclusive_scan(x, 5, ik::Sum{}).to_vector() == Floats{5, 8, 9});
  CHECK(ik::grad([&](const auto& v) { return ik::dot(ik::exclusive_scan(v, ik::Sum{}), x); }, x).to_vector() ==
        Floats{3, 2, 0});
}

TEST_CASE("a failure inside a long scan is reported, and holds up no other group") {
  ON_DEVICES_WHERE(candidate.id() != "reference");
  const ik::Array<int32_t> table = ik::full<int32_t>(1, 3000);
  const auto values = ik::generate(1 << 17, [&](const ik::Index& i) {
    ik::Val<int32_t> sum = table[ik::select(i == 70'000, 1, 0)];
    for (const ik::Int k : ik::range(table[0])) sum += ik::cast<int32_t>(k);
    return sum;
  });
  CHECK_THROWS_AS(ik::scan(values, ik::Max{}).to_vector(), ik::KernelError);
}

}  // namespace tuples_tests
