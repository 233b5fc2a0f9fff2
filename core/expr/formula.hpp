// What an Expr points to: a graph whose nodes all have one shape. A view of it is the same graph on views of its
// leaves.
#pragma once

#include <isokern/detail/formula.hpp>

#include "core/expr/fragment.hpp"

namespace isokern::detail {

/// The values of a node that has been cut, for its other users. A copy of a node is made to be changed, so it has none.
class KeptValues {
 public:
  KeptValues() = default;
  KeptValues(const KeptValues& /*other*/) {}
  KeptValues& operator=(const KeptValues&) = delete;
  ~KeptValues() = default;

  /// A leaf, or null.
  [[nodiscard]] FormulaPtr get() const;
  void set(const FormulaPtr& leaf) const;

 private:
  mutable std::atomic<bool> is_set_ = false;
  mutable FormulaPtr leaf_;
};

struct Formula {
  enum class Kind : uint8_t {
    array,
    ramp,    // the offset that `view` gives each element; it has no memory
    apply,   // `fragment` on the operands, of which the unused ones are null
    gather,  // the element of `source` at the row-major index that the one operand gives
  };

  Kind kind;
  Type type;
  Shape shape;
  DeviceState* device;
  Location where;
  bool reads_arrays = true;  // else any device will do; the values of a cut move with it
  int64_t cost = 1;          // the operations that one element takes, roughly
  int depth = 0;

  ViewPtr view = {};
  std::shared_ptr<Watch> watch = {};
  std::shared_ptr<const Fragment> fragment = {};
  std::vector<FormulaPtr> operands = {};
  FormulaPtr source = {};
  std::shared_ptr<GradientTape> gradient_tape = {};  // that of its tracked leaves; only a floating formula has any

  // These decide where it is cut: see cuts.cpp.
  int assignments = 0;       // the most that any operand has in it
  int generation = 0;        // of the node whose values this leaf holds
  bool follows_cut = false;  // a leaf holds the values of a cut
  KeptValues kept = {};
};

FormulaPtr ramp(const Shape& shape, std::vector<int64_t> strides, Location where);
FormulaPtr broadcast(const FormulaPtr& formula, const Shape& shape, Location where);

/// A new array of the values of an untracked formula, by one kernel.
ViewPtr compute(const Formula& formula, Location where);

/// A new array of its values, as a leaf.
inline FormulaPtr evaluated(const FormulaPtr& formula, Location where) {
  return formula_of(evaluate(formula, where), formula->type);
}

/// The strides of the input that most of its loads are likely to go to; row-major ones if it has none.
std::vector<int64_t> main_strides(const Formula& formula);

/// The arrays that it reads in step with its own index.
int64_t count_inputs(const Formula& formula);

/// The formula on `device`. It must read no array, or be there already.
FormulaPtr moved_to(DeviceState& device, const FormulaPtr& formula, Location where);

/// Moves those that read no array to the device of the others. Throws KernelError if those are on two.
void share_device(const char* operation, std::span<FormulaPtr> formulas, Location where);

/// Throws KernelError if they differ.
void require_one_device(const char* operation, const DeviceState& one, const DeviceState& other, Location where);

/// Calls `visit(node, in_place)` for each node. It is in place if it is evaluated at the same index as the root.
void visit_nodes(const Formula& root, Callback<void(const Formula&, bool)> visit);

/// The highest generation that is counted. See Fragment::generation.
inline constexpr int max_generation = 4;

/// `formula`, or its values if a loop appears to extend it and read it by turns.
FormulaPtr cut_if_reread(const FormulaPtr& formula, Location where);

/// As cut_if_reread, and also if it is too large to be extended. For an operand of a new node.
FormulaPtr cut_if_large(const FormulaPtr& formula, Location where);

/// As cut_if_reread, for each of its parts. For a formula that is about to be computed.
FormulaPtr with_parts_cut(const FormulaPtr& formula, Location where);

/// The most assignments to an Expr on any path through the formula, that of the formula itself included.
int assignments_in(const Formula& formula);

}  // namespace isokern::detail
