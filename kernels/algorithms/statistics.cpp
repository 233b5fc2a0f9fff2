// mean, var, stddev, norm, prod, argmin and argmax: each is one reduction of tuples, and a function of its result.
#include "kernels/algorithms/statistics.hpp"

#include <cmath>

#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/scaling.hpp"
#include "kernels/gradients/algorithms.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

/// Combines `make(k)` for the leaves in [first, first + count), in pairs. With `skips`, those past the end are left
/// out; else `combine` must ignore what they give.
template <class Make, class Join>
Members pairwise(const Leaves& leaves, size_t first, size_t count, bool skips, const Make& make, const Join& combine) {
  if (count == 1) return make(first);
  const Members left = pairwise(leaves, first, count / 2, skips, make, combine);
  Members both = combine(left, pairwise(leaves, first + count / 2, count / 2, skips, make, combine));
  for (size_t k = 0; skips && !leaves.exists.empty() && k < both.size(); ++k)
    both[k] = choose(leaves.exists[first + count / 2], both[k], left[k]);
  return both;
}

template <class Make>
Term sum_of_leaves(const Leaves& leaves, const Make& make) {
  const auto add = [](const Members& left, const Members& right) { return Members{left[0] + right[0]}; };
  return pairwise(
      leaves, 0, leaves.values.size(), false, [&](size_t k) { return Members{make(k)}; }, add)[0];
}

/// The exponent at which two partial results meet, and the factor that takes each there.
struct CommonScale {
  CommonScale(Type type, const Term& left_exponent, const Term& right_exponent)
      : exponent(call(Op::max, left_exponent, right_exponent)),
        left(power_of_two(type, left_exponent - exponent)),
        right(power_of_two(type, right_exponent - exponent)) {}

  Term exponent;
  Term left;
  Term right;
};

/// One real number of each leaf. A 64-bit integer is `high + low`, both of which are exact.
struct Component {
  Members high;
  Members low = {};
};

Type moment_type(Type input) { return is_floating(input) ? ir::part_of(input) : Type::f64; }

std::vector<Component> components_of(const Members& values) {
  const Type type = values[0].type();
  std::vector<Component> components(ir::is_complex(type) ? 2 : 1);
  for (const Term& value : values) {
    if (ir::is_integer(type) && ir::bytes(type) == 8) {
      const Term low = value & 0x7ff;
      components[0].high.push_back((value - low).as(Type::f64));
      components[0].low.push_back(low.as(Type::i32).as(Type::f64));
    } else {
      const Members parts = parts_of(value);
      for (size_t k = 0; k < parts.size(); ++k) components[k].high.push_back(parts[k].as(moment_type(type)));
    }
  }
  return components;
}

/// The types of a partial result that has an exponent and `count` floats for each component.
std::vector<Type> component_types(Type input, size_t count) {
  std::vector<Type> types;
  for (int k = 0; k < (ir::is_complex(input) ? 2 : 1); ++k) {
    types.push_back(Type::i32);
    types.insert(types.end(), count, moment_type(input));
  }
  return types;
}

void append(Members& members, const Members& more) { members.insert(members.end(), more.begin(), more.end()); }

/// The sum of two numbers that each are a float and perhaps a correction, by Knuth's two-sum.
Members add_double_words(const Members& a, const Members& b) {
  const Term sum = a[0] + b[0];
  const Term from_b = sum - a[0];
  const Term error = (a[0] - (sum - from_b)) + (b[0] - from_b);
  return {sum, a.size() > 1 ? error + (a[1] + b[1]) : error};
}

