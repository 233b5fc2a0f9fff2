// Each backend's entry points, which the driver.cpp of its folder defines.
#pragma once

#include "core/device/backend.hpp"

namespace isokern::reference {
detail::Discovery discover();
}
namespace isokern::cpu {
detail::Discovery discover();
detail::Precompiler precompiler(const std::string& name);
}  // namespace isokern::cpu
namespace isokern::cuda {
detail::Discovery discover();
detail::Precompiler precompiler(const std::string& name);
}  // namespace isokern::cuda
namespace isokern::hip {
detail::Discovery discover();
detail::Precompiler precompiler(const std::string& name);
}  // namespace isokern::hip
namespace isokern::opencl {
detail::Discovery discover();
detail::Precompiler precompiler(const std::string& name);
}  // namespace isokern::opencl
