// The untyped implementation of Expr. A Formula is a node of an expression graph.
#pragma once

#include <isokern/detail/callback.hpp>
#include <isokern/detail/view.hpp>

namespace isokern {
struct LaunchOptions;
}

namespace isokern::detail {

struct Formula;
using FormulaPtr = std::shared_ptr<const Formula>;

/// The array's elements, for an operation that reads them before it returns.
ISOKERN_API FormulaPtr formula_of(const ViewPtr& view, Type type);
/// The array's elements, for an Expr that the application may keep. Memory that can be written with no notice is
/// copied.
ISOKERN_API FormulaPtr captured(const ViewPtr& view, Type type, Location where);
/// As `captured`, in place, for the last operand, which is an array. Operands that are the same array share one copy.
ISOKERN_API void capture_last(std::span<FormulaPtr> operands, Location where);
/// What an Expr holds once `formula` is assigned to it: the formula, or its values if a loop has made it long.
ISOKERN_API FormulaPtr assigned(const FormulaPtr& formula);
ISOKERN_API const Shape& shape_of(const Formula& formula);
ISOKERN_API Device device_of(const Formula& formula);
/// The same values, through which no gradient flows.
ISOKERN_API FormulaPtr untracked(const FormulaPtr& formula);
/// As `untracked`, for values that may still bear on the result of `grad`, so that their arguments count as used.
ISOKERN_API FormulaPtr as_constant(const FormulaPtr& formula);
/// The formula with `view_function` applied to each of its inputs.
ISOKERN_API FormulaPtr rearrange(const FormulaPtr& formula, Callback<ViewPtr(const View&)> view_function);
ISOKERN_API FormulaPtr reshape(const FormulaPtr& formula, const Shape& shape, Location where);

/// Records the computation of one element of `formula` in the kernel that is being traced.
ISOKERN_API Handle element_of(const Formula& formula, const Subscripts& at);
ISOKERN_API ViewPtr evaluate(const FormulaPtr& formula, Location where);
/// Computes each member of an untracked tuple into a new array, with one kernel.
ISOKERN_API std::vector<ViewPtr> evaluate_members(const FormulaPtr& formula, Location where);
ISOKERN_API void assign(const ViewPtr& target, const FormulaPtr& formula, Location where);

/// Checks the formula of a function of an index, which will run once for each item. If the function writes an array,
/// throws KernelError for an index out of range or a race that the numbers prove, as a launch does.
ISOKERN_API void prove_function(const Formula& formula, const LaunchOptions& options);

class Tape;
struct TracedFunction;

/// The code of one of the library's elementwise functions, which always records the same. It is traced only once.
class ISOKERN_API FixedFunction {
 public:
  /// The function applied to `operands`, which it takes. Null if it must be traced instead; see FunctionTrace for the
  /// rest.
  [[nodiscard]] FormulaPtr apply(const char* operation, std::vector<FormulaPtr>& operands, Location where) const;
  /// Keeps the code of a formula that tracing the function has given.
  void learn(const Formula& formula);

 private:
  const TracedFunction* code_ = nullptr;  // it is accessed atomically, and never freed
};

/// Records an elementwise function for as long as it lives, or until it is finished.
class ISOKERN_API FunctionTrace {
 public:
  /// Begins a function of the elements of `operands`. If `where` has a null file, errors name the line that made the
  /// first operand.
  FunctionTrace(const char* operation, std::vector<FormulaPtr> operands, Location where);
  /// Begins a function of an index into `shape`. It may write arrays only if `once`, which promises that each element
  /// is evaluated once.
  FunctionTrace(const char* operation, const Shape& shape, bool once, Location where);
  FunctionTrace(const FunctionTrace&) = delete;
  FunctionTrace& operator=(const FunctionTrace&) = delete;
  ~FunctionTrace();

  /// The function's next parameter: an element of the next operand, or the index.
  Handle next_parameter();
  /// Traces `function`, which takes its parameters and gives its results, as often as the checks of host variables
  /// need.
  FormulaPtr record(Callback<std::vector<Handle>()> function);
  /// With several results, the formula is a tuple. It cannot be an operand, and only algorithms read it.
  FormulaPtr finish(std::span<const Handle> results);

 private:
  const char* operation_;
  Location where_;
  std::vector<FormulaPtr> operands_;
  Shape shape_;
  bool once_ = false;
  uint32_t parameters_ = 0;
  Tape* tape_;  // the thread's own for functions
};

}  // namespace isokern::detail
