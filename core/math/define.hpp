#pragma once

#include <isokern/val.hpp>
#include <tuple>

#include "core/math/definitions.hpp"

namespace isokern::math {

using ir::Op;

template <class T>
Val<T> operand() {
  const detail::Number slot{0, ir::Type::i64, detail::Binding::argument};
  return Val<T>(detail::literal(detail::type_of<T>, slot, Location::here()));
}

/// Makes `function` the definition of `op` for its types.
template <class Result, class... Operands>
void define(Table& table, Op op, Val<Result> (*function)(const Val<Operands>&...)) {
  table.add(op, {detail::type_of<Result>, detail::type_of<Operands>...},
            [function] { return std::apply(function, std::tuple{operand<Operands>()...}).handle(); });
}

}  // namespace isokern::math
