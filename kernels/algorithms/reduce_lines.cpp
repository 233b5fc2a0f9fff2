// A reduction of many lines of up to one block, as a plain launch. An item takes a whole line, in the order of
// reduce_pass.cpp: it folds the values that lie a step apart, and then combines those results pairwise.
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/reduce_pass.hpp"

namespace isokern::detail {
namespace {

/// Whether the rows are worth a kernel for their own length, on `cpu`. Its loads are then at constant distances, and
/// become transposes in registers, which give each lane a row.
bool suits_transposing(const Formula& input, const Reducer& reducer) {
  constexpr int64_t min_size = 1 << 14;
  constexpr int64_t max_cost = 2400;
  return is_cpu_backend(device_of(input)) && input.shape[2] == 1 && input.shape.size() >= min_size &&
         input.shape[1] * (input.cost + (reducer.start ? 16 : 2)) <= max_cost;
}

class LineReduction {
 public:
  LineReduction(const Formula& input, const Reducer& reducer, Location where)
      : input_(input),
        reducer_(reducer),
        where_(where),
        length_(input.shape[1]),
        // Up to 16 values have one order, whatever the step.
        step_(length_ <= max_fold ? 1 : fold_step(reducer, length_)),
        fold_(static_cast<int>(divide_up(length_, step_))),
        is_transposed_(suits_transposing(input, reducer)) {}

  [[nodiscard]] Members reduce(const Int& outer, const Int& inner) const {
    constexpr int64_t max_unrolled_cost = 640;
    if (is_transposed_) {
      return pairwise(0, step_, [&](int first) {
        return folded(outer, constant(first), inner, static_cast<int>(divide_up(length_ - first, step_)), nullptr);
      });
    }
    if (step_ == 1 || length_ * (input_.cost + (reducer_.start ? 16 : 2)) <= max_unrolled_cost)
      return pairwise(0, step_, [&](int first) { return folded(outer, constant(first), inner); });
    const MemberArrays held = MemberArrays::declared(Op::local, reducer_.combiner.types, step_, where_).unchecked();
    for (const Int first : range(constant(step_))) held.store({first}, folded(outer, first, inner));
    return pairwise(0, step_, [&](int first) { return held.load({constant(first)}); });
  }

 private:
  /// Combines `count` values from `first` on. If `has_last` is given, it tells whether the last of them exists.
  template <class Value>
  Members pairwise(int first, int count, const Value& value, const Val<bool>* has_last = nullptr) const {
    if (count == 1) return value(first);
    const auto half = static_cast<int>(std::bit_floor(static_cast<unsigned>(count - 1)));
    const Members left = pairwise(first, half, value);
    const Members right = pairwise(first + half, count - half, value, has_last);
    return has_last != nullptr && count - half == 1 ? reducer_.combiner.apply_if(*has_last, left, right, left)
                                                    : reducer_.combiner.apply(left, right);
  }

  /// The partial result of the values from `first` on that lie a step apart. Only the last of them can be missing.
  [[nodiscard]] Members folded(const Int& outer, const Int& first, const Int& inner) const {
    if (length_ % step_ == 0) return folded(outer, first, inner, fold_, nullptr);
    const Val<bool> has_last = first + constant((fold_ - 1) * step_) < param(length_);
    return folded(outer, first, inner, fold_, &has_last);
  }

  /// The same for `count` values. If `has_last` is given, it tells whether the last of them exists.
  [[nodiscard]] Members folded(const Int& outer, const Int& first, const Int& inner, int count,
                               const Val<bool>* has_last) const {
    const auto is_doubtful = [&](int k) { return has_last != nullptr && k + 1 == count; };
    const auto value = [&](int k) {
      const Int position = first + constant(k * step_);
      Members members;
      read_element(input_, {outer, is_doubtful(k) ? min(position, param(length_ - 1)) : position, inner}, where_,
                   members, true);
      return read_members(members);
    };
    if (!reducer_.start) return pairwise(0, count, value, has_last);

    const int all = power_for(fold_, 2, max_fold);
    Leaves leaves{{}, {}, Term(first), Term(Int(constant(step_)))};
    for (int k = 0; k < all; ++k) {
      const Term exists(is_doubtful(k) ? *has_last : Val<bool>(constant(k < count)));
      const Term own = k < count ? value(k)[0] : Term::of(input_.type, 0);
      leaves.values.push_back(is_doubtful(k) ? choose(exists, own, 0) : own);
      if (has_last != nullptr || all > count) leaves.exists.push_back(exists);
    }
    return reducer_.start(leaves);
  }

  const Formula& input_;
  const Reducer& reducer_;
  Location where_;
  int64_t length_;
  int step_;
  int fold_;
  bool is_transposed_;
};

}  // namespace

bool suits_lines(const FormulaPtr& input, const Reducer& reducer) {
  const Shape& shape = input->shape;
  const int64_t lines = shape[0] * shape[2];
  if (shape[1] > max_fold * max_step || !reducer.combiner.is_built_in || is_heavy({input}) || may_fail({input}))
    return false;
  const Device device = device_of(*input);
  // Groups of `cpu` read vectors along a line, which have as many lanes as the step.
  if (is_cpu_backend(device)) {
    const int64_t most = !suits_transposing(*input, reducer) ? 40 : ir::bytes(input->type) == 1 ? 255 : 96;
    return lines >= 16 && (shape[2] > 1 || shape[1] <= most || fold_step(reducer, shape[1]) < max_step);
  }
  // A warp's reads must be neighbours, or else share their cache lines with the next few.
  const int64_t size = ir::bytes(input->type);
  return is_gpu(device) && lines >= tiling_limits(device).compute_units * std::min<int64_t>(8 * shape[1], 512) &&
         (shape[2] * size >= 32 || shape[1] * shape[2] * size <= 128);
}

Partials add_line_reduction(LaunchList& launches, const Formula& input, const Reducer& reducer,
                            const LaunchOptions& options, Location where) {
  const Shape& shape = input.shape;
  const MemberArrays output =
      MemberArrays::on_device(reducer.finish ? std::span(&reducer.result_type, 1) : reducer.combiner.types,
                              {shape[0], 1, shape[2]}, device_of(input), where);
  // A CPU's vector spans several short rows only if the launch has one axis.
  const bool is_flat = shape[2] * ir::bytes(input.type) < 64;
  const auto body = [&](const Index& i) {
    const Int outer = !is_flat ? i[0] : shape[2] == 1 ? Int(i) : i / shape[2];
    const Int inner = !is_flat ? i[1] : shape[2] == 1 ? Int(constant(0)) : i % shape[2];
    const Members total = LineReduction(input, reducer, where).reduce(outer, inner);
    reducer.finish ? output.at({i})[0].write(reducer.finish(total)) : output.store({i}, total);
  };
  launches.launch(is_flat ? Shape(shape[0] * shape[2]) : Shape{shape[0], shape[2]}, body, options, where);
  return {output, static_cast<bool>(reducer.finish)};
}

}  // namespace isokern::detail
