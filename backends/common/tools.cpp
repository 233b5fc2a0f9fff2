// Finds the vendors' profilers that the process runs under, and their functions that mark ranges.
#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#endif

#include "backends/common/shared_library.hpp"
#include "core/device/backend.hpp"
#include "core/support/environment.hpp"

namespace isokern::detail {
namespace {

/// The ROCTx that rocprof has loaded or listens to, or an empty string if the process does not run under rocprof.
std::string find_roctx() {
  // The library that each generation of rocprof preloads, and its ROCTx.
  for (const auto& [tool, name] :
       {std::pair{"librocprofiler-sdk-tool", "librocprofiler-sdk-roctx.so"}, {"libroctracer_tool", "libroctx64.so"}}) {
    if (find_loaded(tool).empty()) continue;
    const std::string loaded = find_loaded(name);
    return loaded.empty() ? locate_library({name, "/opt/rocm/lib/" + std::string(name)}) : loaded;
  }
  return "";
}

}  // namespace

std::vector<Tool> attached_tools() {
  std::vector<Tool> tools;
#ifdef NVTX_VERSION
  // Nsight Systems and Nsight Compute name the library that takes NVTX's calls in this variable.
  if (!environment("NVTX_INJECTION64_PATH").empty())
    tools.push_back({[](const char* name) { return nvtxRangePushA(name); }, [] { return nvtxRangePop(); }});
#endif
  if (const std::string path = find_roctx(); !path.empty()) {
    SharedLibrary library({path}, "install the whole of ROCm's profiler");
    library.keep_open();
    tools.push_back({library.function<int(const char*)>("roctxRangePushA"), library.function<int()>("roctxRangePop")});
  }
  return tools;
}

}  // namespace isokern::detail