/// The partial result of each component is an exponent, and a sum as two floats.
Reducer mean_reducer(Type input) {
  const Type type = moment_type(input);
  const auto start = [=](const Leaves& leaves) {
    Members members;
    for (const Component& x : components_of(leaves.values)) {
      // Only large values are scaled, so that small ones beside them do not underflow.
      const Term greatest = greatest_exponent(x.high);
      const Term exponent = call(Op::max, greatest - (FloatFormat(type).bias() - 63), greatest.like(0));
      const Term scale = power_of_two(type, -exponent);
      const auto leaf = [&](size_t k) {
        return x.low.empty() ? Members{x.high[k] * scale} : Members{x.high[k], x.low[k]};
      };
      const Members sum = pairwise(leaves, 0, x.high.size(), false, leaf, add_double_words);
      append(members, {exponent, sum[0], sum.size() > 1 ? sum[1] : scale.like(0)});
    }
    return members;
  };
  const auto combine = [=](MemberSpan a, MemberSpan b) {
    Members members;
    for (size_t k = 0; k < a.size(); k += 3) {
      const CommonScale scale(type, a[k], b[k]);
      members.push_back(scale.exponent);
      append(members, add_double_words({a[k + 1] * scale.left, a[k + 2] * scale.left},
                                       {b[k + 1] * scale.right, b[k + 2] * scale.right}));
    }
    return members;
  };
  return {{component_types(input, 2), combine}, start};
}

Term mean_from(MemberSpan sums, int64_t count) {
  const Type type = sums[1].type();
  const double rounded_count = type == Type::f32 ? double{static_cast<float>(count)} : static_cast<double>(count);
  const Term divisor = Term::argument(type, rounded_count);
  const Term rest_of_divisor = Term::argument(type, static_cast<double>(count) - rounded_count);
  const auto of_component = [&](size_t k) {
    const Members sum = add_double_words({sums[k + 1]}, {sums[k + 2]});
    const Term quotient = sum[0] / divisor;
    const Term rest = call(Op::fma, -quotient, rest_of_divisor, call(Op::fma, -quotient, divisor, sum[0]) + sum[1]);
    const Term is_finite = magnitude(sums[k + 1]) < double{INFINITY};
    return choose(is_finite, (quotient + rest / divisor) * power_of_two(type, sums[k]), sums[k + 1]);
  };
  return sums.size() > 3 ? complex_of(of_component(0), of_component(3)) : of_component(0);
}

/// The Moments of some leaves, by two passes over their differences from the first.
Members start_moments(const Leaves& leaves, const Component& x, const Term& count) {
  // Integers need no scaling, and `high` says nothing of the size of small ones.
  const Term exponent = x.low.empty() ? greatest_exponent(x.high) : Term::of(Type::i32, 0);
  const Term scale = power_of_two(count.type(), -exponent);
  const Term pivot = x.high[0] * scale;
  const auto if_exists = [&](size_t k, const Term& value) {
    return leaves.exists.empty() ? value : choose(leaves.exists[k], value, 0);
  };
  const Members offsets = several(static_cast<int>(x.high.size()), [&](int leaf) {
    const auto k = static_cast<size_t>(leaf);
    const Term offset = call(Op::fma, x.high[k], scale, -pivot);
    return if_exists(k, x.low.empty() ? offset : offset + (x.low[k] - x.low[0]));
  });
  const Term mean = sum_of_leaves(leaves, [&](size_t k) { return offsets[k]; }) / count;
  const Term squares = sum_of_leaves(leaves, [&](size_t k) {
    const Term deviation = if_exists(k, offsets[k] - mean);
    return deviation * deviation;
  });
  if (x.low.empty()) return {exponent, pivot, mean, squares};
  const Members first = add_double_words({pivot}, {x.low[0]});
  return {exponent, first[0], first[1] + mean, squares};
}

/// Joins two Moments by the formula of Chan, Golub and LeVeque. `share` is the right one's part of the count. The mean
/// has two floats, so that the difference of two means is accurate however far they lie from 0.
Members join_moments(const Moments& a, const Moments& b, const Term& left_count, const Term& share) {
  const CommonScale scale(share.type(), a.exponent, b.exponent);
  const Term high = a.high * scale.left;
  const Term low = a.low * scale.left;
  const Term delta = call(Op::fma, b.high, scale.right, -high) + call(Op::fma, b.low, scale.right, -low);
  const Term step = call(Op::fma, delta, share, low);
  const Term mean = high + step;
  const Term squares = call(Op::fma, a.squares * scale.left, scale.left, b.squares * scale.right * scale.right);
  return {scale.exponent, mean, step - (mean - high), call(Op::fma, delta * delta, left_count * share, squares)};
}

