// Every operation on float and double, bit for bit.
#include "conformance/cases/operations.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

template <class T>
void operations(Probe& probe) {
  const auto pairs = operand_pairs<T>();
  const Array<T> third = pairs[1].flip(0);
  record_values(probe, third.shape(), [&](const Index& i, const Outputs& out) {
    const Val<T> a = pairs[0][i];
    const Val<T> b = pairs[1][i];
    arithmetic(out, a, b);
    out("sqrt(a)", sqrt(a));
    out("fma(a, b, c)", fma(a, b, third[i]));
    out("fma(a, b, -a * b)", fma(a, b, -a * b));
    out("(a + b) - b", (a + b) - b);
    out("a / 3", a / constant(3));
    out("a + 0", a + constant(0));
    out("a * 0", a * constant(0));
    out("a * a subnormal", a * constant(std::numeric_limits<T>::denorm_min()));
    out("a < infinity", a < constant(std::numeric_limits<T>::infinity()));
  });
}

/// A product and a sum round twice. Interleaved sums and differences are what a vectoriser fuses into fmaddsub.
template <class T>
void contraction(Probe& probe) {
  constexpr int64_t size = 256;
  // (1 + e)(1 - e) rounds to 1 unless it is fused.
  constexpr T e = std::numeric_limits<T>::epsilon();
  const Array<T> a = Probe::filled<T>(2 * size, 1 + e);
  const Array<T> b = Probe::filled<T>(2 * size, 1 - e);
  std::vector<T> signs;
  for (int64_t k = 0; k < 2 * size; ++k) signs.push_back(k % 2 == 0 ? 1 : -1);
  const Array<T> c = array(signs);
  const Array<T> out = Probe::filled<T>(2 * size);
  probe.launch(size, [&](const Index& i) {
    out[2 * i] = a[2 * i] * b[2 * i] - c[2 * i];
    out[2 * i + 1] = a[2 * i + 1] * b[2 * i + 1] + c[2 * i + 1];
  });
  probe.expect("a * b -+ c", out, std::vector<T>(2 * size, 0));
}

template <class T>
void exponential(Probe& probe) {
  std::vector<T> values = edge_values<T>();
  const T reach = sizeof(T) == 4 ? 112 : 762;
  for (int k = -10000; k <= 10000; ++k) values.push_back(reach * static_cast<T>(k) / 10000);
  const Array<T> x = array(values);
  record_values(probe, x.shape(), [&](const Index& i, const Outputs& out) { out("exp(x)", exp(x[i])); });
}

/// None of this needs an exact device.
void known_answers(Probe& probe) {
  const Array<float> x = array<float>({0.0F, -0.0F, 3});
  const Array<float> out = Probe::filled<float>({3, 3});
  probe.launch(3, [&](const Index& i) {
    out(0, i) = max(x[i], -x[i]);
    out(1, i) = min(x[i], -x[i]);
    out(2, i) = x[i] * 0.5;
  });
  probe.expect<float>("max, min and times a host double", out, {0.0F, 0.0F, 3, -0.0F, -0.0F, -3, 0.0F, -0.0F, 1.5F});
}

}  // namespace

void add_floats(Cases& cases) {
  cases.push_back({"floats/known-answers", known_answers});
  for_floats([&]<class T>(T) {
    const std::string name = "floats/" + type_name<T>();
    cases.push_back({name, operations<T>, needs_for<T>});
    cases.push_back({name + "/contraction", contraction<T>, {.fp64 = needs_for<T>.fp64}});
    cases.push_back({name + "/exp", exponential<T>, needs_for<T>});
  });
}

}  // namespace isokern::conformance
