// The way of a finished recording to its device: repeat a recent launch, or else choose a variant and dispatch it.
#pragma once

#include <array>
#include <vector>

#include "core/runtime/queues/report_log.hpp"
#include "core/runtime/signature.hpp"
#include "core/runtime/variants/variant_policy.hpp"
#include "core/support/recent_table.hpp"

namespace isokern::detail {

/// Whether the launch's options or ISOKERN_CHECK ask for checks.
bool is_checked(const LaunchOptions& options, Location where);

/// A launch that has run, in the form in which it can be repeated on any arrays with the same Signature. That needs no
/// look-up in the shared table, no proof and no plan: only addresses and host numbers are passed anew.
struct PreparedLaunch {
  /// Whether the variant and the proof also serve these host numbers.
  [[nodiscard]] bool admits(std::span<const uint64_t> scalars) const;

  /// Submits the launch. `recording` must have the log attached if the variant has one. If there are `shifts`, each of
  /// its arrays only stands for the kernel's, whose first element lies that many bytes further.
  void repeat(const Recording& recording, const Shape& shape, std::span<const int64_t> shifts = {});

  DeviceState* device = nullptr;
  Choice choice;
  int64_t count = 0;  // as in Launch
  int64_t bytes = 0;
  std::vector<uint64_t> words;
  std::shared_ptr<const LaunchText> text;  // of the latest repetition, if the variant has a log
};

/// Each thread has one, whose next launch reuses what it holds. Its functions throw without a source line.
class Launcher {
 public:
  /// Submits the launch, once its variant is compiled. The recording may be left with the log attached. See
  /// LaunchRequest for `is_counted`.
  void run(DeviceState& device, Recording& recording, const Shape& shape, const LaunchOptions& options,
           bool is_counted = false);

  /// As `run` if the launch need not wait for a compiler. Else it returns false, and leaves the recording as it was. No
  /// graph may be recording, and the device may have no capture sink.
  bool run_if_compiled(DeviceState& device, Recording& recording, const Shape& shape, const LaunchOptions& options);

  /// The variant that the launch would get, for an intent other than `run`. It leaves the recording as it was.
  std::shared_ptr<const Variant> look_ahead(DeviceState& device, const LaunchRequest& launch);

 private:
  struct Recent {
    std::vector<uint64_t> signature;
    PreparedLaunch launch;
    uint64_t version = 0;  // it rises when another launch takes this one's place
  };

  /// A way to a recent launch for one that uses the very same views again, as in a time loop. It needs no Signature.
  struct Shortcut {
    struct Key {
      size_t size = 0;
      std::array<uint64_t, 24> words;
    };

    Key key;
    Recent* recent = nullptr;
    uint64_t version = 0;
  };

  /// The recent launch that this one repeats, perhaps with other host numbers; or null.
  Recent* find(DeviceState& device, const Recording& recording, const Shape& shape, const LaunchOptions& options);

  bool repeat(DeviceState& device, Recording& recording, const Shape& shape, const LaunchOptions& options);
  Choice choose(DeviceState& device, const LaunchRequest& launch);
  /// Submits the launch that `repeat` has just turned down, and remembers it.
  void submit(DeviceState& device, const Choice& choice, const Recording& recording, const Shape& shape);

  Plan plan_;
  std::vector<uint64_t> words_;
  Signature signature_;
  Recent* outdated_ = nullptr;  // what `repeat` found, but for other host numbers
  RecentTable<Recent> recent_;
  std::array<Shortcut, 64> shortcuts_;
};

}  // namespace isokern::detail
