// What reverse mode remembers while its function runs.
//
// An array that depends on an argument of `grad` is *tracked*: it names an entry of the gradient tape, as do its views,
// and the formulas that read it name the gradient tape. An operation with a rule works on untracked twins of its
// inputs, and adds an entry. Every other way to reach the elements of a tracked array throws, so no gradient is ever
// dropped.
#pragma once

#include <atomic>
#include <functional>
#include <isokern/detail/callback.hpp>
#include <isokern/detail/formula.hpp>
#include <mutex>
#include <vector>

#include "core/device/view.hpp"

namespace isokern::detail {

/// A vector-Jacobian product: the gradient of one input, with its shape and type, from that of the result.
using Vjp = std::function<FormulaPtr(const FormulaPtr& gradient, size_t input)>;

class GradientTape : public std::enable_shared_from_this<GradientTape> {
 public:
  /// How a row-major array was made. An argument has no inputs.
  struct Entry {
    Shape shape;
    Type type;
    int64_t offset;  // of the array's view
    std::vector<FormulaPtr> inputs;
    Vjp vjp;
    bool is_used = false;  // the result may depend on it, if only with a gradient of zero
  };

  /// `array`, which is contiguous, as a tracked one.
  ViewPtr add(const View& array, Type type, std::vector<FormulaPtr> inputs = {}, Vjp vjp = {});
  [[nodiscard]] Type type_of(const View& tracked);
  /// Calls `work` with the entries, which are none once the tape is closed, while no other thread can change them.
  void with_entries(Callback<void(std::vector<Entry>&)> work);

  /// Hands over the entries. From then on its arrays are plain ones.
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
