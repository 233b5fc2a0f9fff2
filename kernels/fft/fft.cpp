// NumPy's transforms, in terms of forward complex ones: their lengths, scaling, axes and gradients. Real values of an
// even length are taken in pairs, as complex ones of half that length.
#include <fmt/ranges.h>

#include <cmath>
#include <isokern/fft.hpp>
#include <numeric>

#include "core/expr/tracking.hpp"
#include "core/platform/float_mode.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/reduce_pass.hpp"
#include "kernels/fft/transform.hpp"

namespace isokern::detail {
namespace fourier {
namespace {

/// One transform along an axis, with its result multiplied by `scale`.
struct Request {
  const char* operation;
  Fourier kind;
  int axis;
  int64_t length;
  double scale;
  Location where;

  [[nodiscard]] int64_t inputs() const { return kind == Fourier::to_real ? length / 2 + 1 : length; }
  [[nodiscard]] int64_t outputs() const { return kind == Fourier::from_real ? length / 2 + 1 : length; }
  [[nodiscard]] bool takes_pairs() const { return kind >= Fourier::from_real && length % 2 == 0; }
};

/// Whether the points along the axis lie closer together in memory than those along any other.
bool lies_along(const Formula& x, int axis) {
  const std::vector<int64_t> strides = main_strides(x);
  for (int other = 0; other < x.shape.rank(); ++other) {
    const int64_t stride = std::abs(strides[size_t(other)]);
    if (x.shape[other] > 1 && stride != 0 && stride < std::abs(strides[size_t(axis)])) return false;
  }
  return true;
}

class AxisTransform {
 public:
  AxisTransform(const FormulaPtr& x, const Request& request, const Plan& plan)
      : request_(request),
        plan_(plan),
        input_(reshape(x, around(x->shape, request.axis), request.where)),
        type_(request.kind == Fourier::to_real ? plan.real
              : plan.real == Type::f64         ? Type::c128
                                               : Type::c64),
        result_(allocate(with_extent(x->shape, request.axis, request.outputs(), request.where), ir::bytes(type_),
                         device_of(*x), request.where)),
        output_(reshape(result_, around(result_->shape, request.axis), request.where)),
        loads_along_(lies_along(*x, request.axis)) {}

  [[nodiscard]] Type type() const { return type_; }

  [[nodiscard]] ViewPtr run() const {
    if (result_->shape.size() == 0) return result_;
    const Plan& plan = request_.takes_pairs() ? *plan_.inner : plan_;
    Transform transform{{output_->shape[0], plan.length, output_->shape[2]}, device_of(*output_), request_.where};
    transform.loads_along = loads_along_;
    transform.load = std::bind_front(&AxisTransform::load, this);
    transform.store = std::bind_front(&AxisTransform::store, this);
    if (request_.takes_pairs() && request_.kind == Fourier::from_real) {
      transform.unpack = [&](const Int& k, const Point& own, const Point& mirrored) {
        const Point odd = (own - mirrored.conjugated()) * root(k);
        return own + mirrored.conjugated() + Point{odd.im, -odd.re};
      };
    }
    transform.run(plan);
    return result_;
  }

 private:
  [[nodiscard]] Point root(const Int& k) const {
    return table_entry(plan_.table, plan_.real, k, request_.length / 2 + 1, request_.where);
  }

  [[nodiscard]] Point read(const Int& outer, const Int& k, const Int& inner) const {
    const int64_t given = input_->shape[1];
    if (given == 0) return {Term::of(plan_.real, 0), Term::of(plan_.real, 0)};
    if (given >= request_.inputs()) return Point::of(value_at(*input_, {outer, k, inner}, request_.where));
    return point_or_zero(k < param(given),
                         Point::of(value_at(*input_, {outer, min(k, param(given - 1)), inner}, request_.where)));
  }

