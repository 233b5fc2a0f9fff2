#include <isokern/pullback.hpp>

#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

std::vector<ViewPtr> as_arrays(const std::vector<FormulaPtr>& formulas, bool are_needed, Location where) {
  std::vector<ViewPtr> arrays;
  arrays.reserve(formulas.size());
  for (const FormulaPtr& formula : formulas) {
    const ViewPtr array = as_array(formula, where);
    arrays.push_back(are_needed ? read_only(array, "an argument that grad still needs") : array);
  }
  return arrays;
}

}  // namespace

ViewPtr call_with_pullback(std::vector<FormulaPtr> inputs, Callback<FormulaPtr(std::span<const ViewPtr>)> forward,
                           Pullback pullback, Location where) {
  require_host("a function with a pullback", where);
  const bool is_recorded = gradient_tape_of(inputs, where) != nullptr;
  for (FormulaPtr& input : inputs) {
    if (input->kind != Formula::Kind::array) input = evaluated(input, where);
  }
  const TrackedCall step(std::move(inputs), where);
  const FormulaPtr value = forward(as_arrays(step.inputs(), is_recorded, where));
  if (is_tracked(*value)) {
    fail<KernelError>(where,
                      "with_pullback: the function has captured an array that depends on an argument of grad, whose "
                      "gradient its pullback cannot give; pass that array as an argument");
  }
  if (!is_recorded) return as_array(value, where);

  // The function may give an array that it writes again at its next call, so the result is a copy.
  const FormulaPtr result = evaluated(value, where);
  struct Known {
    FormulaPtr of;
    std::vector<FormulaPtr> gradients;
  };
  const auto rule = [=, plain = step.inputs(), known = std::make_shared<Known>()](const FormulaPtr& gradient,
                                                                                  size_t k) {
    if (known->of != gradient)
      *known = {gradient, pullback(as_array(gradient, where), as_array(result, where), as_arrays(plain, true, where))};
    const FormulaPtr& own = known->gradients[k];
    if (own->shape != plain[k]->shape || own->type != plain[k]->type) {
      fail<ShapeError>(where, "with_pullback: gradient {} must be {} of {}, as its argument is, but is {} of {}", k + 1,
                       to_string(plain[k]->shape), ir::cpp_name(plain[k]->type), to_string(own->shape),
                       ir::cpp_name(own->type));
    }
    return own;
  };
  return step.finish(result->view, result->type, rule);
}

}  // namespace isokern::detail
