// What the sweep's algorithms should give, by their definitions, in double on the host. None of it shares code with
// the library.
#include <algorithm>
#include <map>
#include <numeric>

#include "bench/sweep/job.hpp"

namespace isokern::bench::sweep {
namespace {

using Number = std::complex<double>;
using Lines = std::vector<Line>;

/// A sum, and that of its terms' magnitudes. Its own error is far below a double's.
struct Total {
  std::complex<long double> sum;
  std::complex<long double> excess;  // by Kahan's method: the errors of many equal terms would add up
  double magnitude = 0;

  void add(const Number& term) {
    const std::complex<long double> step = std::complex<long double>(term) - excess;
    const std::complex<long double> next = sum + step;
    excess = (next - sum) - step;
    sum = next;
    magnitude += std::abs(term.real()) + std::abs(term.imag());
  }
  [[nodiscard]] Number value() const { return Number(sum); }
};

template <class Term>
Total total_of(size_t count, const Term& term) {
  Total total;
  for (size_t k = 0; k < count; ++k) total.add(term(k));
  return total;
}

double count_of(const Line& x) { return static_cast<double>(x.size()); }
Number mean_of(const Line& x) {
  return total_of(x.size(), [&](size_t k) { return x[k]; }).value() / count_of(x);
}
double squares_about(const Line& x, const Number& centre) {
  return total_of(x.size(), [&](size_t k) { return std::norm(x[k] - centre); }).value().real();
}
bool is_less(const Number& a, const Number& b) { return a.real() < b.real(); }
/// The library's order, in which -0 comes before +0.
bool sorts_before(const Number& a, const Number& b) {
  return a == b ? std::signbit(a.real()) && !std::signbit(b.real()) : is_less(a, b);
}

/// `error` is the share of a sum's magnitude by which it may be off.
Expected reduced(const std::string& function, const Lines& in, double error) {
  const Line& x = in[0];
  const auto near = [&](const Number& value, double scale) { return Expected{{value}, error * scale}; };
  const auto is_set = [](const Number& value) { return value != 0.0; };
  if (function == "any") return {{std::ranges::any_of(x, is_set) ? 1.0 : 0.0}};
  if (function == "all") return {{std::ranges::all_of(x, is_set) ? 1.0 : 0.0}};
  if (function.ends_with("min") || function.ends_with("max")) {
    const auto found = function.ends_with("min") ? std::ranges::min_element(x, sorts_before)
                                                 : std::ranges::max_element(x, sorts_before);
    return {{function.starts_with("arg") ? static_cast<double>(found - x.begin()) : *found}};
  }
  if (function == "prod") {
    const Number product = std::accumulate(x.begin(), x.end(), Number(1), std::multiplies());
    return near(product, std::abs(product) * count_of(x) / 64);
  }
  if (function == "sum" || function == "mean" || function == "dot") {
    const Total total = total_of(x.size(), [&](size_t k) { return function == "dot" ? x[k] * in[1][k] : x[k]; });
    const double divisor = function == "mean" ? count_of(x) : 1;
    return near(total.value() / divisor, total.magnitude / divisor);
  }
  const double squares = function == "norm" ? squares_about(x, 0) : squares_about(x, mean_of(x)) / count_of(x);
  const double value = function == "var" ? squares : std::sqrt(squares);
  return near(value, value + error);
}

Expected along_line(const std::string& function, const Lines& in, double error) {
  Line x = in[0];
  if (function == "take") {
    Line taken;
    for (const Number& index : in[1]) taken.push_back(x[static_cast<size_t>(index.real())]);
    return {taken};
  }
  if (function == "concatenate") x.insert(x.end(), in[1].begin(), in[1].end());
  if (function == "sort") std::ranges::sort(x, is_less);
  if (function == "cummax")
    std::partial_sum(x.begin(), x.end(), x.begin(), [](auto a, auto b) { return std::max(a, b, is_less); });
  if (function == "argsort") {
    for (size_t k = 0; k < x.size(); ++k) x[k].imag(static_cast<double>(k));
    std::ranges::stable_sort(x, [](const Number& a, const Number& b) { return sorts_before(a.real(), b.real()); });
    for (Number& value : x) value = value.imag();
  }
  if (function != "cumsum") return {x};
  Total total;
  for (Number& value : x) {
    total.add(value);
    value = total.value();
  }
  return {x, error * total.magnitude};
}

/// `error` is that of a few roundings to the type of the values.
Expected chained(const std::string& function, const Lines& in, double error) {
  Line x = in[0];
  if (function.starts_with("layer_norm")) {
    const Number mean = mean_of(x);
    const double scale = 1 / std::sqrt(squares_about(x, mean) / count_of(x) + 1e-5);
    for (size_t k = 0; k < x.size(); ++k) x[k] = (x[k] - mean) * scale * in[1][k] + in[2][k];
    return {x, error * (1 + scale)};
  }
  if (function.starts_with("softmax"))
    std::ranges::transform(x, x.begin(), [](const Number& value) { return std::exp(value); });
  const Number divisor = function.starts_with("softmax") ? mean_of(x) * count_of(x) : std::sqrt(squares_about(x, 0));
  for (Number& value : x) value /= divisor;
  constexpr double least_half = 0x1p-24;
  const double largest =
      std::abs(*std::ranges::max_element(x, {}, [](const Number& value) { return std::abs(value); }));
  return {x, error * (largest + (error > 0x1p-10 ? least_half / error : 0))};
}

Expected multiplied(const Call& call, const Lines& in, double error) {
  const Total total = total_of(in[0].size(), [&](size_t k) { return in[0][k] * in[1][k]; });
  Number value = total.value();
  if (call.function == "dense") value = std::max(value + in[2][0], Number(), is_less);
  with_type(call.type, [&]<class T>(T) {
    if constexpr (detail::Integer<T>) value = static_cast<double>(static_cast<T>(static_cast<int64_t>(value.real())));
  });
  return {{value}, error * (total.magnitude + (call.function == "dense" ? 1 : 0))};
}

/// One output channel of one image, from the channels that it reads.
Expected convolved(const Call& call, const Lines& in, double error) {
  const int64_t side = call.operands[0].shape[3];
  const int64_t taps = call.operands[1].shape[3];
  Expected expected;
  for (int64_t top = -(taps / 2); top + taps / 2 < side; top += call.stride) {
    for (int64_t left = -(taps / 2); left + taps / 2 < side; left += call.stride) {
      const Total total = total_of(in[1].size(), [&](size_t tap) {
        const auto k = static_cast<int64_t>(tap);
        const int64_t y = top + k / taps % taps, x = left + k % taps;
        const bool is_inside = y >= 0 && y < side && x >= 0 && x < side;
        return is_inside
                   ? in[0][static_cast<size_t>((k / taps / taps * side + y) * side + x)].real() * in[1][tap].real()
                   : 0;
      });
      expected.values.push_back(std::max(total.value() + in[2][0], Number(), is_less));
      expected.tolerance = std::max(expected.tolerance, error * (total.magnitude + 1));
    }
  }
  return expected;
}

}  // namespace

void add_host_check(const Call& call, Job& job) {
  // Sums of 16-bit floats are made in float, and the statistics of integers in double.
  const double epsilon = epsilon_of(call.type);
  const double error = call.fast ? 0x1p-10 : 64 * std::clamp(epsilon, 0x1p-52, 0x1p-23);
  const std::string function = call.function;
  const auto by = [&](auto check, double allowed) {
    job.expect = [=](const Lines& in, int64_t /*position*/) { return check(function, in, allowed); };
  };
  const auto by_call = [&](auto check) {
    job.expect = [=](const Lines& in, int64_t /*position*/) { return check(call, in, error); };
  };
  const auto size_of = [&](size_t k) { return static_cast<double>(Shape(call.operands[k].shape).size()); };
  const Extents& first = call.operands[0].shape;

  if (call.family == "matmul") {
    by_call(multiplied);
    job.follows = {{0, -1}, {-1, 1}};
    if (first.size() == 3) job.follows = {{0, 1, -1}, {0, -1, 2}};
    job.flops = (call.type[0] == 'c' ? 8 : 2) * size_of(0) * static_cast<double>(call.operands[1].shape.back());
  } else if (call.family == "dense") {
    by_call(multiplied);
    job.follows = {{0, -1}, {1, -1}, {1}};
    job.flops = 2 * size_of(0) * size_of(2);
  } else if (call.family == "conv2d") {
    by_call(convolved);
    job.whole = {2, 3};
    job.follows = {{0, call.groups > 1 ? 1 : -1, -1, -1}, {1, -1, -1, -1}, {1}};
    job.flops = 2 * size_of(0) / static_cast<double>(first[1]) * size_of(1) / call.stride / call.stride;
  } else if (call.family == "reduce") {
    by(reduced, error);
  } else if (!call.axes.empty()) {
    call.family == "chain" ? by(chained, std::max(error, 4 * epsilon)) : by(along_line, error);
  }
  if (function == "take") {
    job.follows = {std::vector<int>(first.size()), {-1}};
    std::iota(job.follows[0].begin(), job.follows[0].end(), 0);
  }
}

}  // namespace isokern::bench::sweep
