// Tracing a lambda while checking for host variables that the body of a device branch or loop changes, and that the
// kernel then depends on.
//
// A lambda with no device control flow is traced once. So is one whose fingerprint has passed on this device before.
// Any other is traced several more times, as probes (probe.hpp): with its loops repeated, and with bodies skipped. Only
// a difference between recordings is an error, so a host variable that does not affect the kernel may change.
#pragma once

#include <isokern/detail/callback.hpp>

#include "core/trace/tape.hpp"

namespace isokern::detail {

/// Records `body` on `tape`, which must have been started and keeps the nodes that it has. `body` gets a handle to node
/// 0. `type` identifies the user's lambda. `device` is used if the lambda touches no array; null means the default
/// device. Throws KernelError if a device branch or loop changes a host variable that the kernel depends on, for an
/// endless ik::while_, and for a break_if or continue_if in a C++ loop.
void trace_checked(Tape& tape, Callback<void(const Handle&)> body, uintptr_t type, const DeviceState* device);

/// Decides whether the trace becomes a probe, and if so sets `tape.probe`. Call it at the first device branch or loop
/// of a trace that has `tape.attempt`.
void begin_control_flow(Tape& tape);

}  // namespace isokern::detail
