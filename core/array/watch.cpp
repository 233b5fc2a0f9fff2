#include "core/array/watch.hpp"

#include <algorithm>

#include "core/array/elements.hpp"
#include "core/device/device_state.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

/// A snapshot copies only a view's elements, and not the gaps between them, if they fill less than 1 / sparse_ratio of
/// their span.
constexpr int64_t sparse_ratio = 2;

/// A row-major copy of `view`. Inside ik::record the copy is made at each replay, and also at once, for an Expr that is
/// used before the first replay.
ViewPtr copy_of(const ViewPtr& view, Location where) {
  ViewPtr result = allocate(view->shape, view->item_size, device_of(*view), where);
  if (CommandGraph::recording != nullptr) copy_elements(result, view, where);
  const RecordingPause pause;
  copy_elements(result, view, where);
  // The application does not know of this copy, so it would not wait for it before it writes pinned or managed memory.
  if (view->residence == Residence::host)
    at_line(where, "copying wrapped memory", [&] { view->device->timeline().current().stream->synchronize(); });
  return result;
}

/// The bytes [low, high) of the view's memory.
ViewPtr bytes_of(const View& view, int64_t low, int64_t high) {
  return make_view({.device = view.device,
                    .memory = view.memory,
                    .history = view.history,
                    .is_wrapped = view.is_wrapped,
                    .residence = view.residence,
                    .offset = low,
                    .item_size = 1,
                    .shape = high - low,
                    .strides = {1}});
}

/// The view with an extent of 1 along each axis that repeats its elements.
ViewPtr without_repeats(const View& view) {
  std::vector<int64_t> extents(view.shape.begin(), view.shape.end());
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (view.strides[axis] == 0) extents[axis] = 1;
  }
  Geometry geometry = view;
  geometry.shape = extents;
  return make_view(std::move(geometry));
}

/// Whether the kernel that is being traced, if any, has written some of the view so far.
bool is_written_by_kernel(const View& view) {
  const auto writes = [&](const ArrayUse& array) { return array.written && may_overlap(*array.view, view); };
  return Tape::active() != nullptr && std::ranges::any_of(Tape::active()->recording.arrays, writes);
}

}  // namespace

Watch::Watch(ViewPtr view, bool awaits_replay) : WriteWatch(std::move(view)), awaits_replay_(awaits_replay) {
  attach();
}

Watch::~Watch() { detach(); }

void Watch::require_unchanged(Location where) const {
  if (awaits_replay_) {
    if (changed_ || CommandGraph::recording != nullptr || view_->history == nullptr) return;
    fail<Error>(where,
                "a part of this Expr, made at {}, is computed by a graph that has not been replayed; call replay() "
                "first, or form the Expr outside ik::record",
                to_string(view_->origin));
  }
  if (!changed_) return;
  fail<Error>(where,
              "this Expr reads an array of shape {}, made at {}, that has been written since the Expr was formed; call "
              "eval() before that write, or form it after",
              to_string(view_->shape), to_string(view_->origin));
}

void Watch::keep(const Snapshot& snapshot) {
  if (has_snapshot_) return;
  snapshot_ = snapshot;
  has_snapshot_ = true;
}

void Watch::take_snapshot(Location where) {
  if (has_snapshot_ || !is_exposed(*view_)) return;
  const Snapshot snapshot{copy_of(bytes_of(*view_, view_->low, view_->high), where), view_->low};
  const std::scoped_lock lock(mutex);
  keep(snapshot);
}

ViewPtr Watch::capture(Location where) {
  if (!is_exposed(*view_)) return view_;
  const ViewPtr distinct = without_repeats(*view_);
  // A tracked view must keep its strides, which say where its gradient goes.
  if (view_->gradient_tape == nullptr && std::cmp_less(distinct->bytes(), (view_->high - view_->low) / sparse_ratio))
    return broadcast_to(*copy_of(distinct, where), view_->shape, where);
  take_snapshot(where);
  return view_;
}

ViewPtr Watch::source(const ViewPtr& part) const {
  // A kernel sees its own writes through an Expr, as it does through the array.
  if (!has_snapshot_ || part->shape.size() == 0 || is_written_by_kernel(*part)) return part;
  Geometry geometry = *part;
  geometry.memory = snapshot_.bytes->memory;
  geometry.history = snapshot_.bytes->history;
  geometry.reissue = snapshot_.bytes->reissue;
  geometry.is_wrapped = false;
  geometry.residence = Residence::device;
  geometry.offset += snapshot_.bytes->offset - snapshot_.low;
  return make_view(std::move(geometry));
}

void Watch::note_exposure(const View& view, Location where) {
  if (view.history == nullptr || is_exposed(view)) return;
  History& history = *view.history;
  const auto is_at_risk = [](const Watch* watch) {
    return !watch->has_snapshot_ && !watch->changed_ && !is_exposed(*watch->view_);
  };
  std::unique_lock lock(mutex);
  int64_t low = INT64_MAX;
  int64_t high = 0;
  const auto as_watch = [](WriteWatch* each) { return static_cast<Watch*>(each); };
  for (const Watch* watch = as_watch(history.first_watch); watch != nullptr; watch = as_watch(watch->next_)) {
    if (!is_at_risk(watch) || watch->view_->shape.size() == 0) continue;
    low = std::min(low, watch->view_->low);
    high = std::max(high, watch->view_->high);
  }
  Snapshot snapshot{nullptr, low};
  if (low < high) {
    lock.unlock();
    snapshot.bytes = copy_of(bytes_of(view, low, high), where);
    // The application does not know of this copy, so it would not wait for it before it writes.
    at_line(where, "data", [&] { view.device->timeline().synchronize(); });
    lock.lock();
  }
  for (Watch* watch = as_watch(history.first_watch); watch != nullptr; watch = as_watch(watch->next_)) {
    if (is_at_risk(watch) && watch->view_->low >= low && watch->view_->high <= high) watch->keep(snapshot);
  }
  history.is_exposed = true;
}

}  // namespace isokern::detail
