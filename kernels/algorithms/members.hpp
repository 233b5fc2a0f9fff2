// Tuples for algorithms that learn their types at run time: their values, their combiners and their arrays. A single
// value is a tuple of one member.
#pragma once

#include <functional>
#include <isokern/detail/algorithms.hpp>
#include <isokern/group.hpp>

#include "core/expr/array_call.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {

using Members = std::vector<Term>;
using MemberSpan = std::span<const Term>;

/// New variables that hold zeros.
Members zero_members(std::span<const Type> types);
/// New variables with the values that `values` have now.
Members read_members(MemberSpan values);
void write_members(MemberSpan variables, MemberSpan values);
Handles member_handles(MemberSpan values);
Members members_from(std::span<const Handle> handles);
int64_t bytes_of(std::span<const Type> types);

/// An associative operation on tuples of some types.
struct Combiner {
  /// Wraps a user's combiner. It refers to whatever `combine` does.
  static Combiner of(std::vector<Type> types, Combine combine);
  /// The operation add, mul, min or max on one number.
  static Combiner of(Type type, Op op);

  /// Returns the combination of `left` and `right` where `is_real` holds, and `otherwise` elsewhere. A user's combiner
  /// runs only where `is_real` holds.
  [[nodiscard]] Members apply_if(const Val<bool>& is_real, MemberSpan left, MemberSpan right,
                                 MemberSpan otherwise) const;

  /// Whether values give the same bits in any order.
  [[nodiscard]] bool is_order_free() const {
    return op != Op::function && ((op != Op::add && op != Op::mul) || ir::is_integer(types[0]));
  }

  std::vector<Type> types;
  std::function<Members(MemberSpan left, MemberSpan right)> apply;
  bool is_built_in = true;  // as in Combine
  /// The operation, if it is one of the library's on a single number.
  Op op = Op::function;
};

/// Records one element of a formula, which may be a tuple, and appends its members. With `in_range`, the caller
/// promises that the coordinates are.
void read_element(const Formula& formula, std::initializer_list<Int> coordinates, Location where, Members& members,
                  bool in_range = false);

/// Records the collective `reduce` with an operation, over subgroups of `width` items or over the whole_group.
Term reduce_among_items(const Group& g, int width, Op op, const Term& own, Location where);

/// Adds to a call how it combines the values of `input`.
void add_combiner(ArrayCall& call, const Formula& input, Combine combine);

/// An array of tuples, as one array for each member: in device, shared or local memory.
class MemberArrays {
 public:
  static MemberArrays on_device(std::span<const Type> types, const Shape& shape, const Device& device, Location where);
  /// Declares arrays in the kernel that is being traced. `op` is Op::shared or Op::local.
  static MemberArrays declared(Op op, std::span<const Type> types, const Shape& shape, Location where);

  /// A copy whose accesses need no bounds check, since the caller promises that they are in range.
  [[nodiscard]] MemberArrays unchecked() const;
  /// The same arrays in device memory, with another shape.
  [[nodiscard]] MemberArrays reshaped(const Shape& shape) const;
  [[nodiscard]] const std::vector<ViewPtr>& views() const { return views_; }
  [[nodiscard]] std::vector<FormulaPtr> formulas() const;

  /// The elements themselves, which can be written. A single coordinate is a row-major position.
  [[nodiscard]] Members at(std::initializer_list<Int> coordinates) const;
  [[nodiscard]] Members load(std::initializer_list<Int> coordinates) const { return read_members(at(coordinates)); }
  void store(std::initializer_list<Int> coordinates, MemberSpan values) const {
    write_members(at(coordinates), values);
  }

 private:
  MemberArrays(std::span<const Type> types, const Shape& shape, Location where)
      : types_(types.begin(), types.end()), shape_(shape), where_(where) {}

  std::vector<Type> types_;
  Shape shape_;
  Location where_;
  std::vector<ViewPtr> views_;    // in device memory
  std::vector<Handle> declared_;  // in shared or local memory
  bool in_range_ = false;
};

}  // namespace isokern::detail
