// HIP on AMD's platform, for ROCm 5, 6 and 7.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include "backends/common/shared_library.hpp"
#include "backends/hip/abi.hpp"
#include "backends/hip/api.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"

namespace isokern::hip {
namespace {

using detail::SharedLibrary;

constexpr const char* remedy = "install ROCm 5, 6 or 7, or set ROCM_PATH to its folder";

/// Returns the candidates for the runtime. One that the application has loaded is the only one, since a second copy
/// would know none of its pointers and streams.
std::vector<std::string> runtime_names() {
  if (const std::string loaded = detail::find_loaded("libamdhip64"); !loaded.empty()) return {loaded};
  std::vector<std::string> folders{"", "/opt/rocm/lib/"};
  const std::string home = detail::environment("ROCM_PATH");
  if (!home.empty()) folders.insert(folders.begin(), home + "/lib/");
  std::vector<std::string> names;
  for (const std::string& folder : folders) {
    for (const int major : {7, 6, 5}) names.push_back(fmt::format("{}libamdhip64.so.{}", folder, major));
  }
  return names;
}

/// Returns HIP's runtime library. No library of ROCm is ever closed, since their threads outlive main.
const SharedLibrary& runtime_library() {
  static const auto* const library = new SharedLibrary(runtime_names(), remedy);
  return *library;
}

/// Returns HIP's major version from the library's name, since asking starts the runtime, and fails in HIP 5 where there
/// is no GPU. If the name has none, as in PyTorch's wheels, its functions tell 5 from the later ones, which count as 6.
int major_version() {
  const SharedLibrary& library = runtime_library();
  for (const int major : {7, 6, 5}) {
    if (library.name().find(fmt::format(".so.{}", major)) != std::string::npos) return major;
  }
  return library.optional_function<void()>(properties_layout(6).function) != nullptr ? 6 : 5;
}

/// Returns the candidate paths for another library of ROCm, in the given versions. Those beside the runtime come first,
/// with or without a version, since the libraries of one installation belong together.
std::vector<std::string> companions(const std::string& name, const std::vector<int>& versions) {
  const std::string beside = runtime_library().folder() + '/' + name;
  std::vector<std::string> candidates;
  candidates.reserve(2 * versions.size() + 1);
  for (const int version : versions) candidates.push_back(fmt::format("{}.{}", beside, version));
  candidates.push_back(beside);
  for (const int version : versions) candidates.push_back(fmt::format("{}.{}", name, version));
  return candidates;
}

/// Returns the candidate paths for comgr, the library through which hipRTC compiles.
std::vector<std::string> comgr_names() {
  return companions("libamd_comgr.so", major_version() >= 7 ? std::vector{3} : std::vector{2, 3});
}

std::unique_ptr<SharedLibrary> load_comgr() {
  const std::vector<std::string> names = comgr_names();
  const auto load = [&] {
    auto library = std::make_unique<SharedLibrary>(names, remedy);
    library->keep_open();
    return library;
  };
  if (detail::clashes_with_loaded_llvm(load)) {
    throw DeviceError(
        "ROCm's compiler cannot share a process with a library that is loaded, most likely an OpenCL driver "
        "built on the same LLVM; leave that driver out with OCL_ICD_VENDORS, or ask for hip first");
  }
  return load();
}

/// Returns the architectures that comgr knows. hipRTC crashes on any other.
std::vector<std::string> list_architectures() {
  const std::unique_ptr<SharedLibrary> comgr = load_comgr();
  size_t count = 0;
  comgr->function<int(size_t*)>("amd_comgr_get_isa_count")(&count);
  std::vector<std::string> names;
  for (size_t k = 0; k < count; ++k) {
    const char* triple = nullptr;  // "amdgcn-amd-amdhsa--gfx90a"
    if (comgr->function<int(size_t, const char**)>("amd_comgr_get_isa_name")(k, &triple) != 0) continue;
    if (const char* name = std::strstr(triple, "gfx")) names.emplace_back(name, std::strcspn(name, ":"));
  }
  return names;
}

cuda_hip::Compiler load_compiler() {
  // Until some release of ROCm 5, hipRTC was a part of the runtime.
  std::vector<std::string> names = companions("libhiprtc.so", {major_version()});
  if (major_version() == 5) names.push_back(runtime_library().name());
  SharedLibrary library(names, remedy);
  library.keep_open();

  cuda_hip::Compiler table{"hipRTC"};
  library.import(table.explain, "hiprtcGetErrorString");
#define ISOKERN_BIND(member, cuda_name, name, parameters) library.import(table.member, #name);
  ISOKERN_COMPILER_FUNCTIONS(ISOKERN_BIND)
  return table;
}

}  // namespace

Runtime load_runtime() {
  static char* no_variables = nullptr;
  if (environ == nullptr) environ = &no_variables;  // as after clearenv, where HIP 5 would crash
  const SharedLibrary& library = runtime_library();
  if (access("/dev/kfd", F_OK) == 0) load_comgr();  // where there is a GPU, the runtime would load it unchecked
  Runtime loaded{.api = {.launch_end = launch_end,
                         .can_capture = false,
                         .events_outlive_streams = false,
                         .device_memory_type = device_memory_type(major_version())},
                 .version = fmt::format("HIP {}", major_version())};
  cuda_hip::Api& table = loaded.api;
  ISOKERN_DRIVER_FUNCTIONS(ISOKERN_BIND)
#undef ISOKERN_BIND
  library.import(table.forget_error, "hipGetLastError");
  library.import(loaded.get_current, "hipGetDevice");
  library.import(loaded.set_current, "hipSetDevice");
  library.import(loaded.enable_peer, "hipDeviceEnablePeerAccess");
  library.import(loaded.copy_between, "hipMemcpyPeerAsync");
  library.import(loaded.error_name, "hipGetErrorName");
  library.function<void()>(properties_layout(major_version()).function);  // to fail now if it is missing

  int version = 0;
  if (library.function<int(int*)>("hipRuntimeGetVersion")(&version) == cuda_hip::success) {
    loaded.version = fmt::format("HIP {}.{}", version / 10000000, version / 100000 % 100);
  } else {
    table.forget_error();
  }
  return loaded;
}

Properties properties_of(int ordinal) {
  const PropertiesLayout layout = properties_layout(major_version());
  std::vector<char> bytes(4 * layout.bytes);  // with room for a release that has added fields
  runtime().api.check(runtime_library().function<int(void*, int)>(layout.function)(bytes.data(), ordinal),
                      "describing a device");
  // Code for "gfx90a" runs whatever features follow it, as in "gfx90a:sramecc+:xnack-".
  const char* const name = &bytes[layout.architecture];
  Properties properties{{name, std::min(std::strcspn(name, ":"), architecture_bytes)}, 0};
  std::memcpy(&properties.multiprocessors, &bytes[layout.multiprocessors], sizeof(int));
  return properties;
}

std::vector<std::string> compile_options(cuda_hip::Arithmetic arithmetic, const std::string& architecture) {
  std::vector<std::string> options{"--gpu-architecture=" + architecture, "-O3", "-w"};
  if (arithmetic == cuda_hip::Arithmetic::exact) {
    options.insert(options.end(), {"-ffp-contract=off", "-fno-gpu-flush-denormals-to-zero",
                                   "-fhip-fp32-correctly-rounded-divide-sqrt"});
  }
  if (arithmetic == cuda_hip::Arithmetic::vendor_fast) options.emplace_back("-ffast-math");
  return options;
}

std::string compiler_stamp() {
  return detail::stamp_of(runtime_library().path()) + '\n' + detail::stamp_of(detail::locate_library(comgr_names()));
}

std::string compile(const std::string& source, cuda_hip::Arithmetic arithmetic, const std::string& architecture) {
  static const auto& known = *new std::vector(list_architectures());
  if (std::ranges::find(known, architecture) == known.end()) {
    detail::fail<DeviceError>(
        "the hipRTC of {} does not know the architecture \"{}\"; install a newer ROCm. It knows {}", runtime().version,
        architecture, fmt::join(known, " "));
  }
  static const cuda_hip::Compiler compiler = load_compiler();

  // comgr keeps LLVM's options in global variables.
  static std::mutex one_at_a_time;
  const std::scoped_lock lock(one_at_a_time);
  return compiler.compile(source, compile_options(arithmetic, architecture));
}

}  // namespace isokern::hip
