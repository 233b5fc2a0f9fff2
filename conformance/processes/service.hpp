// What a child process does with a device. The first field of a message says what it is.
#pragma once

#include "conformance/processes/child.hpp"
#include "conformance/verdict.hpp"

namespace isokern::conformance {

namespace request {
inline constexpr const char* run = "run";            // a case's name
inline constexpr const char* launches = "launches";  // likewise; each launch comes as a note, before it runs
inline constexpr const char* judge = "judge";        // an .ikr
inline constexpr const char* files = "files";        // an .ikr, and seconds; each file of its report comes as a note
}  // namespace request

/// Each restarts the time limit. All but the last are notes.
namespace reply {
inline constexpr const char* alive = "alive";
inline constexpr const char* launch = "launch";    // an .ikr
inline constexpr const char* defined = "defined";  // `reference` has run it, and the device is next
inline constexpr const char* file = "file";        // its name and contents
inline constexpr const char* so_far = "so far";    // a verdict that stands if the process dies while naming the fault
inline constexpr const char* verdict = "verdict";
}  // namespace reply

void answer(const std::string& device_id, const Message& request, const Send& send);

Verdict verdict_in(const Message& message);

}  // namespace isokern::conformance
