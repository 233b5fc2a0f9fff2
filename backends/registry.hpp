// Each backend's entry point, in the driver.cpp of its folder.
#pragma once

#include "core/runtime/backend.hpp"

namespace isokern::reference {
detail::Discovery discover();
}
namespace isokern::cpu {
detail::Discovery discover();
}
namespace isokern::cuda {
detail::Discovery discover();
}
namespace isokern::hip {
detail::Discovery discover();
}
namespace isokern::opencl {
detail::Discovery discover();
}
