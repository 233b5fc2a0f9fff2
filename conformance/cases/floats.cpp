// Cases for every operation on the real types, bit for bit.
#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

template <class T>
void float_operations(Probe& probe) {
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
    Val<int32_t> exponent;
    out("frexp(a)", frexp(a, &exponent));
    out("its exponent", exponent);
    out("clamp(a, b, c)", clamp(a, b, third[i]));
    out("isnan(a)", isnan(a));
    out("isinf(a)", isinf(a));
    out("isfinite(a)", isfinite(a));
    out("signbit(a)", signbit(a) && !isnan(a));
    out("a < infinity", a < constant(std::numeric_limits<T>::infinity()));
  });
}

/// Compares with the host's results those <cmath> functions that the headers compose from other operations.
template <class T>
void composed(Probe& probe) {
  using Wide = std::conditional_t<detail::Half<T>, float, T>;
  const auto pairs = operand_pairs<T>();
  const Shape& shape = pairs[0].shape();
  const Array<T> out = Probe::filled<T>({6, shape.size()});
  const Array<bool> normal = Probe::filled<bool>(shape);
  probe.launch(shape, [&](const Index& i) {
    const Val<T> a = pairs[0][i];
    const Val<T> b = pairs[1][i];
    out(0, i) = fabs(a);
    out(1, i) = nearbyint(a);
    out(2, i) = scalbn(a, i % 61 - 30);
    out(3, i) = fmin(a, b);
    out(4, i) = fmax(a, b);
    out(5, i) = fdim(a, b);
    normal[i] = isnormal(a);
  });

  // C leaves unspecified what fmin and fmax do with signalling NaNs, and how they order zeros.
  const auto quiet = [](Wide x) { return std::isnan(x) ? std::numeric_limits<Wide>::quiet_NaN() : x; };
  const std::vector<T> left = pairs[0].to_vector();
  const std::vector<T> right = pairs[1].to_vector();
  std::array<std::vector<T>, 6> expected;
  std::vector<bool> expected_normal;
  for (size_t k = 0; k < left.size(); ++k) {
    const Wide a = quiet(left[k]);
    const Wide b = quiet(right[k]);
    expected[0].push_back(std::fabs(a));
    expected[1].push_back(std::nearbyint(a));
    expected[2].push_back(std::scalbn(a, static_cast<int>(k % 61) - 30));
    expected[3].push_back(a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b));
    expected[4].push_back(a == b ? (std::signbit(a) ? b : a) : std::fmax(a, b));
    expected[5].push_back(std::fdim(a, b));
    expected_normal.push_back(std::isnormal(a) && std::fabs(a) >= std::numeric_limits<T>::min());
  }
  const std::array labels{"fabs(a)", "nearbyint(a)", "scalbn(a, n)", "fmin(a, b)", "fmax(a, b)", "fdim(a, b)"};
  for (size_t row = 0; row < labels.size(); ++row) {
    probe.expect(labels[row], out.at(0, static_cast<int64_t>(row)), expected[row]);
  }
  probe.expect("isnormal(a)", normal, expected_normal);
}

/// A product and a sum must round twice. The sums and differences alternate, which is what a vectoriser fuses into
/// fmaddsub.
template <class T>
void contraction(Probe& probe) {
  constexpr int64_t size = 256;
  // (1 + e)(1 - e) rounds to 1 unless it is fused.
  const T e = std::numeric_limits<T>::epsilon();
  const Array<T> a = Probe::filled<T>(2 * size, 1 + e);
  const Array<T> b = Probe::filled<T>(2 * size, 1 - e);
  const std::vector<T> signs = tabulate(2 * size, [](int64_t k) { return static_cast<T>(k % 2 == 0 ? 1 : -1); });
  const Array<T> c = array(signs);
  const Array<T> out = Probe::filled<T>(2 * size);
  probe.launch(size, [&](const Index& i) {
    out[2 * i] = a[2 * i] * b[2 * i] - c[2 * i];
    out[2 * i + 1] = a[2 * i + 1] * b[2 * i + 1] + c[2 * i + 1];
  });
  probe.expect("a * b -+ c", out, std::vector<T>(2 * size, 0));

  // There a vectoriser may leave one product for both the sum and the difference, and many compilers fuse only a
  // product that has one use.
  const Array<T> minus_one = Probe::filled<T>(2 * size, -1);
  probe.launch(2 * size, [&](const Index& i) { out[i] = a[i] * b[i] + minus_one[i]; });
  probe.expect("a * b + c", out, std::vector<T>(2 * size, 0));
  probe.launch(2 * size, [&](const Index& i) { out[i] = -minus_one[i] - a[i] * b[i]; });
  probe.expect("c - a * b", out, std::vector<T>(2 * size, 0));
}

