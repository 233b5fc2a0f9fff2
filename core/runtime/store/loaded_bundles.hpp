// The bundles of this process. None is ever unloaded.
#pragma once

#include "core/runtime/store/bundle.hpp"

namespace isokern::detail {

struct LoadedBundle {
  std::string name;  // for messages
  Bundle bundle;
  std::string refusal;  // why no device may use it; else empty
};

/// The number of loaded bundles, which is read without a lock. The first call loads ISOKERN_BUNDLE, and may throw
/// FileError.
size_t count_bundles();
const LoadedBundle& loaded_bundle(size_t number);

}  // namespace isokern::detail
