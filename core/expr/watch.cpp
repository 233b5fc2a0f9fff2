#include "core/expr/watch.hpp"

#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

std::mutex watching;  // for the watches of every History

}  // namespace

Watch::Watch(ViewPtr view) : view_(std::move(view)) {
  if (view_->history == nullptr) return;
  const std::scoped_lock lock(watching);
  view_->history->watches.insert(this);
  view_->history->is_watched = true;
}

Watch::~Watch() {
  if (view_->history == nullptr) return;
  const std::scoped_lock lock(watching);
  view_->history->watches.erase(this);
  view_->history->is_watched = !view_->history->watches.empty();
}

void Watch::note_write(const View& written) {
  const std::scoped_lock lock(watching);
  for (Watch* const watch : written.history->watches) {
    if (may_overlap(written, *watch->view_)) watch->changed_ = true;
  }
}

void Watch::require_unchanged(Location where) const {
  if (!changed_) return;
  fail<Error>(where,
              "this Expr reads an array of shape {}, made at {}, that has been written since the Expr was formed; call "
              "eval() before that write, or form it after",
              to_string(view_->shape), to_string(view_->origin));
}

}  // namespace isokern::detail
