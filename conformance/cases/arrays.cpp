// Cases for the array library. The host spells out each order of operations, so the bits are fixed whatever the tiling.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/trees.hpp"
#include "kernels/algorithms/tiled.hpp"

namespace isokern::conformance {
namespace {

/// Values of many magnitudes, so that the order of a sum changes its bits.
std::vector<float> rough(int64_t count) {
  return tabulate(count, [](int64_t k) {
    return std::ldexp(static_cast<float>(k * k * 7919 % 10007 - 5003) / 3, static_cast<int>(k % 9));
  });
}

/// Applies `of_line` to each line along the middle axis of an (outer, length, inner) array, and returns the results in
/// the same arrangement.
template <class T, class Function>
auto by_lines(const std::vector<T>& values, const Shape& shape, Function of_line) {
  decltype(of_line(values)) all;
  for (int64_t line = 0; line < shape[0] * shape[2]; ++line) {
    const auto at = [&](int64_t k, int64_t length) {
      return static_cast<size_t>((line / shape[2] * length + k) * shape[2] + line % shape[2]);
    };
    const auto results = of_line(tabulate(shape[1], [&](int64_t k) { return values[at(k, shape[1])]; }));
    all.resize(static_cast<size_t>(shape[0] * shape[2]) * results.size());
    for (int64_t k = 0; k < std::ssize(results); ++k) all[at(k, std::ssize(results))] = results[static_cast<size_t>(k)];
  }
  return all;
}

void elementwise(Probe& probe) {
  const Array<int32_t> a = array(tabulate(12, [](int64_t k) { return static_cast<int32_t>(k); }), {3, 4});
  const auto index = generate({4, 1}, [](const Index& i) { return cast<int32_t>(i[0]) * 100; });
  probe.expect<int32_t>("a view of an expression",
                        (a.transpose() * a.at(1, 1) + index).reshape(12).slice(0, 9, 2, -3).eval(), {303, 202, 101});
}

void reduction(Probe& probe, const Shape& shape) {
  const std::vector<float> values = rough(shape.size());
  const Array<float> x = array(values, shape);
  const std::vector<float> sums =
      by_lines(values, shape, [](const std::vector<float>& line) { return std::vector{summed(line)}; });
  probe.expect("sum", sum(x, 1), sums);
  const std::vector<float> in_pairs =
      by_lines(values, shape, [](const std::vector<float>& line) { return std::vector{tree(line, std::minus())}; });
  probe.expect("an operation that does not commute", reduce(x, 0, std::minus(), 1),
               tabulate(std::ssize(sums), [&](int64_t k) { return 0 - in_pairs[static_cast<size_t>(k)]; }));
  if (shape.size() < 10000) probe.expect("sum in another layout", sum(x.transpose().copy().transpose(), 1), sums);
}

void running(Probe& probe, const Shape& shape) {
  const std::vector<float> values = rough(shape.size());
  probe.expect("cumsum", cumsum(array(values, shape), 1),
               by_lines(values, shape, [](const std::vector<float>& line) { return scanned(line, true); }));
}

template <class T>
void sorting(Probe& probe, const Shape& shape) {
  const std::vector<T> values = tabulate(shape.size(), [](int64_t k) {
    return static_cast<T>((k * k % 251 - 125) * 0x0102030405060709 >> (64 - 8 * sizeof(T)));
  });
  const auto order = [](const std::vector<T>& line) {
    std::vector<int64_t> positions(line.size());
    std::iota(positions.begin(), positions.end(), 0);
    std::ranges::stable_sort(positions, {}, [&](int64_t k) { return line[static_cast<size_t>(k)]; });
    return positions;
  };
  probe.expect("argsort", argsort(array(values, shape), 1), by_lines(values, shape, order));
  probe.expect("sort", sort(array(values, shape), 1),
               by_lines(values, shape, [](std::vector<T> line) { return std::ranges::sort(line), line; }));
}

void product(Probe& probe, int64_t rows, int64_t depth, int64_t columns, std::optional<detail::Tiling> tiling = {}) {
  std::vector<float> a = rough(rows * depth);
  std::vector<float> b = rough(depth * columns + 1);
  b.erase(b.begin());
  const auto at = [](std::vector<float>& values, int64_t k) -> float& { return values[static_cast<size_t>(k)]; };
  // The first result underflows to -0, which a step of padding would turn into +0.
  for (int64_t k = 0; k < depth; ++k) at(a, k) = -(at(b, k * columns) = 0x1p-100F);
  const std::vector<float> expected = tabulate(rows * columns, [&](int64_t position) {
    float sum = 0;
    for (int64_t k = 0; k < depth; ++k)
      sum = std::fma(at(a, position / columns * depth + k), at(b, k * columns + position % columns), sum);
    return sum;
  });
  const Array<float> left = array(a, {rows, depth});
  const Array<float> right = array(b, {depth, columns});
  const auto times = [&](const Array<float>& x, const Array<float>& y) {
    if (!tiling) return matmul(x, y);
    const Location where = Location::here();
    return Array<float>(detail::multiply(detail::formula_in(x, where), detail::formula_in(y, where), where, tiling));
  };
  probe.expect("matmul", times(left, right), expected);
  probe.expect("matmul of transposed operands",
               times(left.transpose().copy().transpose(), right.transpose().copy().transpose()), expected);
}

/// Runs sum, cumsum and matmul with Tiling::general, which a bundle falls back to.
void general_tilings(Probe& probe) {
  constexpr auto general = detail::Tiling::general;
  const Location where = Location::here();
  const Sum plus;
  const auto add = detail::on_handles<float>(plus);

  const Shape two_passes{2, 1300, 5};
  const std::vector<float> terms = rough(two_passes.size());
  const Array<float> sums(detail::reduce_axes(detail::formula_in(array(terms, two_passes), where),
                                              {"sum", two_passes, 1, KeepDims::no, where}, {add, ir::Op::add},
                                              general));
  probe.expect("sum", sums,
               by_lines(terms, two_passes, [](const std::vector<float>& line) { return std::vector{summed(line)}; }));

  const Shape two_levels{2, 300, 5};
  const std::vector<float> values = rough(two_levels.size());
  const Array<float> totals(detail::scan_axis("cumsum", detail::formula_in(array(values, two_levels), where), 1,
                                              {add, ir::Op::add}, where, general));
  probe.expect("cumsum", totals,
               by_lines(values, two_levels, [](const std::vector<float>& line) { return scanned(line, true); }));

  product(probe, 33, 35, 5, general);
}

std::string name_of(const Shape& shape) {
  return std::to_string(shape[0]) + 'x' + std::to_string(shape[1]) + 'x' + std::to_string(shape[2]);
}

}  // namespace

void add_arrays(Cases& cases) {
  cases.push_back({"arrays/elementwise", elementwise});
  cases.push_back({"arrays/general-tilings", general_tilings, {.exact = true}});
  const auto add = [&](const std::string& name, void (*body)(Probe&, const Shape&), std::initializer_list<Shape> shapes,
                       bool exact) {
    for (const Shape& shape : shapes)
      cases.push_back(
          {"arrays/" + name + '/' + name_of(shape), [=](Probe& probe) { body(probe, shape); }, {.exact = exact}});
  };
  add("sum", reduction,
      {{1, 1, 1}, {300, 3, 1}, {3, 1025, 2}, {2, 70, 67}, {1, 65536, 1}, {1, 17001, 4}, {1, 260, 256}}, true);
  add("scan", running, {{1, 2, 1}, {20, 17, 1}, {2, 300, 3}, {1, 35, 70}, {1, 4097, 1}, {1, 65536, 1}, {1, 70001, 1}},
      true);
  add("sort/i64", sorting<int64_t>, {{2, 100, 2}, {1, 513, 1}}, false);
  add("sort/i16", sorting<int16_t>, {{1, 4000, 2}}, false);
  add(
      "matmul", [](Probe& probe, const Shape& shape) { product(probe, shape[0], shape[1], shape[2]); },
      {{1, 1, 1}, {5, 19, 17}, {64, 16, 64}, {49, 21, 68}, {70, 53, 50}}, true);
}

}  // namespace isokern::conformance
