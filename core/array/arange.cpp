// The kernels of arange(). Each float is its exact value, rounded once, and none needs fp64 unless it is a double.
#include <algorithm>
#include <cmath>
#include <isokern/array.hpp>
#include <isokern/integer.hpp>
#include <isokern/launch.hpp>
#include <isokern/math.hpp>

#include "core/device/view.hpp"
#include "core/platform/float_mode.hpp"
#include "core/support/fail.hpp"
#include "core/support/integers.hpp"
#include "core/trace/number.hpp"
#include "core/trace/tape.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {
namespace {

/// The number as an integer, if it is a whole one of moderate size.
std::optional<Int128> whole_value(const Number& number) {
  if (ir::is_integer(number.type)) return ir::number_of(number.type, number.bits);
  const double value = to_double(number);
  return value == std::trunc(value) && std::abs(value) < 0x1p62 ? std::optional(static_cast<Int128>(value))
                                                                : std::nullopt;
}

template <class Value>
ViewPtr tabulated(Int128 count, Type type, const Device& device, Location where, const Value& value) {
  if (count > INT64_MAX) fail<ShapeError>(where, "arange: expected fewer than 2^63 elements");
  ViewPtr view = allocate(Shape(count > 0 ? static_cast<int64_t>(count) : 0), ir::bytes(type), device, where);
  const auto body = [&](const Index& i) {
    const Term result = value(i).as(type);
    assign(array_element(view, type, {{&i.handle(), 1}, true, where}).handle, result.handle());
  };
  launch(view->shape, body, {.name = "arange", .math = Math::exact}, where);
  return view;
}

/// `first + k`, in an integer type that holds all of `count` such values.
Term whole_number(Int128 first, Int128 count, const Int& k) {
  if (first + count <= INT64_MAX) return Term(k + param(static_cast<int64_t>(first)));
  return Term(cast<uint64_t>(k) + param(static_cast<uint64_t>(first)));
}

/// Drops the `bits` lowest bits of `x`, and sets the lowest that is left if any of them was set. A later rounding to at
/// least two digits fewer then gives what it would give of `x`.
Int rounded_to_odd(const Int& x, const Int& bits) {
  return x >> bits | cast<int64_t>((x & ((constant(1) << bits) - constant(1))) != constant(0));
}

/// A float whose cast to `type` is `first + k` rounded once. The sum is made in fixed point, rounded to odd.
Term fractional_number(double first, int64_t count, Type type, const Int& k) {
  const double largest = std::max({std::abs(first), std::abs(first + static_cast<double>(count)), 1.0});
  const int point = 60 - std::ilogb(largest);
  const double scaled = std::ldexp(first, point);
  const int64_t start = static_cast<int64_t>(std::floor(scaled)) | (scaled != std::floor(scaled) ? 1 : 0);
  Int sum = rounded_to_odd(k << param(std::max(point, 0)), param(std::max(-point, 0))) + param(start);
  if (ir::is_half(type)) {
    const Int excess = max(constant(40) - clz(abs(sum)), constant(0));
    sum = rounded_to_odd(sum, excess) << excess;
  }
  // Fixed point may have too few digits for the value nearest to 0, which is exact as a double.
  const double nearest = std::clamp(std::round(-first), -1.0, static_cast<double>(count));
  const Term least(rounded_literal(type, number(first + nearest), Location::here()));
  return choose(Term(k == param(static_cast<int64_t>(nearest))), least.widened(),
                Term(cast<float>(sum) * std::ldexp(1.0, -point)));
}

ViewPtr integer_ramp(Type type, Number start, Number stop, const Device& device, Location where) {
  const Int128 first = ir::number_of(start.type, start.bits);
  const Int128 end = ir::number_of(stop.type, stop.bits);
  if (first < end &&
      (first < ir::number_of(type, ir::lowest(type)) || end - 1 > ir::number_of(type, ir::highest(type)))) {
    fail<ShapeError>(where, "arange: the values from {} below {} do not all fit {}; use a wider type", to_string(start),
                     to_string(stop), ir::cpp_name(type));
  }
  return tabulated(end - first, type, device, where, [&](const Int& k) { return whole_number(first, end - first, k); });
}

ViewPtr real_ramp(Type type, Number start, Number stop, const Device& device, Location where) {
  const IeeeFloatMode mode;
  const double first = to_double(start);
  const double end = to_double(stop);
  if (!std::isfinite(first) || !std::isfinite(end))
    fail<ShapeError>(where, "arange: expected finite bounds, got {} and {}", first, end);
  const std::optional<Int128> whole_first = whole_value(start);
  const std::optional<Int128> whole_end = whole_value(stop);
  const Int128 count = whole_first && whole_end ? *whole_end - *whole_first
                                                : static_cast<Int128>(std::clamp(std::ceil(end - first), 0.0, 0x1p63));
  for (const double extreme : {first, first + static_cast<double>(count - 1)}) {
    if (count <= 0 || fit_of(number(extreme), type, convert(number(extreme), type).value()) != Fit::too_large) continue;
    fail<ShapeError>(where, "arange: the values from {} below {} do not all fit {}; use a wider type", first, end,
                     ir::cpp_name(type));
  }
  return tabulated(count, type, device, where, [&](const Int& k) {
    if (whole_first) return whole_number(*whole_first, count, k);
    if (type == Type::f64) return Term(cast<double>(k) + first);
    return fractional_number(first, static_cast<int64_t>(count), type, k);
  });
}

}  // namespace

ViewPtr arange(Type type, Number start, Number stop, const Device& device, Location where) {
  require_host("arange", where);
  return (ir::is_float(type) ? real_ramp : integer_ramp)(type, start, stop, device, where);
}

}  // namespace isokern::detail
