// The known faults of drivers and compilers, each by the name of the workaround for it. docs/drivers.md describes them.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace isokern::ir {

enum class Workaround : uint8_t {
  byte_selects,       // see mask_byte_selects
  negated_fma,        // see flip_signs
  signs,              // see hide_zeros
  rounded_constants,  // see hide_rounded_operands
  float_zeros,        // see hide_float_constants
  widened_integers,   // see hide_sign_extensions
  unit_waits,         // see await_unit_sums
  bit_merges,         // see hide_bit_merges, and print_side in the LLVM backend
  negations,          // see hide_negations
  double_rounding,    // generated code rounds int64_t to float itself
  // With each of the next two, one thread runs a whole group, as on a CPU.
  conditional_barriers,  // if a barrier is in a branch, in a loop with an exit, or after an exit
  barrier_loads,         // in every kernel, since the driver also adds barriers of its own
  vectorizer,            // the C compiler's vectoriser is off
  optimizer,             // the driver's optimiser is off
  parallel_builds,       // nothing compiles in the background
  queue_order,           // all queues share one of the driver's
  early_finish,          // the host waits for a queue by way of an event
  event_times,           // an event's time is the host's, when the driver reports it complete
};

/// The names are stored in the results of `isokern conform`.
inline constexpr std::array<std::string_view, 18> workaround_names{
    "byte-selects", "negated-fma", "signs",           "rounded-constants", "float-zeros",          "widened-integers",
    "unit-waits",   "bit-merges",  "negations",       "double-rounding",   "conditional-barriers", "barrier-loads",
    "vectorizer",   "optimizer",   "parallel-builds", "queue-order",       "early-finish",         "event-times"};

constexpr std::string_view name(Workaround workaround) { return workaround_names.at(static_cast<size_t>(workaround)); }

/// Turns every workaround off for the rest of the process, so that a driver is judged bare. Set it before any device is
/// found.
inline std::atomic<bool> is_bare = false;

/// The workarounds that a driver is known to need.
class Workarounds {
 public:
  constexpr Workarounds() = default;
  constexpr Workarounds(std::initializer_list<Workaround> workarounds) {
    for (const Workaround workaround : workarounds) bits_ |= bit(workaround);
  }

  [[nodiscard]] constexpr Workarounds operator|(Workarounds other) const {
    other.bits_ |= bits_;
    return other;
  }

  /// Whether the workaround is in force.
  [[nodiscard]] bool has(Workaround workaround) const { return (bits_ & bit(workaround)) != 0 && !is_bare; }

 private:
  static constexpr uint32_t bit(Workaround workaround) { return uint32_t{1} << static_cast<int>(workaround); }

  uint32_t bits_ = 0;
};

}  // namespace isokern::ir
