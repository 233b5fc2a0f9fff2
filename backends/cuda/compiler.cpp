#include "backends/cuda/compiler.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <memory>

#include "backends/common/shared_library.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::cuda {
namespace {

/// A driver cannot load what a later major version of NVRTC makes.
std::vector<std::string> library_names(int driver_version) {
  std::vector<std::string> folders{"", "/usr/local/cuda/lib64/"};
  const std::string home = detail::environment("CUDA_HOME");
  if (!home.empty()) folders.insert(folders.begin() + 1, home + "/lib64/");

  std::vector<std::string> names;
  for (int major = std::max(driver_version / 1000, 11); major >= 11; --major) {
    for (const std::string& folder : folders) {
      names.push_back(fmt::format("{}libnvrtc.so.{}{}", folder, major, major == 11 ? ".2" : ""));
    }
  }
  return names;
}

struct Nvrtc {
  detail::SharedLibrary library;

  ISOKERN_IMPORT(nvrtcGetErrorString);
  ISOKERN_IMPORT(nvrtcGetNumSupportedArchs);
  ISOKERN_IMPORT(nvrtcGetSupportedArchs);
  ISOKERN_IMPORT(nvrtcCreateProgram);
  ISOKERN_IMPORT(nvrtcDestroyProgram);
  ISOKERN_IMPORT(nvrtcCompileProgram);
  ISOKERN_IMPORT(nvrtcGetProgramLogSize);
  ISOKERN_IMPORT(nvrtcGetProgramLog);
  ISOKERN_IMPORT(nvrtcGetCUBINSize);
  ISOKERN_IMPORT(nvrtcGetCUBIN);
  ISOKERN_IMPORT(nvrtcGetPTXSize);
  ISOKERN_IMPORT(nvrtcGetPTX);

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) detail::fail<DeviceError>("NVRTC failed: {}", nvrtcGetErrorString(result));
  }

  template <class GetSize, class Get>
  std::string fetch(nvrtcProgram program, GetSize get_size, Get get) const {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  }

  /// The latest architecture that NVRTC knows and that a GPU of this one can run.
  [[nodiscard]] int closest(int compute_capability) const {
    int count = 0;
    check(nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(static_cast<size_t>(count));
    check(nvrtcGetSupportedArchs(known.data()));
    std::erase_if(known, [&](int architecture) { return architecture > compute_capability; });
    if (known.empty()) {
      detail::fail<DeviceError>("this NVRTC no longer compiles for sm_{}; install an older CUDA toolkit",
                                compute_capability);
    }
    return std::ranges::max(known);
  }
};

}  // namespace

std::vector<std::string> kernel_options() {
  return {"--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true", "--std=c++17", "-w"};
}

std::string compile(const std::string& source, const std::vector<std::string>& options, Architecture architecture) {
  static const Nvrtc& nvrtc = *new Nvrtc{
      {library_names(architecture.driver_version), "install the CUDA toolkit's NVRTC, or set CUDA_HOME to its folder"}};

  const int target = nvrtc.closest(architecture.compute_capability);
  const bool native = target == architecture.compute_capability;
  const std::string target_option = fmt::format("--gpu-architecture={}_{}", native ? "sm" : "compute", target);
  std::vector<const char*> arguments{target_option.c_str()};
  for (const std::string& option : options) arguments.push_back(option.c_str());

  nvrtcProgram program = nullptr;
  nvrtc.check(nvrtc.nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<nvrtcProgram, decltype(nvrtc.nvrtcDestroyProgram)> owner(&program, nvrtc.nvrtcDestroyProgram);
  if (nvrtc.nvrtcCompileProgram(program, static_cast<int>(arguments.size()), arguments.data()) != NVRTC_SUCCESS) {
    detail::fail<DeviceError>("NVRTC refused the kernel; set ISOKERN_DUMP to see the source. It said:\n{:.2000}",
                              nvrtc.fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog).c_str());
  }
  return native ? nvrtc.fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
                : nvrtc.fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
}

}  // namespace isokern::cuda
