#include "core/runtime/queues/taint.hpp"

#include <algorithm>

#include "core/device/device_state.hpp"
#include "core/device/history.hpp"

namespace isokern::detail {
namespace {

/// The view's geometry, with a handle that keeps nothing alive.
Geometry detached(const View& view) {
  Geometry geometry = view;
  geometry.memory = {std::shared_ptr<void>(), view.memory.get()};
  geometry.history = nullptr;
  geometry.gradient_tape = nullptr;
  return geometry;
}

/// The bytes [low, high) from the view's handle.
View bytes_near(const View& view, int64_t low, int64_t high) {
  Geometry geometry = detached(view);
  geometry.offset = low;
  geometry.item_size = geometry.unit = 1;
  geometry.shape = high - low;
  geometry.strides = {1};
  return View(std::move(geometry));
}

}  // namespace

/// A mark on memory that the application can write by itself ends once its failure has been thrown, since the
/// application's own writes cannot be seen.
bool Taint::Mark::is_live() const {
  return !memory.expired() && !outcome->is_sound() && !(is_exposed && outcome->failure && outcome->failure->is_thrown);
}

bool Taint::Mark::has_pattern_of(const View& view) const {
  return pattern == nullptr ? view.contiguous() : same_elements(*pattern, view);
}

Taint::Mark Taint::extent_of(const View& view) {
  const auto [buffer, base] = locate_handle(view, view.device->target().has_addresses);
  return {{}, buffer, base + view.low, base + view.high, nullptr, false, nullptr};
}

void Taint::collect(const View& view, Outcomes& outcomes) const {
  const auto known = marks_.find(view.history.get());
  if (known == marks_.end() || view.is_scratch) return;
  const Mark own = extent_of(view);
  for (const Mark& mark : known->second) {
    if (mark.buffer != own.buffer || mark.high <= own.low || own.high <= mark.low || !mark.is_live()) continue;
    const int64_t shift = view.low - own.low;
    if (mark.pattern != nullptr && !may_overlap(view, *mark.pattern)) continue;
    if (!view.contiguous() && !may_overlap(view, bytes_near(view, mark.low + shift, mark.high + shift))) continue;
    if (outcomes.empty() || outcomes.back() != mark.outcome) outcomes.push_back(mark.outcome);
  }
}

void Taint::write(const View& view, const proof::Footprint& footprint, const std::shared_ptr<Outcome>& outcome,
                  Join join) {
  if (footprint.first > footprint.last || view.shape.size() == 0 || view.is_scratch) return;
  const auto known = marks_.find(view.history.get());
  if (known == marks_.end() && outcome == nullptr) return;
  std::vector<Mark>& marks = known != marks_.end() ? known->second : marks_[view.history.get()];

  Mark own = extent_of(view);
  own.outcome = outcome;
  if (view.contiguous()) {
    own.high = own.low + (std::min(footprint.last, view.shape.size() - 1) + 1) * view.item_size;
    own.low += footprint.first * view.item_size;
  }
  for (size_t k = marks.size(); k-- > 0;) {
    Mark& mark = marks[k];
    if (mark.buffer != own.buffer || mark.high <= own.low || own.high <= mark.low || !mark.is_live()) continue;
    if (!view.contiguous() && !mark.has_pattern_of(view)) continue;
    // A write that might skip elements counts as whole once the failure has been thrown: the work is then being redone.
    const bool replaces =
        footprint.fills || footprint.reads || (mark.outcome->failure && mark.outcome->failure->is_thrown);
    if (!replaces) {
      if (own.outcome == nullptr || mark.low != own.low || mark.high != own.high || !mark.has_pattern_of(view))
        continue;
      own.outcome = join(mark.outcome, own.outcome);
    }
    Mark above = mark;
    above.low = own.high;
    mark.high = own.low;
    if (above.low < above.high) marks.push_back(std::move(above));
  }
  std::erase_if(marks, [](const Mark& mark) { return mark.low >= mark.high || !mark.is_live(); });
  if (own.outcome != nullptr) {
    own.memory = view.memory;
    own.pattern = view.contiguous() ? nullptr : make_view(detached(view));
    own.is_exposed = is_exposed(view);
    marks.push_back(std::move(own));
  }
  if (marks.empty()) marks_.erase(view.history.get());
}

void Taint::prune() {
  for (auto entry = marks_.begin(); entry != marks_.end();) {
    std::erase_if(entry->second, [](const Mark& mark) { return !mark.is_live(); });
    entry = entry->second.empty() ? marks_.erase(entry) : std::next(entry);
  }
}

}  // namespace isokern::detail
