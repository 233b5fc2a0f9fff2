// Cases for the array library. The host spells out each order of operations, so the bits are fixed whatever the tiling.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/fast_bounds.hpp"
#include "conformance/cases/trees.hpp"
#include "conformance/cases/values.hpp"
#include "kernels/algorithms/reduce.hpp"
#include "kernels/algorithms/scan.hpp"
#include "kernels/products/tiled.hpp"

namespace isokern::conformance {
namespace {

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

std::vector<float> running_sums(const std::vector<float>& values, const Shape& shape) {
  return by_lines(values, shape, [](const std::vector<float>& line) { return scanned(line, std::plus()); });
}

void running(Probe& probe, const Shape& shape) {
  const std::vector<float> values = rough(shape.size());
  probe.expect("cumsum", cumsum(array(values, shape), 1), running_sums(values, shape));
}

Array<float> cumsum_by(detail::ScanMethod method, const Array<float>& x) {
  const Location where = Location::here();
  const auto add = detail::Combiner::of(ir::Type::f32, ir::Op::add);
  return Array<float>(detail::scan_members(detail::formula_in(x, where), add, {"cumsum", 1, where}, method)[0]);
}

/// Scans with each kernel that the device can run. An OpenCL driver need not let groups wait for others.
void every_kernel(Probe& probe, const Shape& shape) {
  using enum detail::ScanKernel;
  const std::vector<float> values = rough(shape.size());
  for (const detail::ScanKernel kernel :
       {serial, running, groups, device().info().backend == "opencl" ? groups : look_back})
    probe.expect("cumsum", cumsum_by({.kernel = kernel}, array(values, shape)), running_sums(values, shape));
}

/// Reduces and scans pairs with a combiner that neither commutes nor associates, and that mixes the members.
void of_pairs(Probe& probe, const Shape& shape) {
  using Pair = std::pair<uint32_t, int64_t>;
  const auto mix = [](const auto& a, const auto& b) {
    return std::pair(a.first * 3U + (b.first ^ (a.first >> 5U)), a.second - b.second + (b.first & 7U));
  };
  const std::vector<Pair> values = tabulate(shape.size(), [](int64_t k) { return Pair(k * k + 1, k % 1000); });
  const auto member = [](const std::vector<Pair>& pairs, auto which) {
    return tabulate(std::ssize(pairs), [&](int64_t k) { return pairs[static_cast<size_t>(k)].*which; });
  };
  const auto expect = [&](const char* label, const auto& got, const auto& of_line) {
    const std::vector<Pair> expected = by_lines(values, shape, of_line);
    probe.expect(label, got.first, member(expected, &Pair::first));
    probe.expect(label, got.second, member(expected, &Pair::second));
  };
  const std::pair x(array(member(values, &Pair::first), shape), array(member(values, &Pair::second), shape));
  const Pair initial(7, -1);
  expect("reduce", reduce(x, initial, mix, 1),
         [&](const std::vector<Pair>& line) { return std::vector{mix(initial, tree(line, mix))}; });
  expect("exclusive_scan", exclusive_scan(x, initial, mix, 1), [&](std::vector<Pair> line) {
    line[0] = mix(initial, line[0]);
    line = scanned(line, mix);
    line.pop_back();
    line.insert(line.begin(), initial);
    return line;
  });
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

template <class T = float>
void product(Probe& probe, int64_t rows, int64_t depth, int64_t columns, std::optional<detail::Tiling> tiling = {}) {
  const std::vector<float> noise = rough(std::max(rows, columns) * depth + 1);
  const T third = sizeof(T) == 8 ? T{1} / 3 : 1;  // so that a double has all its digits
  std::vector<T> a = tabulate(rows * depth, [&](int64_t k) { return noise[static_cast<size_t>(k)] * third; });
  std::vector<T> b = tabulate(depth * columns, [&](int64_t k) { return noise[static_cast<size_t>(k) + 1] * third; });
  const auto at = [](std::vector<T>& values, int64_t k) -> T& { return values[static_cast<size_t>(k)]; };
  // The first result underflows to -0, which a step of padding would turn into +0.
  for (int64_t k = 0; k < depth && rows * columns > 1; ++k)
    at(a, k) = -(at(b, k * columns) = std::numeric_limits<T>::min());
  const std::vector<T> expected = tabulate(rows * columns, [&](int64_t position) {
    const auto factors = [&](int64_t k) {
      return std::pair(at(a, position / columns * depth + k), at(b, k * columns + position % columns));
    };
    return chained<T>(
        depth, [](int64_t k) { return k / 1024; }, factors);
  });
  const Array<T> left = array(a, {rows, depth});
  const Array<T> right = array(b, {depth, columns});
  const auto times = [&](const Array<T>& x, const Array<T>& y) {
    if (!tiling) return matmul(x, y);
    const Location where = Location::here();
    return Array<T>(detail::multiply(detail::formula_in(x, where), detail::formula_in(y, where), where, tiling));
  };
  probe.expect("matmul", times(left, right), expected);
  probe.expect("matmul of transposed operands",
               times(left.transpose().copy().transpose(), right.transpose().copy().transpose()), expected);
}

/// 8-bit integers wrap, and so do the wider sums of a matrix unit.
void byte_product(Probe& probe, const Shape& shape) {
  const int64_t rows = shape[0];
  const int64_t depth = shape[1];
  const int64_t columns = shape[2];
  const auto a = [](int64_t k) { return static_cast<int8_t>(k * k % 251); };
  const auto b = [](int64_t k) { return static_cast<int8_t>(k * k % 241); };
  const auto element = [&](int64_t at) {
    int64_t sum = 0;
    for (int64_t k = 0; k < depth; ++k) sum += int64_t{a(at / columns * depth + k)} * b(k * columns + at % columns);
    return static_cast<int8_t>(sum);
  };
  probe.expect(
      "matmul",
      matmul(array(tabulate(rows * depth, a), {rows, depth}), array(tabulate(depth * columns, b), {depth, columns})),
      tabulate(rows * columns, element));
}

/// Requires that a product under Math::fast is within its bound of the exact one. `multiply` takes two arrays.
template <class T, class Multiply>
void fast_product(Probe& probe, const Shape& left, const Shape& right, int64_t terms, const Multiply& multiply) {
  const std::array operands{wave_array<T>(left, 0.7), wave_array<T>(right, 1.3)};
  const Array<float> exact = multiply(cast<float>(operands[0]).eval(), cast<float>(operands[1]).eval());
  const Array<float> size = multiply(abs(cast<float>(operands[0])).eval(), abs(cast<float>(operands[1])).eval());
  const Array<float> bound = size * static_cast<float>(fast_product_bound<T>(terms)) +
                             abs(exact) * (std::is_same_v<T, float> ? 0.0F : 0x1p-11F) + 0x1p-24F;
  probe.record("the exact product", exact);
  const UseMath fast(Math::fast);
  probe.require(all(abs(cast<float>(multiply(operands[0], operands[1])) - exact) <= bound).item(),
                "the product is outside its bound");
}

template <class T>
void fast_products(Probe& probe) {
  fast_product<T>(probe, {2, 40, 104}, {104, 72}, 104, [](const auto& a, const auto& b) { return matmul(a, b); });
  fast_product<T>(probe, {2, 26, 7, 9}, {34, 13, 3, 3}, 117, [](const auto& x, const auto& filters) {
    return nn::conv2d(x, filters, {}, {.stride = {2, 1}, .padding = 1, .groups = 2});
  });
}

/// Runs sum, cumsum and matmul with Tiling::general, which a bundle falls back to.
void general_tilings(Probe& probe) {
  constexpr auto general = detail::Tiling::general;
  const Location where = Location::here();
  const detail::Reducer add{detail::Combiner::of(ir::Type::f32, ir::Op::add)};

  const Shape two_passes{2, 1300, 5};
  const std::vector<float> terms = rough(two_passes.size());
  const Array<float> sums(detail::reduce_members(detail::formula_in(array(terms, two_passes), where),
                                                 {"sum", two_passes, 1, KeepDims::no, where}, add, general)[0]);
  probe.expect("sum", sums,
               by_lines(terms, two_passes, [](const std::vector<float>& line) { return std::vector{summed(line)}; }));

  const Shape four_levels{2, 4500, 2};
  const std::vector<float> values = rough(four_levels.size());
  probe.expect("cumsum", cumsum_by({general}, array(values, four_levels)), running_sums(values, four_levels));

  product(probe, 33, 35, 5, general);
  product(probe, 2, 3075, 2, general);
}

}  // namespace

void add_arrays(Cases& cases) {
  cases.push_back({"arrays/elementwise", elementwise});
  add_statistics(cases);
  cases.push_back({"arrays/general-tilings", general_tilings, {.exact = true}});
  const auto add = [&](const std::string& name, void (*body)(Probe&, const Shape&), std::initializer_list<Shape> shapes,
                       bool exact) {
    for (const Shape& shape : shapes)
      cases.push_back(
          {"arrays/" + name + '/' + name_of(shape), [=](Probe& probe) { body(probe, shape); }, {.exact = exact}});
  };
  add("sum", reduction,
      {{1, 1, 1},
       {300, 3, 1},
       {3, 1025, 2},
       {2, 70, 67},
       {1, 65536, 1},
       {1, 17001, 4},
       {1, 260, 256},
       {1, 3001, 1},
       {1, 75001, 1},
       {3, 9000, 1},
       {20, 131, 1},
       {1, 19, 20100}},
      true);
  add("scan", running, {{1, 2, 1}, {20, 17, 1}, {2, 300, 3}, {1, 35, 70}, {1, 4097, 1}, {1, 65536, 1}, {1, 70001, 1}},
      true);
  add("scan/every-kernel", every_kernel, {{1, 80001, 1}, {2, 4400, 5}, {2, 600, 9}}, true);
  add("pairs", of_pairs, {{2, 4099, 1}}, false);
  add("sort/i64", sorting<int64_t>, {{2, 100, 2}, {1, 513, 1}, {2, 4500, 1}}, false);
  add("sort/i16", sorting<int16_t>, {{1, 4000, 2}, {1, 9001, 1}}, false);
  add(
      "matmul", [](Probe& probe, const Shape& shape) { product(probe, shape[0], shape[1], shape[2]); },
      {{1, 1, 1},
       {5, 19, 17},
       {64, 16, 64},
       {49, 21, 68},
       {70, 53, 50},
       {3, 5125, 2},
       {48, 1040, 48},
       {1, 35001, 1},
       {35, 2100, 1},
       {1, 1024, 32},
       {300, 7, 5},
       {7, 40, 300}},
      true);
  for (const Shape& shape : {Shape{40, 37, 50}, Shape{24, 1042, 16}}) {
    cases.push_back({"arrays/matmul/f64/" + name_of(shape),
                     [=](Probe& probe) { product<double>(probe, shape[0], shape[1], shape[2]); }, needs_for<double>});
  }
  add("matmul/i8", byte_product, {{48, 208, 64}, {35, 201, 41}}, false);
  cases.push_back({"arrays/matmul/f16/fast", fast_products<half>, {.exact = true}});
  cases.push_back({"arrays/matmul/f32/fast", fast_products<float>, {.exact = true}});
}

}  // namespace isokern::conformance
