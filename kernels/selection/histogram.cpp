// bincount and histogram. Counts are atomic additions, which the compiler privatises, and weights go to scatter_add.
#include <cfloat>
#include <isokern/accumulator.hpp>
#include <isokern/creation.hpp>
#include <isokern/histogram.hpp>
#include <isokern/print.hpp>

#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/members.hpp"
#include "kernels/selection/compact.hpp"

namespace isokern::detail {
namespace {

/// Records the bin of a value, or the number of bins if it has none.
using BinOf = std::function<Int(const Term& value)>;
/// Records what the values of one item share, and returns the function for them.
using Binning = std::function<BinOf()>;

/// Counts the values in each bin, or sums their weights.
ViewPtr tally(const char* operation, const FormulaPtr& values, const Binning& binning, const FormulaPtr& weights,
              int64_t bins, Location where) {
  const Device device = device_of(*values);
  const int64_t size = values->shape.size();
  if (weights != nullptr) {
    const Expr<int64_t> slots(mapped(
        operation, {values}, [&](std::span<const Term> x) { return Term(binning()(x[0])).read(); }, where));
    const ViewPtr zeros = zeros_of(bins + 1, ir::bytes(weights->type), device, where);
    return slice(*scatter_add_axis(formula_of(zeros, weights->type), slots, weights, 0, where), 0, 0, bins, 1, where);
  }
  // A GPU's item takes several values, so that their loads are under way together.
  const int each = is_gpu(device) && size >= 1 << 22 && !deals_with_bundles(device) ? 8 : 1;
  // Narrow counts are quicker to add to, and fit more bins into shared memory, but take a launch to widen.
  const bool is_wide = size > UINT32_MAX || (device.info().atomics64 && bins <= 1024 && each == 1);
  const Type type = is_wide ? Type::i64 : Type::u32;
  const ViewPtr counts = allocate(bins, ir::bytes(type), device, where);
  const auto clear = [&](const Index& i) { element(counts, type, {i}, where).write(Term::of(type, 0)); };
  launch(bins, clear, {.name = operation}, where);
  const int64_t items = size / each;
  const auto count = [&](const Index& i) {
    const auto value = [&](int k) { return value_at(*values, {k == 0 ? Int(i) : i + param(k * items)}, where); };
    const Members own = several(each, value);
    const BinOf bin_of = binning();
    const Val<uint64_t> end = param(static_cast<uint64_t>(bins));
    const auto add = [&](const Term& x) {
      const Int bin = bin_of(x);
      if (bins == 0) return;
      if_(cast<uint64_t>(bin) < end, [&] {
        const Term one = Term::of(type, 1);
        atomic(Atomic::add, element(counts, type, {bin}, where).handle(), {&one.handle(), 1}, where);
      });
    };
    for (const Term& x : own) add(x);
    if (each > 1) if_(i < param(size % each), [&] { add(value(each)); });
  };
  launch(each > 1 ? Shape(items) : values->shape, count, {.name = operation, .math = Math::exact}, where);
  return as_array(converted(formula_of(counts, type), Type::i64, where), where);
}

/// The values and, unless they are null, the weights, on one device.
std::vector<FormulaPtr> with_weights(const char* operation, const FormulaPtr& values, const FormulaPtr& weights,
                                     Location where) {
  require_host(operation, where);
  std::vector<FormulaPtr> operands{as_constant(values)};
  if (weights == nullptr) return operands;
  if (weights->shape != values->shape) {
    fail<ShapeError>(where, "{}: expected a weight for each of the values of {}, got {}", operation,
                     to_string(values->shape), to_string(weights->shape));
  }
  operands.push_back(weights);
  share_device(operation, operands, where);
  return operands;
}

template <class T>
std::tuple<Array<T>, Array<T>> extremes_of(const Expr<T>& values, Location where) {
  const Reduction all("histogram", values.shape(), KeepDims::no, KeepDims::no, where);
  const std::array members{Access::formula(values), Access::formula(values)};
  return reduce_values<std::tuple<Val<T>, Val<T>>>(zipped("histogram", members, where), all, std::tuple{Min{}, Max{}});
}

/// The edges of equal bins from the least value to the greatest.
template <class T>
Array<T> edges_around(const Expr<T>& values, int64_t bins, Location where) {
  if (values.size() == 0) return linspace<T>(0, 1, bins + 1, {values.device(), where});
  const std::tuple<Array<T>, Array<T>> extremes = extremes_of(values, where);
  Array<T> edges = empty<T>(bins + 1, {values.device(), where});
  const auto body = [&](const Index& i) {
    const Val<T> least = std::get<0>(extremes)[constant(0)];
    const Val<T> greatest = std::get<1>(extremes)[constant(0)];
    const Val<T> margin = select(least == greatest, constant(T{0.5}), constant(T{0}));
    const Val<T> first = least - margin;
    const Val<T> last = greatest + margin;
    edges[i] = select(i == param(bins), last, min(cast<T>(i) * ((last - first) / param(T(bins))) + first, last));
    check({isfinite(last - first), where},
          "histogram: the values reach from {} to {}, which is too far for equal bins; give a range with ik::Bins",
          least, greatest);
  };
  launch(edges.shape(), body, {.name = "histogram", .math = Math::exact}, where);
  return edges;
}

template <class T>
Array<T> checked_edges(const Expr<T>& given, Location where) {
  Array<T> edges = empty_like(given, where);
  const auto body = [&](const Index& i) {
    const Val<T> edge = given[{i, where}];
    const Val<T> before = given[{max(i - constant(1), constant(0)), where}];
    edges[i] = edge;
    check({before <= edge, where}, "histogram: the edges must not fall, but edge {} is {}, after {}", i, edge, before);
  };
  launch(edges.shape(), body, {.name = "histogram"}, where);
  return edges;
}

/// The edges decide a value's bin. If they are equally spaced, they are read only for one that arithmetic puts near
/// one.
template <class T>
BinOf bin_between(const Array<T>& edges, bool is_equal, Location where) {
  const int64_t bins = edges.size() - 1;
  const auto edge = [=](const Int& k) {
    return Val<T>(element(view_of(edges), type_of<T>, {k}, where).read().handle());
  };
  const Int none = param(bins);
  const Val<int32_t> last_bin = cast<int32_t>(none) - constant(1);
  const Val<T> first = edge(constant(0));
  const Val<T> last = edge(none);
  const Val<T> scale = param(T(bins)) / (last - first);
  const Val<T> doubt =
      (max(abs(first), abs(last)) * scale + param(T(bins))) * constant(4 * std::numeric_limits<T>::epsilon());
  return [=](const Term& value) {
    const Val<T> x(value.read().handle());
    const auto search = [&] { return bisect(bins, [&](const Int& k) { return edge(k) <= x; }); };
    const Val<bool> is_inside = (x >= first) & (x <= last);
    if (!is_equal || bins >= 1 << 22) return Int(select(is_inside, search(), none));

    const Val<T> estimate = (x - first) * scale;
    const Val<T> whole = floor(estimate);
    // This sum has the whole number as its last bits, with none of a cast's tests.
    using Bits = std::conditional_t<sizeof(T) == 8, int64_t, int32_t>;
    const Val<Bits> bits = bit_cast<Bits>(whole + constant(1 / std::numeric_limits<T>::epsilon()));
    Val<int32_t> bin = min(cast<int32_t>(bits) & constant((1 << 22) - 1), last_bin);
    if_(is_inside & !(abs(estimate - whole - constant(T{0.5})) < constant(T{0.5}) - doubt),
        [&] { if_(!((edge(bin) <= x) & (x < edge(bin + constant(1)))), [&] { bin = cast<int32_t>(search()); }); });
    return Int(select(is_inside, bin, cast<int32_t>(none)));
  };
}

void require_bins(const Bins& bins, bool has_range, Type type, Location where) {
  if (bins.count < 1 || bins.count == INT64_MAX)
    fail<ShapeError>(where, "histogram: expected at least 1 bin, got {}", bins.count);
  const double most = type == Type::f64 ? DBL_MAX / 2 : FLT_MAX;
  if (has_range && !(-most <= bins.first && bins.first <= bins.last && bins.last <= most)) {
    fail<ShapeError>(where, "histogram: expected a range that does not fall, within {:.3g} of 0; got {} to {}", most,
                     bins.first, bins.last);
  }
}

}  // namespace

ViewPtr count_bins(const Expr<int64_t>& values, const FormulaPtr& weights, int64_t least, const Sizing& sizing) {
  const Location where = sizing.where;
  const std::vector<FormulaPtr> operands = with_weights("bincount", Access::formula(values), weights, where);
  if (least < 0) fail<ShapeError>(where, "bincount: expected a minlength of 0 or more, got {}", least);
  require_sizing(sizing);
  int64_t bins = sizing.room ? sizing.room->size : least;
  if (!sizing.room && values.size() > 0) {
    // As unsigned numbers, the negative values are the greatest.
    const auto greatest = static_cast<int64_t>(
        amax(cast<uint64_t>(Expr<int64_t>(operands[0]), where), KeepDims::no, KeepDims::no, where).item(where));
    if (greatest < 0 || greatest >= INT64_MAX / 16)
      fail<KernelError>(where, "bincount: expected values from 0 to below 2^59, got {}{}", greatest,
                        greatest == INT64_MAX ? " or more" : "");
    bins = std::max(bins, greatest + 1);
  }
  ArrayCall call("bincount", where, static_cast<uint64_t>(bins) << 1 | (sizing.room ? 1U : 0U));
  for (const FormulaPtr& operand : operands) call.add(*operand);
  return call.make([&] {
    const auto checked = [&](const Term& x) {
      Int value = as_int(x);
      if (!sizing.room) return value;
      const Val<bool> has_bin = cast<uint64_t>(value) < param(static_cast<uint64_t>(bins));
      check({has_bin, where}, "bincount: the value {} has no bin among at_most({})", value, bins);
      return select(has_bin, value, param(bins));
    };
    return tally(
        "bincount", operands[0], [&] { return checked; }, weights != nullptr ? operands[1] : nullptr, bins, where);
  });
}

std::vector<ViewPtr> count_between(const FormulaPtr& values, const FormulaPtr& weights, const Bins& equal,
                                   bool has_range, const FormulaPtr& edges, Location where) {
  std::vector<FormulaPtr> operands = with_weights("histogram", values, weights, where);
  if (edges == nullptr) {
    require_bins(equal, has_range, values->type, where);
  } else if (edges->shape.rank() != 1 || edges->shape.size() < 2) {
    fail<ShapeError>(where, "histogram: expected 2 or more edges along one axis, got {}", to_string(edges->shape));
  } else {
    operands.push_back(as_constant(edges));
    share_device("histogram", operands, where);
  }
  const UseMath exact(Math::exact);
  ArrayCall call("histogram", where, (has_range ? 1U : 0U) | (weights != nullptr ? 2U : 0U));
  for (const FormulaPtr& operand : operands) call.add(*operand);
  for (const double number : {double(equal.count), equal.first, equal.last})
    call.add_word(std::bit_cast<uint64_t>(number));
  const auto count = [&]<class T>(const Expr<T>& x) {
    const double margin = equal.first == equal.last ? 0.5 : 0;
    const Array<T> limits =
        edges != nullptr ? checked_edges(Expr<T>(operands.back()), where)
        : has_range      ? linspace<T>(equal.first - margin, equal.last + margin, equal.count + 1, {x.device(), where})
                         : edges_around(x, equal.count, where);
    const auto binning = [&] { return bin_between(limits, edges == nullptr, where); };
    return std::vector{
        tally("histogram", operands[0], binning, weights != nullptr ? operands[1] : nullptr, limits.size() - 1, where),
        view_of(limits)};
  };
  std::vector<ViewPtr> results = call.make_all(
      [&] { return values->type == Type::f64 ? count(Expr<double>(operands[0])) : count(Expr<float>(operands[0])); });
  const FormulaPtr& source = edges != nullptr ? edges : values;
  if (!has_range && is_tracked(*source)) {
    const auto no_rule = [=](const FormulaPtr& /*gradient*/, size_t /*input*/) -> FormulaPtr {
      fail_no_rule("an edge that histogram has chosen", where);
    };
    results[1] =
        TrackedCall({source}, where).finish(results[1], values->type, edges != nullptr ? Vjp(pass_through) : no_rule);
  }
  return results;
}

}  // namespace isokern::detail
