#include "backends/opencl/form.hpp"

#include "backends/codegen/spirv_tools.hpp"
#include "backends/codegen/spirv_writer.hpp"
#include "backends/settings.hpp"
#include "core/ir/dump.hpp"
#include "core/support/fail.hpp"

namespace isokern::opencl {
namespace {

constexpr cl_device_info il_version = 0x105B;  // CL_DEVICE_IL_VERSION in OpenCL 2.1, and in cl_khr_il_program

/// Returns the function that creates a program from SPIR-V, or null if the device takes none. It asks the device first,
/// since Oclgrind has the function but hangs in it.
CreateFromIl* find_entry(cl_platform_id platform, cl_device_id device) {
  size_t size = 0;
  if (api().clGetDeviceInfo(device, il_version, 0, nullptr, &size) != CL_SUCCESS ||
      device_info<std::string>(device, il_version).find("SPIR-V_1.") == std::string::npos ||
      device_info<cl_uint>(device, CL_DEVICE_ADDRESS_BITS) != 64) {
    return nullptr;
  }
  if (device_info<std::string>(device, CL_DEVICE_VERSION) < "OpenCL 2.1") {
    return reinterpret_cast<CreateFromIl*>(
        api().clGetExtensionFunctionAddressForPlatform(platform, "clCreateProgramWithILKHR"));
  }
  return api().library.optional_function<CreateFromIl>("clCreateProgramWithIL");
}

}  // namespace

ProgramFormat choose_format(cl_platform_id platform, cl_device_id device) {
  const std::string wanted = chosen_il();
  if (wanted == "source") return {};
  CreateFromIl* const entry = codegen::has_spirv ? find_entry(platform, device) : nullptr;
  if (entry != nullptr || wanted.empty()) return {entry};
  return {.refusal = fmt::format(
              "ISOKERN_OPENCL_IL is spirv, but {}; set it to source, or unset it",
              codegen::has_spirv ? device_info<std::string>(device, CL_DEVICE_NAME) + " does not accept 64-bit SPIR-V"
                                 : "isokern was built without SPIRV-Tools")};
}

std::string to_spirv([[maybe_unused]] const ir::Kernel& kernel) {
  std::string bytes;
  if constexpr (codegen::has_spirv) {
    const std::vector<uint32_t> words = codegen::assemble_spirv(codegen::write_spirv(kernel));
    bytes.assign(reinterpret_cast<const char*>(words.data()), words.size() * sizeof(uint32_t));
    detail::dump(kernel, ".spv", bytes);
    if (detail::is_dumping()) detail::dump(kernel, ".spvasm", codegen::disassemble_spirv(words));
    codegen::validate_spirv(words);
  }
  return bytes;
}

}  // namespace isokern::opencl
