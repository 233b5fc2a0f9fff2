// What the library and its helper process say to each other, over a stream socket. A request is a message with a module
// of IR. The reply is whatever LLVM has printed, a zero byte, and a message with the object file. If LLVM fails, the
// helper ends after the text.
#pragma once

#include <cstdint>

namespace isokern::llvm {

/// A message is its length in this type, and then its bytes.
using MessageLength = uint64_t;

/// A helper that has had no request for this long ends, so that an application that waits for all its children does
/// too.
inline constexpr int max_idle_seconds = 5;

}  // namespace isokern::llvm
