#include "core/runtime/trace_cache.hpp"

#include <algorithm>

#include "core/runtime/launch_list.hpp"
#include "core/support/integers.hpp"
#include "core/support/process.hpp"

namespace isokern::detail {
namespace {

struct KnownTrace {
  std::vector<uint64_t> key;
  Recording recording;         // its arrays have no views
  std::vector<size_t> arrays;  // for each of those, its position among the key's
};

/// A thread's latest traces. A new one replaces the oldest.
struct KnownTraces {
  static constexpr size_t capacity = 64;

  std::array<uint64_t, capacity> hashes{};
  std::array<KnownTrace, capacity> traces;
  size_t oldest = 0;
};

uint64_t hash_of(const std::vector<uint64_t>& key) {
  uint64_t hash = 0;
  for (const uint64_t word : key) hash = mix(hash, word);
  return hash;
}

size_t position_among(const std::vector<ViewPtr>& arrays, const View& view) {
  const auto is_same = [&](const ViewPtr& other) { return same_elements(*other, view); };
  return static_cast<size_t>(std::ranges::find_if(arrays, is_same) - arrays.begin());
}

}  // namespace

TraceKey::TraceKey(const void* kernel, const Device& device, Location where) {
  const Limits limits = tiling_limits(device);
  words_.reserve(64);
  for (const int64_t word :
       std::initializer_list<int64_t>{reinterpret_cast<intptr_t>(kernel), reinterpret_cast<intptr_t>(where.file),
                                      where.line, limits.is_gpu ? 1 : 0, limits.compute_units, limits.vector_bytes,
                                      limits.max_group_size, limits.max_shared_bytes})
    add(word);
}

void TraceKey::add(const ViewPtr& array, Type type) {
  // A recording has one entry for equal views, so it matters which are equal.
  for (const int64_t word : {static_cast<int64_t>(position_among(arrays_, *array)), static_cast<int64_t>(type),
                             int64_t{array->unit}, int64_t{array->shape.rank()}})
    add(word);
  for (const int64_t extent : array->shape) add(extent);
  for (const int64_t stride : array->strides) add(stride);
  arrays_.push_back(array);
}

bool TraceKey::recall(Tape& tape) const {
  const KnownTraces& all = per_thread<KnownTraces>();
  const auto slot = static_cast<size_t>(std::ranges::find(all.hashes, hash_of(words_)) - all.hashes.begin());
  if (!is_valid_ || slot == KnownTraces::capacity || all.traces[slot].key != words_) return false;
  const KnownTrace& known = all.traces[slot];
  tape.recording = known.recording;
  for (size_t k = 0; k < known.arrays.size(); ++k) tape.recording.arrays[k].view = arrays_[known.arrays[k]];
  tape.device = arrays_[0]->device;
  return true;
}

void TraceKey::remember(const Tape& tape) const {
  if (!is_valid_) return;
  KnownTraces& all = per_thread<KnownTraces>();
  const size_t slot = std::exchange(all.oldest, (all.oldest + 1) % KnownTraces::capacity);
  all.hashes[slot] = hash_of(words_);
  KnownTrace& known = all.traces[slot];
  known.key.clear();
  known.recording = tape.recording;
  known.arrays.clear();
  for (ArrayUse& array : known.recording.arrays)
    known.arrays.push_back(position_among(arrays_, *std::exchange(array.view, nullptr)));
  if (std::ranges::count(known.arrays, arrays_.size()) == 0) known.key = words_;
}

}  // namespace isokern::detail
