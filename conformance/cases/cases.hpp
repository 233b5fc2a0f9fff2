// The functions that register each group of cases, and the helpers that the cases share.
#pragma once

#include <any>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "conformance/probe.hpp"
#include "conformance/suite.hpp"
#include "core/ir/types.hpp"

namespace isokern::conformance {

using Cases = std::vector<Case>;

void add_memory(Cases& cases);
void add_arguments(Cases& cases);
void add_index(Cases& cases);
void add_schedules(Cases& cases);
void add_integers(Cases& cases);
void add_floats(Cases& cases);
void add_conversions(Cases& cases);
void add_index_arithmetic(Cases& cases);
void add_control(Cases& cases);
void add_complex(Cases& cases);
void add_structs(Cases& cases);
void add_math(Cases& cases);
void add_random(Cases& cases);
void add_groups(Cases& cases);
void add_collectives(Cases& cases);
void add_nested(Cases& cases);
void add_atomics(Cases& cases);
void add_accumulators(Cases& cases);
void add_selection(Cases& cases);
void add_linear_operators(Cases& cases);
void add_checks(Cases& cases);
void add_queues(Cases& cases);
void add_arrays(Cases& cases);
void add_statistics(Cases& cases);  // a part of add_arrays
void add_activations(Cases& cases);
void add_convolutions(Cases& cases);
void add_networks(Cases& cases);
void add_gradients(Cases& cases);
void add_driver_faults(Cases& cases);
void add_idioms(Cases& cases);
void add_bulk(Cases& cases);
void add_large(Cases& cases);
void add_sweeps(Cases& cases);

/// Adds the case twice: specialised, and on the general variant.
void add_both_variants(Cases& cases, Case test);

template <class T>
std::string type_name() {
  return std::string(ir::name(detail::type_of<T>));
}

template <class T>
constexpr Needs needs_for{.fp64 = std::is_same_v<detail::PartOf<T>, double>, .exact = detail::Floating<T>};

// Each of the next four functions calls `visit(T{})` for every type T of its family.
template <class Visitor>
void for_integers(Visitor&& visit) {
  std::apply([&](auto... zero) { (visit(zero), ...); },
             std::tuple<int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t>{});
}

template <class Visitor>
void for_floats(Visitor&& visit) {
  visit(float{});
  visit(double{});
  visit(half{});
  visit(bfloat16{});
}

template <class Visitor>
void for_complex(Visitor&& visit) {
  visit(std::complex<float>{});
  visit(std::complex<double>{});
}

template <class Visitor>
void for_all_types(Visitor&& visit) {
  visit(bool{});
  for_integers(visit);
  for_floats(visit);
  for_complex(visit);
}

/// Gives each value that a kernel computes an output array of its own, so that a fault names the operation.
class Outputs {
 public:
  /// The arrays for each label. A kernel may be traced several times, and each trace must find the same ones.
  using Arrays = std::map<std::string, std::vector<std::any>>;

  Outputs(Probe& probe, Arrays& arrays, const Index& index, const Shape& shape)
      : probe_(probe), arrays_(arrays), index_(index), shape_(shape) {}

  template <class T>
  void operator()(const std::string& label, const Val<T>& value) const {
    std::vector<std::any>& known = arrays_[label];
    const size_t use = uses_[label]++;
    if (use == known.size()) known.emplace_back(probe_.output<T>(label, shape_));
    std::any_cast<const Array<T>&>(known[use])[index_] = value;
  }

 private:
  Probe& probe_;
  Arrays& arrays_;
  const Index& index_;
  const Shape& shape_;
  mutable std::map<std::string, size_t> uses_;  // how often each label has been used in this trace
};

/// The vector of `value(k)` for k in [0, count).
template <class Function>
auto tabulate(int64_t count, Function&& value) {
  std::vector<decltype(value(count))> values;
  values.reserve(static_cast<size_t>(count));
  for (int64_t k = 0; k < count; ++k) values.push_back(value(k));
  return values;
}

/// Launches `body(i, out)`, where `out(label, value)` stores a value for item `i`. Call `out` outside device branches
/// and loops.
template <class Body>
void record_values(Probe& probe, const Shape& shape, Body&& body) {
  Outputs::Arrays arrays;
  probe.launch(shape, [&](const Index& i) { body(i, Outputs(probe, arrays, i, shape)); });
}

/// Records every comparison of two values.
template <class T>
void comparisons(const auto& out, const Val<T>& a, const Val<T>& b) {
  out("a == b", a == b);
  out("a != b", a != b);
  out("a < b", a < b);
  out("a <= b", a <= b);
  out("a > b", a > b);
  out("a >= b", a >= b);
  out("select(a > b, b, a)", select(a > b, b, a));
}

/// Records the operations that integers and real numbers have in common.
template <class T>
void arithmetic(const auto& out, const Val<T>& a, const Val<T>& b) {
  out("a + b", a + b);
  out("a - b", a - b);
  out("a * b", a * b);
  out("a / b", a / b);
  out("-a", -a);
  out("abs(a)", abs(a));
  out("min(a, b)", min(a, b));
  out("max(a, b)", max(a, b));
  comparisons(out, a, b);
}

/// Records the operators of integers.
template <class T>
void integer_operations(const auto& out, const Val<T>& a, const Val<T>& b) {
  arithmetic(out, a, b);
  out("a % b", a % b);
  out("floor_div(a, b)", floor_div(a, b));
  out("mod(a, b)", mod(a, b));
  out("a & b", a & b);
  out("a | b", a | b);
  out("a ^ b", a ^ b);
  out("~a", ~a);
  out("a << b", a << b);
  out("a >> b", a >> b);
}

}  // namespace isokern::conformance
