// The VJPs of mean, var, stddev, norm and prod. They work on fractions and exponents, so that a gradient that fits its
// type is right even if the statistic does not.
#include "kernels/algorithms/statistics.hpp"

#include <cmath>

#include "core/autodiff/rules.hpp"
#include "kernels/algorithms/scaling.hpp"
#include "kernels/gradients/algorithms.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

using Formulas = std::vector<FormulaPtr>;

/// The factor that all values of one result share, as a fraction in [1, 2) and an exponent. `function` gives it as any
/// float and an exponent, from the result's gradient, which is normalised, and its totals.
template <class Function>
Formulas shared_factor(const FormulaPtr& gradient, Formulas totals, Location where, const Function& function) {
  totals.push_back(gradient);
  FunctionTrace trace("grad", totals, where);
  Members x;
  while (x.size() < totals.size()) x.emplace_back(trace.next_parameter());
  const Normalized incoming(x.back());
  const auto [factor, exponent] = function(incoming.fraction, MemberSpan(x).first(x.size() - 1));
  const Normalized result(choose(x.back() == 0, 0, factor));
  const std::array members{result.fraction.handle(), (result.exponent + incoming.exponent + exponent).handle()};
  const std::vector<ViewPtr> arrays = evaluate_members(trace.finish(members), where);
  return {formula_of(arrays[0], gradient->type), formula_of(arrays[1], Type::i32)};
}

/// `x * fraction * 2^exponent`. The fraction comes last: it is at least 1, so nothing is out of range before the
/// result.
Term times_shared(const Term& x, const Term& fraction, const Term& exponent) {
  return times(fraction, times_power_of_two(x, exponent));
}

FormulaPtr norm_gradient(const FormulaPtr& gradient, const FormulaPtr& input, const Formulas& totals, Location where) {
  Formulas operands = shared_factor(gradient, totals, where, [](const Term& incoming, MemberSpan x) {
    return std::pair(choose(x[1] == 0, 0, incoming / call(Op::sqrt, x[1])), -x[0]);
  });
  operands.push_back(input);
  const auto share = [](MemberSpan x) {
    return by_parts(x[2], [&](const Term& part) { return times_shared(part, x[0], x[1]); });
  };
  return mapped("grad", operands, share, where);
}

/// Each value gets its deviation from the mean, times a factor.
FormulaPtr spread_gradient(Statistic statistic, const FormulaPtr& gradient, const FormulaPtr& input,
                           const Formulas& totals, double divisor, Location where) {
  Formulas operands = shared_factor(gradient, totals, where, [&](const Term& incoming, MemberSpan x) {
    const Term per_value = incoming / Term::argument(incoming.type(), divisor);
    if (statistic == Statistic::var) return std::pair(per_value + per_value, Term::of(Type::i32, 0));
    const auto [deviation, exponent] = scaled_deviation(x, divisor);
    return std::pair(choose(deviation == 0, 0, per_value / deviation), -exponent);
  });
  operands.push_back(input);
  operands.insert(operands.end(), totals.begin(), totals.end());
  const auto share = [](MemberSpan x) {
    Members parts = parts_of(x[2]);
    for (size_t k = 0; k < parts.size(); ++k) {
      const Moments moments(x.subspan(3 + k * Moments::size));
      const Term scale = power_of_two(parts[k].type(), -moments.exponent);
      const Term deviation = call(Op::fma, parts[k], scale, -moments.high) - moments.low;
      parts[k] = times_shared(deviation, x[0], x[1] + moments.exponent);
    }
    return parts.size() > 1 ? complex_of(parts[0], parts[1]) : parts[0];
  };
  return mapped("grad", operands, share, where);
}

/// A factor of a product, apart from what a division cannot take out again.
struct Factor {
  static constexpr size_t kinds = 3;

  explicit Factor(const Term& x) : ordinary(x) {
    const Term size = magnitude(x);
    const Term is_finite = size < double{INFINITY};
    const Term is_infinite = ir::is_complex(x.type()) ? is_finite.like(0) : size == double{INFINITY};
    is_special = {size == 0, is_infinite, is_finite == is_infinite};
    const Term unit = ir::is_complex(x.type()) ? x.like(1) : choose(x < 0, -1, x.like(1));
    ordinary = choose(is_finite & (size > 0), x, unit);
  }

