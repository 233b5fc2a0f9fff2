// Evenly spaced numbers: linspace, arange with a step, and the frequencies of a spectrum.
#include <cmath>
#include <isokern/creation.hpp>
#include <isokern/fft.hpp>

#include "core/platform/float_mode.hpp"
#include "core/support/fail.hpp"
#include "core/support/integers.hpp"
#include "core/trace/number.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

/// Element k is `(k < wrap ? k : k - count) * step + first`, as a double. The last is `last`, if that is set.
struct Progression {
  int64_t count;
  double first;
  double step;
  std::optional<double> last = {};
  int64_t wrap = count;
};

/// A device with no doubles gets them from the host, with the same bits.
ViewPtr tabulate(const char* operation, const Progression& p, Type type, const Device& device, Location where) {
  require_host(operation, where);
  if (!device.info().fp64 && type != Type::f64) {
    std::string bytes;
    for (int64_t k = 0; k < p.count; ++k) {
      const double value =
          p.last && k + 1 == p.count ? *p.last : double(k < p.wrap ? k : k - p.count) * p.step + p.first;
      const uint64_t bits = convert(number(value), type).value();
      bytes.append(reinterpret_cast<const char*>(&bits), size_t(ir::bytes(type)));
    }
    return upload(bytes.data(), size_t(p.count), p.count, ir::bytes(type), device, where);
  }
  ViewPtr values = allocate(p.count, ir::bytes(type), device, where);
  const auto body = [&](const Index& i) {
    const Int k = p.wrap < p.count ? select(i < param(p.wrap), i, i - param(p.count)) : Int(i);
    Val<double> value = cast<double>(k) * param(p.step) + param(p.first);
    if (p.last) value = select(i == param(p.count - 1), param(*p.last), value);
    element(values, type, {i}, where).write(Term(value).as(type));
  };
  launch(p.count, body, {.name = operation, .math = Math::exact}, where);
  return values;
}

void require_fit(const char* operation, std::initializer_list<double> values, Type type, Location where) {
  for (const double value : values) {
    if (!std::isfinite(value) || fit_of(number(value), type, convert(number(value), type).value()) == Fit::too_large)
      fail<ShapeError>(where, "{}: expected finite numbers that fit {}, got {}", operation, ir::cpp_name(type), value);
  }
}

ViewPtr integers_by(Type type, Number start, Number stop, Number step, const Device& device, Location where) {
  const auto value = [](Type of, uint64_t bits) { return ir::is_signed(of) ? Int128{int64_t(bits)} : Int128{bits}; };
  const Int128 first = value(start.type, start.bits);
  const Int128 by = value(step.type, step.bits);
  const Int128 count = std::max<Int128>((value(stop.type, stop.bits) - first + by - (by > 0 ? 1 : -1)) / by, 0);
  const auto fits = [&](Int128 x) { return x >= value(type, ir::lowest(type)) && x <= value(type, ir::highest(type)); };
  if (count > INT64_MAX || (count > 0 && !(fits(first) && fits(first + (count - 1) * by)))) {
    fail<ShapeError>(where, "arange: the values from {} to {} by {} do not all fit {}, or are too many",
                     to_string(start), to_string(stop), to_string(step), ir::cpp_name(type));
  }
  require_host("arange", where);
  ViewPtr values = allocate(static_cast<int64_t>(count), ir::bytes(type), device, where);
  const auto body = [&](const Index& i) {
    element(values, type, {i}, where)
        .write(Term(cast<uint64_t>(i) * param(uint64_t(by)) + param(uint64_t(first))).as(type));
  };
  launch(shape_of(*values), body, {.name = "arange"}, where);
  return values;
}

}  // namespace

ViewPtr evenly_spaced(Type type, double start, double stop, int64_t count, Endpoint endpoint, const Device& device,
                      Location where) {
  const IeeeFloatMode mode;
  if (count < 0) fail<ShapeError>(where, "linspace: expected a count of 0 or more, got {}", count);
  require_fit("linspace", {start, stop}, type, where);
  if (std::isinf(stop - start))
    fail<ShapeError>(where, "linspace: the distance from {} to {} does not fit double", start, stop);
  const int64_t steps = endpoint == Endpoint::yes ? count - 1 : count;
  Progression progression{count, start, steps > 0 ? (stop - start) / double(steps) : 0};
  if (endpoint == Endpoint::yes && count > 1) progression.last = stop;
  return tabulate("linspace", progression, type, device, where);
}

ViewPtr arange_by(Type type, Number start, Number stop, Number step, const Device& device, Location where) {
  const IeeeFloatMode mode;
  const double by = to_double(step);
  if (by == 0) fail<ShapeError>(where, "arange: the step must not be 0");
  if (!ir::is_float(type)) return integers_by(type, start, stop, step, device, where);
  const double first = to_double(start);
  require_fit("arange", {first, to_double(stop), by}, Type::f64, where);
  const double count = std::max(std::ceil((to_double(stop) - first) / by), 0.0);
  if (count >= 0x1p63) fail<ShapeError>(where, "arange: expected fewer than 2^63 elements");
  if (count > 0) require_fit("arange", {first, first + (count - 1) * by}, type, where);
  return tabulate("arange", {static_cast<int64_t>(count), first, by}, type, device, where);
}

ViewPtr frequencies(Type type, int64_t n, double spacing, bool is_half, const Device& device, Location where) {
  const IeeeFloatMode mode;
  const char* const operation = is_half ? "rfftfreq" : "fftfreq";
  if (n < 1 || spacing == 0 || !std::isfinite(spacing))
    fail<ShapeError>(where, "{}: expected n of 1 or more and a finite spacing other than 0, got {} and {}", operation,
                     n, spacing);
  Progression progression{is_half ? n / 2 + 1 : n, 0, 1 / (double(n) * spacing)};
  if (!is_half) progression.wrap = (n - 1) / 2 + 1;
  return tabulate(operation, progression, type, device, where);
}

}  // namespace isokern::detail
