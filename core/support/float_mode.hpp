#pragma once

#if defined(__x86_64__)
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace isokern::detail {

/// While it lives, this thread rounds to nearest, keeps subnormals and traps on nothing, whatever floating-point mode
/// the application has set.
class IeeeFloatMode {
 public:
  IeeeFloatMode(const IeeeFloatMode&) = delete;
  IeeeFloatMode& operator=(const IeeeFloatMode&) = delete;

#if defined(__x86_64__)
  // Writing MXCSR is slow, so it is left alone when it differs from the standard mode only in its status flags.
  IeeeFloatMode() : saved_(_mm_getcsr()) {
    if (differs()) _mm_setcsr(standard);
  }
  ~IeeeFloatMode() {
    if (differs()) _mm_setcsr(saved_);
  }

 private:
  static constexpr unsigned standard = 0x1f80;
  static constexpr unsigned status_flags = 0x3f;
  [[nodiscard]] bool differs() const { return (saved_ & ~status_flags) != standard; }

  unsigned saved_;
#else
  IeeeFloatMode() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~IeeeFloatMode() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
#endif
};

}  // namespace isokern::detail
