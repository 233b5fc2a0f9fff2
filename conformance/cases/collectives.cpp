// Cases for the collectives of groups and subgroups. The host spells out each combining tree, so these also check
// `reference`.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/fast_bounds.hpp"
#include "conformance/cases/trees.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

/// A combiner that is neither associative nor commutative, so that only one tree gives its result.
constexpr auto fingerprint = [](const auto& left, const auto& right) {
  return (left ^ (left >> 7U)) * 0x9e3779b1U + right * 3U;
};

/// Runs every collective in two groups of `size` items: on subgroups of `width`, or on the whole group if `width` is 0.
void all_collectives(Probe& probe, int size, int width) {
  const int64_t count = 2 * size;
  const int64_t run = width > 0 ? width : size;
  const std::vector<uint32_t> values =
      tabulate(count, [](int64_t k) { return static_cast<uint32_t>(k * k * 2654435761 + 12345); });
  const Array<uint32_t> in = array(values);
  const Array<uint32_t> out = Probe::filled<uint32_t>({8, count});
  probe.launch_groups(2, size, [&](const Group& g) {
    const Val<uint32_t> own = in[g.global()];
    const auto exercise = [&](const auto& scope) {
      const std::array results{
          scope.reduce(own, fingerprint),
          scope.scan(own, fingerprint),
          scope.exclusive_scan(own, Min{}),
          scope.exclusive_scan(own, 9, Sum{}),
          scope.shuffle(own, g.local() * 5 - 7),
          scope.broadcast(own, g.index() * 3 - 1),
          cast<uint32_t>(scope.any(g.global() == 1)) + 2 * cast<uint32_t>(scope.all(g.global() != size))};
      for (size_t k = 0; k < results.size(); ++k) out(k, g.global()) = results[k];
    };
    width > 0 ? exercise(g.tile(width)) : exercise(g);
    if (width == 0) return;
    const Tile tile = g.tile(width);
    out(7, g.global()) = tile.ballot(own % 3 == 0) + cast<uint32_t>(tile.index() * width + tile.local() - g.local());
  });

  int row = 0;
  const auto expect = [&](const char* label, auto value) {
    probe.expect(label, out.at(0, row++),
                 tabulate(count, [&](int64_t k) { return static_cast<uint32_t>(value(k, k / run * run)); }));
  };
  const auto between = [&](int64_t first, int64_t end, std::vector<uint32_t> front = {}) {
    front.insert(front.end(), values.begin() + first, values.begin() + end);
    return front;
  };
  const auto of = [&](int64_t first, int64_t from) {
    return values[static_cast<size_t>(first + (from % run + run) % run)];
  };
  expect("reduce", [&](int64_t, int64_t first) { return tree(between(first, first + run), fingerprint); });
  expect("scan", [&](int64_t k, int64_t first) { return tree(between(first, k + 1), fingerprint); });
  expect("exclusive_scan", [&](int64_t k, int64_t first) { return std::ranges::min(between(first, k, {UINT32_MAX})); });
  expect("exclusive_scan from 9", [&](int64_t k, int64_t first) { return tree(between(first, k, {9}), std::plus()); });
  expect("shuffle", [&](int64_t k, int64_t first) { return of(first, k % size * 5 - 7); });
  expect("broadcast", [&](int64_t k, int64_t first) { return of(first, k / size * 3 - 1); });
  expect("any and all",
         [&](int64_t, int64_t first) { return (first == 1 / run * run ? 1 : 0) + (first != size ? 2 : 0); });
  if (width == 0) return;
  expect("ballot", [&](int64_t, int64_t first) {
    uint32_t bits = 0;
    for (int k = 0; k < width; ++k) bits |= of(first, k) % 3 == 0 ? 1U << k : 0;
    return bits;
  });
}

/// A sum over two warps of 32 items, or one of 64.
void sum_of_64(Probe& probe) {
  const Array<int32_t> out = Probe::filled<int32_t>(64);
  probe.launch_groups(1, 64, [&](const Group& g) { out[g.local()] = g.reduce(cast<int32_t>(g.local()) + 1, Sum{}); });
  probe.expect("1 + ... + 64", out, std::vector<int32_t>(64, 2080));
}

