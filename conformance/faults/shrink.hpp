#pragma once

#include <functional>

#include "core/runtime/capture/capture.hpp"

namespace isokern::conformance {

/// Shrinks the kernel, the shapes and the inputs for as long as `may_go_on` and some valid step `still_fails`. The
/// result is the last launch of which that held.
detail::Capture shrink(detail::Capture launch, const std::function<bool(const detail::Capture&)>& still_fails,
                       const std::function<bool()>& may_go_on);

}  // namespace isokern::conformance