/// The partial result is the Moments of each component, and then the count as a float.
Reducer moments_reducer(Type input) {
  const Type type = moment_type(input);
  const auto start = [=](const Leaves& leaves) {
    const Term count = leaves.exists.empty()
                           ? Term::of(type, static_cast<double>(leaves.values.size()))
                           : sum_of_leaves(leaves, [&](size_t k) { return leaves.exists[k].as(Type::i32); }).as(type);
    Members members;
    for (const Component& x : components_of(leaves.values)) append(members, start_moments(leaves, x, count));
    members.push_back(count);
    return members;
  };
  const auto combine = [](MemberSpan a, MemberSpan b) {
    const Term count = a.back() + b.back();
    const Term share = b.back() / count;
    Members members;
    for (size_t k = 0; k + 1 < a.size(); k += Moments::size)
      append(members, join_moments(Moments(a.subspan(k)), Moments(b.subspan(k)), a.back(), share));
    members.push_back(count);
    return members;
  };
  std::vector<Type> types = component_types(input, Moments::size - 1);
  types.push_back(type);
  return {{types, combine}, start};
}

/// The variance as a factor, and an exponent that is to be doubled.
std::pair<Term, Term> scaled_variance(MemberSpan moments, double divisor) {
  Moments all(moments);
  if (moments.size() >= 2 * Moments::size) {
    // A component that does not vary must not set the scale.
    const Moments other(moments.subspan(Moments::size));
    const auto exponent_of = [](const Moments& m) { return choose(m.squares == 0, -2000, m.exponent); };
    const CommonScale scale(all.squares.type(), exponent_of(all), exponent_of(other));
    all.squares = all.squares * scale.left * scale.left + other.squares * scale.right * scale.right;
    all.exponent = scale.exponent;
  }
  return {all.squares / Term::argument(all.squares.type(), divisor), all.exponent};
}

/// The partial result is an exponent, and the sum of the squares of the values times 2^-exponent.
Reducer norm_reducer(Type input) {
  const Type type = ir::part_of(input);
  const auto start = [=](const Leaves& leaves) {
    const Term exponent = greatest_exponent(leaves.values);
    const Term scale = power_of_two(type, -exponent);
    const auto square = [&](size_t k) {
      Members parts = parts_of(leaves.values[k]);
      for (Term& part : parts) part = part * scale;
      return parts.size() > 1 ? parts[0] * parts[0] + parts[1] * parts[1] : parts[0] * parts[0];
    };
    return Members{exponent, sum_of_leaves(leaves, square)};
  };
  const auto combine = [=](MemberSpan a, MemberSpan b) {
    const CommonScale scale(type, a[0], b[0]);
    return Members{scale.exponent, a[1] * scale.left * scale.left + b[1] * scale.right * scale.right};
  };
  return {{{Type::i32, type}, combine}, start, true};
}

/// An integer that is the greater, the better `x` suits argmin or argmax. A NaN suits best, and -0 is below +0.
Term rank_of(const Term& x, bool prefers_least) {
  const auto directed = [&](const Term& key) { return prefers_least ? call(Op::bit_not, key) : key; };
  if (!ir::is_float(x.type())) return directed(ir::bytes(x.type()) < 4 ? x.as(Type::i32) : x);
  const Term value = x.widened();
  const Term bits = reinterpreted(value, value.type() == Type::f64 ? Type::i64 : Type::i32);
  const Term greatest = value.type() == Type::f64 ? Term(Int(constant(INT64_MAX))) : bits.like(INT32_MAX);
  const Term flips = shifted(Op::shr, bits, 8 * ir::bytes(bits.type()) - 1) & greatest;
  return choose(is_nan(value), greatest, directed(call(Op::bit_xor, bits, flips)));
}

