// The way of a finished recording to its device: repeat a recent launch, or else choose a variant and dispatch it.
#pragma once

#include <array>
#include <vector>

#include "core/runtime/variants/variant_policy.hpp"

namespace isokern::detail {

/// Whether the launch's options or ISOKERN_CHECK ask for checks.
bool is_checked(const LaunchOptions& options, Location where);

/// A thread's latest launches. One that repeats with the same views and shape, as in a time loop, needs no look-up in
/// the shared table, no proof and no plan: only its host numbers are passed anew.
class RecentLaunches {
 public:
  /// The choice of a remembered launch that this one repeats; else null.
  const Choice* find(const Recording& recording, const Shape& shape, const LaunchOptions& options);

  /// Submits the launch that `find` has just found.
  void repeat(const Recording& recording, const Shape& shape);

  /// Remembers the launch that `find` has just missed, which then ran whole as `launch`.
  void remember(DeviceState& device, const Choice& choice, const Launch& launch);

 private:
  /// Everything but the recording and its host numbers that a plan depends on. Empty if that is too much to hold.
  struct Key {
    size_t size = 0;
    std::array<uint64_t, 24> words;
  };

  struct Slot {
    Key key;
    DeviceState* device = nullptr;
    Choice choice;
    int64_t count = 0;
    std::array<uint64_t, 48> words;
  };

  void make_key(const Recording& recording, const Shape& shape, const LaunchOptions& options);

  Key key_;
  Slot* slot_ = nullptr;
  std::array<Slot, 64> slots_;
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
  bool repeat(DeviceState& device, Recording& recording, const Shape& shape, const LaunchOptions& options);
  Choice choose(DeviceState& device, const LaunchRequest& launch);
  void submit(DeviceState& device, const Choice& choice, const Recording& recording, const Shape& shape);

  Plan plan_;
  std::vector<uint64_t> words_;
  RecentLaunches recent_;
};

}  // namespace isokern::detail
