#include "core/runtime/queues/transcript.hpp"

#include <algorithm>

#include "core/support/fail.hpp"
#include "core/support/integers.hpp"

namespace isokern::detail {
namespace {

template <class T>
uint64_t hash_of(const T* items, size_t count) {
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(items), count * sizeof(T)});
}

uint64_t hash_of(const Message& message) {
  uint64_t hash = std::hash<std::string>()(message.format);
  for (const Message::Field& field : message.fields) {
    if (!field.symbolic)
      hash = mix(mix(mix(hash, field.parts[0]), field.parts[1]), std::hash<std::string>()(field.text));
  }
  return hash;
}

/// Whether the two calls use the same arrays. An array of the first call must have one counterpart in the second
/// throughout: with two, the second call has also used an array that the first left behind.
bool same_arrays(std::span<const ArrayUse> first, std::span<const ArrayUse> second, Transcript::Counterparts& seen) {
  return std::ranges::equal(first, second, [&](const ArrayUse& one, const ArrayUse& other) {
    const View& a = *one.view;
    const View& b = *other.view;
    if (a.shape != b.shape) return false;
    if (a.memory == nullptr) return true;
    return a.memory == b.memory && a.offset == b.offset && a.strides == b.strides && a.unit == b.unit &&
           seen.try_emplace({a.memory.get(), a.reissue}, b.reissue).first->second == b.reissue;
  });
}

}  // namespace

void Transcript::add_launch(const Recording& recording, const Shape& shape) {
  steps_.push_back({.is_launch = true,
                    .where = recording.where,
                    .shape = shape,
                    .code_hash = hash_of(recording.nodes.data(), recording.nodes.size()),
                    .values_hash = hash_of(recording.scalars.data(), recording.scalars.size()),
                    .arrays = recording.arrays});
  for (const Message& message : recording.messages)
    steps_.back().values_hash = mix(steps_.back().values_hash, hash_of(message));
}

void Transcript::add_copy(std::span<const ArrayUse> arrays, std::string_view values, const void* host_target) {
  // Only a launch's arrays have types. Its copies move its arguments, which add_launch covers.
  if (arrays.front().type != Type::none) return;
  steps_.push_back({.is_launch = false,
                    .where = arrays.front().view->origin,
                    .values_hash = hash_of(values.data(), values.size()),
                    .arrays = {arrays.begin(), arrays.end()},
                    .host_target = host_target});
}

void Transcript::append(const Transcript& other) {
  steps_.insert(steps_.end(), other.steps_.begin(), other.steps_.end());
}

std::string Transcript::Step::name() const {
  return (is_launch ? "the launch at " : "a copy of the array made at ") + to_string(where);
}

const char* Transcript::Step::difference(const Step& other, Counterparts& seen) const {
  if (!same_arrays(arrays, other.arrays, seen) || host_target != other.host_target) {
    return "uses other memory, as after a handle is rebound or swapped, or a slice moves; write in place, as in "
           "u.assign(u + 1), or record two steps so that the swaps cancel, or keep a moving index in an array";
  }
  if (is_launch != other.is_launch || shape != other.shape || code_hash != other.code_hash)
    return "has another kernel or shape; make that choice outside the function, and record a graph for each case";
  if (values_hash != other.values_hash) {
    return "has other host values; keep a number that changes in an array, as in auto t = ik::zeros<float>({}) with "
           "t += dt in the function";
  }
  return nullptr;
}

void Transcript::require_same(const Transcript& second, Location where) const {
  const size_t common = std::min(steps_.size(), second.steps_.size());
  Counterparts seen;
  for (size_t k = 0; k < common; ++k) {
    const char* const difference = steps_[k].difference(second.steps_[k], seen);
    if (difference == nullptr) continue;
    // A step that only one call has shifts all later ones, so it is the cause.
    const bool shifted = steps_.size() != second.steps_.size() && steps_[k].name() != second.steps_[k].name();
    if (!shifted) fail_unrepeatable(where, fmt::format("{} {}", steps_[k].name(), difference));
    fail_uneven(second, k, where);
  }
  if (steps_.size() != second.steps_.size()) fail_uneven(second, common, where);
}

void Transcript::fail_uneven(const Transcript& second, size_t step, Location where) const {
  const bool missing = steps_.size() > second.steps_.size();
  fail_unrepeatable(where, fmt::format("{} is {}; do one-time work before ik::record, and declare loop counters inside "
                                       "the function",
                                       (missing ? steps_ : second.steps_)[step].name(), missing ? "missing" : "new"));
}

ViewPtr RepeatedAllocations::provide(const Geometry& wanted) {
  std::deque<ViewPtr>& kept = kept_[{wanted.origin.file,
                                     wanted.origin.line,
                                     reinterpret_cast<uintptr_t>(wanted.device),
                                     wanted.item_size,
                                     {wanted.shape.begin(), wanted.shape.end()}}];
  if (is_repeating_ && !kept.empty()) {
    Geometry again = *kept.front();
    again.reissue = kept.front()->serial + 1;
    kept.pop_front();
    return make_view(std::move(again));
  }
  ViewPtr view = allocate_outside(wanted);
  if (!is_repeating_) kept.push_back(view);
  return view;
}

void fail_unrepeatable(Location where, const std::string& difference) {
  fail<Error>(where,
              "record: a replay would not do what calling the function again does: at a second call, {}. The function "
              "was called twice and none of its work ran, so a handle that it rebound to a new array has lost its "
              "values",
              difference);
}

}  // namespace isokern::detail