/// The partial result is the best rank, and its first position.
Reducer place_reducer(Type input, bool prefers_least) {
  const auto take = [](const Term& takes_right, MemberSpan a, MemberSpan b) {
    return Members{choose(takes_right, b[0], a[0]), choose(takes_right, b[1], a[1])};
  };
  const auto start = [=](const Leaves& leaves) {
    const auto leaf = [&](size_t k) {
      return Members{rank_of(leaves.values[k], prefers_least), Term::of(Type::i32, static_cast<double>(k))};
    };
    const auto better = [&](const Members& a, const Members& b) { return take(b[0] > a[0], a, b); };
    const Members best = pairwise(leaves, 0, leaves.values.size(), true, leaf, better);
    return Members{best[0], leaves.first + best[1].as(Type::i64) * leaves.step};
  };
  const auto combine = [=](MemberSpan a, MemberSpan b) {
    return take((b[0] > a[0]) | ((b[0] == a[0]) & (b[1] < a[1])), a, b);
  };
  const Type rank = ir::bytes(input) < 4 || input == Type::f32 ? Type::i32 : input == Type::f64 ? Type::i64 : input;
  return {{{rank, Type::i64}, combine}, start};
}

/// Whether real leaves are so near 1 that no product of some of them leaves the normal numbers.
Val<bool> are_moderate(const Leaves& leaves) {
  const FloatFormat format(leaves.values[0].type());
  const Type type = format.is_double ? Type::u64 : Type::u32;
  const auto bits_of = [&](const Term& x) { return reinterpreted(call(Op::abs, x), type); };
  const Term limit = leaves.values[0].like(std::ldexp(1.0, format.bias() / 16));
  const Term least = bits_of(limit.like(std::ldexp(1.0, -format.bias() / 16)));
  // The distance from the least magnitude, which wraps for a smaller one.
  const auto distance = [&](size_t k) {
    const Term own = bits_of(leaves.values[k]) - least;
    return Members{leaves.exists.empty() ? own : choose(leaves.exists[k], own, 0)};
  };
  const auto greater = [](const Members& a, const Members& b) { return Members{call(Op::max, a[0], b[0])}; };
  return holds(pairwise(leaves, 0, leaves.values.size(), false, distance, greater)[0] <= bits_of(limit) - least);
}

Reducer reducer_of(Statistic statistic, Type input) {
  switch (statistic) {
    case Statistic::mean: return mean_reducer(input);
    case Statistic::var:
    case Statistic::stddev: return moments_reducer(input);
    case Statistic::norm: return norm_reducer(input);
    case Statistic::prod: return product_reducer(input);
    default: return place_reducer(input, statistic == Statistic::argmin);
  }
}

/// The statistic, from the partial result of all `count` values.
Term finished(Statistic statistic, MemberSpan x, int64_t count, double divisor) {
  if (statistic == Statistic::mean) return mean_from(x, count);
  if (statistic == Statistic::norm) return times_power_of_two(call(Op::sqrt, x[1]), x[0]);
  if (statistic == Statistic::prod) return times_power_of_two(x[0], x[1]);
  const auto [factor, exponent] =
      statistic == Statistic::var ? scaled_variance(x, divisor) : scaled_deviation(x, divisor);
  return times_power_of_two(factor, statistic == Statistic::var ? exponent + exponent : exponent);
}

/// A mean, a spread or a norm of no values.
ViewPtr of_no_values(Statistic statistic, const FormulaPtr& input, Type type, const Reduction& reduction) {
  as_constant(input);  // grad counts an argument as used even if none of its elements is
  ViewPtr result = allocate(reduction.result, ir::bytes(type), device_of(*input), reduction.where);
  const double value = statistic == Statistic::norm ? 0 : NAN;
  const std::array doubles{value, value};
  const std::array floats{static_cast<float>(value), static_cast<float>(value)};
  fill(result, ir::part_of(type) == Type::f64 ? static_cast<const void*>(&doubles) : &floats, reduction.where);
  return result;
}

}  // namespace