  [[nodiscard]] Point load(const Int& outer, const Int& k, const Int& inner) const {
    const int64_t n = request_.length;
    if (request_.kind == Fourier::inverse) return read(outer, k, inner).swapped();
    if (request_.kind != Fourier::to_real) {
      if (!request_.takes_pairs()) return read(outer, k, inner);
      const Term even = read(outer, constant(2) * k, inner).re;
      return {even, read(outer, constant(2) * k + constant(1), inner).re};
    }
    // The spectrum of real values is real at the frequency 0, and at the highest one of an even length.
    const auto at = [&](const Int& frequency) {
      const Point point = read(outer, frequency, inner);
      return Point{point.re, choose(Term(k == constant(0)), 0, point.im)};
    };
    if (!request_.takes_pairs()) {
      const Point point = at(min(k, constant(n) - k));
      return {choose(Term(k > constant(n / 2)), -point.im, point.im), point.re};
    }
    const Point own = at(k);
    const Point mirrored = at(constant(n / 2) - k).conjugated();
    const Point odd = (own - mirrored) * root(k).conjugated();
    return (own + mirrored + Point{-odd.im, odd.re}).swapped();
  }

  void store(const Int& outer, const Int& k, const Int& inner, const Point& found) const {
    const bool is_unpacked = request_.takes_pairs() && request_.kind == Fourier::from_real;
    const double scale = is_unpacked ? request_.scale / 2 : request_.scale;
    const Point value = scale == 1 ? found : found * found.re.like(scale);
    const auto write = [&](const Int& position, const Term& result) {
      element(output_, type_, {outer, position, inner}, request_.where).write(result);
    };
    if (request_.kind == Fourier::to_real) {
      if (!request_.takes_pairs()) return write(k, value.im);
      write(constant(2) * k, value.im);
      return write(constant(2) * k + constant(1), value.re);
    }
    if (request_.kind == Fourier::inverse) return write(k, value.swapped().joined());
    if (request_.kind == Fourier::forward || is_unpacked) return write(k, value.joined());
    if_(k < constant(request_.outputs()),
        [&] { write(k, complex_of(value.re, choose(Term(k == constant(0)), 0, value.im))); });
  }

