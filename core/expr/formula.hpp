// A formula is the expression graph behind an Expr. All its nodes have one shape, apart from what a gather reads. A
// view of a formula is the same graph on views of its leaves.
#pragma once

#include <isokern/detail/formula.hpp>

#include "core/expr/fragment.hpp"

namespace isokern::detail {

/// The cached values of a node that has been cut, for the node's other users. A node is copied only to be changed, so a
/// copy starts empty.
class KeptValues {
 public:
  KeptValues() = default;
  KeptValues(const KeptValues& /*other*/) {}
  KeptValues& operator=(const KeptValues&) = delete;
  ~KeptValues() = default;

  /// The leaf that holds the values, or null.
  [[nodiscard]] FormulaPtr get() const;
  void set(const FormulaPtr& leaf) const;

 private:
  mutable std::atomic<bool> is_set_ = false;
  mutable FormulaPtr leaf_;
};

/// One node of an expression graph.
struct Formula {
  enum class Kind : uint8_t {
    array,
    ramp,    // the offset that `view` gives each element; it has no memory
    apply,   // `fragment` on the operands, of which the unused ones are null
    gather,  // the element of `source` at the row-major index that the one operand gives; with none, its only one
  };

  Formula(Kind of_kind, Type of_type, const Shape& of_shape, DeviceState* on, Location made_at)
      : kind(of_kind), type(of_type), shape(of_shape), device(on), where(made_at) {}

  Kind kind;
  Type type;  // of a tuple, that of its first member
  Shape shape;
  DeviceState* device;
  Location where;
  bool reads_arrays = true;  // if false, any device will do, and the values of a cut move with the formula
  int64_t cost = 1;          // the operations that one element takes, roughly
  int depth = 0;

  ViewPtr view = {};
  std::shared_ptr<Watch> watch = {};
  std::shared_ptr<const Fragment> fragment = {};
  std::vector<FormulaPtr> operands = {};
  FormulaPtr source = {};
  std::shared_ptr<GradientTape> gradient_tape = {};  // of its tracked leaves; only a floating formula has one

  // The remaining fields decide where the formula is cut: see cuts.cpp.
  int assignments = 0;       // the greatest assignments_in() of any operand
  int generation = 0;        // for the leaf of a cut, the generation of the node that it replaces
  bool follows_cut = false;  // some leaf of the formula holds the values of a cut
  KeptValues kept = {};
};

/// A leaf with no memory, whose element is the dot product of its coordinates and `strides`.
FormulaPtr ramp(const Shape& shape, std::vector<int64_t> strides, Location where);
/// The formula's shape must broadcast to `shape`.
FormulaPtr broadcast(const FormulaPtr& formula, const Shape& shape, Location where);

/// As `broadcast`, for an untracked formula of rank 0. It makes one node, and no views.
FormulaPtr repeated(FormulaPtr scalar, const Shape& shape);

/// The types of a formula's members. Only a tuple has more than one.
std::vector<Type> member_types(const Formula& formula);
/// Records the computation of one element of `formula`, and appends its members to `members`.
void members_of(const Formula& formula, const Subscripts& at, std::vector<Handle>& members);

/// Computes an untracked formula into a new array, with one kernel.
ViewPtr compute(const Formula& formula, Location where);

/// Evaluates a formula into a new array, and returns that as a leaf.
inline FormulaPtr evaluated(const FormulaPtr& formula, Location where) {
  return formula_of(evaluate(formula, where), formula->type);
}

/// The strides of the input that most of the formula's loads are likely to go to; row-major strides if it has no input.
std::vector<int64_t> main_strides(const Formula& formula);

/// The number of distinct views that the formula reads at its own index.
int64_t count_inputs(const Formula& formula);

/// The formula on `device`. It must read no array, or be on that device already.
FormulaPtr moved_to(DeviceState& device, const FormulaPtr& formula, Location where);

/// Moves the formulas that read no array to the device of the others. Throws KernelError if the others are on two
/// devices.
void share_device(const char* operation, std::span<FormulaPtr> formulas, Location where);

/// Throws KernelError if the two devices differ.
void require_one_device(const char* operation, const DeviceState& one, const DeviceState& other, Location where);

/// Calls `visit(node, in_place)` for each node. A node is in place if it is evaluated at the same index as the root.
void visit_nodes(const Formula& root, Callback<void(const Formula&, bool)> visit);

/// The highest generation that is counted. See Fragment::generation.
inline constexpr int max_generation = 4;

/// Sets the generation of those nodes that no kernel has computed before. They are all that one kernel computes.
void note_computed(std::span<const Formula* const> nodes);

/// Whether with_parts_cut may replace this node itself.
bool may_be_cut(const Formula& node);

/// Returns `formula`, or its values as a leaf (a cut: see cuts.cpp) if a loop appears to extend it and read it
/// alternately.
FormulaPtr cut_if_reread(const FormulaPtr& formula, Location where);

/// Cuts as cut_if_reread does, and also if the formula is too large to be extended. Call it on each operand of a new
/// node.
FormulaPtr cut_if_large(const FormulaPtr& formula, Location where);

/// Cuts each part of the formula as cut_if_reread does. Call it on a formula that is about to be computed.
FormulaPtr with_parts_cut(const FormulaPtr& formula, Location where);

/// The greatest number of assignments to an Expr on any path through the formula, including that of the formula itself.
int assignments_in(const Formula& formula);

}  // namespace isokern::detail
