#include "core/runtime/launcher.hpp"

#include <algorithm>

#include "core/runtime/capture/capture.hpp"
#include "core/runtime/dispatch.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/runtime/variants/scalar_classes.hpp"
#include "core/support/environment.hpp"
#include "core/support/integers.hpp"

namespace isokern::detail {
namespace {

/// Counts the launch, and calls `work`, which submits it with the chosen variant. Its failures are then followed.
void submit_launch(DeviceState& device, const Choice& choice, const Recording& recording, const Shape& shape,
                   Callback<void()> work) {
  const Variant& variant = *choice.variant;
  const bool compiled = variant.program->take_freshness();
  // The launches of a graph are counted at each replay.
  CommandGraph::recording != nullptr ? CommandGraph::recording->count_launch() : device.count_launch(compiled);
  Effects effects{recording.arrays, choice.proof->footprints};
  if (variant.header.reports) {
    effects.note = std::make_shared<LaunchNote>(
        recording, shape, std::shared_ptr<const std::vector<Node>>(choice.variant, &variant.identity->nodes));
  }
  submit(device, effects, work);
}

}  // namespace

bool is_checked(const LaunchOptions& options, Location where) {
  static const bool is_forced = at_line(where, "launch", [] { return is_switched_on("ISOKERN_CHECK", false); });
  return options.checked || is_forced;
}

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

const Choice* RecentLaunches::find(const Recording& recording, const Shape& shape, const LaunchOptions& options) {
  make_key(recording, shape, options);
  if (key_.size == 0 || slot_->key.size != key_.size) return nullptr;
  for (size_t k = 0; k < key_.size; ++k) {
    if (slot_->key.words[k] != key_.words[k]) return nullptr;
  }
  const Variant& variant = *slot_->choice.variant;
  if (!variant.identity->matches(recording, options) || !admits(variant.scalars, recording.scalars) ||
      !slot_->choice.proof->holds_for(recording.scalars))
    return nullptr;
  slot_->device->variants().note_use(*variant.identity);
  return &slot_->choice;
}

void RecentLaunches::repeat(const Recording& recording, const Shape& shape) {
  const Variant& variant = *slot_->choice.variant;
  const std::span<uint64_t> words = std::span(slot_->words).first(variant.header.parameters.size());
  pack_scalars(variant.header, variant.header.parameters, recording.scalars, words);
  Submission(*slot_->device, recording.arrays).run(variant.program, {slot_->count, words, shape, recording});
}

void RecentLaunches::remember(DeviceState& device, const Choice& choice, const Launch& launch) {
  if (key_.size == 0 || launch.words.size() > slot_->words.size()) return;
  slot_->key.size = key_.size;
  std::copy_n(key_.words.begin(), key_.size, slot_->key.words.begin());
  slot_->device = &device;
  slot_->choice = choice;
  slot_->count = launch.count;
  std::ranges::copy(launch.words, slot_->words.begin());
}

void Launcher::run(DeviceState& device, Recording& recording, const Shape& shape, const LaunchOptions& options,
                   bool is_counted) {
  if (CommandGraph::recording != nullptr) {
    CommandGraph::recording->transcript().add_launch(recording, shape);
  } else if (device.capture_sink()) [[unlikely]] {
    device.capture_sink()({recording, shape, options, device});
  }
  if (!repeat(device, recording, shape, options))
    submit(device, choose(device, {recording, shape, options, Intent::run, is_counted}), recording, shape);
}

bool Launcher::run_if_compiled(DeviceState& device, Recording& recording, const Shape& shape,
                               const LaunchOptions& options) {
  if (repeat(device, recording, shape, options)) return true;
  const Choice choice = choose(device, {recording, shape, options, Intent::prepare});
  if (!choice.variant->program->is_ready()) {
    if (choice.has_log) detach_log(recording);
    return false;
  }
  submit(device, choice, recording, shape);
  return true;
}

std::shared_ptr<const Variant> Launcher::look_ahead(DeviceState& device, const LaunchRequest& launch) {
  const Choice choice = choose_variant(device, launch, plan_);
  if (choice.has_log) detach_log(launch.recording);
  return choice.variant;
}

bool Launcher::repeat(DeviceState& device, Recording& recording, const Shape& shape, const LaunchOptions& options) {
  const Choice* const known = recent_.find(recording, shape, options);
  if (known == nullptr) return false;
  if (known->has_log) device.failures().log().attach(recording);
  if (!known->has_log && CommandGraph::recording == nullptr && device.failures().has_nothing_to_follow()) {
    device.count_launch(false);
    recent_.repeat(recording, shape);
  } else {
    submit_launch(device, *known, recording, shape, [&] { recent_.repeat(recording, shape); });
  }
  return true;
}

Choice Launcher::choose(DeviceState& device, const LaunchRequest& launch) {
  if (device.collector()) [[unlikely]]
    device.collector()(launch.recording, launch.shape, launch.options);
  return choose_variant(device, launch, plan_);
}

void Launcher::submit(DeviceState& device, const Choice& choice, const Recording& recording, const Shape& shape) {
  submit_launch(device, choice, recording, shape, [&] {
    const std::optional<Launch> whole = dispatch(device, *choice.variant, shape, recording, plan_, words_);
    if (whole && !choice.is_provisional) recent_.remember(device, choice, *whole);
  });
}

}  // namespace isokern::detail
