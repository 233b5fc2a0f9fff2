// Cases for every math function on every type, and for random numbers, bit for bit. tests/accuracy measures how
// accurate those bits are.
#include <algorithm>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/fast_bounds.hpp"
#include "conformance/cases/functions.hpp"

namespace isokern::conformance {
namespace {

/// The number of functions that share one kernel. Each compilation has a fixed cost, but some drivers' cost grows
/// faster than a kernel's length.
template <class T>
constexpr ptrdiff_t functions_in_a_kernel = detail::Complex<T> ? 3 : 5;

template <class T>
void evaluate(Probe& probe, const std::vector<Function<T>>& some) {
  // The count is odd, and leaves room for random inputs after the hard ones.
  const size_t count = some[0].operands == 1 ? 319 : 799;
  std::vector<std::array<Array<T>, 2>> inputs;
  for (const Function<T>& function : some) {
    const auto values = function_inputs(function, count);
    inputs.push_back({array(values[0]), array(values[1])});
  }
  record_values(probe, count, [&](const Index& i, const Outputs& out) {
    for (size_t k = 0; k < some.size(); ++k) out(some[k].name, some[k].apply(inputs[k][0][i], inputs[k][1][i]));
  });
}

template <class T>
void add_functions(Cases& cases) {
  // A 16-bit float only rounds the float function, so a few stand for all.
  std::vector<Function<T>> all = functions<T>();
  if (detail::Half<T>)
    std::erase_if(all, [](const Function<T>& f) {
      return std::string(" exp sqrt floor ceil trunc rint round fmod copysign nextafter ldexp ")
                 .find(' ' + f.name + ' ') == std::string::npos;
    });
  const auto binary =
      std::stable_partition(all.begin(), all.end(), [](const Function<T>& f) { return f.operands == 1; });
  for (auto first = all.begin(); first != all.end();) {
    const auto last = first + std::min(functions_in_a_kernel<T>, (first < binary ? binary : all.end()) - first);
    const std::vector<Function<T>> some(first, last);
    cases.push_back({"math/" + type_name<T>() + '/' + some.front().name + "-to-" + some.back().name,
                     [some](Probe& probe) { evaluate(probe, some); }, needs_for<T>});
    first = last;
  }
}

/// Exercises the rare branch that sin and cos take for a huge angle: in long runs of items with and without one, in
/// place, and with the result as an index.
void rare_branches(Probe& probe) {
  std::vector<float> angles = ramp<float>(2100);
  angles[700] = angles[2099] = 1e30F;
  const Array<float> x = array(angles);
  const Array<float> in_place = probe.output<float>("sin in place", x.shape());
  probe.launch(x.shape(), [&](const Index& i) { in_place[i] = x[i]; });
  probe.launch(x.shape(), [&](const Index& i) { in_place[i] = sin(in_place[i]); });
  record_values(probe, x.shape(), [&](const Index& i, const Outputs& out) {
    const auto [sine, cosine] = sincos(x[i]);
    out("sincos", sine - cosine);
    out("a stray read into sin", select(i > 0, sin(x[i - 1 - select(i > 0, 0, 1 << 30)]), 0));
  });
  record_values(probe, x.shape(),
                [&](const Index& i, const Outputs& out) { out("an index", x[cast<int64_t>(cos(x[i]) * 9 + 10)]); });
}

void math_answers(Probe& probe) {
  const Array<float> x = array<float>({8, 0.5F, 5});
  const Array<float> out = Probe::filled<float>(10);
  probe.launch({}, [&](const Index&) {
    const std::array results{log2(x[0]),  exp10(x[2]),     pow(x[0], x[2]),  cbrt(x[0]),  tgamma(x[2]),
                             sinpi(x[1]), hypot(x[2], 12), fmod(x[0], x[2]), round(x[1]), exp(x[1] - 0.5)};
    for (size_t k = 0; k < results.size(); ++k) out[k] = results[k];
  });
  probe.expect<float>("exact results", out, {3, 1e5F, 32768, 2, 24, 1, 13, 3, 1, 1});
}

/// Known answers that hold even on a device that is not exact. The kernel is short, since a driver with fma in software
/// takes long to compile these functions.
void basics(Probe& probe) {
  const Array<float> x = array<float>({0, 1, 0.5F});
  probe.launch({}, [&](const Index&) {
    x[0] = exp(x[0]);
    x[1] = log(x[1]);
    x[2] = round(x[2]);
  });
  probe.expect<float>("exp, log and round", x, {1, 0, 1});
}

/// The roots that a GPU refines from its hardware's estimate: on the inputs whose results are nearest to a tie, at
/// the ends of the range, and with operands whose known range lets the compiler drop the handling of those ends.
void roots(Probe& probe) {
  std::vector<float> inputs = edge_values<float>();
  for (const float hard : {1.0F, 0x1.000002p0F, 0x1.000006p0F, 0x1.fffffep0F, 0x1.7431c6p1F, 0x1.fffffap1F,
                           0x1.fffffcp1F, 0x1.fffffep1F}) {
    for (const int power : {-148, -140, -128, -126, -102, -100, -2, 0, 126}) inputs.push_back(std::ldexp(hard, power));
  }
  const Array<float> x = array(inputs);
  const auto check = [&](const std::string& label, const auto& operand) {
    const Array<float> root = Probe::filled<float>(x.shape());
    const Array<float> inverse = Probe::filled<float>(x.shape());
    probe.launch(x.shape(), [&](const Index& i) { root[i] = sqrt(operand(Val<float>(x[i]), constant(0.5F))); });
    probe.launch(x.shape(), [&](const Index& i) { inverse[i] = rsqrt(operand(Val<float>(x[i]), constant(0.5F))); });
    std::vector<float> roots;
    std::vector<float> inverses;
    for (const float input : inputs) {
      roots.push_back(std::sqrt(operand(input, 0.5F)));
      inverses.push_back(1 / roots.back());
    }
    probe.expect("sqrt of " + label, root, roots);
    probe.expect("rsqrt of " + label, inverse, inverses);
  };
  check("x", [](const auto& a, auto) { return a; });
  check("x * x", [](const auto& a, auto) { return a * a; });
  check("x * x + 0.5", [](const auto& a, auto half) { return a * a + half; });
  check("-(x * x)", [](const auto& a, auto) { return -(a * a); });
}

/// Comparisons, minima and maxima whose operands have known ranges, which must still treat NaN and zeros rightly.
template <class T>
void known_ranges(Probe& probe) {
  const Array<T> x = array(edge_values<T>());
  record_values(probe, x.shape(), [&](const Index& i, const Outputs& out) {
    const Val<T> a = x[i];
    const Val<T> zero = constant(T{0});
    const Val<T> minus_zero = constant(-T{0});
    const Val<T> one = constant(T{1});
    const Val<T> unit = min(abs(a), one);
    out("a square is not negative", a * a >= zero);
    out("a square is negative", a * a < zero);
    out("a square is zero", a * a == zero);
    out("a clamped value is small", unit < one + one);
    out("infinity less infinity", abs(a) - abs(a) <= constant(std::numeric_limits<T>::infinity()));
    out("zero times infinity", abs(a) * zero < one);
    out("max of a square and -0", max(a * a, minus_zero));
    out("min of a square and -0", min(a * a, minus_zero));
    out("min of -abs and 0", min(-abs(a), zero));
    out("max of -abs and 0", max(-abs(a), zero));
    out("max with 0", max(a, zero));
    out("max with -0", max(minus_zero, a));
    out("min with 0", min(zero, a));
    out("min with -0", min(a, minus_zero));
    out("min with NaN", min(unit, constant(std::numeric_limits<T>::quiet_NaN())));
    out("abs of a product with 0", abs(a * zero));
    out("abs of a root", abs(sqrt(a)));
    out("a quotient of constants", one / select(a < zero, constant(T{3}), select(a < one, minus_zero, one + one)));
    out("a quotient of chosen constants", one / select(a < zero, constant(T{3}), select(a < one, minus_zero, one)));
  });
}

void fast(Probe& probe) {
  for (const FastBound& function : fast_bounds()) {
    const double error = function.measure(2048);
    probe.require(error <= function.bound,
                  std::string("Math::fast ") + function.name + " is off by " + std::to_string(error) + " times 2^-24");
  }
}

void random_answers(Probe& probe) {
  const Array<uint32_t> out = Probe::filled<uint32_t>(4, 0);
  probe.launch({}, [&](const Index&) {
    const random::Words words = random::philox({out[0], out[1], out[2], out[3]}, {out[0], out[1]});
    for (size_t k = 0; k < words.size(); ++k) out[k] = words[k];
  });
  probe.expect<uint32_t>("Philox4x32-10 of zeros", out, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8});
  probe.expect<float>("uniform with the seed 0", random::uniform<float>(4, 0),
                      {0x6627e8p-24F, 0xe169c5p-24F, 0xbc57acp-24F, 0x9b00dbp-24F});
}

template <class T>
void random_streams(Probe& probe) {
  record_values(probe, 259, [](const Index& i, const Outputs& out) {
    out("uniform", random::uniform_at<T>(0x123456789abcdef, i * i * 0x10000001, i % 3));
    out("normal", random::normal_at<T>(-5, i));
  });
}

}  // namespace

void add_math(Cases& cases) {
  cases.push_back({"math/basics/general", basics, {}, Specialize::never});
  cases.push_back({"math/known-answers", math_answers, needs_for<float>});
  cases.push_back({"math/rare-branches", rare_branches, needs_for<float>});
  cases.push_back({"math/roots", roots, needs_for<float>});
  cases.push_back({"math/f32/known-ranges", known_ranges<float>, needs_for<float>});
  cases.push_back({"math/f64/known-ranges", known_ranges<double>, needs_for<double>});
  for_floats([&]<class T>(T) { add_functions<T>(cases); });
  for_complex([&]<class T>(T) { add_functions<T>(cases); });
  cases.push_back({"math/fast", fast, needs_for<float>});
}

void add_random(Cases& cases) {
  cases.push_back({"random/known-answers", random_answers});
  for_floats([&]<class T>(T) { cases.push_back({"random/" + type_name<T>(), random_streams<T>, needs_for<T>}); });
}

}  // namespace isokern::conformance
