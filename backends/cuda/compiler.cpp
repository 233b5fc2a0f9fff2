#include "backends/cuda/api.hpp"

#include <nvrtc.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <map>
#include <mutex>

#include "backends/common/shared_library.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::cuda {
namespace {

constexpr std::string_view nvrtc_stem = "libnvrtc";

/// Returns the latest major version of NVRTC that serves the GPU. The driver could not load the code of one later than
/// its own, and versions 12 and 13 each dropped the oldest GPUs.
int latest_usable(const Architecture& architecture) {
  const int capability = architecture.compute_capability;
  return std::clamp(architecture.driver_version / 1000, 11, capability < 50 ? 11 : capability < 75 ? 12 : INT_MAX);
}

struct Nvrtc {
  detail::SharedLibrary library;

  ISOKERN_IMPORT(nvrtcVersion);
  ISOKERN_IMPORT(nvrtcGetErrorString);
  ISOKERN_IMPORT(nvrtcGetNumSupportedArchs);
  ISOKERN_IMPORT(nvrtcGetSupportedArchs);
  ISOKERN_IMPORT(nvrtcGetPTXSize);
  ISOKERN_IMPORT(nvrtcGetPTX);

  cuda_hip::Compiler to_cubin = load_table();
  std::unique_ptr<detail::SharedLibrary> builtins = load_builtins();

  /// NVRTC opens its builtins by name, and version 13.0 does not look in its own folder. It finds them once loaded.
  [[nodiscard]] std::unique_ptr<detail::SharedLibrary> load_builtins() const {
    int major = 0;
    int minor = 0;
    to_cubin.check(nvrtcVersion(&major, &minor));
    const std::string name = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
    return std::make_unique<detail::SharedLibrary>(std::vector{library.folder() + '/' + name, name},
                                                   "install the whole of NVRTC");
  }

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
      detail::fail<DeviceError>("{} no longer compiles for sm_{}; set CUDA_HOME to an older CUDA toolkit",
                                library.path(), compute_capability);
    }
    return std::ranges::max(known);
  }
};

/// The NVRTC for the GPUs that share a `latest_usable`. It is looked for only once, so that the disk cache's keys name
/// the library that is loaded, and is never closed.
class Installation {
 public:
  explicit Installation(int latest)
      : latest_(latest), path_(detail::locate_library(toolkit_library_names(nvrtc_stem, latest))) {}

  static Installation& of(const Architecture& architecture) {
    static auto& mutex = *new std::mutex;
    static auto& all = *new std::map<int, Installation>;
    const std::scoped_lock lock(mutex);
    const int latest = latest_usable(architecture);
    return all.try_emplace(latest, latest).first->second;
  }

  /// As a rule, this does not load the library.
  std::string path() { return path_.empty() ? nvrtc().library.path() : path_; }

  const Nvrtc& nvrtc() {
    const std::scoped_lock lock(mutex_);
    if (nvrtc_ != nullptr) return *nvrtc_;
    const std::string remedy = fmt::format(
        "install the CUDA toolkit's NVRTC, of version {0} or earlier for this GPU and driver, or set CUDA_HOME to its "
        "folder. With pip, install isokern[cuda{0}]",
        latest_);
    nvrtc_ = new Nvrtc{{path_.empty() ? toolkit_library_names(nvrtc_stem, latest_) : std::vector{path_}, remedy}};
    return *nvrtc_;
  }

 private:
  int latest_;
  std::string path_;
  std::mutex mutex_;
  const Nvrtc* nvrtc_ = nullptr;
};

}  // namespace

std::vector<std::string> toolkit_library_names(std::string_view stem, int latest) {
  std::vector<std::string> names;
  const auto add = [&](std::initializer_list<std::string> folders) {
    for (int major = latest; major >= 11; --major) {
      for (const std::string& folder : folders)
        names.push_back(
            fmt::format("{}{}.so.{}{}", folder, stem, major, major == 11 && stem == nvrtc_stem ? ".2" : ""));
    }
  };
  if (const std::string home = detail::environment("CUDA_HOME"); !home.empty()) add({home + "/lib64/", home + "/lib/"});
  // Where pip has installed isokern, NVIDIA's wheels are its neighbours. Those for CUDA 12 have a folder each.
  const std::filesystem::path package = std::filesystem::path(detail::own_folder()).parent_path();
  if (std::error_code ignored; package.is_absolute() && std::filesystem::exists(package / "__init__.py", ignored)) {
    const std::string wheels = package.parent_path() / "nvidia/";
    add({wheels + "cu13/lib/", wheels + (stem == nvrtc_stem ? "cuda_nvrtc" : "cublas") + "/lib/"});
  }
  add({"", "/usr/local/cuda/lib64/"});
  return names;
}

std::vector<std::string> compile_options(cuda_hip::Arithmetic arithmetic, Architecture architecture) {
  const int closest = Installation::of(architecture).nvrtc().closest(architecture.compute_capability);
  const bool native = closest == architecture.compute_capability;
  std::vector<std::string> options{fmt::format("--gpu-architecture={}_{}", native ? "sm" : "compute", closest),
                                   "--std=c++17", "-w"};
  if (arithmetic == cuda_hip::Arithmetic::exact) {
    options.insert(options.end(), {"--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true"});
  }
  if (arithmetic == cuda_hip::Arithmetic::vendor_fast) options.emplace_back("--use_fast_math");
  return options;
}

std::string toolchain(Architecture architecture) {
  try {
    return detail::stamp_of(Installation::of(architecture).path());
  } catch (const DeviceError&) {
    return "";
  }
}

std::string compile(const std::string& source, cuda_hip::Arithmetic arithmetic, Architecture architecture) {
  const Nvrtc& nvrtc = Installation::of(architecture).nvrtc();
  const bool native = nvrtc.closest(architecture.compute_capability) == architecture.compute_capability;
  std::vector<std::string> options = compile_options(arithmetic, architecture);
  if (source.find("\n#line ") != std::string::npos) options.emplace_back("--generate-line-info");
  return (native ? nvrtc.to_cubin : nvrtc.to_ptx()).compile(source, options);
}

}  // namespace isokern::cuda
