// The untyped implementation of the array algorithms, and the arguments that they share.
#pragma once

#include <isokern/combiners.hpp>
#include <isokern/elementwise.hpp>
#include <isokern/launch.hpp>
#include <isokern/makers.hpp>
#include <isokern/values/soa.hpp>
#include <optional>

namespace isokern {

/// @addtogroup api_algorithms
/// @{

/// Whether the result of a reduction keeps the rank of its input.
enum class KeepDims : uint8_t {
  no,  ///< drop the reduced axes
  yes  ///< leave each reduced axis with the extent 1
};

/// The argument that makes a reduction leave an extent of 1 in place of each axis that it reduces.
inline constexpr KeepDims keepdims = KeepDims::yes;

/// What var() and stddev() subtract from the count before they divide by it: NumPy's `ddof`.
struct Ddof {
  double value;  ///< 0 for a whole population, and 1 for the unbiased variance of a sample
};

/// Makes the last argument of var() or stddev(), as in `ik::var(x, ik::ddof(1))`.
constexpr Ddof ddof(double value) { return {value}; }

namespace detail {

/// The axes of a reduction: one, a list, or all.
struct Axes {
  template <Integer I>
  Axes(I axis) : list{axis} {}
  Axes(std::initializer_list<Located> axes) : list(axes) {}
  template <Integer I>
  Axes(const std::vector<I>& axes) : list(axes) {}
  Axes(KeepDims dims) : all(true), keep(dims) {}

  Integers list;
  bool all = false;
  KeepDims keep = KeepDims::no;
};

/// The geometry of one reduction: its input shape, its axes and its result shape.
struct ISOKERN_API Reduction {
  /// Throws ShapeError for an axis that is out of range or repeated.
  Reduction(const char* name, const Shape& of, const Axes& axes, KeepDims keep, Location at);

  /// Throws ShapeError if a result would have no value to come from.
  void require_values() const;

  const char* operation;
  Location where;
  Shape input;
  std::vector<int64_t> reduced;  // ascending
  int64_t count = 1;             // the number of values that give one result
  Shape kept;                    // the input, with 1 for each reduced extent
  Shape result;
  LaunchOptions options = {.name = "reduce"};  // of the kernel that reads the input
};

/// A combiner with its type erased. A value that is no tuple has one member.
struct Combine {
  Callback<Handles(std::span<const Handle>, std::span<const Handle>)> apply;
  /// The operation of all members: add, mul, min or max. It is `function` if they differ, or for the user's own.
  Op op;
  /// Whether all members have the library's combiners, which commute, and which no operands can make fail or hang. Any
  /// other must see only real values, never padding.
  bool is_built_in;
};

/// Adapts a combiner of Vals, or of tuples of them, to handles. It converts to a Combine, which refers to it.
template <class Vals, class Function>
struct OnHandles {
  Function& combine;

