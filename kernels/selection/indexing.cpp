// take_along_axis, put and put_along_axis, all by way of row-major positions.
#include <isokern/manipulation.hpp>
#include <isokern/print.hpp>

#include "core/support/fail.hpp"
#include "core/trace/gradient_tape.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

/// Records the check of an index, and gives it counted from the start.
Int checked_index(const char* operation, const Int& k, int64_t length, Location where) {
  check({(k >= param(-length)) & (k < param(length)), where}, "{}: index {} is out of range for an extent of {}",
        operation, k, length);
  return clamp(select(k < constant(0), k + param(length), k), constant(0), param(std::max<int64_t>(length - 1, 0)));
}

/// The row-major positions in `shape` of the elements that `indices` names along an axis. Its other axes broadcast.
FormulaPtr positions_along(const char* operation, const Shape& shape, const FormulaPtr& indices, int64_t axis,
                           Location where) {
  const int along = resolve_axis(operation, axis, shape.rank(), where);
  bool suits = indices->shape.rank() == shape.rank();
  for (int k = 0; suits && k < shape.rank(); ++k)
    suits = k == along || shape[k] == indices->shape[k] || shape[k] == 1 || indices->shape[k] == 1;
  if (!suits) {
    fail<ShapeError>(where,
                     "{}: for values of {}, expected indices of that rank that broadcast with them except along "
                     "axis {}, got {}",
                     operation, to_string(shape), axis, to_string(indices->shape));
  }
  const std::vector<int64_t> strides = row_major_strides(shape);
  const auto start = [&](const Index& i) {
    Int position;
    for (int k = 0; k < shape.rank(); ++k) {
      if (k != along) position += i[k] * param(strides[size_t(k)]);
    }
    return Term(position.handle()).read();
  };
  const auto position = [&](std::span<const Term> x) {
    return Term(as_int(x[1]) +
                checked_index(operation, as_int(x[0]), shape[along], where) * param(strides[size_t(along)]));
  };
  return mapped(operation, {indices, generated(operation, with_extent(shape, along, 1, where), start, where)}, position,
                where);
}

/// Writes `values` at `positions`. Of several for one place the last wins, on every device: each first claims its place
/// with its number, and the greatest claim stays.
void put_positions(const char* operation, const ViewPtr& target, const FormulaPtr& positions, const FormulaPtr& values,
                   Location where) {
  require_host(operation, where);
  const profile::Span span(profile::Kind::call, operation, where);
  refuse_tracked(*target, operation, where);
  if (values->gradient_tape != nullptr && values->gradient_tape->is_open()) fail_no_rule(operation, where);
  std::array operands{formula_of(target, values->type), positions, broadcast(values, positions->shape, where)};
  share_device(operation, operands, where);
  // Both are computed first, since they may read the target.
  const Array<int64_t> places(evaluate(operands[1], where));
  const ViewPtr sources = evaluate(operands[2], where);
  if (places.size() == 0) return;

  const Type type = places.size() > UINT32_MAX ? Type::u64 : Type::u32;
  const ViewPtr claims = allocate(target->shape.size(), ir::bytes(type), places.device(), where);
  const auto claim_of = [&](const Index& i) {
    return Term(array_element(claims, type, {std::array{Int(places[i]).handle()}, true, where}).handle);
  };
  for (const Atomic kind : {Atomic::exchange, Atomic::max}) {
    const auto claim = [&](const Index& i) {
      const Term number = Term(i.handle()).as(type);
      atomic(kind, claim_of(i).handle(), {&number.handle(), 1}, where);
    };
    launch(places.size(), claim, {.name = operation}, where);
  }
  const auto write = [&](const Index& i) {
    if_(holds(claim_of(i) == Term(i.handle()).as(type)), [&] {
      const Term place(array_element(target, values->type, {std::array{Int(places[i]).handle()}, true, where}).handle);
      place.write(element(sources, values->type, {i}, where));
    });
  };
  launch(places.size(), write, {.name = operation}, where);
}

}  // namespace

ViewPtr take_along(const FormulaPtr& source, const Expr<int64_t>& indices, int64_t axis, Location where) {
  ArrayCall call("take_along_axis", where, static_cast<uint64_t>(axis));
  call.add(*source);
  call.add(*Access::formula(indices));
  return call.make([&] {
    const FormulaPtr positions =
        positions_along("take_along_axis", source->shape, Access::formula(indices), axis, where);
    if (source->gradient_tape != nullptr || source->shape.size() == 0)
      return take_axis(reshape(source, source->shape.size(), where), Expr<int64_t>(positions), 0, where);

    // Coordinates need no divisions, whatever the source's strides are.
    std::array operands{source, broadcast(Access::formula(indices), positions->shape, where)};
    share_device("take_along_axis", operands, where);
    const int along = resolve_axis("take_along_axis", axis, source->shape.rank(), where);
    ViewPtr result = allocate(positions->shape, ir::bytes(source->type), device_of(*operands[0]), where);
    const auto body = [&](const Index& i) {
      const Int k =
          checked_index("take_along_axis", as_int(value_at(*operands[1], {i}, where)), source->shape[along], where);
      const std::vector<Int> at = several(source->shape.rank(), [&](int each) {
        return each == along ? k : source->shape[each] == 1 ? Int(constant(0)) : i[each];
      });
      element(result, source->type, {i}, where).write(value_at(*operands[0], at, where));
    };
    launch(positions->shape, body, {.name = "take_along_axis"}, where);
    return result;
  });
}

void put_flat(const ViewPtr& target, const Expr<int64_t>& indices, const FormulaPtr& values, Location where) {
  const auto position = [&](std::span<const Term> x) {
    return Term(checked_index("put", as_int(x[0]), target->shape.size(), where));
  };
  put_positions("put", target, mapped("put", {Access::formula(indices)}, position, where), values, where);
}

void put_along(const ViewPtr& target, const Expr<int64_t>& indices, const FormulaPtr& values, int64_t axis,
               Location where) {
  put_positions("put_along_axis", target,
                positions_along("put_along_axis", target->shape, Access::formula(indices), axis, where), values, where);
}

}  // namespace isokern::detail
