// The entry points of the `opencl` backend: finding devices, and compiling for one that is not present.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "backends/codegen/spirv.hpp"
#include "backends/common/shared_library.hpp"
#include "backends/opencl/device.hpp"
#include "backends/opencl/quirks.hpp"
#include "backends/registry.hpp"
#include "core/support/fail.hpp"

namespace isokern::opencl {
namespace {

constexpr cl_int platform_not_found = -1001;  // CL_PLATFORM_NOT_FOUND_KHR, from the loader

/// Returns all the ids that `function` lists, which is clGetPlatformIDs or clGetDeviceIDs.
template <class Id, class Function, class... Arguments>
std::vector<Id> list(const char* action, Function function, Arguments... arguments) {
  cl_uint count = 0;
  const cl_int status = function(arguments..., 0, nullptr, &count);
  if (status == platform_not_found || status == CL_DEVICE_NOT_FOUND) return {};
  check(status, action);
  std::vector<Id> ids(count);
  if (count > 0) check(function(arguments..., count, ids.data(), nullptr), action);
  return ids;
}

/// Returns why the device can run no kernel, or null if it has all that every kernel needs.
const char* missing_basics(cl_device_id device) {
  const auto flag = [&](cl_device_info which) { return device_info<cl_bool>(device, which) != CL_FALSE; };
  if (!flag(CL_DEVICE_AVAILABLE)) return "is not available";
  if (!flag(CL_DEVICE_COMPILER_AVAILABLE)) return "has no compiler";
  if (!flag(CL_DEVICE_ENDIAN_LITTLE)) return "is big-endian";
  if (device_info<std::string>(device, CL_DEVICE_OPENCL_C_VERSION) < "OpenCL C 1.2")
    return "is older than OpenCL C 1.2";
  const bool has_int64 =
      device_info<std::string>(device, CL_DEVICE_PROFILE) == "FULL_PROFILE" ||
      device_info<std::string>(device, CL_DEVICE_EXTENSIONS).find("cles_khr_int64") != std::string::npos;
  return has_int64 ? nullptr : "has no 64-bit integers";
}

detail::DeviceDescription describe(cl_platform_id platform, const std::string& platform_name, cl_device_id device) {
  const ProgramFormat format = choose_format(platform, device);
  const auto single = device_info<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG);
  const bool rough = (single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) == 0;
  // The full profile promises a true fma, in software if need be.
  const bool rough_fma =
      (single & CL_FP_FMA) == 0 && device_info<std::string>(device, CL_DEVICE_PROFILE) != "FULL_PROFILE";
  const auto type = device_info<cl_device_type>(device, CL_DEVICE_TYPE);
  const auto has = [all = device_info<std::string>(device, CL_DEVICE_EXTENSIONS)](const char* extension) {
    return all.find(extension) != std::string::npos;
  };
  const DeviceInfo info{
      .backend = {},
      .name = device_info<std::string>(device, CL_DEVICE_NAME),
      .driver = fmt::format("{} {}, {}", platform_name, device_info<std::string>(device, CL_DRIVER_VERSION),
                            format.from_spirv != nullptr ? "SPIR-V" : "OpenCL C"),
      // A simulator claims every device type, and counts as a CPU.
      .kind = (type & CL_DEVICE_TYPE_CPU) != 0   ? DeviceKind::cpu
              : (type & CL_DEVICE_TYPE_GPU) != 0 ? DeviceKind::gpu
                                                 : DeviceKind::other,
      .compute_units = static_cast<int>(device_info<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS)),
      .vector_bytes = 4 * static_cast<int>(std::bit_floor(
                              std::clamp(device_info<cl_uint>(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT), 4U, 16U))),
      .memory_bytes = device_info<int64_t>(device, CL_DEVICE_GLOBAL_MEM_SIZE),
      .max_allocation_bytes = device_info<int64_t>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE),
      .max_group_size = static_cast<int>(
          std::min<size_t>(device_info<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE), max_group_size)),
      .max_shared_bytes = std::min(device_info<int64_t>(device, CL_DEVICE_LOCAL_MEM_SIZE), int64_t{128} << 10),
      .fp64 = has("cl_khr_fp64"),
      .atomics64 = has("cl_khr_int64_base_atomics") && has("cl_khr_int64_extended_atomics"),
      .exact = (single & CL_FP_DENORM) != 0};

  const ir::Target target = target_for({.is_gpu = info.kind == DeviceKind::gpu,
                                        .rounds_roughly = rough,
                                        .lacks_fma = rough_fma,
                                        .parameter_bytes = device_info<size_t>(device, CL_DEVICE_MAX_PARAMETER_SIZE),
                                        .workarounds = workarounds_for(device),
                                        .max_group_size = info.max_group_size});
  std::vector<std::string> bundle_targets;
  if (format.from_spirv != nullptr) bundle_targets.emplace_back("spirv");
  const bool is_simulator = (type & CL_DEVICE_TYPE_CPU) != 0 && (type & CL_DEVICE_TYPE_GPU) != 0;
  return {info, target, [=] { return open(platform, device, format); }, bundle_targets, true, is_simulator};
}