/// The fma is +0, so each way to negate it gives -0. One instruction for -(a * b) - c would give +0.
template <class T>
void negated_fma(Probe& probe) {
  constexpr int64_t size = 37;
  const Array<T> a = array(tabulate(4 * size, [](int64_t k) { return static_cast<T>(k + 1); }), {4, size});
  const Array<T> minus_one = Probe::filled<T>(size, -1);
  const Array<T> out = Probe::filled<T>({4, size});
  probe.launch(size, [&](const Index& i) {
    const auto zero = [&](int row) { return fma(minus_one[i], a(constant(row), i), a(constant(row), i)); };
    out(0, i) = -zero(0);
    out(1, i) = zero(1) * constant(-1);
    out(2, i) = zero(2) / constant(-1);
    out(3, i) = constant(-0.0) - zero(3);
  });
  probe.expect("-fma(-1, a, a)", out, std::vector<T>(4 * size, -T{0}));
}

/// Checks the conversions between float and a 16-bit float at the ends of each binade, and around ties. The host's
/// conversions, which give the expected values, are written independently of those of kernels.
template <class H>
void rounding(Probe& probe) {
  std::vector<H> values;
  std::vector<float> widened;
  std::vector<float> ties;
  for (uint32_t bits = 0; bits <= UINT16_MAX; bits += bits % 128 == 4 ? 119 : 1) {
    values.push_back(H::from_bits(static_cast<uint16_t>(bits)));
    widened.push_back(values.back());
    const float tie = widened.back() + (H::from_bits(static_cast<uint16_t>(bits ^ 1)) - widened.back()) / 2;
    ties.push_back(std::bit_cast<float>(std::bit_cast<uint32_t>(tie) + bits % 3 - 1));
  }
  const Array<H> in = array(values);
  const Array<float> near = array(ties);
  const Array<float> wide = Probe::filled<float>(in.shape());
  const Array<H> narrow = Probe::filled<H>(in.shape());
  probe.launch(in.shape(), [&](const Index& i) {
    wide[i] = in[i];
    narrow[i] = cast<H>(near[i]);
  });
  probe.expect("to float", wide, widened);
  probe.expect("from float", narrow, std::vector<H>(ties.begin(), ties.end()));
}

/// Loads columns 1 and 2 of a row of three halves, which start at an address that is not a multiple of 4 bytes.
void half_columns(Probe& probe) {
  const Array<half> columns = array<half>({1, 2, 3}, {1, 3}).slice(1, 1, 3);
  const Array<half> out = Probe::filled<half>(2);
  probe.launch(2, [&](const Index& i) { out[i] = columns[i]; });
  probe.expect<half>("the columns", out, {2, 3});
}

void subnormal(Probe& probe) {
  const Array<float> x = array<float>({0x1p-126F, 2});
  probe.launch({}, [&](const Index&) { x[0] /= x[1]; });
  probe.expect<float>("2^-126 / 2", x, {0x1p-127F, 2});
}

/// Products with a subnormal result or operand. This case also runs where subnormals are not promised, to tell whether
/// they are flushed.
void subnormal_products(Probe& probe) {
  const Array<float> x = array<float>({0x1p-126F, 0x1p-130F});
  const Array<float> factors = array<float>({0.5F, 0x1p30F});
  probe.launch(2, [&](const Index& i) { x[i] *= factors[i]; });
  probe.expect<float>("2^-126 / 2 and 2^-130 * 2^30", x, {0x1p-127F, 0x1p-100F});
}

template <class T>
void negated_truth(Probe& probe) {
  const Array<bool> truths = array<bool>({false, true});
  const Array<T> out = Probe::filled<T>({4, 2});
  probe.launch(2, [&](const Index& i) {
    out(0, i) = -cast<T>(truths[i]);
    out(1, i) = -cast<T>(cast<int32_t>(truths[i]));
    out(2, i) = select(truths[i], constant(T{-1}), constant(-T{0}));
    out(3, i) = cast<T>(truths[i]) * constant(-1);
  });
  probe.expect("the negation of a bool as a float", out, tabulate(8, [](int64_t k) { return -static_cast<T>(k % 2); }));
}

/// Known answers that hold even on a device that is not exact.
void float_answers(Probe& probe) {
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
  cases.push_back({"floats/known-answers", float_answers});
  cases.push_back({"floats/subnormal-products", subnormal_products});
  cases.push_back({"floats/subnormal", subnormal, needs_for<float>});
  cases.push_back({"floats/half-columns", half_columns});
  cases.push_back({"floats/negated-bool/f32", negated_truth<float>, needs_for<float>});
  cases.push_back({"floats/negated-bool/f64", negated_truth<double>, needs_for<double>});
  cases.push_back({"floats/negated-fma/f32", negated_fma<float>, needs_for<float>});
  cases.push_back({"floats/negated-fma/f64", negated_fma<double>, needs_for<double>});
  for_floats([&]<class T>(T) {
    const std::string name = "floats/" + type_name<T>();
    cases.push_back({name, float_operations<T>, needs_for<T>});
    cases.push_back({name + "/composed", composed<T>, needs_for<T>});
    cases.push_back({name + "/contraction", contraction<T>, {.fp64 = needs_for<T>.fp64}});
    if constexpr (detail::Half<T>) cases.push_back({name + "/rounding", rounding<T>, needs_for<T>});
  });
}

}  // namespace isokern::conformance
