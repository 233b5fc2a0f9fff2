// The gradient tape: what reverse mode records while the differentiated function runs.
//
// An array that depends on an argument of `grad` is *tracked*: it and its views refer to an entry of the gradient tape,
// and the formulas that read it refer to the tape. An operation with a derivative rule works on untracked aliases of
// its inputs, and adds an entry. Every other way to reach the elements of a tracked array throws, so no gradient is
// ever dropped.
#pragma once

#include <atomic>
#include <functional>
#include <isokern/detail/callback.hpp>
#include <isokern/detail/formula.hpp>
#include <mutex>
#include <vector>

#include "core/device/view.hpp"

namespace isokern::detail {

/// A vector-Jacobian product: given the gradient of the result, returns the gradient of one input, with that input's
/// shape and type.
using Vjp = std::function<FormulaPtr(const FormulaPtr& gradient, size_t input)>;

class GradientTape : public std::enable_shared_from_this<GradientTape> {
 public:
  /// The operation that produced one row-major array. The entry of an argument of `grad` has no inputs.
  struct Entry {
    Shape shape;
    Type type;
    int64_t offset;  // of the array's view
    std::vector<FormulaPtr> inputs;
    Vjp vjp;
    bool is_used = false;  // grad's result may depend on the array, if only with a gradient of zero
  };

  /// Adds an entry for `array`, which must be contiguous, and returns a tracked view of it.
  ViewPtr add(const View& array, Type type, std::vector<FormulaPtr> inputs = {}, Vjp vjp = {});
  [[nodiscard]] Type type_of(const View& tracked);
  /// Calls `work` on the entries, under the tape's lock. A closed tape has no entries.
  void with_entries(Callback<void(std::vector<Entry>&)> work);

  /// Closes the tape and returns its entries. From then on its arrays are no longer tracked.
  std::vector<Entry> close();
  [[nodiscard]] bool is_open() const { return open_; }

 private:
  std::atomic<bool> open_ = true;
  std::mutex mutex_;
  std::vector<Entry> entries_;
};

inline bool is_tracked(const View& view) { return view.gradient_tape != nullptr && view.gradient_tape->is_open(); }

/// Throws the KernelError which says that `operation` has no derivative rule.
[[noreturn]] void fail_no_rule(const char* operation, Location where);

inline void refuse_tracked(const View& view, const char* operation, Location where) {
  if (is_tracked(view)) fail_no_rule(operation, where);
}

}  // namespace isokern::detail