/// Returns the targets of the known drivers that take SPIR-V. For most kernels they all give the same code, which is
/// then stored once.
std::vector<ir::Target> likely_targets() {
  using enum ir::Workaround;
  std::vector<ir::Target> targets;
  for (const bool rough : {false, true}) {
    for (const size_t parameter_bytes : {size_t{1024}, size_t{2048}}) {
      targets.push_back(target_for({true, rough, false, parameter_bytes, {}}));
      for (const ir::Workarounds workarounds :
           std::initializer_list<ir::Workarounds>{{},
                                                  {rounded_constants},
                                                  {rounded_constants, conditional_barriers},
                                                  {rounded_constants, conditional_barriers, barrier_loads},
                                                  {signs, conditional_barriers, negations}}) {
        targets.push_back(target_for({false, rough, false, parameter_bytes, workarounds}));
        if (workarounds.has(rounded_constants))  // PoCL, which may run on AVX-512
          targets.push_back(
              target_for({false, rough, false, parameter_bytes, workarounds | ir::Workarounds{bit_merges}}));
      }
    }
  }
  return targets;
}

}  // namespace

detail::Discovery discover() {
  const auto list_platforms = [] { return list<cl_platform_id>("listing platforms", api().clGetPlatformIDs); };
  if (detail::clashes_with_loaded_llvm(list_platforms)) {
    return {.problem =
                "a driver cannot share a process with a library that is loaded, most likely ROCm's compiler built "
                "on the same LLVM; leave that driver out with OCL_ICD_VENDORS, or ask for opencl first"};
  }
  detail::Discovery found;
  std::vector<std::string> problems;
  for (cl_platform_id platform : list_platforms()) {
    std::string name = "a platform";
    try {
      name = query<std::string>(api().clGetPlatformInfo, platform, cl_uint{CL_PLATFORM_NAME});
      const auto devices =
          list<cl_device_id>("listing devices", api().clGetDeviceIDs, platform, cl_device_type{CL_DEVICE_TYPE_ALL});
      if (devices.empty()) problems.push_back(name + " has no device");
      for (cl_device_id device : devices) {
        if (const char* reason = missing_basics(device)) {
          problems.push_back(device_info<std::string>(device, CL_DEVICE_NAME) + ' ' + reason);
        } else {
          found.devices.push_back(describe(platform, name, device));
        }
      }
    } catch (const Error& error) {
      problems.push_back(name + ": " + error.what());
    }
  }
  if (found.devices.empty() && problems.empty()) {
    problems.emplace_back("the ICD loader finds no driver; install one, such as PoCL, or set OCL_ICD_VENDORS");
  }
  found.problem = fmt::to_string(fmt::join(problems, "; "));
  return found;
}

detail::Precompiler precompiler(const std::string& name) {
  if (name != "spirv") detail::fail<DeviceError>("expected spirv, which has no architectures, got \"{}\"", name);
  if (!codegen::has_spirv) throw DeviceError("this build has no SPIR-V; install SPIRV-Tools and rebuild");
  DeviceInfo info;
  info.kind = DeviceKind::gpu;
  info.compute_units = 32;
  info.max_shared_bytes = 32 << 10;  // the least that OpenCL allows
  return {info, likely_targets(), to_spirv, {name}, [](const std::string& module, const std::string& /*section*/) {
            return module;
          }};
}

}  // namespace isokern::opencl
