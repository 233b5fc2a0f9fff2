// What reverse mode remembers while its function runs.
//
// An array that depends on an argument of `grad` is *tracked*: it names an entry of the ledger, as do its views, and
// the formulas that read it name the ledger. An operation with a rule works on untracked twins of its inputs, and adds
// an entry. Every other way to reach the elements of a tracked array throws, so no gradient is ever dropped.
#pragma once

#include <atomic>
#include <functional>
#include <isokern/detail/formula.hpp>
#include <mutex>
#include <unordered_map>

namespace isokern::detail {

/// The gradient of one input, with its shape and type, from that of the result.
using Pull = std::function<FormulaPtr(const FormulaPtr& gradient, size_t input)>;

class Ledger : public std::enable_shared_from_this<Ledger> {
 public:
  /// How a row-major array was made. An argument has no inputs.
  struct Entry {
    Shape shape;
    Type type;
    int64_t offset;  // of the array's view
    std::vector<FormulaPtr> inputs;
    Pull pull;
    bool is_used = false;  // the result may depend on it, if only with a gradient of zero
  };

  /// `array`, which is contiguous, as a tracked one.
  ViewPtr add(const View& array, Type type, std::vector<FormulaPtr> inputs = {}, Pull pull = {});
  [[nodiscard]] Type type_of(const View& tracked);
  /// Marks the entries that `formula`, which is tracked here, reads as used.
  void note_use(const Formula& formula);
  /// Marks the entries that the used ones were computed from, and returns which of the first `count` are used.
  [[nodiscard]] std::vector<bool> find_used(size_t count);
  /// Hands over the entries. From then on its arrays are plain ones.
  std::vector<Entry> close();
  [[nodiscard]] bool is_open() const { return open_; }

 private:
  void mark_inputs(const Formula& formula);

  std::atomic<bool> open_ = true;
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

bool is_tracked(const View& view);
bool is_tracked(const Formula& formula);

/// As the `operation` that has no rule.
inline constexpr const char* nested_grad = "a grad inside the function of another";

/// Throws KernelError, which says that `operation` has no rule, if the array is tracked.
void refuse_tracked(const View& view, const char* operation, Location where);
void refuse_tracked(const Formula& formula, const char* operation, Location where);

/// The ledger of those that are tracked, or null. Throws KernelError if they have two.
std::shared_ptr<Ledger> ledger_of(std::span<const FormulaPtr> formulas, Location where);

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
  [[nodiscard]] ViewPtr finish(const ViewPtr& result, Type type, Pull pull) const;

 private:
  std::shared_ptr<Ledger> ledger_;
  std::vector<FormulaPtr> inputs_;
  std::vector<FormulaPtr> plain_;
};

/// The Pull of an operation that gives the elements of its input.
inline FormulaPtr pass_through(const FormulaPtr& gradient, size_t /*input*/) { return gradient; }

}  // namespace isokern::detail
