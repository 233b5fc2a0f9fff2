// The kernels, each written as a user would: a plain launch with default options.
#include "bench/workloads.hpp"

#include <cmath>
#include <utility>

namespace isokern::bench {
namespace {

void fill(const Arrays& a) {
  launch(a.out.shape(), [&](const Index& i) { a.out[i] = a.scalar; });
}

void triad(const Arrays& a) {
  launch(a.out.shape(), [&](const Index& i) { a.out[i] = a.x[i] + a.scalar * a.y[i]; });
}

template <int... Axis>
void triad_at(const Arrays& a) {
  launch(a.out.shape(), [&](const Index& i) { a.out(i[Axis]...) = a.x(i[Axis]...) + a.scalar * a.y(i[Axis]...); });
}

void exp_minus(const Arrays& a) {
  launch(a.out.shape(), [&](const Index& i) { a.out[i] = exp(a.x[i]) - a.scalar; });
}

double triad_value(double x, double y, double scalar) { return x + scalar * y; }

template <int... Axis>
void add_triads(std::vector<Workload>& all, std::integer_sequence<int, Axis...> /*axes*/) {
  constexpr int rank = sizeof...(Axis);
  const std::string suffix = "/rank" + std::to_string(rank);
  all.push_back({"triad/linear" + suffix, "triad", Size::memory, rank, 3, triad, triad_value});
  all.push_back({"triad/coordinates" + suffix, "triad", Size::memory, rank, 3, triad_at<Axis...>, triad_value});
}

Array<float> noise(const Shape& shape, uint32_t seed, const Device& device) {
  Array<float> values = empty<float>(shape, device);
  launch(shape, [&](const Index& i) {
    Val<uint32_t> bits = cast<uint32_t>(i) * 0x9e3779b1U + param(seed);
    bits = (bits ^ (bits >> 15)) * 0x85ebca6bU;
    values[i] = cast<float>(cast<int32_t>(bits ^ (bits >> 13))) * 0x1p-29F;
  });
  return values;
}

}  // namespace

std::vector<Workload> all_workloads() {
  std::vector<Workload> all;
  all.push_back({"fill", "fill", Size::memory, 1, 1, fill, [](double, double, double scalar) { return scalar; }});
  add_triads(all, std::make_integer_sequence<int, 1>());
  add_triads(all, std::make_integer_sequence<int, 2>());
  add_triads(all, std::make_integer_sequence<int, 3>());
  add_triads(all, std::make_integer_sequence<int, 6>());
  add_triads(all, std::make_integer_sequence<int, 8>());
  all.push_back({"exp", "exp", Size::cache, 1, 2, exp_minus,
                 [](double x, double, double scalar) { return std::exp(x) - scalar; }});
  all.push_back({"launch", "small", Size::tiny, 1, 3, triad, triad_value});
  return all;
}

Arrays make_arrays(int log_count, int rank, const Device& device) {
  std::vector<int64_t> extents(static_cast<size_t>(rank), 1);
  for (int k = 0; k < log_count; ++k) extents.rbegin()[k % rank] *= 2;
  const Shape shape(extents);
  return {empty<float>(shape, device), noise(shape, 1, device), noise(shape, 2, device), 1.4F};
}

}  // namespace isokern::bench