template <class T>
void of_type(Probe& probe) {
  constexpr int size = 64;
  const Array<T> in = array(ramp<T>(size));
  const Array<T> out = probe.output<T>("the results", {5, size});
  probe.launch_groups({}, size, [&](const Group& g) {
    Val<T> own = in[g.local()];
    if constexpr (detail::Floating<T>) own /= 7;  // so that the order of a sum shows
    out(0, g.local()) = g.tile(32).shuffle(own, g.local() + 3);
    out(1, g.local()) = g.uniform(g.broadcast(own, 37));
    if constexpr (detail::Algebraic<T>) {
      out(2, g.local()) = g.reduce(own, Sum{});
      out(3, g.local()) = g.tile(4).exclusive_scan(own, Product{});
    }
    if constexpr (detail::Numeric<T>) out(4, g.local()) = g.tile(8).exclusive_scan(own, Max{});
  });
}

/// Reduces and scans tuples of several types, with a combiner that mixes their members.
void of_tuples(Probe& probe, int size, int width) {
  using Host = std::tuple<uint32_t, int64_t, float>;
  const auto mix = [](const auto& left, const auto& right) {
    const auto& [a, b, c] = left;
    const auto& [x, y, z] = right;
    return std::tuple(fingerprint(a, x), b - y + (x & 7U), c - z);
  };
  const auto value = [](int64_t k) { return Host(k * k, k << 33, static_cast<float>(k % 5)); };
  const std::tuple out(Probe::filled<uint32_t>({2, size}), Probe::filled<int64_t>({2, size}),
                       Probe::filled<float>({2, size}));
  probe.launch_groups(1, size, [&](const Group& g) {
    const Int k = g.local();
    const std::tuple own(cast<uint32_t>(k * k), k << 33, cast<float>(k % 5));
    const auto exercise = [&](const auto& scope) {
      const auto& [first, second, third] = out;
      std::tie(first(0, k), second(0, k), third(0, k)) = scope.reduce(own, mix);
      std::tie(first(1, k), second(1, k), third(1, k)) = scope.scan(own, mix);
    };
    width > 0 ? exercise(g.tile(width)) : exercise(g);
  });
  const int64_t run = width > 0 ? width : size;
  const std::vector<Host> expected = tabulate(2 * size, [&](int64_t k) {
    const int64_t first = k % size / run * run;
    return tree(tabulate(k < size ? run : k % run + 1, [&](int64_t j) { return value(first + j); }), mix);
  });
  const auto expect = [&]<size_t K>(std::integral_constant<size_t, K>) {
    probe.expect("a member of the reduction and the scan", std::get<K>(out),
                 tabulate(2 * size, [&](int64_t k) { return std::get<K>(expected[static_cast<size_t>(k)]); }));
  };
  expect(detail::MemberNumber<0>());
  expect(detail::MemberNumber<1>());
  expect(detail::MemberNumber<2>());
}

/// Reductions whose combiners have a load, a branch and a loop.
void long_function(Probe& probe) {
  constexpr int size = 96;
  const Array<int32_t> keys = array(tabulate(size, [](int64_t k) { return static_cast<int32_t>(k * 37 % 95); }));
  const Array<int64_t> out = Probe::filled<int64_t>({2, size});
  probe.launch_groups(1, size, [&](const Group& g) {
    out(0, g.local()) = g.reduce(g.local(), [&](Int a, const Int& b) {
      if_(keys[b] > keys[a], [&] { a = b; });
      return a;
    });
    out(1, g.local()) = g.reduce(12 * (g.local() + 2), [](Int a, Int b) {
      while_([&] { return b != 0; }, [&] { std::swap(a %= b, b); });
      return a;
    });
  });
  probe.expect("the position of the largest key", out.at(0, 0), std::vector<int64_t>(size, 77));
  probe.expect("the greatest common divisor", out.at(0, 1), std::vector<int64_t>(size, 12));
}

