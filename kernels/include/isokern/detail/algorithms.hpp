// The untyped implementation of the array algorithms, and the arguments that they share.
#pragma once

#include <isokern/combiners.hpp>
#include <isokern/elementwise.hpp>
#include <isokern/launch.hpp>
#include <isokern/makers.hpp>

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

/// A combiner with its type erased.
struct Combine {
  Callback<Handle(const Handle&, const Handle&)> apply;
  Op op;  // add, mul, min or max; `function` for the user's own

  /// Whether the combiner is one of the library's, which commute, and which no operands can make fail or hang. Any
  /// other must see only real values, never padding.
  [[nodiscard]] bool is_built_in() const { return op != Op::function; }
};

template <class Function, class Kind = std::remove_cvref_t<Function>>
inline constexpr Op op_of = std::is_same_v<Kind, Sum>       ? Op::add
                            : std::is_same_v<Kind, Product> ? Op::mul
                            : std::is_same_v<Kind, Min>     ? Op::min
                            : std::is_same_v<Kind, Max>     ? Op::max
                                                            : Op::function;

/// Adapts `combine`, which takes two Vals, to handles, for a Combine to refer to.
template <class T, class Function>
auto on_handles(Function& combine) {
  return [&combine](const Handle& left, const Handle& right) {
    const Val<T> result = combine(Val<T>(copy(left)), Val<T>(copy(right)));
    return result.handle();
  };
}

/// The type in which T is summed.
template <class T>
using SumOf = std::conditional_t<
    Half<T>, float,
    std::conditional_t<Floating<T>, T, std::conditional_t<std::is_signed_v<T> || Boolean<T>, int64_t, uint64_t>>>;

/// Reduces `input`. Requires that `reduction.count` is not 0, unless the result is empty.
ISOKERN_API ViewPtr reduce_axes(const FormulaPtr& input, const Reduction& reduction, Combine combine);
/// For each element of the input, its row-major position among those that it is reduced with.
ISOKERN_API Expr<int64_t> positions_in(const Reduction& reduction);

ISOKERN_API ViewPtr scan_axis(const char* operation, const FormulaPtr& input, int64_t axis, Combine combine,
                              Location where);
/// The values sorted along `axis`, or if `places` the position that each came from.
ISOKERN_API ViewPtr sort_axis(const FormulaPtr& input, int64_t axis, bool places, Location where);
ISOKERN_API ViewPtr take_axis(const FormulaPtr& source, const Expr<int64_t>& indices, int64_t axis, Location where);
ISOKERN_API ViewPtr join(std::span<FormulaPtr> parts, int64_t axis, Location where);
ISOKERN_API ViewPtr multiply(const FormulaPtr& left, const FormulaPtr& right, Location where);

}  // namespace detail
/// @}

}  // namespace isokern
