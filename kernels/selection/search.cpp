// Binary searches: searchsorted and isin.
#include <isokern/print.hpp>
#include <isokern/sort.hpp>

#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

/// Whether `a` comes before `b`. NaNs come last, and -0 equals +0.
Term precedes(const Term& a, const Term& b) {
  if (a.type() == Type::boolean) return a.as(Type::u32) < b.as(Type::u32);
  return ir::is_float(a.type()) ? (a < b) | (Term(!holds(is_nan(a))) & is_nan(b)) : a < b;
}

/// Records the search for the place of `value`.
Int search(const ViewPtr& sorted, const Term& value, Side side, Location where) {
  const int64_t length = sorted->shape.size();
  Int first;
  if (length == 0) return first;
  const auto lies_after = [&](const Int& k) {
    const Term other = element(sorted, value.type(), {k}, where).read();
    return side == Side::left ? holds(precedes(other, value)) : !holds(precedes(value, other));
  };
  first = bisect(length, lies_after);
  return first + cast<int64_t>(lies_after(first));
}

}  // namespace

ViewPtr search_sorted(const FormulaPtr& sorted, const FormulaPtr& values, Side side, Location where) {
  if (sorted->shape.rank() != 1)
    fail<ShapeError>(where, "searchsorted: expected sorted values of rank 1, got {}", to_string(sorted->shape));
  ArrayCall call("searchsorted", where, static_cast<uint64_t>(side));
  call.add(*sorted);
  call.add(*values);
  return call.make([&] {
    std::array operands{as_constant(sorted), as_constant(values)};
    share_device("searchsorted", operands, where);
    const ViewPtr line = as_array(operands[0], where);
    const int64_t length = line->shape.size();
    const int64_t count = values->shape.size();
    const Array<int64_t> places = empty<int64_t>(values->shape, {device_of(*line), where});
    if (count == 0) return view_of(places);

    const int64_t step = divide_up(std::max<int64_t>(length, 1), std::max<int64_t>(count, 1 << 16));
    const int64_t pairs = std::max<int64_t>(length - 1, 0) / step;
    const auto body = [&](const Index& i) {
      const auto find = [&] { places[i] = search(line, value_at(*operands[1], {i}, where), side, where); };
      count >= pairs ? find() : if_(i < param(count), find);
      if (pairs == 0) return;
      if_(i < param(pairs), [&] {
        const std::array<Int, 2> at{i * param(step), (i + constant(1)) * param(step)};
        const Term is_falling =
            precedes(element(line, sorted->type, {at[1]}, where), element(line, sorted->type, {at[0]}, where));
        check({!holds(is_falling), where}, "searchsorted: the array is not sorted: element {} is less than element {}",
              at[1], at[0]);
      });
    };
    launch(std::max(count, pairs), body, {.name = "searchsorted", .math = Math::exact}, where);
    return view_of(places);
  });
}

ViewPtr find_among(const FormulaPtr& values, const FormulaPtr& candidates, Location where) {
  ArrayCall call("isin", where);
  call.add(*values);
  call.add(*candidates);
  return call.make([&] {
    std::array operands{as_constant(values), as_constant(candidates)};
    share_device("isin", operands, where);
    const int64_t length = candidates->shape.size();
    const ViewPtr sorted = sort_axis(reshape(operands[1], length, where), 0, false, where);
    const Array<bool> found = empty<bool>(values->shape, {device_of(*sorted), where});
    const auto body = [&](const Index& i) {
      found[i] = constant(false);
      if (length == 0) return;
      const Term value = value_at(*operands[0], {i}, where);
      const Int place = min(search(sorted, value, Side::left, where), param(length - 1));
      found[i] = holds(element(sorted, value.type(), {place}, where) == value);
    };
    launch(values->shape, body, {.name = "isin", .math = Math::exact}, where);
    return view_of(found);
  });
}

}  // namespace isokern::detail
