// The array library, beside its vendor's libraries on a GPU, and beside OpenMP loops and OpenBLAS on the CPU.
#include <algorithm>
#include <cmath>
#include <optional>

#include "bench/baselines/baseline.hpp"
#include "bench/workloads.hpp"

namespace isokern::bench {
namespace {

struct Algorithm {
  Arrays arrays;
  std::function<Expr<float>(const Arrays&)> run;  // an array, or a cast of one that only a check evaluates
  std::string native;                             // the algorithm's name for library_baseline
  int64_t count;
  /// Computes the right value of element `k` of the result, and the magnitude that its error is measured against.
  std::function<std::pair<double, double>(const Arrays&, int64_t k)> expected;
  double elements_moved;
  /// Whether the rival is a sum of all of `x`, which reads the same bytes but computes something else.
  bool rival_sums_all = false;
  double flops = 0;
  bool runs_alone = true;  // false if another workload measures the same, beside another baseline
};

/// Computes on the host the dot product, or with no `y` the sum of `x`, and the magnitude to measure its error against.
std::pair<double, double> host_dot(const Array<float>& x, const std::optional<Array<float>>& y = {}) {
  const std::vector<float> left = x.to_vector();
  const std::vector<float> right = y ? y->to_vector() : std::vector<float>();
  double sum = 0;
  double squares = 0;
  for (size_t k = 0; k < left.size(); ++k) {
    const double term = y ? double{left[k]} * right[k] : left[k];
    sum += term;
    squares += term * term;
  }
  return {sum, std::sqrt(squares) + std::abs(sum)};
}

Arrays inputs(const Shape& out, const Shape& x, const Shape& y, const Device& device) {
  return {empty<float>(out, device), noise(x, 1, device), noise(y, 2, device)};
}

Algorithm total(int rank, const Device& device, bool quick) {
  const int64_t count = large_count(device, quick);
  std::vector<int64_t> extents(static_cast<size_t>(rank), 4);
  extents[0] = count >> (2 * (rank - 1));
  return {inputs(1, extents, 1, device),
          [](const Arrays& a) { return sum(a.x); },
          "sum",
          count,
          [](const Arrays& a, int64_t) { return host_dot(a.x); },
          double(count)};
}

Algorithm dot_product(const Device& device, bool quick) {
  const int64_t count = large_count(device, quick);
  return {inputs(1, count, count, device),
          [](const Arrays& a) { return dot(a.x, a.y); },
          "dot",
          count,
          [](const Arrays& a, int64_t) { return host_dot(a.x, a.y); },
          2.0 * double(count)};
}

/// A sum along one axis. The rival `native` is either "sum", a sum of all elements, which bounds the speed that can be
/// reached, or the same sum as a plain loop.
Algorithm axis_sum(int axis, bool square, const std::string& native, const Device& device, bool quick) {
  const int64_t count = large_count(device, quick);
  const int64_t columns = square ? std::lround(std::sqrt(count)) : 4;
  const int64_t results = axis == 0 ? columns : count / columns;
  const bool rival_sums_all = native == "sum";
  return {.arrays = inputs(rival_sums_all ? 1 : results, {count / columns, columns}, 1, device),
          .run = [axis](const Arrays& a) { return sum(a.x, axis); },
          .native = native,
          .count = count,
          .expected = [axis](const Arrays& a, int64_t k) { return host_dot(a.x.at(1 - axis, k)); },
          .elements_moved = double(count + results),
          .rival_sums_all = rival_sums_all,
          .runs_alone = rival_sums_all};
}

Algorithm running_sum(const Device& device, bool quick) {
  const int64_t count = large_count(device, quick);
  return {inputs(count, count, 1, device),
          [](const Arrays& a) { return cumsum(a.x, 0); },
          "scan",
          count,
          [](const Arrays& a, int64_t k) { return host_dot(a.x.slice(0, 0, k + 1)); },
          2.0 * double(count)};
}

Algorithm sorted(const Device& device, bool quick) {
  const int64_t count = large_count(device, quick) / (device.info().kind == DeviceKind::gpu ? 4 : 64);
  const auto kth = [](const Arrays& a, int64_t k) {
    std::vector<float> all = a.x.to_vector();
    std::ranges::nth_element(all, all.begin() + k);
    return std::pair<double, double>(all[static_cast<size_t>(k)], 0);
  };
  return {inputs(count, count, 1, device),
          [](const Arrays& a) { return sort(a.x); },
          "sort",
          count,
          kth,
          2.0 * double(count)};
}

Algorithm product(const Device& device, bool quick) {
  const int64_t n = (device.info().kind == DeviceKind::gpu ? 4096 : 2048) / (quick ? 2 : 1);
  return {inputs({n, n}, {n, n}, {n, n}, device),
          [](const Arrays& a) { return matmul(a.x, a.y); },
          "matmul",
          n,
          [n](const Arrays& a, int64_t k) { return host_dot(a.x.at(0, k / n), a.y.at(1, k % n)); },
          3.0 * double(n * n),
          false,
          2.0 * double(n * n * n)};
}

/// `var`, or the position that `argmax` gives, of 2^26 values on a large GPU. The rival is their sum.
Algorithm statistic(bool is_variance, const Device& device, bool quick) {
  const int64_t count = large_count(device, quick) / 4;
  const auto expected = [=](const Arrays& a, int64_t) -> std::pair<double, double> {
    const auto n = static_cast<double>(count);
    if (is_variance) return {host_dot(a.x, a.x).first / n - std::pow(host_dot(a.x).first / n, 2), 0.01};
    const std::vector<float> all = a.x.to_vector();
    return {static_cast<float>(std::ranges::max_element(all) - all.begin()), 0};
  };
  return {.arrays = inputs(1, count, 1, device),
          .run = [=](const Arrays& a) { return is_variance ? Expr(var(a.x)) : cast<float>(argmax(a.x)); },
          .native = "sum",
          .count = count,
          .expected = expected,
          .elements_moved = double(count),
          .rival_sums_all = true};
}

/// A product that is bound by memory, or nearly. With 0 for `rows` or `columns`, that operand is a square of a quarter
/// of large_count. Otherwise each operand has a sixteenth of that.
Algorithm thin_product(int64_t rows, int64_t columns, const Device& device, bool quick) {
  const int64_t count = large_count(device, quick);
  const int64_t depth = rows * columns == 0 ? square_side(device, quick) / 2 : count / 16 / rows;
  if (rows == 0) rows = depth;
  if (columns == 0) columns = depth;
  return {inputs({rows, columns}, {rows, depth}, {depth, columns}, device),
          [](const Arrays& a) { return matmul(a.x, a.y); },
          "none",
          count,
          [=](const Arrays& a, int64_t k) { return host_dot(a.x.at(0, k / columns), a.y.at(1, k % columns)); },
          double(depth * (rows + columns) + rows * columns)};
}

Algorithm random_numbers(bool is_normal, const Device& device, bool quick) {
  const int64_t count = large_count(device, quick) / 4;
  const auto draw = [=](int64_t size, const Device& on) {
    return is_normal ? random::normal<float>(size, 1, on) : random::uniform<float>(size, 1, on);
  };
  const auto expected = [=](const Arrays&, int64_t k) {
    const auto number = [&](const Index&) {
      return is_normal ? random::normal_at<float>(1, k) : random::uniform_at<float>(1, k);
    };
    const UseDevice reference(isokern::device("reference"));
    return std::pair<double, double>(generate({}, number).eval().item(), 1e-4);
  };
  return {inputs(1, 1, 1, device),
          [=](const Arrays&) { return draw(count, device); },
          "none",
          count,
          expected,
          double(count)};
}

/// Checks the last element of the result, and one a third of the way in.
void check(const Array<float>& result, const Arrays& arrays, const decltype(Algorithm::expected)& expected) {
  for (int64_t k = result.size() - 1; k >= 0; k -= result.size() * 2 / 3 + 1) {
    const auto [value, scale] = expected(arrays, k);
    const double got = result.reshape(result.size()).at(0, k).item();
    require_near((got - value) / std::max(scale, 1e-6), 0, 1e-2);
  }
}

Match prepare_call(const std::function<Algorithm(const Device&, bool)>& make, const Device& device,
                   Baseline& /*baseline*/, bool quick) {
  const Algorithm algorithm = make(device, quick);
  const Arrays& a = algorithm.arrays;
  Match match{{"isokern", repeated([=] { static_cast<void>(algorithm.run(a)); }), a.out,
               [=] { check(algorithm.run(a), a, algorithm.expected); }},
              {},
              4 * algorithm.elements_moved,
              algorithm.runs_alone,
              algorithm.flops};
  const auto [name, submit] = library_baseline(device, algorithm.native, a.operands(algorithm.count));
  const auto expected =
      algorithm.rival_sums_all ? [](const Arrays& all, int64_t) { return host_dot(all.x); } : algorithm.expected;
  if (submit)
    match.rivals.push_back(
        {name + (algorithm.rival_sums_all ? ", sum of all" : ""), submit, a.out, [=] { check(a.out, a, expected); }});
  return match;
}

}  // namespace

void add_library(std::vector<Workload>& all) {
  const auto add = [&](const std::string& name, std::function<Algorithm(const Device&, bool)> make) {
    all.push_back({"arrays/" + name, std::bind_front(prepare_call, std::move(make))});
  };
  for (const int rank : {1, 2, 3, 6, 8}) add("sum/rank" + std::to_string(rank), std::bind_front(total, rank));
  add("dot", dot_product);
  for (const bool square : {true, false}) {
    for (const int axis : {0, 1}) {
      const std::string kind = square ? "square" : "narrow";
      const std::string name = "sum/" + kind + "/axis" + std::to_string(axis);
      add(name, std::bind_front(axis_sum, axis, square, "sum"));
      add(name + "/loop", std::bind_front(axis_sum, axis, square, kind + std::to_string(axis)));
    }
  }
  add("scan", running_sum);
  add("sort", sorted);
  add("matmul", product);
  add("matmul/vectors", std::bind_front(thin_product, 1, 1));
  add("matmul/long", std::bind_front(thin_product, 64, 64));
  add("matmul/matrix-vector", std::bind_front(thin_product, 0, 1));
  add("matmul/vector-matrix", std::bind_front(thin_product, 1, 0));
  add("uniform", std::bind_front(random_numbers, false));
  add("normal", std::bind_front(random_numbers, true));
  add("var", std::bind_front(statistic, true));
  add("argmax", std::bind_front(statistic, false));
}

}  // namespace isokern::bench
