// Recovery from a crash in a probe. A lambda that reads what a skipped body would have made, such as the first element
// of an empty vector, is a mistake to be reported. A sound lambda never gets here.
#pragma once

#include <csetjmp>

namespace isokern::detail {

/// While it lives, an invalid access, an integer division by zero or a failed assertion on this thread jumps to
/// `recovery`, with no destructors run on the way. Signals on other threads go to the handlers that were there before,
/// which are put back when the last guard ends.
class FaultGuard {
 public:
  explicit FaultGuard(sigjmp_buf& recovery);
  FaultGuard(const FaultGuard&) = delete;
  FaultGuard& operator=(const FaultGuard&) = delete;
  ~FaultGuard();
};

}  // namespace isokern::detail