Reducer product_reducer(Type type) {
  const auto combine = [](MemberSpan a, MemberSpan b) {
    const Normalized product(a[0] * b[0]);
    return Members{product.fraction, a[1] + b[1] + product.exponent.as(a[1].type())};
  };
  const auto start = [=](const Leaves& leaves) {
    const auto leaf = [&](size_t k) {
      const Normalized factor(leaves.values[k]);
      return Members{factor.fraction, factor.exponent};
    };
    const Members product = zero_members(std::array{type, Type::i32});
    const auto scaling_each = [&] {
      write_members(product, pairwise(leaves, 0, leaves.values.size(), true, leaf, combine));
    };
    // Scaling is exact, so factors whose products stay normal give the same bits if only the last is scaled.
    const auto scaling_once = [&] {
      const auto times = [](const Members& a, const Members& b) { return Members{a[0] * b[0]}; };
      const auto factor = [&](size_t k) { return Members{leaves.values[k]}; };
      const Normalized all(pairwise(leaves, 0, leaves.values.size(), true, factor, times)[0]);
      write_members(product, std::array{all.fraction, all.exponent});
    };
    ir::is_complex(type) || leaves.values.size() < 4 ? scaling_each()
                                                     : if_(are_moderate(leaves), scaling_once, scaling_each);
    return Members{product[0], product[1].as(Type::i64)};
  };
  return {{{type, Type::i64}, combine}, start, true};
}

std::pair<Term, Term> scaled_deviation(MemberSpan moments, double divisor) {
  const auto [variance, exponent] = scaled_variance(moments, divisor);
  return {call(Op::sqrt, variance), exponent};
}

ViewPtr statistic_of(Statistic statistic, const FormulaPtr& input, const Reduction& reduction, double ddof) {
  // Fused products and approximate quotients would undo the compensation and the scaling.
  const UseMath exact(Math::exact);
  ArrayCall call(reduction.operation, reduction.where, 1 + static_cast<uint64_t>(statistic));
  add_reduction(call, *input, reduction);
  call.add_word(std::bit_cast<uint64_t>(ddof));
  return call.make([&] {
    Reduction in_exact_math = reduction;
    in_exact_math.options.math = Math::exact;
    return statistic_of(statistic, input, in_exact_math, ddof, std::nullopt);
  });
}

ViewPtr statistic_of(Statistic statistic, const FormulaPtr& input, const Reduction& reduction, double ddof,
                     std::optional<Tiling> tiling) {
  const Location where = reduction.where;
  const bool is_place = statistic == Statistic::argmin || statistic == Statistic::argmax;
  const bool keeps_type = is_floating(input->type) && (statistic == Statistic::mean || statistic == Statistic::prod);
  const Type type = is_place ? Type::i64 : keeps_type ? input->type : moment_type(input->type);
  if (reduction.count == 0) return of_no_values(statistic, input, type, reduction);

  const double divisor = std::max(static_cast<double>(reduction.count) - ddof, 0.0);
  const auto finish = [&](MemberSpan x) { return is_place ? x[1] : finished(statistic, x, reduction.count, divisor); };
  Reducer reducer = reducer_of(statistic, input->type);
  const TrackedCall step({is_place ? as_constant(input) : input}, where);
  if (is_place || !is_tracked(*input)) {
    reducer.finish = finish;
    reducer.result_type = type;
    return reduce_members(step.inputs()[0], reduction, reducer, tiling)[0];
  }
  // The gradient needs the last partial result.
  std::vector<FormulaPtr> totals;
  for (const ViewPtr& member : reduce_members(step.inputs()[0], reduction, reducer, tiling))
    totals.push_back(formula_of(member, reducer.combiner.types[totals.size()]));
  const ViewPtr result = compute(*mapped(reduction.operation, totals, finish, where), where);
  return step.finish(result, type, statistic_rule(statistic, step.inputs()[0], std::move(totals), reduction, divisor));
}

}  // namespace isokern::detail
