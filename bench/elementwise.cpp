// Elementwise kernels, each written as a user would: a plain launch.
#include <bit>
#include <cmath>
#include <utility>

#include "bench/workloads.hpp"

namespace isokern::bench {
namespace {

/// The size of a workload's arrays.
enum class Size : uint8_t {
  memory,   // far larger than the caches
  cache,    // on a CPU, within each core's cache; on a GPU, as `memory`
  compute,  // as `cache`, but on a GPU a quarter of that
};

struct Elementwise {
  std::string name;
  Native baseline;
  Size size;
  int rank;
  int arrays_moved;
  std::function<void(const Arrays&)> run;
  std::function<double(double x, double y, double scalar)> expected;
  int log_count = 0;  // log2 of the number of elements, or 0 to let `size` decide
};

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

void swish(const Arrays& a) {
  launch(a.out.shape(), [&](const Index& i) { a.out[i] = nn::swish(a.x[i]); });
}

constexpr const char* triad_statement = "v += s * y;";

double triad_value(double x, double y, double scalar) { return x + scalar * y; }

template <int... Axis>
void add_triads(std::vector<Elementwise>& all, std::integer_sequence<int, Axis...> /*axes*/) {
  constexpr int rank = sizeof...(Axis);
  const std::string suffix = "/rank" + std::to_string(rank);
  all.push_back({"triad/linear" + suffix, {triad_statement}, Size::memory, rank, 3, triad, triad_value});
  all.push_back(
      {"triad/coordinates" + suffix, {triad_statement}, Size::memory, rank, 3, triad_at<Axis...>, triad_value});
}

/// Adds the workloads of one math function. "math/NAME" makes one call an element. "compute/NAME" makes so many that
/// memory does not matter, with Math::exact and with Math::fast. Each `chained` formula is a contraction mapping, so
/// that errors do not add up.
template <class Once, class Chained>
void add_function(std::vector<Elementwise>& all, const std::string& name, int arrays_moved, Once once,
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

void add_functions(std::vector<Elementwise>& all) {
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

std::vector<Elementwise> all_elementwise() {
  std::vector<Elementwise> all;
  all.push_back({"fill", {"v = s;"}, Size::memory, 1, 1, fill, [](double, double, double scalar) { return scalar; }});
  add_triads(all, std::make_integer_sequence<int, 1>());
  add_triads(all, std::make_integer_sequence<int, 2>());
  add_triads(all, std::make_integer_sequence<int, 3>());
  add_triads(all, std::make_integer_sequence<int, 6>());
  add_triads(all, std::make_integer_sequence<int, 8>());
  for (int log_count = 12; log_count <= 26; log_count += 2) {
    all.push_back({"triad/size/2^" + std::to_string(log_count),
                   {triad_statement},
                   Size::memory,
                   1,
                   3,
                   triad,
                   triad_value,
                   log_count});
  }
  all.push_back({"exp", {"v = expf(v) - s;"}, Size::cache, 1, 2, exp_minus, [](double x, double, double scalar) {
                   return std::exp(x) - scalar;
                 }});
  all.push_back({"swish", {"v = v / (1 + expf(-v));"}, Size::cache, 1, 2, swish, [](double x, double, double) {
                   return x / (1 + std::exp(-x));
                 }});
  add_functions(all);
  return all;
}

int floor_log2(int64_t n) { return static_cast<int>(std::bit_width(static_cast<uint64_t>(n))) - 1; }

int log_count_of(const Elementwise& kernel, const Device& device, bool quick) {
  if (kernel.log_count > 0) return kernel.log_count;
  if (kernel.size != Size::memory && device.info().kind != DeviceKind::gpu)
    return 15 + floor_log2(device.info().compute_units);  // 256 KiB a core
  return floor_log2(large_count(device, quick || kernel.size == Size::compute));
}

Match prepare(const Elementwise& kernel, const Device& device, Baseline& baseline, bool quick) {
  std::vector<int64_t> extents(static_cast<size_t>(kernel.rank), 1);
  for (int k = 0; k < log_count_of(kernel, device, quick); ++k) extents.rbegin()[k % kernel.rank] *= 2;
  const Shape shape(extents);
  const Arrays a{empty<float>(shape, device), noise(shape, 1, device), noise(shape, 2, device), 1.4F};

  // The check samples about a thousand elements, from the last one down.
  const auto some = [count = shape.size()](const Array<float>& array) {
    return array.reshape(count).slice(0, -1, INT64_MIN, -(count / 1000 | 1)).to_vector();
  };
  const auto check = [=] {
    const std::vector<float> out = some(a.out);
    const std::vector<float> x = some(a.x);
    const std::vector<float> y = some(a.y);
    for (size_t k = 0; k < out.size(); ++k) require_near(out[k], kernel.expected(x[k], y[k], a.scalar), 1e-5);
  };
  Match match{{"isokern", repeated([=] { kernel.run(a); }), a.out, check},
              {},
              4.0 * kernel.arrays_moved * static_cast<double>(shape.size())};
  for (const Submit& tuning : baseline.tunings(kernel.baseline, a.operands(shape.size())))
    match.rivals.push_back({baseline.name(), tuning, a.out, check});
  return match;
}

/// Compares a command graph of 100 small launches with 100 native launches.
Match prepare_graph(const Elementwise& kernel, const Device& device, Baseline& baseline, bool quick) {
  constexpr int launches = 100;
  Match match = prepare(kernel, device, baseline, quick);
  match.ours.submit = repeated([graph = record([&] { match.ours.submit(launches); })] { graph.replay(); });
  for (Entrant& rival : match.rivals) rival.submit = [once = rival.submit](int64_t times) { once(times * launches); };
  match.bytes *= launches;
  return match;
}

/// Compares a small `y.assign(a * x + y)` with a native launch. It has arrays of its own, since an expression would
/// copy those whose addresses the baseline has taken.
Match prepare_assign(const Elementwise& kernel, const Device& device, Baseline& baseline, bool quick) {
  Match match = prepare(kernel, device, baseline, quick);
  const Array<float> x = noise(match.ours.out.shape(), 1, device);
  const Array<float> y = noise(x.shape(), 2, device);
  constexpr float a = 1.4F;
  const auto once = [=] { y.assign(a * x + y); };
  match.ours.submit = repeated(once);
  match.ours.check = [=] {
    const std::vector<float> added = x.to_vector();
    const std::vector<float> before = y.to_vector();
    once();
    const std::vector<float> after = y.to_vector();
    for (size_t k = 0; k < after.size(); ++k) require_near(after[k], triad_value(before[k], added[k], a), 1e-5);
  };
  return match;
}

}  // namespace

Match copies(const Device& device, Baseline& baseline, bool quick) {
  const auto copy = [](const Arrays& a) { launch(a.out.shape(), [&](const Index& i) { a.out[i] = a.x[i]; }); };
  return prepare({"copy", {""}, Size::memory, 1, 2, copy, [](double x, double, double) { return x; }}, device, baseline,
                 quick);
}

void add_elementwise(std::vector<Workload>& all) {
  for (const Elementwise& kernel : all_elementwise()) all.push_back({kernel.name, std::bind_front(prepare, kernel)});
  const Elementwise small{
      "launch", {.statements = triad_statement, .narrow = true}, Size::memory, 1, 3, triad, triad_value, 8};
  all.push_back({small.name, std::bind_front(prepare, small)});
  all.push_back({"graph", std::bind_front(prepare_graph, small)});
  all.push_back({"library/assign", std::bind_front(prepare_assign, small)});
}

}  // namespace isokern::bench
