#include "core/runtime/launcher.hpp"

#include <algorithm>

#include "core/runtime/capture/capture.hpp"
#include "core/runtime/dispatch.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/runtime/repeatable_call.hpp"
#include "core/runtime/variants/scalar_classes.hpp"
#include "core/support/environment.hpp"

namespace isokern::detail {
namespace {

/// Counts the launch, and calls `work`, which submits it with the chosen variant. Its failures are then followed.
/// `text` is null unless the variant has a log.
void submit_launch(DeviceState& device, const Choice& choice, const Recording& recording,
                   const std::shared_ptr<const LaunchText>& text, Callback<void()> work) {
  const Variant& variant = *choice.variant;
  const bool compiled = variant.program->take_freshness();
  // The launches of a graph are counted at each replay.
  CommandGraph::recording != nullptr ? CommandGraph::recording->count_launch() : device.count_launch(compiled);
  Effects effects{recording.arrays, choice.proof->footprints};
  if (text != nullptr)
    effects.note = {text, static_cast<uint32_t>(recording.scalars[variant.header.reports->first_scalar])};
  submit(device, effects, work);
}

/// The bytes that a launch reads and writes, with each element counted at most once for either.
int64_t moved_bytes(const Variant& variant, const Recording& recording, const Shape& shape) {
  const std::vector<KernelIdentity::Accesses>& accesses = variant.identity->accesses;
  double bytes = 0;
  for (size_t k = 0; k < accesses.size(); ++k) {
    const View& view = *recording.arrays[k].view;
    const auto elements = static_cast<double>(count_distinct(view));
    for (const double each : {accesses[k].loads, accesses[k].stores})
      bytes += std::min(elements, each * static_cast<double>(shape.size())) * view.item_size;
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace

bool is_checked(const LaunchOptions& options, Location where) {
  static const bool is_forced = at_line(where, "launch", [] { return is_switched_on("ISOKERN_CHECK", false); });
  return options.checked || is_forced;
}

bool PreparedLaunch::admits(std::span<const uint64_t> scalars) const {
  const Variant& variant = *choice.variant;
  return variant.identity->launches.load(std::memory_order_relaxed) < choice.review_at &&
         detail::admits(variant.scalars, scalars) && choice.proof->holds_for(scalars);
}

void PreparedLaunch::repeat(const Recording& recording, const Shape& shape, std::span<const int64_t> shifts) {
  const Variant& variant = *choice.variant;
  device->variants().note_use(*variant.identity);
  repack(*device, variant.header, recording, shifts, words);
  const auto work = [&] {
    Submission(*device, recording.arrays)
        .run(variant.program, {count, words, shape, recording, variant.identity->name, bytes});
  };
  if (text == nullptr && CommandGraph::recording == nullptr && device->failures().has_nothing_to_follow()) {
    device->count_launch(false);
    return work();
  }
  if (text != nullptr && !text->has_lines_of(recording)) text = text->with_lines_of(recording);
  submit_launch(*device, choice, recording, text, work);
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

Launcher::Recent* Launcher::find(DeviceState& device, const Recording& recording, const Shape& shape,
                                 const LaunchOptions& options) {
  const auto is_same_kernel = [&](const Recent& known) {
    return known.launch.device == &device && known.launch.choice.variant->identity->matches(recording, options);
  };
  const uint64_t head = uint64_t{recording.where.line} << 40 | recording.nodes.size() << 16 |
                        static_cast<uint64_t>(shape.rank()) << 8 | (options.checked ? 16U : 0U) |
                        static_cast<uint64_t>(options.specialize);
  Shortcut::Key key;
  Shortcut* shortcut = nullptr;
  if (1 + static_cast<size_t>(shape.rank()) + recording.arrays.size() <= key.words.size()) {
    uint64_t hash = 0;
    const auto add = [&](uint64_t word) { hash = mix(hash, key.words[key.size++] = word); };
    add(head);
    for (const int64_t extent : shape) add(static_cast<uint64_t>(extent));
    for (const ArrayUse& array : recording.arrays) add(array.view->serial);
    shortcut = &shortcuts_[hash % shortcuts_.size()];
    bool is_hit = shortcut->key.size == key.size;
    for (size_t k = 0; k < key.size && is_hit; ++k) is_hit = shortcut->key.words[k] == key.words[k];
    if (is_hit && shortcut->recent->version == shortcut->version && is_same_kernel(*shortcut->recent))
      return shortcut->recent;
  }

  signature_.clear();
  signature_.add(head);
  signature_.add(shape);
  for (const ArrayUse& array : recording.arrays) signature_.add(*array.view);
  Recent* const found = recent_.find(signature_.hash(), [&](const Recent& known) {
    return signature_.equals(known.signature) && is_same_kernel(known);
  });
  if (found != nullptr && shortcut != nullptr) {
    std::copy_n(key.words.begin(), shortcut->key.size = key.size, shortcut->key.words.begin());
    shortcut->recent = found;
    shortcut->version = found->version;
  }
  return found;
}

bool Launcher::repeat(DeviceState& device, Recording& recording, const Shape& shape, const LaunchOptions& options) {
  outdated_ = find(device, recording, shape, options);
  if (outdated_ == nullptr || !outdated_->launch.admits(recording.scalars)) return false;

  PreparedLaunch& launch = outdated_->launch;
  if (launch.choice.has_log) device.failures().log().attach(recording);
  launch.repeat(recording, shape);
  RepeatableCall::note_launch(launch, recording, shape);
  return true;
}

Choice Launcher::choose(DeviceState& device, const LaunchRequest& launch) {
  if (device.collector()) [[unlikely]]
    device.collector()(launch.recording, launch.shape, launch.options);
  return choose_variant(device, launch, plan_);
}

void Launcher::submit(DeviceState& device, const Choice& choice, const Recording& recording, const Shape& shape) {
  const Variant& variant = *choice.variant;
  std::shared_ptr<const LaunchText> text;
  if (variant.header.reports) {
    text = std::make_shared<LaunchText>(
        recording, shape, std::shared_ptr<const std::vector<Node>>(choice.variant, &variant.identity->nodes));
  }
  const int64_t bytes = profile::is_recording ? moved_bytes(variant, recording, shape) : 0;
  submit_launch(device, choice, recording, text, [&] {
    const std::optional<int64_t> count = dispatch(device, variant, shape, recording, plan_, words_, bytes);
    if (!count || choice.is_provisional || (outdated_ == nullptr && !signature_.is_usable())) return;
    Recent& recent = outdated_ != nullptr ? *outdated_ : recent_.add(signature_.hash());
    recent.launch = {&device, choice, *count, bytes, words_, text};
    if (outdated_ == nullptr) {
      recent.signature.assign(signature_.words().begin(), signature_.words().end());
      ++recent.version;
    }
    RepeatableCall::note_launch(recent.launch, recording, shape);
  });
}

}  // namespace isokern::detail
