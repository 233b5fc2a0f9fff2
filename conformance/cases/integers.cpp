// Cases for every operation on every integer type and on bool, with operands from memory and from constants.
#include "core/support/integers.hpp"
#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

template <class T>
void from_memory(Probe& probe) {
  const auto pairs = operand_pairs<T>();
  const Array<int64_t> counts = operand_pairs<int64_t>()[1];
  record_values(probe, pairs[0].shape(), [&](const Index& i, const Outputs& out) {
    const Val<T> a = pairs[0][i];
    integer_operations<T>(out, a, Val<T>(pairs[1][i]));
    out("a << an Int", a << counts[i]);
    out("a >> an Int", a >> counts[i]);
  });
}

/// Constant operands exercise constant folding and the vendor's strength reduction. The results for each constant are
/// hashed into one output.
template <class T>
void from_constants(Probe& probe) {
  const Array<T> values = operand_pairs<T>()[0];
  const std::vector<T> edges = edge_values<T>();
  const auto hash = [](const Val<T>& a, const Val<T>& b) {
    Val<T> total;
    for (const Val<T>& result : {a + b, a - b, a * b, a / b, a % b, a & b, a | b, a ^ b, a << b, a >> b, min(a, b),
                                 max(a, b), -a, ~a, cast<T>(a < b), cast<T>(a <= b), cast<T>(a == b)}) {
      total = total * constant(T{33}) + result;
    }
    return total;
  };
  record_values(probe, 29, [&](const Index& i, const Outputs& out) {
    const Val<T> a = values[i * std::ssize(edges)];
    for (const T b : edges) {
      Val<T> folded;
      for (const T first : edges) folded = folded * constant(T{31}) + hash(constant(first), constant(b));
      out("operations with the constant " + std::to_string(b), hash(a, constant(b)) + folded);
    }
  });
}

/// Compares the bit functions with the host's, since `reference` shares their definitions with the other backends.
template <class T>
void bit_functions(Probe& probe) {
  using Bits = std::make_unsigned_t<T>;
  using Double = std::conditional_t<std::is_signed_v<T>, detail::Int128, detail::UInt128>;
  const auto pairs = operand_pairs<T>();
  const Array<T> out = Probe::filled<T>({pairs[0].size(), 5});
  probe.launch(pairs[0].shape(), [&](const Index& i) {
    const Val<T> a = pairs[0][i];
    const Val<T> b = pairs[1][i];
    const std::array results{popcount(a), clz(a), ctz(a), mul_hi(a, b), rotl(a, b)};
    for (size_t k = 0; k < results.size(); ++k) out(i, k) = results[k];
  });
  std::vector<T> expected;
  const std::vector<T> right = pairs[1].to_vector();
  for (const T a : pairs[0].to_vector()) {
    const T b = right[expected.size() / 5];
    const auto bits = static_cast<Bits>(a);
    expected.insert(expected.end(),
                    {T(std::popcount(bits)), T(std::countl_zero(bits)), T(std::countr_zero(bits)),
                     T(Double{a} * b >> (8 * sizeof(T))), T(std::rotl(bits, static_cast<int>(b & 63)))});
  }
  probe.expect("popcount, clz, ctz, mul_hi and rotl, in turn", out, expected);
}

void logic(Probe& probe) {
  const auto pairs = operand_pairs<bool>();
  record_values(probe, pairs[0].shape(), [&](const Index& i, const Outputs& out) {
    const Val<bool> a = pairs[0][i];
    const Val<bool> b = pairs[1][i];
    out("a && b", a && b);
    out("a || b", a || b);
    out("a & b", a & b);
    out("a | b", a | b);
    out("a ^ b", a ^ b);
    out("!a", !a);
    comparisons(out, a, b);
  });
}

void integer_answers(Probe& probe) {
  const Array<int32_t> a = array<int32_t>({-7, 7, -1, INT32_MIN, 7, 255});
  const Array<int32_t> b = array<int32_t>({2, -2, 2, -1, 0, 32});
  const Array<int32_t> out = Probe::filled<int32_t>({5, 6});
  probe.launch(6, [&](const Index& i) {
    out(0, i) = floor_div(a[i], b[i]);
    out(1, i) = mod(a[i], b[i]);
    out(2, i) = a[i] / b[i];
    out(3, i) = a[i] % b[i];
    out(4, i) = (cast<uint8_t>(a[i]) << b[i]) | (cast<uint8_t>(a[i]) >> b[i]);
  });
  probe.expect<int32_t>("floor_div", out.at(0, 0), {-4, -4, -1, INT32_MIN, 0, 7});
  probe.expect<int32_t>("mod", out.at(0, 1), {1, -1, 1, 0, 0, 31});
  probe.expect<int32_t>("a / b", out.at(0, 2), {-3, -3, 0, INT32_MIN, 0, 7});
  probe.expect<int32_t>("a % b", out.at(0, 3), {-1, 1, -1, 0, 0, 31});
  probe.expect<int32_t>("uint8_t shifts", out.at(0, 4), {0xfe, 0, 0xff, 0, 7, 0});
}

/// The least integer is its own negation, which compilers forget.
template <class T>
void negated_least(Probe& probe) {
  const Array<T> x = array<T>({std::numeric_limits<T>::min(), -5});
  const Array<T> y = array<T>({3, 3});
  record_values(probe, 2, [&](const Index& i, const Outputs& out) {
    out("-x >> y", -x[i] >> y[i]);
    out("mul_hi(0 - x, y)", mul_hi(constant(0) - x[i], y[i]));
    out("x * -1 / y", x[i] * constant(-1) / y[i]);
    out("abs(x) % y", abs(x[i]) % y[i]);
    out("abs(x) / y", abs(x[i]) / y[i]);
    out("max(x, -x) as a float", cast<float>(max(x[i], -x[i])));
  });
}

}  // namespace

void add_integers(Cases& cases) {
  for_integers([&]<class T>(T) {
    if constexpr (std::is_signed_v<T>) cases.push_back({"integers/negated-least/" + type_name<T>(), negated_least<T>});
  });
  cases.push_back({"integers/known-answers", integer_answers});
  cases.push_back({"integers/bool", logic});
  for_integers([&]<class T>(T) {
    cases.push_back({"integers/" + type_name<T>(), from_memory<T>});
    cases.push_back({"integers/" + type_name<T>() + "/constants", from_constants<T>});
    cases.push_back({"integers/" + type_name<T>() + "/bits", bit_functions<T>});
  });
}

}  // namespace isokern::conformance
