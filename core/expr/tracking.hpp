// Formulas under reverse mode: which of them are tracked, and how an operation adds its entry to the gradient tape.
#pragma once

#include <atomic>
#include <isokern/detail/formula.hpp>
#include <mutex>
#include <unordered_map>

#include "core/trace/gradient_tape.hpp"

namespace isokern::detail {

bool is_tracked(const Formula& formula);

/// The `operation` to name in the error for a nested grad, which has no derivative rule.
inline constexpr const char* nested_grad = "a grad inside the function of another";

/// Throws KernelError, which says that `operation` has no derivative rule, if the formula is tracked.
void refuse_tracked(const Formula& formula, const char* operation, Location where);

/// The gradient tape of the tracked ones among `formulas`, or null. Throws KernelError if they are on two tapes.
std::shared_ptr<GradientTape> gradient_tape_of(std::span<const FormulaPtr> formulas, Location where);

/// Marks the entries that a tracked formula reads as used.
void note_use(const Formula& formula);

/// Marks the entries that the used ones were computed from, and returns which of the first `count` are used.
std::vector<bool> find_used(GradientTape& tape, size_t count);

/// Makes untracked copies of formulas. Nodes that the formulas share stay shared.
class Untracker {
 public:
  FormulaPtr operator()(const FormulaPtr& formula);

 private:
  std::unordered_map<FormulaPtr, FormulaPtr> done_;
};

/// One call of an operation that has a derivative rule. The operation computes its result from `inputs()` and passes it
/// to `finish`. Exposed memory that the backward pass will read is copied first.
class TrackedCall {
 public:
  TrackedCall(std::vector<FormulaPtr> inputs, Location where);

  /// The inputs, as untracked formulas.
  [[nodiscard]] const std::vector<FormulaPtr>& inputs() const { return plain_; }
  /// Returns `result`, which must be contiguous. If an input is tracked, it adds an entry with `vjp` to the gradient
  /// tape and returns a tracked view.
  [[nodiscard]] ViewPtr finish(const ViewPtr& result, Type type, Vjp vjp) const;

 private:
  std::shared_ptr<GradientTape> gradient_tape_;
  std::vector<FormulaPtr> inputs_;
  std::vector<FormulaPtr> plain_;
};

/// The Vjp of an operation whose result has the same elements as its input.
inline FormulaPtr pass_through(const FormulaPtr& gradient, size_t /*input*/) { return gradient; }

}  // namespace isokern::detail
