// The group `faults`: a case for each known fault of a driver, which fails on that driver if the workaround is off.
// A case is named "faults/WORKAROUND/...". docs/drivers.md says which drivers have which.
#include <algorithm>
#include <thread>

#include "conformance/cases/cases.hpp"
#include "conformance/cases/values.hpp"
#include "conformance/fuzz/fuzz.hpp"
#include "conformance/patterns.hpp"

namespace isokern::conformance {
namespace {

/// Rounds values that fit no integer, and that the device's compiler knows. No other store may be lost.
template <class T>
void round_constants(Probe& probe) {
  using Limits = std::numeric_limits<T>;
  for (const T value : {Limits::infinity(), -Limits::max(), Limits::quiet_NaN()}) {
    const Array<T> out = Probe::filled<T>({5, 2});
    probe.launch(2, [&](const Index& i) {
      const Val<T> x = constant(value);
      const std::array<Val<T>, 5> results{cast<T>(i), floor(x), ceil(x), trunc(x), rint(x)};
      for (size_t k = 0; k < results.size(); ++k) out(k, i) = results[k];
    });
    probe.expect("i, floor, ceil, trunc and rint", out,
                 tabulate(10, [&](int64_t k) { return k < 2 ? static_cast<T>(k) : value; }));
  }
}

/// A zero that the device's compiler knows, or can work out, is no identity of a sum and does not absorb a product.
template <class T>
void constant_zeros(Probe& probe) {
  using Limits = std::numeric_limits<T>;
  const std::vector<T> values{Limits::quiet_NaN(), Limits::infinity(), -T{0}, 0, -2};
  const Array<T> x = array(values);
  const auto results = [](auto value, auto zero) {
    return std::array{value * zero, zero * value, value + zero, zero + value, zero - value, zero / value};
  };
  const Array<T> out = Probe::filled<T>({6, 5});
  for (const bool is_worked_out : {false, true}) {
    probe.launch(5, [&](const Index& i) {
      const Val<T> zero = is_worked_out ? cast<T>(Int(i) - Int(i)) : constant(T{0});
      int row = 0;
      for (const Val<T>& result : results(Val<T>(x[i]), zero)) out(row++, i) = result;
    });
    probe.expect("x * 0, 0 * x, x + 0, 0 + x, 0 - x and 0 / x", out, tabulate(30, [&](int64_t k) {
                   return results(values[static_cast<size_t>(k % 5)], T{0})[static_cast<size_t>(k / 5)];
                 }));
  }
}

/// A compiler may narrow an operation on a widened integer again, and must keep its sign then.
void widened(Probe& probe) {
  const Array<int32_t> x = array<int32_t>({-1000, 0, 70});
  const Array<int64_t> out = Probe::filled<int64_t>({4, 3});
  probe.launch(3, [&](const Index& i) {
    const Int wide = cast<int64_t>(x[i]);
    out(0, i) = abs(wide);
    out(1, i) = wide % constant(int64_t{1} << 31);
    out(2, i) = cast<int64_t>(wide < constant(3));
    Int last = -1;
    for (const Int k : range(constant(0), wide, constant(31))) last = k;
    out(3, i) = last;
  });
  probe.expect<int64_t>("abs(x), x % 2^31, x < 3, and the last of range(0, x, 31)", out,
                        {1000, 0, 70, -1000, 0, 70, 1, 1, 0, -1, -1, 62});
}

/// The negation of the least int16_t is itself, so shifting it keeps the sign. There are enough items to fill vectors.
void shifted_negation(Probe& probe) {
  constexpr int64_t size = 64;
  const Array<int16_t> x = Probe::filled<int16_t>(size, INT16_MIN);
  const Array<int64_t> counts = array(ramp<int64_t>(size));
  const Array<int16_t> out = Probe::filled<int16_t>(size);
  probe.launch(size, [&](const Index& i) { out[i] = -x[i] >> counts[i]; });
  probe.expect("-x >> n", out,
               tabulate(size, [](int64_t k) { return static_cast<int16_t>(INT16_MIN >> std::min<int64_t>(k, 15)); }));
}

void byte_select(Probe& probe) {
  const Array<int8_t> x = array<int8_t>({-7, 0, 7, INT8_MIN});
  const Array<int8_t> y = array<int8_t>({2, 5, 0, -1});
  const Array<int8_t> out = Probe::filled<int8_t>({2, 4});
  probe.launch(4, [&](const Index& i) {
    out(0, i) = select(y[i] > 0, x[i], constant(int8_t{1}));
    out(1, i) = x[i] / y[i];
  });
  probe.expect<int8_t>("select(y > 0, x, 1) and x / y", out, {-7, 0, 1, 1, -3, 0, 0, INT8_MIN});
}

/// These integers lie just beyond a tie of floats, which rounding to double first would make an exact tie.
void rounded_once(Probe& probe) {
  constexpr int count = 64;
  const auto sign = [](int64_t k) { return k % 2 == 0 ? 1 : -1; };
  const Array<int64_t> x = array(tabulate(count, [&](int64_t k) { return sign(k) * int64_t{0x4000004000000001}; }));
  const Array<float> out = Probe::filled<float>(count);
  probe.launch(count, [&](const Index& i) { out[i] = cast<float>(x[i]); });
  probe.expect("an int64_t as a float", out,
               tabulate(count, [&](int64_t k) { return float(sign(k)) * 0x1.000002p62F; }));
}

/// Chooses between x and an integer that has some bits of x and the others of y. Only a long item is vectorised with
/// one register for each value, and only a mask that is used once becomes a memory operand, so each form has a launch.
template <class T>
void merged_bits(Probe& probe) {
  using Float = std::conditional_t<sizeof(T) == 4, float, double>;
  using V = const Val<T>&;
  using Chosen = const Val<bool>&;
  constexpr T mask = 0x12345;
  constexpr int count = 256;
  const Array<T> words = array(tabulate(count + 1, [](int64_t k) { return static_cast<T>(scrambled(uint32_t(k))); }));
  const auto check = [&](const char* name, const std::function<Val<T>(Chosen, V, V)>& form) {
    const Array<T> out = probe.output<T>(name, count);
    probe.launch(count, [&](const Index& i) {
      Val<T> state = words[i];
      for (int k = 0; k < 24; ++k) state = state * state + words[i + 1];
      out[i] = form(state % 3 == 0, words[i] * words[i + 1], words[i] + words[i + 1]);
    });
  };
  const auto merged = [](V x, V y) { return (x & constant(mask)) | (y & constant(T{~mask})); };
  check("an or", [&](Chosen c, V x, V y) { return select(c, merged(x, y), x); });
  check("an xor", [](Chosen c, V x, V y) { return select(c, ((x ^ y) & constant(mask)) ^ y, x); });
  check("a sum", [](Chosen c, V x, V y) { return select(c, x, (x & constant(mask)) + (y & constant(T{~mask}))); });
  check("shifts",
        [](Chosen c, V x, V y) { return select(c, (y >> constant(5) << constant(5)) + (x & constant(31)), x); });
  check("a branch", [&](Chosen c, V x, V y) {
    Val<T> result = merged(x, y);
    if_(c, [&] { result = x; });
    return result;
  });
  check("copysign",
        [](Chosen c, V x, V y) { return select(c, bit_cast<T>(copysign(cast<Float>(y), bit_cast<Float>(x))), x); });
  check("trunc", [](Chosen /*c*/, V x, V /*y*/) {
    constexpr T minus_two = std::bit_cast<T>(Float{-2});
    constexpr T fraction = std::bit_cast<T>(Float{-3.5}) - minus_two;
    return bit_cast<T>(trunc(bit_cast<Float>((x & constant(fraction)) + constant(minus_two))));
  });
}

/// Each item's own negation outlasts a barrier, however it is spelled.
void negations_across_barrier(Probe& probe) {
  constexpr int size = 32;
  const Array<float> x = array(ramp<float>(size));
  const Array<float> out = Probe::filled<float>({4, size});
  probe.launch_groups(1, size, [&](const Group& g) {
    const auto own = [&](int k) { return x[g.local()] + constant(float(k)); };
    const std::array<Val<float>, 4> negated{-own(1), own(2) * constant(-1.0F), constant(-0.0F) - own(3),
                                            bit_cast<float>(bit_cast<int32_t>(own(4)) ^ constant(INT32_MIN))};
    g.barrier();
    for (size_t k = 0; k < negated.size(); ++k) out(k, g.local()) = negated[k];
  });
  probe.expect("-x, x * -1, -0 - x and a flipped sign bit", out, tabulate(4 * size, [](int64_t k) {
                 const int64_t row = k / size;
                 return -static_cast<float>(k % size + row + 1);
               }));
}

/// A sort needs several kernels, which compile at the same time if the driver allows it.
void concurrent_builds(Probe& probe) {
  std::vector<int32_t> keys = tabulate(9001, [](int64_t k) { return static_cast<int32_t>(scrambled(uint32_t(k))); });
  const Array<int32_t> sorted = sort(array(keys));
  std::ranges::sort(keys);
  probe.expect("the sorted keys", sorted, keys);
}

/// After a barrier in a branch, the items disagree on whether to go on with the iteration.
void divergence_after_barrier(Probe& probe) {
  constexpr int size = 4;
  const Array<int32_t> out = probe.output<int32_t>("the states", size);
  probe.launch_groups(1, size, [&](const Group& g) {
    const Shared<int32_t> slots = g.shared<int32_t>(size);
    Val<int32_t> state = 0;
    Val<int32_t> skipped = 0;
    for (const Int step : range(param(2))) {
      if_(step != skipped, [&] {
        slots[g.local()] = 0;
        g.barrier();
        skipped = slots[skipped];
        continue_if(state == step);
      });
      state ^= cast<int32_t>(g.local());
    }
    out[g.local()] = state;
  });
}

/// A value that is loaded before a barrier must not be loaded again after it, when another item has replaced it.
void load_before_barrier(Probe& probe) {
  constexpr int size = 96;
  const Array<int32_t> slots = array(ramp<int32_t>(size));
  probe.launch_groups(1, size, [&](const Group& g) {
    const Val<int32_t> next = slots[(g.local() + 33) % size];
    g.barrier();
    slots[g.local()] = next;
  });
  probe.expect("after a rotation", slots, tabulate(size, [](int64_t k) { return int32_t((k + 33) % size); }));
}

/// A product whose subgroups have one block of sums each. A loop then ends and starts with an instruction on those.
void continued_sums(Probe& probe) {
  constexpr int64_t rows = 153;
  constexpr int64_t depth = 64;
  constexpr int64_t columns = 512;
  probe.expect("a product", matmul(full<double>({rows, depth}, 0.5), full<double>({depth, columns}, 2)),
               std::vector<double>(rows * columns, depth));
}

void time_passes(Probe& probe) {
  const Queue queue = Queue::current(device());
  const Event start = queue.record();
  const double none = start.seconds_since(start);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  Probe::filled<int32_t>(1).fill(0);
  probe.require(queue.record().seconds_since(start) > none, "no time has passed between two events",
                symptom::wrong_time);
}

}  // namespace

void add_driver_faults(Cases& cases) {
  using enum ir::Workaround;
  const auto add = [&](ir::Workaround fault, const std::string& name, Case test) {
    test.name = "faults/" + std::string(ir::name(fault)) + '/' + name;
    test.shows = fault;
    cases.push_back(std::move(test));
  };
  const auto also = [&](const std::string& name) { return *std::ranges::find(cases, name, &Case::name); };
  const auto random_groups = [](uint64_t seed) {
    return Case{.body = [=](Probe& probe) { fuzz_groups(probe, seed); }, .needs = {.group_size = 64}};
  };
  add(byte_selects, "constant", {.body = byte_select});
  add(ir::Workaround::negated_fma, "f32", also("floats/negated-fma/f32"));
  add(signs, "shifted-negation", {.body = shifted_negation, .specialize = Specialize::never});
  add(signs, "remainder-of-abs", also("integers/negated-least/i32"));
  add(signs, "negated-false", also("floats/negated-bool/f32"));
  add(rounded_constants, "f32", {.body = round_constants<float>});
  add(rounded_constants, "f64", {.body = round_constants<double>, .needs = needs_for<double>});
  add(float_zeros, "f32", {.body = constant_zeros<float>});
  add(float_zeros, "f64", {.body = constant_zeros<double>, .needs = needs_for<double>});
  add(widened_integers, "order", {.body = widened});
  add(unit_waits, "f64", {.body = continued_sums, .needs = {.fp64 = true, .compiler = true}});
  add(bit_merges, "i32", {.body = merged_bits<int32_t>});
  add(bit_merges, "i64", {.body = merged_bits<int64_t>, .needs = {.fp64 = true}});
  add(negations, "barrier", {.body = negations_across_barrier, .needs = {.group_size = 32}});
  add(double_rounding, "i64", {.body = rounded_once});
  add(double_rounding, "vectors", also("conversions/i64"));
  add(conditional_barriers, "divergence", {.body = divergence_after_barrier, .needs = {.group_size = 4}});
  add(conditional_barriers, "compilation", random_groups(82));
  add(conditional_barriers, "endless-loop", random_groups(47));
  add(barrier_loads, "rotation", {.body = load_before_barrier, .needs = {.group_size = 96}});
  add(vectorizer, "contraction", also("floats/f32/contraction"));
  add(optimizer, "intrinsics", also("integers/u32/bits"));
  add(parallel_builds, "sort", {.body = concurrent_builds});
  // A queue overtakes only now and then, so this takes several cases.
  for (const std::string name : {"manual", "automatic", "pool"}) add(queue_order, name, also("queues/" + name));
  add(queue_order, "events", also("limits/counts/events"));
  add(early_finish, "synchronize", also("limits/waits/synchronize"));
  add(event_times, "pause", {.body = time_passes});
}

}  // namespace isokern::conformance
