// Formulas under reverse mode: which of them are tracked, and how an operation adds its entry to the gradient tape.
#pragma once

#include <atomic>
#include <functional>
#include <isokern/detail/formula.hpp>
#include <mutex>
#include <unordered_map>

#include "core/trace/gradient_tape.hpp"

namespace isokern::detail {

bool is_tracked(const Formula& formula);

/// As the `operation` that has no rule.
inline constexpr const char* nested_grad = "a grad inside the function of another";

/// Throws KernelError, which says that `operation` has no rule, if the array is tracked.
void refuse_tracked(const Formula& formula, const char* operation, Location where);

/// The gradient_tape of those that are tracked, or null. Throws KernelError if they have two.
std::shared_ptr<GradientTape> gradient_tape_of(std::span<const FormulaPtr> formulas, Location where);

/// Marks the entries that a tracked formula reads as used.
void note_use(const Formula& formula);

/// Marks the entries that the used ones were computed from, and returns which of the first `count` are used.
std::vector<bool> find_used(GradientTape& tape, size_t count);

/// Makes untracked twins of formulas, and keeps what they share shared.
class Untracker {
 public:
  FormulaPtr operator()(const FormulaPtr& formula);

 private:
  std::unordered_map<FormulaPtr, FormulaPtr> done_;
};

/// One call of an operation that has a rule. If the way back will read exposed memory, that is copied first.
class Step {
 public:
  Step(std::vector<FormulaPtr> inputs, Location where);

  /// Untracked.
  [[nodiscard]] const std::vector<FormulaPtr>& inputs() const { return plain_; }
  /// `result`, which is contiguous, and is tracked if an input is.
  [[nodiscard]] ViewPtr finish(const ViewPtr& result, Type type, Vjp vjp) const;

 private:
  std::shared_ptr<GradientTape> gradient_tape_;
  std::vector<FormulaPtr> inputs_;
  std::vector<FormulaPtr> plain_;
};

/// The Vjp of an operation that gives the elements of its input.
inline FormulaPtr pass_through(const FormulaPtr& gradient, size_t /*input*/) { return gradient; }

}  // namespace isokern::detail
