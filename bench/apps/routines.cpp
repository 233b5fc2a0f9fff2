// Selection, sparse products and Fourier transforms, beside the best library of each device.
#include <fmt/ranges.h>

#include <numbers>
#include <numeric>

#include "bench/apps/apps.hpp"
#include "bench/baselines/algorithms.hpp"

namespace isokern::bench::apps {
namespace {
namespace routines {

/// An array's address for a library. It is that of a copy, since isokern copies an exposed array when an Expr reads it.
class Lent {
 public:
  template <class T>
  Array<T> operator()(const Array<T>& array) {
    const Array<T> copy = array.copy();
    if (copy.device().info().backend != "opencl") addresses.push_back(copy.data());
    kept_.emplace_back([copy] {});
    return copy;
  }

  std::vector<void*> addresses;

 private:
  std::vector<std::function<void()>> kept_;
};

/// Measures `ours` beside a routine that writes `theirs`. `check` judges the result of either.
template <class Ours, class Theirs, class Check>
Match beside_routine(const Device& device, const Ours& ours, const Routine& routine, const Lent& lent,
                     const Theirs& theirs, const Check& check, double bytes) {
  const auto verify = [=](const auto& result) {
    check(result);
    return std::vector<double>();
  };
  Versions versions(device, {[=] { std::ignore = ours(); }, [=] { return verify(ours()); }}, 0);
  device.synchronize();
  if (routine.run)
    versions.add_rival(routine.library, {routine.run, [=] { return std::ignore = lent, verify(theirs()); }});
  return versions.match(bytes);
}

int elements_for(const Device& device, bool quick) { return size_for(device, quick, 1 << 26, 1 << 22, 1 << 14); }

Match prepare_compress(const Device& device, Baseline& /*baseline*/, bool quick) {
  const Array<float> x = noise(elements_for(device, quick), 1, device);
  std::vector<float> expected = x.to_vector();
  std::erase_if(expected, [](float value) { return value <= 0; });
  Lent lend;
  lend(x);
  const Array<float> kept = lend(x);
  const Array<int> count = lend(zeros<int>(1, device));
  const auto check = [=](const Array<float>& got) { require_within("the match", got.to_vector() == expected, 1, 0); };
  return beside_routine(
      device, [=] { return compress(x > 0, x); }, find_routine(device, "compress", lend.addresses, {x.size()}), lend,
      [=] { return kept.slice(0, 0, count.item()); }, check, 4.0 * double(x.size() + std::ssize(expected)));
}

Match prepare_unique(const Device& device, Baseline& /*baseline*/, bool quick) {
  const int size = elements_for(device, quick);
  const Array<int> x = cast<int>(random::uniform<float>(size, 1, device) * (float(size) / 4)) * 127;
  std::vector<bool> occurs(size_t(size / 4 + 1));
  for (const int value : x.to_vector()) occurs.at(size_t(value / 127)) = true;
  std::vector<int> expected;
  for (size_t k = 0; k < occurs.size(); ++k) {
    if (occurs[k]) expected.push_back(int(k) * 127);
  }
  Lent lend;
  lend(x);
  const Array<int> distinct = lend(x);
  const Array<int> count = lend(zeros<int>(1, device));
  lend(x);
  const auto check = [=](const Array<int>& got) { require_within("the match", got.to_vector() == expected, 1, 0); };
  return beside_routine(
      device, [=] { return unique(x); }, find_routine(device, "unique", lend.addresses, {size}), lend,
      [=] { return distinct.slice(0, 0, count.item()); }, check, 4.0 * double(size + std::ssize(expected)));
}

Match prepare_histogram(const Device& device, Baseline& /*baseline*/, bool quick) {
  const Array<float> x = noise(elements_for(device, quick), 1, device);
  std::vector<double> expected(256);
  for (const double value : x.to_vector()) ++expected.at(size_t((value + 4) * 32));
  Lent lend;
  lend(x);
  const Array<int> counts = lend(zeros<int>(256, device));
  const auto check = [=](const auto& result) {
    const auto got = result.to_vector();
    for (size_t k = 0; k < got.size(); ++k) require_within("a bin", double(got[k]), expected[k], expected[k] * 1e-4);
  };
  return beside_routine(
      device,
      [=] {
        return histogram(x, Bins{256, -4, 4}).counts;
      },
      find_routine(device, "histogram", lend.addresses, {x.size()}), lend, [=]() -> const auto& { return counts; },
      check, 4.0 * double(x.size()));
}

Match prepare_sort_by_key(const Device& device, Baseline& /*baseline*/, bool quick) {
  const Array<float> keys = noise(elements_for(device, quick), 1, device);
  const Array<int> values = arange<int>(int(keys.size()), device);
  Lent lend;
  lend(keys), lend(values);
  const Keyed<float, int> sorted{lend(keys), lend(values)};
  const auto check = [=](const Keyed<float, int>& got) {
    const std::vector<float> given = keys.to_vector(), found = got.keys.to_vector();
    const std::vector<int> places = got.values.to_vector();
    require_within("the order", std::ranges::is_sorted(found), 1, 0);
    for (const size_t k : sample_positions(found.size(), 1000))
      require_within("a key", found[k], given.at(size_t(places[k])), 0);
  };
  return beside_routine(
      device, [=] { return sort_by_key(keys, values); },
      find_routine(device, "sort_by_key", lend.addresses, {keys.size()}), lend, [=]() -> const auto& { return sorted; },
      check, 16.0 * double(keys.size()));
}

/// Offsets of segments whose lengths are drawn from `least` to below `least + spread`, up to about `size` in all. With
/// no spread they follow a power law: a share 1 / k of the segments has more than `least * k^(2/3)`.
std::vector<int> draw_offsets(int size, int least, int spread) {
  Draws draws;
  std::vector<int> offsets{0};
  while (offsets.back() < size) {
    const double tail = least * std::pow(1.0 + draws.below(1 << 30), -2.0 / 3) * (1 << 20);
    offsets.push_back(offsets.back() + (spread > 0 ? least + draws.below(spread) : int(std::min(tail, size / 16.0))));
  }
  return offsets;
}

/// Checks some of the sums of `term(k)` between offsets.
template <class Term>
void check_sums(const std::vector<float>& got, const std::vector<int>& offsets, const Term& term) {
  for (const size_t row : sample_positions(got.size(), 1000)) {
    double sum = 0, magnitude = 0;
    for (auto k = size_t(offsets[row]); k < size_t(offsets[row + 1]); ++k) sum += term(k), magnitude += abs(term(k));
    require_within("a sum", got[row], sum, 1e-5 * magnitude);
  }
}

Match prepare_segment_sum(int least, int spread, const Device& device, Baseline& /*baseline*/, bool quick) {
  const std::vector<int> host_offsets = draw_offsets(elements_for(device, quick), least, spread);
  const Array<int> offsets = array(host_offsets, device);
  const Array<float> x = noise(host_offsets.back(), 1, device);
  Lent lend;
  lend(x), lend(offsets);
  const Array<float> sums = lend(zeros<float>(offsets.size() - 1, device));
  const auto check = [=](const Array<float>& got) {
    check_sums(got.to_vector(), host_offsets, [values = x.to_vector()](size_t k) { return double(values[k]); });
  };
  return beside_routine(
      device, [=] { return segment_reduce(x, offsets); },
      find_routine(device, "segment_sum", lend.addresses, {sums.size()}), lend, [=]() -> const auto& { return sums; },
      check, 4.0 * double(x.size() + 2 * sums.size()));
}

/// The matrix of a stencil of 7 or 27 points on a cube, or with 0 points one with power-law rows and random columns.
sparse::Csr<float> draw_matrix(int points, const Device& device, bool quick) {
  const int entries = size_for(device, quick, 1 << 26, 1 << 24, 1 << 14);
  std::vector<int> offsets{0}, columns;
  if (points == 0) {
    offsets = draw_offsets(entries, 6, 0);
    Draws draws;
    for (int k = 0; k < offsets.back(); ++k) columns.push_back(draws.below(int(offsets.size()) - 1));
    for (size_t row = 1; row < offsets.size(); ++row)
      std::sort(&columns[size_t(offsets[row - 1])], columns.data() + offsets[row]);
  }
  const int side = points > 0 ? int(std::cbrt(entries / points)) : 0;
  for (int row = 0; row < side * side * side; ++row) {
    for (int k = 0; k < 27; ++k) {
      const std::array step{k / 9 - 1, k / 3 % 3 - 1, k % 3 - 1};
      const std::array at{row / side / side + step[0], row / side % side + step[1], row % side + step[2]};
      if (std::ranges::min(at) >= 0 && std::ranges::max(at) < side &&
          (points == 27 || std::ranges::count(step, 0) >= 2))
        columns.push_back((at[0] * side + at[1]) * side + at[2]);
    }
    offsets.push_back(int(columns.size()));
  }
  const size_t rows = offsets.size() - 1;
  return sparse::from_csr(array(offsets, device), array(columns, device), noise(columns.size(), 1, device),
                          {rows, rows});
}

Match prepare_sparse(int points, const Device& device, Baseline& /*baseline*/, bool quick) {
  const sparse::Csr<float> a = draw_matrix(points, device, quick);
  const Array<float> x = noise(a.shape()[1], 2, device);
  Lent lend;
  lend(a.indptr()), lend(a.indices()), lend(a.data()), lend(x);
  const Array<float> y = lend(x);
  const auto check = [=](const Array<float>& got) {
    check_sums(got.to_vector(), a.indptr().to_vector(),
               [values = a.data().to_vector(), columns = a.indices().to_vector(), factors = x.to_vector()](size_t k) {
                 return double(values[k]) * factors.at(size_t(columns[k]));
               });
  };
  return beside_routine(
      device, [=] { return matmul(a, x); }, find_routine(device, "sparse", lend.addresses, {x.size(), a.nnz()}),
      lend, [=]() -> const auto& { return y; }, check, 8.0 * double(a.nnz()) + 12.0 * double(x.size()));
}

/// Checks one frequency of the last transform of a batch, by its definition.
template <class T, class Z>
void check_spectrum(const Array<T>& x, const Array<Z>& spectrum) {
  Array<Z> got = spectrum.at(0, -1);
  const std::vector<T> values = x.at(0, -1).to_vector();
  std::vector<std::complex<double>> sums(values.begin(), values.end());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    const int64_t n = x.shape()[axis], frequency = n / 3 + 1;
    got = got.at(-1, frequency);
    std::vector<std::complex<double>> next(sums.size() / size_t(n));
    for (int64_t k = 0; k < n; ++k) {
      const std::complex<double> root = std::polar(1.0, -2 * std::numbers::pi * double(k * frequency % n) / double(n));
      for (size_t line = 0; line < next.size(); ++line) next[line] += sums[line * size_t(n) + size_t(k)] * root;
    }
    sums = next;
  }
  require_within("a frequency's error", abs(std::complex<double>(got.item()) - sums[0]), 0,
                 1e-5 * sqrt(double(values.size())));
}

/// Transforms a batch of arrays with these extents. A CPU gets a sixteenth of a GPU's elements, and half or a quarter
/// of each extent that would not fit those.
template <class T>
Match prepare_fft(std::vector<int64_t> extents, const Device& device, Baseline& /*baseline*/, bool quick) {
  using Real = detail::PartOf<T>;
  if (sizeof(Real) == 8 && !device.info().fp64) return {};
  const int64_t size = size_for(device, quick, 1 << 25, 1 << 21, 1 << 13);
  while (Shape(extents).size() > size) {
    for (int64_t& extent : extents) extent /= 2;
  }
  std::vector<int64_t> axes(extents.size());
  std::iota(axes.begin(), axes.end(), 1);
  extents.insert(extents.begin(), size / Shape(extents).size());
  const auto part = [&](uint32_t seed) { return cast<Real>(noise(extents, seed, device)); };
  const auto input = [&]() -> Array<T> {
    if constexpr (detail::Complex<T>)
      return make_complex(part(1), part(2));
    else
      return part(1);
  };
  const Array<T> x = input();
  const auto ours = [=] {
    if constexpr (detail::Complex<T>)
      return fft::fftn(x, {.axes = axes});
    else
      return fft::rfftn(x, {.axes = axes});
  };
  Lent lend;
  const Array<T> own = lend(x);
  const auto spectrum = lend(ours());
  std::vector<int64_t> sizes{sizeof(Real) == 8, !detail::Complex<T>};
  sizes.insert(sizes.end(), extents.begin(), extents.end());
  const Routine routine = find_routine(device, "fft", lend.addresses, sizes);
  device.synchronize();
  if (routine.run) routine.run();
  own.copy_from(x);
  return beside_routine(
      device, ours, routine, lend, [=]() -> const auto& { return spectrum; },
      [=](const auto& got) { check_spectrum(x, got); },
      double(x.size()) * sizeof(T) + double(spectrum.size()) * 2 * sizeof(Real));
}

}  // namespace routines
}  // namespace

