#include "backends/cuda/api.hpp"

#include <nvrtc.h>

#include <algorithm>

#include "backends/common/shared_library.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::cuda {
namespace {

/// Returns the names to try for NVRTC, the newest first. None is of a later major version than the driver, which could
/// not load its code.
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
  ISOKERN_IMPORT(nvrtcGetPTXSize);
  ISOKERN_IMPORT(nvrtcGetPTX);

  cuda_hip::Compiler to_cubin = load_table();

  [[nodiscard]] cuda_hip::Compiler load_table() const {
    cuda_hip::Compiler table{"NVRTC"};
    cuda_hip::bind(table.explain, nvrtcGetErrorString);
#define ISOKERN_BIND(member, name, hip_name, parameters) cuda_hip::bind(table.member, ISOKERN_FIND(name));
    ISOKERN_COMPILER_FUNCTIONS(ISOKERN_BIND)
#undef ISOKERN_BIND
    return table;
  }

  [[nodiscard]] cuda_hip::Compiler to_ptx() const {
    cuda_hip::Compiler table = to_cubin;
    cuda_hip::bind(table.code_size, nvrtcGetPTXSize);
    cuda_hip::bind(table.code, nvrtcGetPTX);
    return table;
  }

  /// Returns the latest architecture that NVRTC knows and whose code a GPU of `compute_capability` can run.
  [[nodiscard]] int closest(int compute_capability) const {
    int count = 0;
    to_cubin.check(nvrtcGetNumSupportedArchs(&count));
    std::vector<int> known(static_cast<size_t>(count));
    to_cubin.check(nvrtcGetSupportedArchs(known.data()));
    std::erase_if(known, [&](int architecture) { return architecture > compute_capability; });
    if (known.empty()) {
      detail::fail<DeviceError>("this NVRTC no longer compiles for sm_{}; install an older CUDA toolkit",
                                compute_capability);
    }
    return std::ranges::max(known);
  }
};

/// Returns NVRTC's path. It is looked for only once, so that the disk cache's keys name the library that is loaded.
const std::string& located(const Architecture& architecture) {
  static const auto& path = *new std::string(detail::locate_library(library_names(architecture.driver_version)));
  return path;
}

const Nvrtc& load_nvrtc(const Architecture& architecture) {
  const std::string& path = located(architecture);
  static const Nvrtc& nvrtc = *new Nvrtc{{path.empty() ? library_names(architecture.driver_version) : std::vector{path},
                                          "install the CUDA toolkit's NVRTC, or set CUDA_HOME to its folder"}};
  return nvrtc;
}

}  // namespace

std::vector<std::string> compile_options(cuda_hip::Arithmetic arithmetic, Architecture architecture) {
  const int closest = load_nvrtc(architecture).closest(architecture.compute_capability);
  const bool native = closest == architecture.compute_capability;
  std::vector<std::string> options{fmt::format("--gpu-architecture={}_{}", native ? "sm" : "compute", closest),
                                   "--std=c++17", "-w"};
  if (arithmetic == cuda_hip::Arithmetic::exact) {
    options.insert(options.end(), {"--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"});
  }
  return options;
}

std::string toolchain(Architecture architecture) {
  try {
    const std::string& path = located(architecture);
    return detail::stamp_of(path.empty() ? load_nvrtc(architecture).library.path() : path);
  } catch (const DeviceError&) {
    return "";
  }
}

std::string compile(const std::string& source, cuda_hip::Arithmetic arithmetic, Architecture architecture) {
  const Nvrtc& nvrtc = load_nvrtc(architecture);
  const bool native = nvrtc.closest(architecture.compute_capability) == architecture.compute_capability;
  return (native ? nvrtc.to_cubin : nvrtc.to_ptx()).compile(source, compile_options(arithmetic, architecture));
}

}  // namespace isokern::cuda
