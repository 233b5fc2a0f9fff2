// Which variant of its kernel a launch runs, and when a better one is worth compiling. Results never depend on it.
#pragma once

#include "core/runtime/variants/plan.hpp"
#include "core/runtime/variants/variant_table.hpp"

namespace isokern::detail {

/// What the caller will do with the choice.
enum class Intent : uint8_t {
  run,      // submit the launch now, so the variant must be ready
  prepare,  // submit it later: the variant may still have to be compiled, which is left to the caller
  probe,    // submit it only if it needs no compiler, and else take another way to the same result
};

struct LaunchRequest {
  Recording& recording;
  const Shape& shape;
  const LaunchOptions& options;
  Intent intent = Intent::run;
  /// An earlier look at this same launch has counted it toward a compilation.
  bool is_counted = false;
  /// For a probe: the items of the work that goes the slower way for want of this kernel.
  int64_t held_up = 0;
};

struct Choice {
  std::shared_ptr<const Variant> variant = {};  // null only for a probe that finds none ready
  std::shared_ptr<const proof::Proof> proof = {};
  bool has_log = false;           // the log has been attached to the recording
  bool is_provisional = false;    // the variant serves only until a better one is compiled
  int64_t review_at = INT64_MAX;  // once KernelIdentity::launches reaches this, the choice must be made again
};

/// Chooses the launch's variant, and makes `plan` match it. Throws KernelError for what the launch's numbers prove
/// wrong, and DeviceError if the variant cannot be had.
Choice choose_variant(DeviceState& device, const LaunchRequest& launch, Plan& plan);

}  // namespace isokern::detail
