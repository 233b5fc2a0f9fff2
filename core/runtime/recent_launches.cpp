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
  add(rank << 16 | uint64_t{options.checked} << 8 | static_cast<uint64_t>(options.specialize));
  for (const int64_t extent : shape) add(static_cast<uint64_t>(extent));
  for (const ArrayUse& array : recording.arrays) add(array.view->serial);
  key_.size = size;
  slot_ = &slots_[hash % slots_.size()];
}

const KernelCache::Choice* RecentLaunches::find(const Recording& recording, const Shape& shape,
                                                const LaunchOptions& options) {
  make_key(recording, shape, options);
  if (key_.size == 0 || slot_->key.size != key_.size) return nullptr;
  for (size_t k = 0; k < key_.size; ++k) {
    if (slot_->key.words[k] != key_.words[k]) return nullptr;
  }
  const Variant& variant = *slot_->choice.variant;
  if (!variant.identity->matches(recording, options) || !admits(variant.scalars, recording.scalars) ||
      !slot_->choice.proof->holds_for(recording.scalars))
    return nullptr;
  slot_->device->kernels().note_use(*variant.identity);
  return &slot_->choice;
}

void RecentLaunches::repeat(const Recording& recording, const Shape& shape) {
  const Variant& variant = *slot_->choice.variant;
  const ir::Kernel& kernel = variant.signature;
  for (size_t k = 0; k < kernel.parameters.size(); ++k) {
    if (kernel.parameters[k].kind != ir::Parameter::Kind::argument) continue;
    const ir::Argument& argument = kernel.arguments[kernel.parameters[k].index];
    if (argument.source != ir::Argument::Source::scalar) continue;
    slot_->words[k] = ir::argument_word(argument, recording.scalars[argument.index]);
  }
  Submission(*slot_->device, recording.arrays)
      .run(variant.program, {slot_->count, std::span(slot_->words).first(kernel.parameters.size()), shape, recording});
}

void RecentLaunches::remember(DeviceState& device, const KernelCache::Choice& choice, const Launch& launch) {
  if (key_.size == 0 || launch.words.size() > slot_->words.size()) return;
  slot_->key.size = key_.size;
  std::copy_n(key_.words.begin(), key_.size, slot_->key.words.begin());
  slot_->device = &device;
  slot_->choice = choice;
  slot_->count = launch.count;
  std::ranges::copy(launch.words, slot_->words.begin());
}

}  // namespace isokern::detail