  Term ordinary;       // the factor if it is finite and not 0; else its sign, or 1
  Members is_special;  // whether it is 0, an infinity or a NaN
};

/// The partial result is that of the product of the ordinary factors, and how many there are of each other kind, up
/// to 2.
Reducer factor_reducer(Type type) {
  const Reducer product = product_reducer(type);
  const auto capped = [](const Term& count) { return call(Op::min, count, count.like(2)); };
  const auto start = [=](const Leaves& leaves) {
    Leaves ordinary = leaves;
    Members counts = zero_members(std::vector(Factor::kinds, Type::i32));
    for (size_t k = 0; k < leaves.values.size(); ++k) {
      const Factor factor(leaves.values[k]);
      ordinary.values[k] = factor.ordinary;
      for (size_t kind = 0; kind < Factor::kinds; ++kind) {
        const Term& is_kind = factor.is_special[kind];
        counts[kind] = counts[kind] + (leaves.exists.empty() ? is_kind : is_kind & leaves.exists[k]).as(Type::i32);
      }
    }
    Members members = product.start(ordinary);
    members.insert(members.end(), counts.begin(), counts.end());
    return members;
  };
  const auto combine = [=](MemberSpan a, MemberSpan b) {
    Members members = product.combiner.apply(a, b);
    for (size_t k = members.size(); k < a.size(); ++k) members.push_back(capped(a[k] + b[k]));
    return members;
  };
  return {{{type, Type::i64, Type::i32, Type::i32, Type::i32}, combine}, start, true};
}

/// Each factor gets the product of the others.
FormulaPtr product_gradient(const FormulaPtr& gradient, const FormulaPtr& input, const Reduction& over) {
  const Reducer reducer = factor_reducer(input->type);
  Formulas operands{gradient, input};
  for (const ViewPtr& member : reduce_members(input, over, reducer))
    operands.push_back(reshape(formula_of(member, reducer.combiner.types[operands.size() - 2]), over.kept, over.where));
  const auto share = [](MemberSpan x) {
    const Factor own(x[1]);
    const auto others_have = [&](size_t kind) { return x[4 + kind] > own.is_special[kind].as(Type::i32); };
    const Normalized incoming(x[0]);
    const Normalized divisor(own.ordinary);
    const Term quotient = x[2] / divisor.fraction;
    const Term if_zero = choose(others_have(1), double{NAN}, quotient.like(0));
    const Term if_not_zero =
        choose(others_have(1), by_parts(quotient, [](const Term& part) { return part * double{INFINITY}; }), quotient);
    const Term others = choose(others_have(2), double{NAN}, choose(others_have(0), if_zero, if_not_zero));
    const Term exponent = x[3] + (incoming.exponent - divisor.exponent).as(Type::i64);
    return times_power_of_two(times(incoming.fraction, conjugate(others)), exponent);
  };
  return mapped("grad", operands, share, over.where);
}

}  // namespace

Vjp statistic_rule(Statistic statistic, const FormulaPtr& input, std::vector<FormulaPtr> totals,
                   const Reduction& reduction, double divisor) {
  const Location where = reduction.where;
  for (FormulaPtr& total : totals) total = reshape(total, reduction.kept, where);
  return [=](const FormulaPtr& of_result, size_t /*input*/) {
    const FormulaPtr gradient = reshape(of_result, reduction.kept, where);
    if (statistic == Statistic::prod) return product_gradient(gradient, input, reduction);
    if (statistic == Statistic::norm) return norm_gradient(gradient, input, totals, where);
    if (statistic != Statistic::mean) return spread_gradient(statistic, gradient, input, totals, divisor, where);
    const auto share = [&](MemberSpan x) {
      const Term count = Term::argument(ir::part_of(input->type), static_cast<double>(reduction.count));
      return by_parts(x[0], [&](const Term& part) { return part / count; });
    };
    return broadcast(mapped("grad", {gradient}, share, where), reduction.input, where);
  };
}

}  // namespace isokern::detail
