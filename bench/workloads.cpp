// The kernels, each written as a user would: a plain launch.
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

constexpr const char* triad_statement = "v += s * y;";

double triad_value(double x, double y, double scalar) { return x + scalar * y; }

template <int... Axis>
void add_triads(std::vector<Workload>& all, std::integer_sequence<int, Axis...> /*axes*/) {
  constexpr int rank = sizeof...(Axis);
  const std::string suffix = "/rank" + std::to_string(rank);
  all.push_back({"triad/linear" + suffix, {triad_statement}, Size::memory, rank, 3, triad, triad_value});
  all.push_back(
      {"triad/coordinates" + suffix, {triad_statement}, Size::memory, rank, 3, triad_at<Axis...>, triad_value});
}

/// "math/" makes one call an element. "compute/" makes so many that memory does not matter, in both modes. Each
/// `chained` formula is a contraction, so that errors do not add up.
template <class Once, class Chained>
void add_function(std::vector<Workload>& all, const std::string& name, int arrays_moved, Once once,
                  const std::string& once_in_c, Chained chained, const std::string& chained_in_c) {
  all.push_back(
      {"math/" + name,
       {"v = " + once_in_c + ';'},
       Size::cache,
       1,
       arrays_moved,
       [once](const Arrays& a) { launch(a.out.shape(), [&](const Index& i) { a.out[i] = once(a.x[i], a.y[i]); }); },
       [once](double x, double y, double /*scalar*/) { return once(x, y); }});

  constexpr int calls = 32;
  const auto chain = [chained](auto v) {
    for (int k = 0; k < calls; ++k) v = chained(v);
    return v;
  };
  std::string statements;
  for (int k = 0; k < calls; ++k) statements += "v = " + chained_in_c + ';';
  for (const Math math : {Math::exact, Math::fast}) {
    const auto run = [chain, math](const Arrays& a) {
      launch(a.out.shape(), [&](const Index& i) { a.out[i] = chain(a.x[i]); }, {.math = math});
    };
    all.push_back({"compute/" + name + (math == Math::fast ? "/fast" : ""),
                   {statements, math == Math::fast},
                   Size::compute,
                   1,
                   2,
                   run,
                   [chain](double x, double /*y*/, double /*scalar*/) { return chain(x); }});
  }
}

void add_functions(std::vector<Workload>& all) {
  using std::exp, std::log, std::pow, std::sin, std::tanh;
  add_function(
      all, "exp", 2, [](const auto& x, const auto&) { return exp(x); }, "expf(v)",
      [](const auto& v) { return exp(-v); }, "expf(-v)");
  add_function(
      all, "log", 2, [](const auto& x, const auto&) { return log(x + 5); }, "logf(v + 5)",
      [](const auto& v) { return log(v + 5); }, "logf(v + 5)");
  add_function(
      all, "sin", 2, [](const auto& x, const auto&) { return sin(x); }, "sinf(v)",
      [](const auto& v) { return sin(v + 1); }, "sinf(v + 1)");
  add_function(
      all, "tanh", 2, [](const auto& x, const auto&) { return tanh(x); }, "tanhf(v)",
      [](const auto& v) { return tanh(v + 1); }, "tanhf(v + 1)");
  add_function(
      all, "pow", 3, [](const auto& x, const auto& y) { return pow(x + 5, y); }, "powf(v + 5, y)",
      [](const auto& v) { return pow(v + 5, 0.375); }, "powf(v + 5, 0.375f)");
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
  all.push_back({"fill", {"v = s;"}, Size::memory, 1, 1, fill, [](double, double, double scalar) { return scalar; }});
  add_triads(all, std::make_integer_sequence<int, 1>());
  add_triads(all, std::make_integer_sequence<int, 2>());
  add_triads(all, std::make_integer_sequence<int, 3>());
  add_triads(all, std::make_integer_sequence<int, 6>());
  add_triads(all, std::make_integer_sequence<int, 8>());
  all.push_back({"exp", {"v = expf(v) - s;"}, Size::cache, 1, 2, exp_minus, [](double x, double, double scalar) {
                   return std::exp(x) - scalar;
                 }});
  add_functions(all);
  all.push_back({"launch", {.statements = triad_statement, .narrow = true}, Size::tiny, 1, 3, triad, triad_value});
  return all;
}

Arrays make_arrays(int log_count, int rank, const Device& device) {
  std::vector<int64_t> extents(static_cast<size_t>(rank), 1);
  for (int k = 0; k < log_count; ++k) extents.rbegin()[k % rank] *= 2;
  const Shape shape(extents);
  return {empty<float>(shape, device), noise(shape, 1, device), noise(shape, 2, device), 1.4F};
}

}  // namespace isokern::bench
