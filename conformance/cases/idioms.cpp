// Cases for the patterns that a compiler replaces with something cheaper: an operation on operands of which it knows
// some bits or the range, accesses that it may forward or reorder, and atomics with constant operands.
#include <fmt/format.h>

#include <random>

#include "conformance/cases/bulk.hpp"
#include "conformance/cases/values.hpp"

namespace isokern::conformance {
namespace {

/// A way to make an operand, with `x` in its text standing for the input.
template <class T>
struct OperandForm {
  std::string text;
  std::function<Val<T>(const Val<T>&)> make;
};

template <detail::Integer T>
std::vector<OperandForm<T>> operand_forms() {
  using V = Val<T>;
  constexpr int width = 8 * sizeof(T);
  std::vector<OperandForm<T>> forms{
      {"-x", [](const V& x) { return -x; }},
      {"~x", [](const V& x) { return ~x; }},
      {"abs(x)", [](const V& x) { return abs(x); }},
      {"x | 1", [](const V& x) { return x | constant(T{1}); }},
      {"x + 1", [](const V& x) { return x + constant(T{1}); }},
      {"1 << (x & 15)", [](const V& x) { return V(constant(T{1})) << (x & constant(T{15})); }},
      {"max(x, 0)", [](const V& x) { return max(x, constant(T{0})); }},
      {"min(x, 100)", [](const V& x) { return min(x, constant(T{100})); }},
      {"x > 0", [](const V& x) { return cast<T>(x > constant(T{0})); }},
      {"int8_t(x)", [](const V& x) { return cast<T>(cast<int8_t>(x)); }}};
  // Hardware has narrower multipliers and fields of these widths, and a float holds 24 bits.
  for (const int bits : {4, 8, 16, 23, 24, 25, 31, 32}) {
    if (bits >= width || (bits == 4 && width > 16)) continue;
    const auto low = static_cast<T>((uint64_t{1} << bits) - 1);
    const int rest = width - bits;
    forms.push_back({fmt::format("x & {:#x}", low), [=](const V& x) { return x & constant(low); }});
    if (bits % 8 != 0 && bits != 4) continue;
    forms.push_back({fmt::format("x & ~{:#x}", low), [=](const V& x) { return x & constant(static_cast<T>(~low)); }});
    forms.push_back({fmt::format("x >> {}", rest), [=](const V& x) { return x >> constant(rest); }});
    forms.push_back(
        {fmt::format("x << {0} >> {0}", rest), [=](const V& x) { return x << constant(rest) >> constant(rest); }});
  }
  return forms;
}

template <detail::Real T>
std::vector<OperandForm<T>> operand_forms() {
  using V = Val<T>;
  const auto known = [](double value) { return constant(static_cast<T>(value)); };
  return {{"-x", [](const V& x) { return -x; }},
          {"abs(x)", [](const V& x) { return abs(x); }},
          {"-abs(x)", [](const V& x) { return -abs(x); }},
          {"x * 2", [=](const V& x) { return x * known(2); }},
          {"x / 4", [=](const V& x) { return x / known(4); }},
          {"x * x", [](const V& x) { return x * x; }},
          {"1 - x", [=](const V& x) { return known(1) - x; }},
          {"1 / x", [=](const V& x) { return known(1) / x; }},
          {"sqrt(x)", [](const V& x) { return sqrt(x); }},
          {"x - floor(x)", [](const V& x) { return x - floor(x); }},
          {"clamp(x, 0, 1)", [=](const V& x) { return min(max(x, known(0)), known(1)); }},
          {"select(x > 0, x, 0)", [=](const V& x) { return select(x > known(0), x, known(0)); }},
          {"x > 1", [=](const V& x) { return cast<T>(x > known(1)); }},
          {"int32_t(x)", [](const V& x) { return cast<T>(cast<int32_t>(x)); }},
          {"uint8_t(x)", [](const V& x) { return cast<T>(cast<uint8_t>(x)); }},
          {"half(x)", [](const V& x) { return cast<T>(cast<half>(x)); }}};
}

template <detail::Integer T>
void consumers(const ResultBits& out, const Val<T>& p, const Val<T>& q, const Val<T>& c) {
  constexpr int width = 8 * sizeof(T);
  out("p / q", p / q);
  out("p % q", p % q);
  out("p / 3", p / constant(T{3}));
  out("p % 16", p % constant(T{16}));
  out("p * q + c", p * q + c);
  out("mul_hi(p, q)", mul_hi(p, q));
  out("(p + q) >> 1", (p + q) >> constant(1));
  out("p >> 5 / 8 of the width", p >> constant(width * 5 / 8));
  out("p >> the width - 1", p >> constant(width - 1));
  out("p << 3 | q >> the width - 3", p << constant(3) | q >> constant(width - 3));
  out("select(p < q, q - p, p - q)", select(p < q, q - p, p - q));
  out("min(p, c)", min(p, c));
  out("p & q | ~p & c", (p & q) | (~p & c));
  out("clz(p)", clz(p));
  out("p as a float", cast<float>(p));
  out("p as an int64_t times q", cast<int64_t>(p) * cast<int64_t>(q));
}

template <detail::Real T>
void consumers(const ResultBits& out, const Val<T>& p, const Val<T>& q, const Val<T>& c) {
  out("p + q", p + q);
  out("c - p", c - p);
  out("p * q", p * q);
  out("c * p", c * p);
  out("c / p", c / p);
  out("p / 10", p / constant(T{10}));
  out("fma(p, q, c)", fma(p, q, c));
  out("-p", -p);
  out("min(p, q)", min(p, q));
  out("select(p < q, p, q)", select(p < q, p, q));
  out("!(p >= c)", !(p >= c));
  out("p == p", !isnan(p));
  out("rint(p)", rint(p));
  out("p as an int32_t", cast<int32_t>(p));
}

/// Gives each consumer the operands p and q in each form, made of a and b.
template <class T>
void operations_on_forms(const ResultBits& out, const Val<T>& a, const Val<T>& b, const Val<T>& c) {
  for (const OperandForm<T>& form : operand_forms<T>()) {
    const size_t first = out.labels.size();
    consumers<T>(out, form.make(a), form.make(b), c);
    for (size_t k = first; k < out.labels.size(); ++k)
      out.labels[k] += ", where p and q are " + form.text + " of a and b,";
  }
}

/// One item loads, stores and branches at random in a device array, a shared one and a local one. Its indices are
/// constants, or numbers from memory that often equal them, and it uses a loaded value only some statements later.
template <class T>
void accesses(Probe& probe) {
  constexpr int64_t slots = 3;
  const Array<int64_t> unknown = array<int64_t>({0, 1, 2, 1});
  const Array<T> on_device = array<T>({11, 12, 13});
  const Array<T> seen = probe.output<T>("the loaded values", 150);
  probe.record("the array", on_device);
  probe.launch_groups(1, 1, [&](const Group& g) {
    const Shared<T> shared = g.shared<T>(slots);
    const Local<T> own = local<T>(slots);
    for (int64_t k = 0; k < slots; ++k) own[constant(k)] = shared[constant(k)] = on_device[constant(k)];
    std::mt19937_64 random(sizeof(T));
    const auto pick = [&](uint64_t count) { return static_cast<int64_t>(random() % count); };
    const auto index = [&]() -> Int { return pick(3) > 0 ? Int(constant(pick(slots))) : unknown[constant(pick(4))]; };
    const auto statements = [&](const auto& memory, int64_t step) {
      const Int place = index();
      const Val<T> loaded = memory[place];
      const Int other = pick(2) == 0 ? place : index();
      const Val<T> value =
          pick(2) == 0 ? Val<T>(constant(static_cast<T>(pick(3) * step % 100))) : loaded + constant(T{1});
      const auto store = [&] { memory[other] = value; };
      pick(4) > 0 ? store() : if_(loaded < constant(T{50}), store);
      seen[constant(step)] = loaded + memory[index()];
    };
    for (int64_t step = 0; step < seen.size(); ++step) {
      const int64_t space = step / 10 % 3;
      space == 0 ? statements(on_device, step) : space == 1 ? statements(shared, step) : statements(own, step);
    }
  });
}

/// Each item applies each atomic with each constant to elements of its own, with and without a use of the old value.
template <class T>
void constant_atomics(Probe& probe) {
  using Place = Val<T>&;
  const std::vector<std::function<Val<T>(Place, const Val<T>&)>> kinds{
      [](Place p, const Val<T>& x) { return atomic_add(p, x); },
      [](Place p, const Val<T>& x) { return atomic_min(p, x); },
      [](Place p, const Val<T>& x) { return atomic_max(p, x); },
      [](Place p, const Val<T>& x) { return atomic_and(p, x); },
      [](Place p, const Val<T>& x) { return atomic_or(p, x); },
      [](Place p, const Val<T>& x) { return atomic_xor(p, x); },
      [](Place p, const Val<T>& x) { return atomic_exchange(p, x); },
      [](Place p, const Val<T>& x) { return atomic_cas(p, x, T{5}); }};
  const std::array<T, 5> constants{0, 1, static_cast<T>(-1), std::numeric_limits<T>::max() / 2 + 1,
                                   std::numeric_limits<T>::max()};
  const Array<T> first = array(edge_values<T>());
  const Shape shape{first.size(), 2 * std::ssize(kinds) * std::ssize(constants)};
  const Array<T> on_device = probe.output<T>("the elements", shape);
  const Array<T> results = probe.output<T>("the shared elements, plus the old values", shape);
  probe.launch(shape, [&](const Index& i) { on_device[i] = first[i[0]]; });
  probe.launch_groups(first.size(), 1, [&](const Group& g) {
    const Shared<T> shared = g.shared<T>(shape[1]);
    for (int64_t k = 0; k < shape[1]; ++k) {
      const auto& apply = kinds[static_cast<size_t>(k / 2) / constants.size()];
      const Val<T> x = constant(constants[static_cast<size_t>(k / 2) % constants.size()]);
      shared[constant(k)] = first[g.index()];
      const Val<T> old = apply(on_device(g.index(), constant(k)), x) * constant(T{3}) + apply(shared[constant(k)], x);
      results(g.index(), constant(k)) = k % 2 == 0 ? shared[constant(k)] + old : Val<T>(shared[constant(k)]);
    }
  });
}

}  // namespace

void add_idioms(Cases& cases) {
  const auto add_operands = [&]<class T>(T) {
    cases.push_back(bulk_case<T>("idioms/operands/" + type_name<T>(), 1 << 17, operations_on_forms<T>));
  };
  std::apply([&](auto... zero) { (add_operands(zero), ...); },
             std::tuple<uint8_t, int16_t, int32_t, uint32_t, int64_t, uint64_t, float, double>{});
  std::apply(
      [&]<class... T>(T...) {
        (cases.push_back({"idioms/accesses/" + type_name<T>(), accesses<T>}), ...);
      },
      std::tuple<uint8_t, int32_t, int64_t, float>{});
  for_integers([&]<class T>(T) {
    if constexpr (sizeof(T) >= 4)
      cases.push_back({"idioms/atomics/" + type_name<T>(), constant_atomics<T>, {.atomics64 = sizeof(T) == 8}});
  });
}

}  // namespace isokern::conformance
