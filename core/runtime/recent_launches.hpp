// A thread's latest launches. One that repeats with the same views and shape, as in a time loop, needs no look-up in
// the shared cache, no proof and no plan: only its host numbers are passed anew.
#pragma once

#include <array>

#include "core/runtime/kernel_cache.hpp"

namespace isokern::detail {

class RecentLaunches {
 public:
  /// The choice of a remembered launch that this one repeats; else null.
  const KernelCache::Choice* find(const Recording& recording, const Shape& shape, const LaunchOptions& options);
  /// Submits the launch that `find` has just found.
  void repeat(const Recording& recording, const Shape& shape);

  /// Remembers the launch that `find` has just missed, which then ran whole as `launch`.
  void remember(DeviceState& device, const KernelCache::Choice& choice, const Launch& launch);

 private:
  /// Everything but the recording and its host numbers that a plan depends on. Empty if that is too much to hold.
  struct Key {
    size_t size = 0;
    std::array<uint64_t, 24> words;
  };

  struct Slot {
    Key key;
    DeviceState* device = nullptr;
    KernelCache::Choice choice;
    int64_t count = 0;
    std::array<uint64_t, 48> words;
  };

  void make_key(const Recording& recording, const Shape& shape, const LaunchOptions& options);

  Key key_;
  Slot* slot_ = nullptr;
  std::array<Slot, 64> slots_;
};

}  // namespace isokern::detail