void add_routines(std::vector<Workload>& all) {
  using namespace routines;
  all.push_back({"selection/compress", prepare_compress});
  all.push_back({"selection/unique", prepare_unique});
  all.push_back({"selection/histogram", routines::prepare_histogram});
  all.push_back({"selection/sort_by_key", prepare_sort_by_key});
  all.push_back({"selection/segments/short", std::bind_front(prepare_segment_sum, 0, 32)});
  all.push_back({"selection/segments/long", std::bind_front(prepare_segment_sum, 1000, 8000)});
  all.push_back({"selection/segments/power-law", std::bind_front(prepare_segment_sum, 6, 0)});
  for (const int points : {7, 27})
    all.push_back({fmt::format("sparse/stencil-{}", points), std::bind_front(prepare_sparse, points)});
  all.push_back({"sparse/power-law", std::bind_front(prepare_sparse, 0)});
  const auto add = [&](const char* type, auto prepare, std::initializer_list<std::vector<int64_t>> shapes) {
    for (const std::vector<int64_t>& extents : shapes)
      all.push_back({fmt::format("fft/{}/{}", type, fmt::join(extents, "x")), std::bind_front(prepare, extents)});
  };
  add("c64", prepare_fft<std::complex<float>>,
      {{16},
       {256},
       {1024},
       {4096},
       {16384},
       {1 << 20},
       {1024, 1024},
       {256, 256, 256},
       {1000},
       {360, 360},
       {101},
       {1009},
       {65537}});
  add("c128", prepare_fft<std::complex<double>>, {{1024}, {128, 128, 128}});
  add("f32", prepare_fft<float>, {{1024}, {2048, 2048}});
}

}  // namespace isokern::bench::apps
