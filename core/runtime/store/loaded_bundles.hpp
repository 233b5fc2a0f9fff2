// The bundles of this process. None is ever unloaded.
#pragma once

#include "core/runtime/store/bundle.hpp"

namespace isokern::detail {

struct LoadedBundle {
  std::string name;  // for messages
  Bundle bundle;
  std::string refusal;  // why no device may use it; else empty
};

/// Loads $ISOKERN_BUNDLE first, so throws FileError. It takes no lock.
size_t count_bundles();
const LoadedBundle& loaded_bundle(size_t number);

}  // namespace isokern::detail
