// The protocol between a Worker and its child process, and the child's side of it. The first field of a message is one
// of the tags below.
#pragma once

#include "conformance/processes/child.hpp"
#include "conformance/verdict.hpp"

namespace isokern::conformance {

/// The tags of requests. The comment on each gives the fields that follow it.
namespace request {
inline constexpr const char* run = "run";            // a case's name
inline constexpr const char* launches = "launches";  // a case's name; each launch is sent before it runs
inline constexpr const char* judge = "judge";        // an .ikr
inline constexpr const char* files = "files";        // an .ikr, and a timeout in seconds; each report file is sent
}  // namespace request

/// The tags of replies. Each reply restarts the time limit. `verdict` ends a request; the others are notes that come
/// before it.
namespace reply {
inline constexpr const char* alive = "alive";
inline constexpr const char* launch = "launch";    // an .ikr
inline constexpr const char* defined = "defined";  // `reference` has run the launch, and the device is next
inline constexpr const char* file = "file";        // its name and contents
inline constexpr const char* so_far = "so far";    // a verdict that stands if the process dies while naming the fault
inline constexpr const char* verdict = "verdict";
}  // namespace reply

/// Carries out a request on the device, in the child process. It ends by sending a verdict, also if the request throws.
void answer(const std::string& device_id, const Message& request, const Send& send);

/// Decodes a `verdict` or `so_far` reply.
Verdict verdict_in(const Message& message);

}  // namespace isokern::conformance
