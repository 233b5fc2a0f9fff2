// A thread's latest launches. One that repeats with the same views and shape, as in a time loop, needs no look-up in
// the shared cache and no plan: only its host numbers are passed anew.
#pragma once

#include <array>

#include "core/runtime/kernel_cache.hpp"

namespace isokern::detail {

class RecentLaunches {
 public:
  /// Runs the launch if it repeats a remembered one, and returns whether it did.
  bool repeat(const Recording& recording, const Shape& shape, const LaunchOptions& options);

  /// Remembers the launch that `repeat` has just declined, which then ran whole as `launch`.
  void remember(DeviceState& device, const Variant& variant, const Launch& launch);

 private:
  /// Everything but the recording and its host numbers that a plan depends on. Empty if that is too much to hold.
  struct Key {
    size_t size = 0;
    std::array<uint64_t, 24> words;
  };

  struct Slot {
    Key key;
    DeviceState* device = nullptr;
    const Variant* variant = nullptr;
    int64_t count = 0;
    std::array<uint64_t, 48> words;
  };

  void make_key(const Recording& recording, const Shape& shape, const LaunchOptions& options);

  Key key_;
  Slot* slot_ = nullptr;
  std::array<Slot, 64> slots_;
};

}  // namespace isokern::detail
