#include "core/runtime/recent_launches.hpp"

#include <algorithm>

#include "core/passes/divide.hpp"
#include "core/runtime/scalar_classes.hpp"
#include "core/runtime/submission.hpp"
#include "core/support/hash.hpp"

namespace isokern::detail {

void RecentLaunches::make_key(const Recording& recording, const Shape& shape, const LaunchOptions& options) {
  key_.size = 0;
  // The arrays stand for the device too, so a kernel with none is left out.
  const auto rank = static_cast<size_t>(shape.rank());
  if (recording.arrays.empty() || 1 + rank + recording.arrays.size() > key_.words.size()) return;

  uint64_t hash = mix(recording.nodes.size(), recording.sites.back().line);
  size_t size = 0;
  const auto add = [&](uint64_t word) { hash = mix(hash, key_.words[size++] = word); };
  add(rank << 8 | static_cast<uint64_t>(options.specialize));
  for (const int64_t extent : shape) add(static_cast<uint64_t>(extent));
  for (const ArrayUse& array : recording.arrays) add(array.view->serial);
  key_.size = size;
  slot_ = &slots_[hash % slots_.size()];
}

bool RecentLaunches::repeat(const Recording& recording, const Shape& shape, const LaunchOptions& options) {
  make_key(recording, shape, options);
  if (key_.size == 0 || slot_->key.size != key_.size) return false;
  for (size_t k = 0; k < key_.size; ++k) {
    if (slot_->key.words[k] != key_.words[k]) return false;
  }
  const Variant& variant = *slot_->variant;
  if (!variant.identity->matches(recording, options) || !admits(variant.scalars, recording.scalars)) return false;

  const ir::Kernel& kernel = variant.signature;
  for (size_t k = 0; k < kernel.parameters.size(); ++k) {
    if (kernel.parameters[k].kind != ir::Parameter::Kind::argument) continue;
    const ir::Argument& argument = kernel.arguments[kernel.parameters[k].index];
    if (argument.source != ir::Argument::Source::scalar) continue;
    slot_->words[k] = ir::argument_word(argument, recording.scalars[argument.index]);
  }
  slot_->device->count_launch(false);
  Submission(*slot_->device, recording.arrays)
      .run(*variant.program, {slot_->count, std::span(slot_->words).first(kernel.parameters.size()), shape, recording});
  return true;
}

void RecentLaunches::remember(DeviceState& device, const Variant& variant, const Launch& launch) {
  if (key_.size == 0 || launch.words.size() > slot_->words.size()) return;
  slot_->key.size = key_.size;
  std::copy_n(key_.words.begin(), key_.size, slot_->key.words.begin());
  slot_->device = &device;
  slot_->variant = &variant;
  slot_->count = launch.count;
  std::ranges::copy(launch.words, slot_->words.begin());
}

}  // namespace isokern::detail
