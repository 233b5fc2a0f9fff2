// Running totals along one axis.
#pragma once

#include <isokern/combiners.hpp>
#include <isokern/detail/algorithms.hpp>

namespace isokern {
namespace detail {

/// What cannot be a combiner: a number, or a tuple that starts with one.
template <class X>
concept Numbers = Operand<MemberAt<0, X>>;

template <class Vals, class Function>
auto scan_values(const FormulaPtr& input, Function&& combine, const ScanRequest& request) {
  return arrays_of<Vals>(scan_axis(input, OnHandles<Vals, std::remove_reference_t<Function>>{combine}, request),
                         request.where);
}

/// A formula of the shape that `members` broadcast to, which tells whether an element is the first along `axis`.
ISOKERN_API FormulaPtr is_first_along(const ScanRequest& request, std::span<const FormulaPtr> members);

/// Scans `values` with `combine(initial, first value)` in place of the first value.
template <class X, class Initial, class Function, class Vals = ElementsOf<X>>
auto scan_from(const X& values, const Initial& initial, Function& combine, const ScanRequest& request) {
  std::vector<FormulaPtr> operands = formulas_in(values, request.where);
  operands.push_back(is_first_along(request, operands));
  const FormulaPtr started = [&] {
    FunctionTrace trace(request.operation, operands, request.where);
    return trace.record([&] {
      auto result = parameters_of<Vals>(trace);
      const Val<bool> is_first(trace.next_parameter());
      if_(is_first, [&] { result = combine_members(combine, convert_members<Vals>(initial), result); });
      return handles_of(result);
    });
  }();
  return scan_values<Vals>(started, combine, request);
}

}  // namespace detail

/// @addtogroup api_algorithms
/// @{

/// The inclusive scan of an Array or Expr along `axis`: a new array with each value combined with all before it.
/// `combine` takes two Vals, and must be associative, but need not be commutative. The order of operations depends on
/// the position alone. In all scans, `values` may be a tuple of arrays, as for reduce().
template <detail::Arrays X, class Combine>
requires(!detail::Numbers<Combine>) auto scan(const X& values, Combine&& combine, int64_t axis = -1,
                                              Location where = Location::here()) {
  const detail::FormulaPtr input = detail::zipped("scan", detail::formulas_in(values, where), where);
  return detail::scan_values<detail::ElementsOf<X>>(input, combine, {"scan", axis, where});
}

/// The inclusive scan of an Array or Expr along `axis`, with `combine(initial, first value)` in place of the first
/// value. `combine` takes two Vals, and must be associative.
template <detail::Arrays X, class Combine, detail::ImplicitMembers<detail::ElementsOf<X>> Initial>
auto scan(const X& values, const Initial& initial, Combine&& combine, int64_t axis = -1,
          Location where = Location::here()) {
  return detail::scan_from(values, initial, combine, {"scan", axis, where});
}

/// The result of scan(), moved one place further along `axis`. The first place gets the identity of `combine`, or 0 if
/// that declares none.
template <detail::Arrays X, class Combine>
requires(!detail::Numbers<Combine>) auto exclusive_scan(const X& values, Combine&& combine, int64_t axis = -1,
                                                        Location where = Location::here()) {
  using Vals = detail::ElementsOf<X>;
  const detail::FormulaPtr input = detail::zipped("exclusive_scan", detail::formulas_in(values, where), where);
  const auto first = [&] { return detail::handles_of(detail::identities_of<Vals>(combine)); };
  return detail::scan_values<Vals>(input, combine, {"exclusive_scan", axis, where, first});
}

/// The result of scan() with `initial`, moved one place further along `axis`. The first place gets `initial`.
template <detail::Arrays X, class Combine, detail::ImplicitMembers<detail::ElementsOf<X>> Initial>
auto exclusive_scan(const X& values, const Initial& initial, Combine&& combine, int64_t axis = -1,
                    Location where = Location::here()) {
  const auto first = [&] { return detail::handles_of(detail::convert_members<detail::ElementsOf<X>>(initial)); };
  return detail::scan_from(values, initial, combine, {"exclusive_scan", axis, where, first});
}

/// A new array of the running sums of an Array or Expr along `axis`, in the type of sum(). They never fall at a value
/// that is not negative if none before it is, and never move at a 0.
template <detail::ArrayLike X>
auto cumsum(const X& values, int64_t axis, Location where = Location::here()) {
  using T = detail::SumOf<detail::ElementOf<X>>;
  const Expr<T> wide = cast<T>(detail::borrowed(values, where), where);
  return detail::scan_values<Val<T>>(detail::Access::formula(wide), Sum{}, {"cumsum", axis, where});
}

/// A new array of rank 1 with the running sums of all elements in row-major order, in the type of sum().
template <detail::ArrayLike X>
auto cumsum(const X& values, Location where = Location::here()) {
  return cumsum(detail::borrowed(values, where).reshape(values.size()), 0, where);
}

/// A new array of the running products of an Array or Expr along `axis`, in the type of sum().
template <detail::ArrayLike X>
auto cumprod(const X& values, int64_t axis, Location where = Location::here()) {
  using T = detail::SumOf<detail::ElementOf<X>>;
  const Expr<T> wide = cast<T>(detail::borrowed(values, where), where);
  return detail::scan_values<Val<T>>(detail::Access::formula(wide), Product{}, {"cumprod", axis, where});
}

/// A new array of rank 1 with the running products of all elements in row-major order, in the type of sum().
template <detail::ArrayLike X>
auto cumprod(const X& values, Location where = Location::here()) {
  return cumprod(detail::borrowed(values, where).reshape(values.size()), 0, where);
}

/// @}

}  // namespace isokern
