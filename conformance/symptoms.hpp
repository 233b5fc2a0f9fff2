// The names of faults. docs/conformance.md explains each.
#pragma once

namespace isokern::conformance::symptom {

inline constexpr const char* crashes = "crashes";
inline constexpr const char* hangs = "hangs";
inline constexpr const char* error = "reports an error";
inline constexpr const char* nothing_written = "writes nothing";
inline constexpr const char* some_unwritten = "leaves elements unwritten";
inline constexpr const char* stray_write = "writes where it should not";
inline constexpr const char* flushes = "flushes subnormals";
inline constexpr const char* contracts = "contracts a * b + c";
inline constexpr const char* wrong_values = "gives wrong values";

}  // namespace isokern::conformance::symptom