/// Eight tiles each add a product to their own sums. Under Math::exact that must be the chain of `fma`s, whether or not
/// a matrix unit makes it, also for the ends of the range.
template <class T, int Columns>
void fragment_product(Probe& probe, Math math) {
  using Sum = detail::ProductSum<T>;
  constexpr int tiles = 8;
  constexpr int rows = 32;
  constexpr int depth = 64 / int{sizeof(T)};
  std::mt19937_64 random(1);
  const auto draw = [&]<class U>(U, int64_t count) {
    return tabulate(tiles * count, [&](int64_t k) {
      const bool is_wild = math == Math::exact && k / count % 2 == 1 && random() % 16 == 0;
      const U value = random_value<U>(random, is_wild ? 1 : 0);
      if constexpr (std::is_same_v<U, double> || std::is_same_v<U, float>) {
        // The products of one tile are subnormal.
        constexpr int low = std::numeric_limits<U>::min_exponent / 2 - 4;
        if (math == Math::exact && k / count == 2) return std::ldexp(value, count == rows * Columns ? 2 * low : low);
      }
      return value;
    });
  };
  const std::vector<T> a = draw(T{}, rows * depth);
  const std::vector<T> b = draw(T{}, depth * Columns);
  const std::vector<Sum> c = draw(Sum{}, rows * Columns);
  const Array<T> left = array(a, {tiles * rows, depth});
  const Array<T> right = array(b, {tiles * depth, Columns});
  const Array<Sum> sums = array(c, {tiles * rows, Columns});
  const UseMath scope(math);
  probe.launch_groups(tiles / 2, 64, [&](const Group& g) {
    const Tile tile = g.tile(32);
    const Int number = g.global() / 32;
    LeftFragment<T, rows, depth> x(tile);
    RightFragment<T, depth, Columns> y(tile);
    SumFragment<Sum, rows, Columns> sum(tile);
    x.load(left, number * rows, 0);
    y.load(right, number * depth, 0);
    sum.load(sums, number * rows, 0);
    sum.multiply_add(x, y);
    sum.store(sums, number * rows, 0);
  });

  const std::vector<Sum> got = sums.to_vector();
  std::vector<Sum> expected = c;
  for (size_t at = 0; at < c.size(); ++at) {
    double magnitude = std::abs(static_cast<double>(c[at]));
    for (size_t k = 0; k < depth; ++k) {
      const auto x = static_cast<Sum>(a[at / Columns * depth + k]);  // NOLINT(bugprone-signed-char-misuse)
      const auto y = static_cast<Sum>(
          b[(at / Columns / rows * depth + k) * Columns + at % Columns]);  // NOLINT(bugprone-signed-char-misuse)
      if constexpr (std::is_integral_v<Sum>) {
        expected[at] = static_cast<Sum>(int64_t{expected[at]} + int64_t{x} * y);
      } else {
        expected[at] = std::fma(x, y, expected[at]);
      }
      magnitude += std::abs(static_cast<double>(x * y));
    }
    const double error = std::abs(static_cast<double>(got[at]) - static_cast<double>(expected[at]));
    if (math == Math::fast && error <= fast_product_bound<T>(depth) * magnitude) expected[at] = got[at];
  }
  probe.expect("multiply_add", sums, expected);
}

template <class T, int Columns>
void add_fragment_products(Cases& cases) {
  Needs needs = needs_for<T>;
  needs.group_size = 64;
  const std::string name = "collectives/fragments/" + type_name<T>();
  cases.push_back({name, [](Probe& probe) { fragment_product<T, Columns>(probe, Math::exact); }, needs});
  if (!std::is_same_v<detail::ProductSum<T>, float>) return;
  cases.push_back({name + "/fast", [](Probe& probe) { fragment_product<T, Columns>(probe, Math::fast); }, needs});
  cases.back().has_digest = false;  // a matrix unit rounds in its own way
}

}  // namespace

void add_collectives(Cases& cases) {
  cases.push_back({"collectives/sum-of-64", sum_of_64, {.group_size = 64}});
  const auto add = [&](const std::string& name, int size, int width) {
    cases.push_back(
        {"collectives/" + name, [=](Probe& probe) { all_collectives(probe, size, width); }, {.group_size = size}});
  };
  for (const int size : {1, 2, 7, 32, 33, 96, 256, 1024}) add("group/" + std::to_string(size), size, 0);
  for (const int width : {1, 2, 16, 32}) add("tile/" + std::to_string(width), 3 * width, width);
  for_all_types([&]<class T>(T) {
    Needs needs = needs_for<T>;
    needs.group_size = 64;
    cases.push_back({"collectives/" + type_name<T>(), of_type<T>, needs});
  });
  cases.push_back({"collectives/tuples/group/7", [](Probe& probe) { of_tuples(probe, 7, 0); }, {.group_size = 7}});
  cases.push_back({"collectives/tuples/group/96", [](Probe& probe) { of_tuples(probe, 96, 0); }, {.group_size = 96}});
  cases.push_back({"collectives/tuples/tile/16", [](Probe& probe) { of_tuples(probe, 48, 16); }, {.group_size = 48}});
  cases.push_back({"collectives/long-function", long_function, {.group_size = 96}});
  add_fragment_products<half, 16>(cases);
  add_fragment_products<bfloat16, 24>(cases);
  add_fragment_products<float, 32>(cases);
  add_fragment_products<double, 32>(cases);
  add_fragment_products<int8_t, 8>(cases);
  add_fragment_products<uint8_t, 16>(cases);
}

}  // namespace isokern::conformance
