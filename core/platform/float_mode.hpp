// The thread's floating-point mode, and the pause of a loop that spins. These are inline, since each launch on the CPU
// uses them; processor.hpp has the rest of what differs between processors.
#pragma once

#include <cstdint>

namespace isokern::platform {

#if defined(__x86_64__)

inline constexpr uint64_t ieee_float_mode = 0x1f80;
inline constexpr uint64_t float_status_flags = 0x3f;
inline constexpr uint64_t flush_to_zero = 0x8040;
inline uint64_t float_mode() { return __builtin_ia32_stmxcsr(); }
inline void set_float_mode(uint64_t mode) { __builtin_ia32_ldmxcsr(static_cast<unsigned>(mode)); }
inline void pause() { __builtin_ia32_pause(); }

#elif defined(__aarch64__)

inline constexpr uint64_t ieee_float_mode = 0;
inline constexpr uint64_t float_status_flags = 0;  // they have a register of their own
inline constexpr uint64_t flush_to_zero = 1 << 24;
inline uint64_t float_mode() {
  uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
inline void set_float_mode(uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
inline void pause() { asm volatile("isb"); }  // `yield` does nothing on a core that has one thread

#else
#error "isokern runs on x86-64 and AArch64; core/platform holds what another processor needs"
#endif

}  // namespace isokern::platform

namespace isokern::detail {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing, whatever floating-point mode
/// the application has set.
class IeeeFloatMode {
 public:
  // Setting the mode is slow, so it is left alone when it differs from the standard one only in its status flags.
  IeeeFloatMode() {
    if (differs()) platform::set_float_mode(platform::ieee_float_mode);
  }
  IeeeFloatMode(const IeeeFloatMode&) = delete;
  IeeeFloatMode& operator=(const IeeeFloatMode&) = delete;
  ~IeeeFloatMode() {
    if (differs()) platform::set_float_mode(saved_);
  }

 private:
  [[nodiscard]] bool differs() const { return (saved_ & ~platform::float_status_flags) != platform::ieee_float_mode; }

  uint64_t saved_ = platform::float_mode();
};

}  // namespace isokern::detail