  Handles operator()(std::span<const Handle> left, std::span<const Handle> right) const {
    const auto first = from_handles<Vals>(left);
    return handles_of(combine_members(combine, first, from_handles<Vals>(right)));
  }
  operator Combine() const {
    Combine erased{*this, op_of<MemberAt<0, Function>>, true};
    for (const Op op : list_members<Function>([](auto k) { return op_of<MemberAt<k, Function>>; })) {
      if (op != erased.op) erased.op = Op::function;
      if (op == Op::function) erased.is_built_in = false;
    }
    return erased;
  }
};

template <class X>
inline constexpr bool holds_arrays = is_array_like<X>;
template <Compound T>
inline constexpr bool holds_arrays<Array<T>> = true;
template <class... X>
inline constexpr bool holds_arrays<std::tuple<X...>> = sizeof...(X) > 0 &&
                                                       ((!TupleLike<X> && holds_arrays<std::remove_cvref_t<X>>)&&...);
template <class A, class B>
inline constexpr bool holds_arrays<std::pair<A, B>> = holds_arrays<std::tuple<A, B>>;

/// An Array or an Expr, or a tuple of them.
template <class X>
concept Arrays = holds_arrays<X>;

template <class X>
auto elements_tag() {
  return make_like<X>([](auto k) { return Val<typename MemberAt<k, X>::value_type>(); });
}

/// One element of each of the Arrays.
template <class X>
using ElementsOf = decltype(elements_tag<X>());

/// The formula of each array. One of structs gives one for each leaf.
template <Arrays X>
std::vector<FormulaPtr> formulas_in(const X& values, Location where) {
  std::vector<FormulaPtr> formulas;
  make_like<X>([&](auto k) {
    if constexpr (ArrayLike<MemberAt<k, X>>) {
      formulas.push_back(formula_in(member_at<k>(values), where));
    } else {
      const View& structs = *Access::view(member_at<k>(values), where);
      for (const Leaf& leaf : leaves_of<typename MemberAt<k, X>::value_type>())
        formulas.push_back(formula_of(leaf_view(structs, leaf, where), leaf.type));
    }
    return true;
  });
  return formulas;
}

/// An Array for each member of Vals, from one for each of its leaves.
template <class Vals>
auto arrays_of(const std::vector<ViewPtr>& views, Location where) {
  auto next = views.begin();
  return make_like<Vals>([&](auto k) {
    using T = StoredOf<MemberAt<k, Vals>>;
    if constexpr (Element<T>) {
      return Array<T>(*next++);
    } else {
      const LeafList leaves = leaves_of<T>();
      const Planes planes{{leaves.begin(), leaves.end()}, {next, next + std::ssize(leaves)}};
      next += std::ssize(leaves);
      return Array<T>(planes.join(leaves, sizeof(T), where));
    }
  });
}

/// The next parameters of a function of elements.
template <class Vals>
Vals parameters_of(FunctionTrace& trace) {
  return from_leaves<Vals>([&](Type /*type*/) { return trace.next_parameter(); });
}

/// The formula of the tuple of `members`, which are broadcast together. Throws KernelError if there are several and one
/// is tracked.
ISOKERN_API FormulaPtr zipped(const char* operation, std::span<const FormulaPtr> members, Location where);

/// The type in which T is summed.
template <class T>
using SumOf = std::conditional_t<
    Half<T>, float,
    std::conditional_t<Floating<T>, T, std::conditional_t<std::is_signed_v<T> || Boolean<T>, int64_t, uint64_t>>>;

/// Reduces `input`, and gives an array for each of its members. Requires that `reduction.count` is not 0, unless the
/// result is empty.
ISOKERN_API std::vector<ViewPtr> reduce_axes(const FormulaPtr& input, const Reduction& reduction, Combine combine);

/// The reductions that keep more than their result on the way.
enum class Statistic : uint8_t { mean, var, stddev, norm, prod, argmin, argmax };

/// Computes a statistic in one pass. The type of `input` is one that the statistic is computed in, except that that of
/// mean, var and stddev may also be an integer, and that of argmin and argmax any that has an order.
ISOKERN_API ViewPtr statistic_of(Statistic statistic, const FormulaPtr& input, const Reduction& reduction,
                                 double ddof = 0);

/// What to scan along, and how.
struct ScanRequest {
  const char* operation;
  int64_t axis;
  Location where;
  /// For an exclusive scan, it records the members of each line's first result.
  std::optional<Callback<Handles()>> first = {};
};

/// Scans `input`, and gives an array for each of its members.
ISOKERN_API std::vector<ViewPtr> scan_axis(const FormulaPtr& input, Combine combine, const ScanRequest& request);
ISOKERN_API ViewPtr take_axis(const FormulaPtr& source, const Expr<int64_t>& indices, int64_t axis, Location where);
ISOKERN_API ViewPtr take_structs(const ViewPtr& source, LeafList leaves, const Expr<int64_t>& indices, int64_t axis,
                                 Location where);
ISOKERN_API ViewPtr join_structs(std::span<const ViewPtr> parts, int64_t axis, Location where);
ISOKERN_API ViewPtr join(std::span<FormulaPtr> parts, int64_t axis, Location where);
ISOKERN_API ViewPtr multiply(const FormulaPtr& left, const FormulaPtr& right, Location where);

}  // namespace detail
/// @}

}  // namespace isokern
