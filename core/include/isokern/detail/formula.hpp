// What Expr<T> does, apart from its type.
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
/// Applies a view function to all inputs.
ISOKERN_API FormulaPtr rearrange(const FormulaPtr& formula, Callback<ViewPtr(const View&)> view_function);
ISOKERN_API FormulaPtr reshape(const FormulaPtr& formula, const Shape& shape, Location where);

/// Records its value in the kernel that is being traced.
ISOKERN_API Handle element_of(const Formula& formula, const Subscripts& at);
ISOKERN_API ViewPtr evaluate(const FormulaPtr& formula, Location where);
ISOKERN_API void assign(const ViewPtr& target, const FormulaPtr& formula, Location where);

/// For the formula of a function of an index, which will run once for each item. If the function writes an array,
/// throws KernelError for an index out of range or a race that the numbers prove, as a launch does.
ISOKERN_API void prove_function(const Formula& formula, const LaunchOptions& options);

class Tape;

/// Records a function of elements for as long as it lives.
class ISOKERN_API FunctionTrace {
 public:
  /// A null file stands for the line that made the first operand.
  FunctionTrace(const char* operation, std::span<const FormulaPtr> operands, Location where);
  /// For a function of an index. It may write arrays only if `once`, which promises one evaluation of each element.
  FunctionTrace(const char* operation, const Shape& shape, bool once, Location where);
  FunctionTrace(const FunctionTrace&) = delete;
  FunctionTrace& operator=(const FunctionTrace&) = delete;
  ~FunctionTrace();

  /// An element of the next operand, or the index.
  Handle next_parameter();
  /// Traces `function`, which takes its parameters and gives its result, as often as the checks of host variables need.
  FormulaPtr record(Callback<Handle()> function);
  FormulaPtr finish(const Handle& result);

 private:
  const char* operation_;
  Location where_;
  std::vector<FormulaPtr> operands_;
  Shape shape_;
  bool once_ = false;
  uint32_t parameters_ = 0;
  std::unique_ptr<Tape> tape_;
};

}  // namespace isokern::detail
