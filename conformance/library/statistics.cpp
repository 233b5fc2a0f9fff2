// Cases for mean, var, stddev, norm, prod, argmin and argmax. The host spells out each order of operations, without the
// scaling by powers of two, which changes no bit of values that are well within range.
#include "kernels/algorithms/statistics.hpp"

#include <algorithm>
#include <cmath>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/trees.hpp"

namespace isokern::conformance {
namespace {

using Line = std::vector<float>;

/// The step of mean and var: 16, or the least power of two of which 16 cover the line.
size_t step_for(const Line& line) { return std::min<size_t>(std::bit_ceil((line.size() + 15) / 16), 16); }

struct TwoFloats {
  float high;
  float low = 0;

  friend TwoFloats operator+(TwoFloats a, TwoFloats b) {
    const float sum = a.high + b.high;
    const float from_b = sum - a.high;
    return {sum, (a.high - (sum - from_b)) + (b.high - from_b) + (a.low + b.low)};
  }
};

float mean_of(const Line& line) {
  const TwoFloats all = folded_tree(tabulate(std::ssize(line), [&](int64_t k) { return TwoFloats{line[size_t(k)]}; }),
                                    std::plus(), step_for(line));
  const TwoFloats sum = TwoFloats{all.high} + TwoFloats{all.low};
  const auto count = static_cast<float>(line.size());
  const float quotient = sum.high / count;
  return quotient + (std::fma(-quotient, count, sum.high) + sum.low) / count;
}

struct Spread {
  float count;
  float high;  // with `low`, the mean
  float low;
  float squares;

  /// Two passes over the differences from the first value.
  static Spread of(Line values) {
    const auto count = static_cast<float>(values.size());
    const float first = values[0];
    for (float& value : values) value -= first;
    const float mean = tree(values, std::plus()) / count;
    for (float& value : values) value = (value - mean) * (value - mean);
    return {count, first, mean, tree(values, std::plus())};
  }

  friend Spread operator+(const Spread& a, const Spread& b) {
    const float share = b.count / (a.count + b.count);
    const float delta = (b.high - a.high) + (b.low - a.low);
    const float step = std::fma(delta, share, a.low);
    const float mean = a.high + step;
    return {a.count + b.count, mean, step - (mean - a.high),
            std::fma(delta * delta, a.count * share, a.squares + b.squares)};
  }
};

float squared_deviations(const Line& line) {
  const std::vector<Line> folds = folds_of(line, step_for(line));
  return tree(tabulate(std::ssize(folds), [&](int64_t k) { return Spread::of(folds[size_t(k)]); }), std::plus())
      .squares;
}

void in_order(Probe& probe, const Shape& shape, std::optional<detail::Tiling> tiling) {
  using detail::Statistic;
  Line values = rough(shape.size());
  for (float& value : values) value = 1 + value / 0x1p26F;  // their product stays in range
  const Location where = Location::here();
  const detail::FormulaPtr x = detail::formula_in(array(values, shape), where);
  const auto expect = [&](const char* name, Statistic statistic, double ddof, const auto& of_line) {
    using T = decltype(of_line(values));
    probe.expect(name,
                 Array<T>(detail::statistic_of(statistic, x, {name, shape, 1, KeepDims::no, where}, ddof, tiling)),
                 by_lines(values, shape, [&](const Line& line) { return std::vector{of_line(line)}; }));
  };
  const auto count = static_cast<float>(shape[1]);
  expect("mean", Statistic::mean, 0, mean_of);
  expect("var", Statistic::var, 0, [&](const Line& line) { return squared_deviations(line) / count; });
  expect("stddev", Statistic::stddev, 1,
         [&](const Line& line) { return std::sqrt(squared_deviations(line) / (count - 1)); });
  expect("norm", Statistic::norm, 0, [](Line line) {
    for (float& value : line) value *= value;
    return std::sqrt(summed(line));
  });
  expect("prod", Statistic::prod, 0, [](const Line& line) { return folded_tree(line, std::multiplies()); });
  expect("argmax", Statistic::argmax, 0,
         [](const Line& line) -> int64_t { return std::ranges::max_element(line) - line.begin(); });
}

void ends_of_the_range(Probe& probe) {
  const Array<float> x = array<float>({0x3p125F, 0x4p125F, 0x3p-149F, 0x4p-149F}, {2, 2});
  probe.expect<float>("norm", norm(x, 1), {0x5p125F, 0x5p-149F});
  probe.expect<float>("stddev", stddev(x * array<float>({1, -0.75F}), 1), {0x3p125F, 0x3p-149F});
  probe.expect<float>("the gradient of prod", grad([](const auto& v) { return sum(prod(v, 1)); }, x),
                      {0x4p125F, 0x3p125F, 0x4p-149F, 0x3p-149F});
}

/// softmax and layer_norm have the bits of the calls that define them, however many launches they take.
void normalized_rows(Probe& probe, const Shape& shape) {
  const Array<float> x = array(rough(shape.size()), shape) * 0x1p-16F;
  const Array<float> gain = array(rough(shape[1]));
  const Array<float> weights = exp(x - amax(x, 1, keepdims));
  probe.expect("softmax", softmax(x), (weights * (1 / sum(weights, 1, keepdims))).eval().to_vector(), "its definition");
  const auto count = static_cast<float>(shape[1]);
  const Array<float> d = x - sum(x, 1, keepdims) / count;
  const Array<float> scaled = d * rsqrt(sum(d * d, 1, keepdims) / count + 0.25F) * gain + gain.flip(0);
  probe.expect("layer_norm", nn::layer_norm(x, gain, gain.flip(0), 0.25), scaled.to_vector(), "its definition");
  probe.record("the definition of softmax's weights", weights);
}

}  // namespace

void add_statistics(Cases& cases) {
  const auto add = [&](const std::string& name, const Shape& shape, std::optional<detail::Tiling> tiling) {
    cases.push_back({"arrays/statistics/" + name + name_of(shape),
                     [=](Probe& probe) { in_order(probe, shape, tiling); },
                     {.exact = true}});
  };
  add("", {30, 7, 1}, {});
  add("", {1, 66001, 1}, {});
  add("", {3, 50, 2}, {});
  add("", {17, 23, 1}, {});
  add("", {6, 131, 3}, {});
  add("", {1, 5, 5300}, {});
  add("general/", {2, 27, 5}, detail::Tiling::general);
  add("general/", {2, 1300, 5}, detail::Tiling::general);
  for (const Shape& shape : {Shape{3, 5}, Shape{9, 70}, Shape{2, 1333}})
    cases.push_back({"arrays/rows/" + std::to_string(shape[1]),
                     [=](Probe& probe) { normalized_rows(probe, shape); },
                     {.exact = true}});
  cases.push_back({"arrays/statistics/range", ends_of_the_range, {.exact = true}});
}

}  // namespace isokern::conformance
