#include "core/trace/gradient_tape.hpp"

#include <utility>

#include "core/support/fail.hpp"

namespace isokern::detail {

void fail_no_rule(const char* operation, Location where) {
  fail<KernelError>(where,
                    "{} has no derivative rule, and this array depends on an argument of grad; use array functions "
                    "that have one, or make it a constant with ik::stop_gradient",
                    operation);
}

ViewPtr GradientTape::add(const View& array, Type type, std::vector<FormulaPtr> inputs, Vjp vjp) {
  const std::scoped_lock lock(mutex_);
  Geometry geometry = array;
  geometry.gradient_tape = shared_from_this();
  geometry.entry = entries_.size();
  if (open_) entries_.push_back({array.shape, type, array.offset, std::move(inputs), std::move(vjp)});
  return make_view(std::move(geometry));
}

Type GradientTape::type_of(const View& tracked) {
  const std::scoped_lock lock(mutex_);
  return entries_.at(tracked.entry).type;
}

void GradientTape::with_entries(Callback<void(std::vector<Entry>&)> work) {
  const std::scoped_lock lock(mutex_);
  work(entries_);
}

std::vector<GradientTape::Entry> GradientTape::close() {
  const std::scoped_lock lock(mutex_);
  open_ = false;
  return std::exchange(entries_, {});
}

ViewPtr untracked(const ViewPtr& view) {
  if (view->gradient_tape == nullptr) return view;
  Geometry geometry = *view;
  geometry.gradient_tape = nullptr;
  return make_view(std::move(geometry));
}

}  // namespace isokern::detail
