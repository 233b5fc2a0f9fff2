// A library kernel is traced differently for different shapes, so its general variant serves only shapes that are
// tiled alike. For bundles it also has a general tiling, whose trace depends on no extent and gives the same bits.
#pragma once

#include <isokern/device.hpp>

#include "core/store/bundle.hpp"

namespace isokern::detail {

/// While one lives, launches of this thread may be left out.
class Attempt {
 public:
  enum class Kind : uint8_t {
    without_compiling,  ///< the first that is neither at hand nor yet worth compiling is, and all after it
    rehearsal,          ///< all are, once a stand-in has collected them
  };

  explicit Attempt(Kind kind);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt();

  static thread_local Attempt* current;
  [[nodiscard]] static bool is_rehearsal() { return current != nullptr && current->rehearses_; }

  bool left_out;
  /// The most elements that a launch has touched. A small kernel that is missing holds up that much work.
  int64_t largest = 0;

 private:
  Attempt* outer_;
  bool rehearses_;
};

enum class Tiling : uint8_t { fitted, general };

/// For the conformance suite: while it lives, this thread's library kernels take their general tilings.
struct ForceGeneralTilings {
  ForceGeneralTilings() { is_on = true; }
  ForceGeneralTilings(const ForceGeneralTilings&) = delete;
  ForceGeneralTilings& operator=(const ForceGeneralTilings&) = delete;
  ~ForceGeneralTilings() { is_on = false; }

  static inline thread_local bool is_on = false;
};

Limits tiling_limits(const Device& device);
bool is_stand_in(const Device& device);
bool has_bundle(const Device& device);

/// Gives `run(tiling)`, for the best tiling that needs no compiler. `run` may be called again after a part of its
/// launches, so those before its last must write only arrays of its own.
template <class Run>
auto with_tiling(const Device& device, const Run& run) {
  if (is_stand_in(device)) {
    const Attempt rehearsal(Attempt::Kind::rehearsal);
    run(Tiling::general);
  } else if (has_bundle(device)) {
    for (const Tiling tiling : {Tiling::fitted, Tiling::general}) {
      const Attempt attempt(Attempt::Kind::without_compiling);
      auto result = run(tiling);
      if (!attempt.left_out) return result;
    }
  }
  return run(ForceGeneralTilings::is_on ? Tiling::general : Tiling::fitted);
}

}  // namespace isokern::detail
