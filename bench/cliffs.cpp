// Workloads with awkward shapes and types, which look for performance cliffs. The rival of each is isokern itself on
// the nearest friendly case, and the two are compared per byte moved.
#include "bench/workloads.hpp"

namespace isokern::bench {
namespace {

struct Side {
  Entrant entrant;
  double bytes;
};

using Make = std::function<Side(const Device& device, bool quick)>;

template <class T>
Array<T> small_numbers(const Shape& shape, uint32_t seed, const Device& device) {
  return cast<T>(cast<int32_t>(noise(shape, seed, device) * 8)).eval();
}

template <class T>
double bytes_of(const Array<T>& array, int times) {
  return static_cast<double>(array.size()) * sizeof(T) * times;
}

/// A triad on the views that `view` makes of three arrays of this shape.
template <class T, class View>
Side cliff_triad(const Shape& shape, const View& view, const Device& device) {
  const Array<T> out = view(zeros<T>(shape, device));
  const Array<T> x = view(small_numbers<T>(shape, 1, device));
  const Array<T> y = view(small_numbers<T>(shape, 2, device));
  const auto run = [=] { launch(out.shape(), [&](const Index& i) { out[i] = x[i] + 2 * y[i]; }); };
  const auto check = [=] {
    const auto end = [](const Array<T>& array) { return array.slice(0, -2, INT64_MAX).to_vector(); };
    const std::array values{end(out), end(x), end(y)};
    for (size_t k = 0; k < values[0].size(); ++k) require_near(values[0][k], values[1][k] + 2 * values[2][k], 0);
  };
  return {{"isokern", repeated(run), empty<float>(1, device), check}, bytes_of(out, 3)};
}

template <class T>
Side whole_triad(const Device& device, bool quick) {
  return cliff_triad<T>(large_count(device, quick) / (sizeof(T) > 4 ? 2 : 1), std::identity(), device);
}

/// A triad on columns [first, end) of rows of `length` elements.
Side sliced_triad(int64_t length, int64_t first, int64_t end, const Device& device, bool quick) {
  const auto view = [=](const Array<float>& array) { return array.slice(1, first, end); };
  return cliff_triad<float>({large_count(device, quick) / length, length}, view, device);
}

template <class T>
Side shifted_triad(const Device& device, bool quick) {
  const auto view = [](const Array<T>& array) { return array.slice(0, 1, INT64_MAX); };
  return cliff_triad<T>(large_count(device, quick), view, device);
}

Side column_major_triad(const Device& device, bool quick) {
  const int64_t n = square_side(device, quick);
  return cliff_triad<float>(
      {n, n}, [](const Array<float>& array) { return array.transpose(); }, device);
}

Side cliff_fill(int64_t first, const Device& device, bool quick) {
  const Array<float> out = empty<float>(large_count(device, quick), device).slice(0, first, INT64_MAX);
  const auto run = [=] { launch(out.shape(), [&](const Index& i) { out[i] = 1.5F; }); };
  const auto check = [=] { require_same_samples(out, full<float>(1, 1.5F, device).broadcast_to(out.shape())); };
  return {{"isokern", repeated(run), out, check}, bytes_of(out, 1)};
}

/// Scales each row of 3 elements by one vector, so that the launch's axes cannot be merged.
Side scaled_points(const Device& device, bool quick) {
  const Array<float> x = noise({large_count(device, quick) / 3, 3}, 1, device);
  const Array<float> out = zeros<float>(x.shape(), device);
  const Array<float> scales = array(std::vector<float>{1, 2, 4}, device);
  const auto run = [=] { launch(out.shape(), [&](const Index& i) { out[i] = x[i] * scales[i[1]]; }); };
  const auto check = [=] { require_near(out.at(0, -1).at(0, 2).item(), 4 * x.at(0, -1).at(0, 2).item(), 0); };
  return {{"isokern", repeated(run), empty<float>(1, device), check}, bytes_of(out, 2)};
}

template <class T>
Side transpose_of(const Shape& shape, const Device& device) {
  const Array<T> transposed = small_numbers<T>(shape, 1, device).transpose();
  const Array<T> out = zeros<T>(transposed.shape(), device);
  const auto run = [=] { launch(out.shape(), [&](const Index& i) { out[i] = transposed[i]; }); };
  return {{"isokern", repeated(run), empty<float>(1, device), [=] { require_same_samples(out, transposed); }},
          bytes_of(out, 2)};
}

template <class T>
Side cliff_transpose(int64_t less, const Device& device, bool quick) {
  const int64_t n = square_side(device, quick) - less;
  return transpose_of<T>({n, n / (sizeof(T) > 4 ? 2 : 1)}, device);
}

/// The transpose of an array with 3 columns, or with 3 rows.
Side skinny_transpose(bool of_columns, const Device& device, bool quick) {
  const int64_t n = large_count(device, quick) / 3;
  return transpose_of<float>(of_columns ? Shape{n, 3} : Shape{3, n}, device);
}

Side cliff_stencil(int64_t less, const Device& device, bool quick) {
  const int64_t n = cube_side(device, quick) - less;
  const Array<float> u = noise({n, n, n}, 1, device);
  return {heat_step(empty_like(u), u), bytes_of(u, 2)};
}

Side cliff_total(int64_t less, const Device& device, bool quick) {
  const Array<float> x = small_numbers<float>(large_count(device, quick) - less, 1, device);
  const auto check = [=] { require_near(sum(x).item(), static_cast<double>(sum(cast<int32_t>(x)).item()), 1e-3); };
  return {{"isokern", repeated([=] { static_cast<void>(sum(x)); }), empty<float>(1, device), check}, bytes_of(x, 1)};
}

Match prepare_cliff(const Make& awkward, const Make& friendly, const Device& device, Baseline& /*baseline*/,
                    bool quick) {
  const Side ours = awkward(device, quick);
  Side theirs = friendly(device, quick);
  theirs.entrant.name = "the friendly case";
  theirs.entrant.work = theirs.bytes / ours.bytes;
  return {ours.entrant, {theirs.entrant}, ours.bytes};
}

}  // namespace

void add_cliffs(std::vector<Workload>& all) {
  const auto add = [&](const std::string& name, const Make& awkward, const Make& friendly) {
    all.push_back({"cliffs/" + name, std::bind_front(prepare_cliff, awkward, friendly)});
  };
  add("triad/odd-rows", std::bind_front(sliced_triad, 1003, 0, 1001), whole_triad<float>);
  add("triad/offset-rows", std::bind_front(sliced_triad, 1024, 1, 1023), whole_triad<float>);
  add("triad/offset", shifted_triad<float>, whole_triad<float>);
  add("triad/offset-i8", shifted_triad<int8_t>, whole_triad<int8_t>);
  add("triad/column-major", column_major_triad, whole_triad<float>);
  add("triad/f64", whole_triad<double>, whole_triad<float>);
  add("triad/i8", whole_triad<int8_t>, whole_triad<float>);
  add("fill/offset", std::bind_front(cliff_fill, 1), std::bind_front(cliff_fill, 0));
  add("inner3", scaled_points, whole_triad<float>);
  const Make square = std::bind_front(cliff_transpose<float>, 0);
  add("transpose/odd", std::bind_front(cliff_transpose<float>, 37), square);
  add("transpose/3-columns", std::bind_front(skinny_transpose, true), square);
  add("transpose/3-rows", std::bind_front(skinny_transpose, false), square);
  add("transpose/f64", std::bind_front(cliff_transpose<double>, 0), square);
  add("transpose/i8", std::bind_front(cliff_transpose<int8_t>, 0), square);
  add("stencil/odd", std::bind_front(cliff_stencil, 3), std::bind_front(cliff_stencil, 0));
  add("sum/odd", std::bind_front(cliff_total, 77), std::bind_front(cliff_total, 0));
}

}  // namespace isokern::bench