  const Request& request_;
  const Plan& plan_;
  FormulaPtr input_;  // (outer, given length, inner)
  Type type_;
  ViewPtr result_;
  ViewPtr output_;  // the result, as (outer, length, inner)
  bool loads_along_;
};

FormulaPtr transformed(const FormulaPtr& x, const Request& request);

/// The adjoint transform. Half a spectrum stands for its mirror image too, except at its ends.
FormulaPtr adjoint(const FormulaPtr& gradient, Request request, const Shape& shape, Type type) {
  const Location where = request.where;
  const auto scale_inside = [&](const FormulaPtr& half, double factor) {
    const auto is_end = [&](const Index& i) {
      return Term((i[request.axis] == constant(0)) | (constant(2) * i[request.axis] == param(request.length)));
    };
    const auto scale = [&](std::span<const Term> z) {
      return (Point::of(z[0]) * choose(z[1], 1, real_part(z[0]).like(factor))).joined();
    };
    return mapped("grad", {half, generated("grad", half->shape, is_end, where)}, scale, where);
  };
  const Fourier kind = request.kind;
  request.kind = std::array{Fourier::inverse, Fourier::forward, Fourier::to_real, Fourier::from_real}[size_t(kind)];
  FormulaPtr result = transformed(kind == Fourier::from_real ? scale_inside(gradient, 0.5) : gradient, request);
  if (kind == Fourier::to_real) result = scale_inside(result, 2);
  if (result->type != type)
    result = mapped(
        "grad", {result}, [](std::span<const Term> z) { return real_part(z[0]); }, where);
  const int64_t missing = shape[request.axis] - result->shape[request.axis];
  if (missing <= 0) return sliced(result, request.axis, 0, shape[request.axis], where);
  std::vector<std::pair<int64_t, int64_t>> widths(size_t(shape.rank()));
  widths[size_t(request.axis)].second = missing;
  return pad_with(result, widths, scalar_zero(type, where), where);
}

FormulaPtr transformed(const FormulaPtr& x, const Request& request) {
  const Location where = request.where;
  require_host(request.operation, where);
  const Type real = ir::part_of(x->type);
  const Type type = request.kind == Fourier::to_real ? real : real == Type::f64 ? Type::c128 : Type::c64;
  // With no lines, the plan of a length that may be huge is not needed.
  const bool is_empty = with_extent(x->shape, request.axis, request.outputs(), where).size() == 0;
  const std::shared_ptr<const Plan> plan =
      Plan::find(is_empty ? 1 : request.length, !is_empty && request.takes_pairs(), real, device_of(*x), where);
  ArrayCall call(request.operation, where,
                 static_cast<uint64_t>(request.axis) << 2 | static_cast<uint64_t>(request.kind));
  call.add(*x);
  call.add_word(static_cast<uint64_t>(request.length));
  call.add_word(std::bit_cast<uint64_t>(request.scale));
  plan->add_to(call);
  const auto work = [&] {
    const TrackedCall step({x}, where);
    // A stage holds the code of many loads.
    const FormulaPtr& plain = step.inputs()[0];
    const FormulaPtr input = is_heavy({plain}) || may_fail({plain}) ? evaluated(plain, where) : plain;
    return step.finish(AxisTransform(input, request, *plan).run(), type,
                       [request, shape = x->shape, given = x->type](const FormulaPtr& gradient, size_t /*input*/) {
                         return adjoint(gradient, request, shape, given);
                       });
  };
  return formula_of(call.make(work), type);
}

FormulaPtr along_axis(const char* operation, Fourier kind, const FormulaPtr& x, const fft::Options& options,
                      Location where) {
  const int axis = resolve_axis(operation, options.axis, x->shape.rank(), where);
  const int64_t length = options.n.value_or(kind == Fourier::to_real ? 2 * (x->shape[axis] - 1) : x->shape[axis]);
  if (length < 1 || length >= int64_t{1} << 48) {
    fail<ShapeError>(where, "{}: expected a length from 1 to below 2^48, got {} for axis {} of {}", operation, length,
                     options.axis, to_string(x->shape));
  }
  const bool is_inverse = kind == Fourier::inverse || kind == Fourier::to_real;
  const bool is_scaled = options.norm == (is_inverse ? fft::Norm::backward : fft::Norm::forward);
  const double scale = [&] {
    const IeeeFloatMode mode;
    return options.norm == fft::Norm::ortho ? 1 / std::sqrt(double(length)) : is_scaled ? 1 / double(length) : 1;
  }();
  return transformed(x, {operation, kind, axis, length, scale, where});
}

}  // namespace
}  // namespace fourier

ViewPtr fourier_axis(const char* operation, Fourier kind, const FormulaPtr& x, const fft::Options& options,
                     Location where) {
  return fourier::along_axis(operation, kind, x, options, where)->view;
}

ViewPtr fourier_axes(const char* operation, Fourier kind, const FormulaPtr& x, const fft::OptionsN& options, int count,
                     Location where) {
  std::vector<int64_t> axes = options.axes.values;
  const std::vector<int64_t>& lengths = options.s.values;
  if (axes.empty()) {
    axes.resize(count > 0 ? size_t(count) : !lengths.empty() ? lengths.size() : size_t(std::max(x->shape.rank(), 1)));
    std::iota(axes.begin(), axes.end(), -std::ssize(axes));
  }
  if (!lengths.empty() && lengths.size() != axes.size()) {
    fail<ShapeError>(where, "{}: expected a length for each of the axes ({}), got ({})", operation,
                     fmt::join(axes, ", "), fmt::join(lengths, ", "));
  }
  resolve_axes(operation, axes, x->shape.rank(), where);
  // The last axis is the real one, so it comes first from real values, and last to them.
  const Fourier others = kind == Fourier::from_real ? Fourier::forward
                         : kind == Fourier::to_real ? Fourier::inverse
                                                    : kind;
  FormulaPtr result = x;
  for (size_t done = 0; done < axes.size(); ++done) {
    const size_t k = kind == Fourier::to_real ? done : axes.size() - 1 - done;
    const fft::Options own{lengths.empty() ? std::nullopt : std::optional(lengths[k]), axes[k], options.norm};
    result = fourier::along_axis(operation, k + 1 == axes.size() ? kind : others, result, own, where);
  }
  return result->view;
}

FormulaPtr shift_spectrum(const FormulaPtr& x, const Integers* axes, bool is_inverse, Location where) {
  const std::vector<int64_t> chosen =
      axes != nullptr ? resolve_axes(is_inverse ? "ifftshift" : "fftshift", *axes, x->shape.rank(), where)
                      : several(x->shape.rank(), [](int axis) { return int64_t{axis}; });
  const auto shift = [&](int k) { return x->shape[chosen[size_t(k)]] / (is_inverse ? -2 : 2); };
  return rolled(x, several(int(chosen.size()), shift), chosen, where);
}

}  // namespace isokern::detail
