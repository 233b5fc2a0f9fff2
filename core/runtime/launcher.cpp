#include "core/runtime/launcher.hpp"

#include "core/runtime/dispatch.hpp"
#include "core/runtime/submission.hpp"
#include "core/support/switches.hpp"

namespace isokern::detail {
namespace {

/// Calls `work`, which submits the launch with the chosen variant.
void submit_launch(DeviceState& device, const KernelCache::Choice& choice, const Recording& recording,
                   const Shape& shape, Callback<void()> work) {
  const Variant& variant = *choice.variant;
  Effects effects{recording.arrays, choice.proof->footprints};
  if (variant.signature.reports) {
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

void Launcher::run(DeviceState& device, Recording& recording, const Shape& shape, const LaunchOptions& options) {
  if (Sequence::recording != nullptr) Sequence::recording->transcript().add_launch(recording, shape);
  if (const KernelCache::Choice* const known = recent_.find(recording, shape, options)) {
    device.count_launch(false);
    if (known->variant->signature.reports) {
      device.failures().log().attach(recording);
    } else if (Sequence::recording == nullptr && device.failures().is_idle() && !device.checks()) {
      return recent_.repeat(recording, shape);  // there is no failure to follow
    }
    return submit_launch(device, *known, recording, shape, [&] { recent_.repeat(recording, shape); });
  }
  const KernelCache::Choice choice = device.kernels().choose(recording, shape, options, plan_);
  if (choice.variant == nullptr) return;
  device.count_launch(choice.compiled);
  submit_launch(device, choice, recording, shape, [&] {
    const std::optional<Launch> whole = dispatch(device, *choice.variant, shape, recording, plan_, words_);
    if (whole && !choice.provisional) recent_.remember(device, choice, *whole);
  });
}

}  // namespace isokern::detail
