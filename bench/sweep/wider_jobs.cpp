// The sweep's calls of selection, rearrangement, Fourier transforms and sparse products, each with its definition on
// the host.
#include <algorithm>
#include <map>
#include <numbers>
#include <numeric>

#include "bench/sweep/job.hpp"

namespace isokern::bench::sweep {
namespace {
namespace wider {

using Lines = std::vector<Line>;
constexpr int64_t bins = 100;  // of a histogram from -1 to 1; draw.cpp gives bincount as many values

int64_t kept_by_top_k(int64_t length) { return std::min<int64_t>(10, (length + 1) / 2); }

template <class T>
Run selection(const Call& call) {
  const int axis = call.axes.empty() ? 0 : call.axes[0];
  ISOKERN_CALL("compress", compress(x > T{}, x))
  ISOKERN_CALL("flatnonzero", flatnonzero(x > T{}))
  ISOKERN_CALL("unique", unique(x))
  ISOKERN_CALL("searchsorted", searchsorted(sort(y(1)), x))
  ISOKERN_CALL("top_k", top_k(x, kept_by_top_k(x.shape()[axis]), axis).values)
  ISOKERN_CALL("sort_by_key", sort_by_key(x, y(1), axis).values)
  ISOKERN_CALL("take_along_axis", take_along_axis(x, get<Array<int64_t>>(in[1]), axis))
  if constexpr (detail::Integer<T>) ISOKERN_CALL("bincount", bincount(x, bins))
  if constexpr (std::is_floating_point_v<T>) {
    ISOKERN_CALL("histogram", histogram(x, Bins{bins, -1, 1}).counts)
    ISOKERN_CALL("segment_sum", segment_reduce(x, get<Array<int64_t>>(in[1])))
  }
  return {};
}

template <class T>
Run rearrangement(const Call& call) {
  const int axis = call.axes.empty() ? 0 : call.axes[0];
  const auto along = [=]<class U>(const Array<T>& x, U own, U other) {
    std::vector<U> each(size_t(x.rank()), other);
    each[size_t(axis)] = own;
    return each;
  };
  using Widths = std::pair<int64_t, int64_t>;
  ISOKERN_CALL("roll", roll(x, 3, axis).eval())
  ISOKERN_CALL("tile", tile(x, along(x, 2, 1)).eval())
  ISOKERN_CALL("repeat", repeat(x, 2, axis).eval())
  ISOKERN_CALL("pad", pad(x, along(x, Widths{1, 2}, Widths{})).eval())
  ISOKERN_CALL("flip", flip(x, axis).copy())
  ISOKERN_CALL("tril", tril(x).eval())
  if constexpr (detail::Algebraic<T>) ISOKERN_CALL("diff", diff(x, 1, axis).eval())
  return {};
}

template <class T>
Run numerical(const Call& call) {
  const int axis = call.axes.empty() ? 0 : call.axes[0];
  if constexpr (detail::Real<T>) {
    ISOKERN_CALL("log_softmax", log_softmax(x, axis))
    ISOKERN_CALL("logsumexp", logsumexp(x, axis, keepdims))
  }
  if constexpr (detail::Complex<T>) {
    ISOKERN_CALL("fft", fft::fft(x, {.axis = axis}))
    ISOKERN_CALL("ifft", fft::ifft(x, {.axis = axis}))
    ISOKERN_CALL("irfft", fft::irfft(x, {.axis = axis}))
  }
  if constexpr (std::is_floating_point_v<T>) {
    ISOKERN_CALL("rfft", fft::rfft(x, {.axis = axis}))
    // The matrix is made at the first call, which is not timed. Each row of the first operand is one of its rows.
    const auto matrix = std::make_shared<std::optional<sparse::Csr<T>>>();
    const auto made = [=](const Array<T>& x, const Array<int32_t>& columns) -> const sparse::Csr<T>& {
      const int64_t rows = x.shape()[0];
      if (!*matrix) {
        *matrix = sparse::from_csr(arange<int64_t>(0, x.size() + 1, x.shape()[1], x.device()), columns.reshape(-1),
                                   x.reshape(-1), {rows, rows});
      }
      return matrix->value();
    };
    ISOKERN_CALL("sparse", matmul(made(x, get<Array<int32_t>>(in[1])), y(2)))
  }
  return {};
}

std::vector<double> reals_of(const Line& line) {
  std::vector<double> reals(line.size());
  std::ranges::transform(line, reals.begin(), [](const std::complex<double>& z) { return z.real(); });
  return reals;
}

Expected selected(const Call& call, const Lines& in, int64_t position) {
  const std::string& function = call.function;
  std::vector<double> x = reals_of(in[0]);
  const std::vector<double> y = in.size() > 1 ? reals_of(in[1]) : std::vector<double>();
  std::vector<double> result;
  for (size_t k = 0; k < x.size() && (function == "compress" || function == "flatnonzero"); ++k) {
    if (x[k] > 0) result.push_back(function == "compress" ? x[k] : double(k));
  }
  if (function == "unique") {
    std::ranges::sort(x);
    std::ranges::unique_copy(x, std::back_inserter(result));
  } else if (function == "top_k") {
    result.resize(size_t(kept_by_top_k(std::ssize(x))));
    std::ranges::partial_sort_copy(x, result, std::greater());
  } else if (function == "searchsorted") {
    result = {double(std::ranges::count_if(y, [&](double value) { return value < x[0]; }))};
  } else if (function == "take_along_axis") {
    for (const double index : y) result.push_back(x.at(size_t(index)));
  } else if (function == "sort_by_key") {
    // One result at a time: the value of the key that has `rank` others before it.
    const Shape shape(call.operands[0].shape);
    const auto rank =
        size_t(position / Shape(Extents(shape.begin() + call.axes[0] + 1, shape.end())).size()) % x.size();
    std::vector<std::tuple<double, bool, size_t>> keys(x.size());
    for (size_t k = 0; k < x.size(); ++k) keys[k] = {x[k], !std::signbit(x[k]), k};
    std::ranges::nth_element(keys, keys.begin() + ptrdiff_t(rank));
    result = {y[get<2>(keys[rank])]};
  } else if (function == "segment_sum") {
    const auto first = x.begin() + ptrdiff_t(y[size_t(position)]), end = x.begin() + ptrdiff_t(y[size_t(position) + 1]);
    return {{double(std::accumulate(first, end, 0.0L))}, 64 * epsilon_of(call.type) * double(end - first)};
  } else if (function == "bincount" || function == "histogram") {
    std::vector<double> edges;
    for (int64_t k = 1; k < bins; ++k) {
      const double edge = double(k) * (2.0 / bins) - 1;
      edges.push_back(call.type == "f32" ? float(edge) : edge);
    }
    result.resize(bins);
    for (const double value : x)
      ++result[function == "bincount" ? size_t(value) : size_t(std::ranges::upper_bound(edges, value) - edges.begin())];
  }
  return {{result.begin(), result.end()}};
}

Expected rearranged(const Call& call, const Lines& in, int64_t position) {
  const std::string& function = call.function;
  Line x = in[0];
  if (function == "tril") {
    const Extents& shape = call.operands[0].shape;
    return {{position % shape.back() <= position / shape.back() % shape.end()[-2] ? x[0] : 0}};
  }
  if (function == "roll") std::ranges::rotate(x, x.end() - ptrdiff_t(3 % x.size()));
  if (function == "flip") std::ranges::reverse(x);
  if (function == "tile" || function == "repeat") x.insert(x.end(), in[0].begin(), in[0].end());
  for (size_t k = 0; k < x.size() && function == "repeat"; ++k) x[k] = in[0][k / 2];
  if (function == "pad") x.insert(x.begin(), 0), x.insert(x.end(), 2, 0);
  if (function != "diff") return {x};
  std::adjacent_difference(x.begin(), x.end(), x.begin());
  x.erase(x.begin());
  with_type(call.type, [&]<class T>(T) {
    for (std::complex<double>& value : x) {
      if constexpr (detail::Integer<T>) value = double(static_cast<T>(static_cast<int64_t>(value.real())));
    }
  });
  return {x};
}

Expected one_frequency(const Call& call, Line x, int64_t position) {
  const Extents& shape = call.operands[0].shape;
  const auto given = std::ssize(x);
  if (call.function == "irfft") {
    for (int64_t k = given - 2; k > 0; --k) x.push_back(std::conj(x[size_t(k)]));
  }
  const auto n = std::ssize(x);
  const int64_t frequency = position / Shape(Extents(shape.begin() + call.axes[0] + 1, shape.end())).size() %
                            (call.function == "rfft" ? n / 2 + 1 : n);
  const bool is_inverse = call.function[0] == 'i';
  const auto root = [&](int64_t k) {
    return std::polar(1.0, (is_inverse ? 2 : -2) * std::numbers::pi * double(k * frequency % n) / double(n));
  };
  constexpr int64_t block = 1024;
  Line fine;
  for (int64_t k = 0; k < block; ++k) fine.push_back(root(k));
  std::complex<long double> sum;
  for (int64_t first = 0; first < n; first += block) {
    std::complex<double> part;
    for (int64_t k = first; k < std::min(first + block, n); ++k) part += x[size_t(k)] * fine[size_t(k - first)];
    sum += part * root(first);
  }
  const double scale = is_inverse ? 1 / double(n) : 1;
  // A broadcast line has all its weight at one frequency, whose error the others share.
  const double size = call.operands[0].view == "broadcast" ? double(n) : 4 * std::sqrt(double(n));
  const std::complex<double> value = std::complex<double>(sum) * scale;
  return {{call.function == "irfft" ? value.real() : value}, 16 * epsilon_of(call.type) * size * scale};
}

Expected computed(const Call& call, const Lines& in, int64_t position) {
  if (call.family == "fft") return one_frequency(call, in[0], position);
  const double epsilon = epsilon_of(call.type);
  long double sum = 0;
  for (size_t k = 0; k < in[0].size(); ++k)
    sum += call.family == "sparse" ? (in[0][k] * in[2].at(size_t(in[1][k].real()))).real() : std::exp(in[0][k].real());
  if (call.family == "sparse") return {{double(sum)}, 16 * epsilon * double(in[0].size())};
  const double logarithm = std::log(double(sum));
  Line x = in[0];
  for (std::complex<double>& value : x) value -= logarithm;
  return {call.function == "logsumexp" ? Line{logarithm} : x,
          32 * std::min(epsilon, 0x1p-23) * (1 + std::abs(logarithm))};
}

}  // namespace wider
}  // namespace

std::vector<std::string> wider_functions(const std::string& family) {
  static const std::map<std::string, std::vector<std::string>> functions{
      {"select",
       {"compress", "flatnonzero", "unique", "searchsorted", "top_k", "sort_by_key", "take_along_axis", "bincount",
        "histogram", "segment_sum"}},
      {"rearrange", {"roll", "tile", "repeat", "pad", "flip", "tril", "diff"}},
      {"logits", {"log_softmax", "logsumexp"}},
      {"fft", {"fft", "ifft", "rfft", "irfft"}},
      {"sparse", {"sparse"}}};
  const auto found = functions.find(family);
  return found != functions.end() ? found->second : std::vector<std::string>();
}

Job wider_job(const Call& call) {
  Job job;
  with_type(call.type, [&]<class T>(T) {
    job.run = call.family == "rearrange" ? wider::rearrangement<T>(call) : wider::numerical<T>(call);
    if constexpr (detail::Numeric<T>) {
      if (call.family == "select") job.run = wider::selection<T>(call);
    }
  });
  job.expect = std::bind_front(call.family == "select"      ? wider::selected
                               : call.family == "rearrange" ? wider::rearranged
                                                            : wider::computed,
                               call);
  if (call.operands.empty()) return job;

  const size_t rank = call.operands[0].shape.size();
  std::vector<int> matching(rank);
  std::iota(matching.begin(), matching.end(), 0);
  const std::string& function = call.function;
  if (function == "searchsorted") {
    job.follows = {matching, {-1}};
  } else if (function == "sparse") {
    job.follows = {{0, -1}, {0, -1}, {-1}};
  } else if (function == "segment_sum") {
    job.follows = {{-1}, {-1}};
  } else if (call.family == "fft" || function == "sort_by_key") {
    job.whole.emplace();
    matching[size_t(call.axes[0])] = -1;
    job.follows.assign(2, matching);
  } else if (call.axes.empty() && function != "tril") {
    job.whole = {0};
    job.follows = {std::vector(rank, -1)};
  }
  return job;
}

}  // namespace isokern::bench::sweep
