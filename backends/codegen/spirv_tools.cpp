#include "backends/codegen/spirv.hpp"

#include <spirv-tools/libspirv.hpp>

#include "core/support/fail.hpp"

namespace isokern::codegen {
namespace {

template <class Step>
void with_tools(const char* action, Step step, spv_target_env rules = SPV_ENV_OPENCL_1_2) {
  std::string messages;
  spvtools::SpirvTools tools(rules);
  tools.SetMessageConsumer(
      [&](spv_message_level_t, const char*, const spv_position_t&, const char* message) { messages += message; });
  if (!step(tools)) detail::bug("SPIRV-Tools cannot {} the kernel: {}", action, messages);
}

/// Whether the module uses 64-bit atomics. cl_khr_int64_base_atomics allows them, but the validator's rules for OpenCL
/// know of no extension.
bool has_wide_atomics(std::span<const uint32_t> words) {
  constexpr uint32_t op_capability = 2 << 16 | 17;
  constexpr uint32_t int64_atomics = 12;
  for (size_t at = 5; at + 1 < words.size() && words[at] == op_capability; at += 2) {
    if (words[at + 1] == int64_atomics) return true;
  }
  return false;
}

}  // namespace

std::vector<uint32_t> assemble_spirv(const std::string& assembly) {
  std::vector<uint32_t> words;
  with_tools("assemble", [&](const spvtools::SpirvTools& tools) { return tools.Assemble(assembly, &words); });
  return words;
}

void validate_spirv(std::span<const uint32_t> words) {
  // The validator's default limit of 255 parameters is only the minimum that drivers must support. Lowering has already
  // respected the device's own limit.
  spvtools::ValidatorOptions options;
  options.SetUniversalLimit(spv_validator_limit_max_function_args, UINT16_MAX);
  with_tools(
      "validate",
      [&](const spvtools::SpirvTools& tools) { return tools.Validate(words.data(), words.size(), options); },
      has_wide_atomics(words) ? SPV_ENV_UNIVERSAL_1_0 : SPV_ENV_OPENCL_1_2);
}

std::string disassemble_spirv(std::span<const uint32_t> words) {
  std::string text;
  with_tools("disassemble", [&](const spvtools::SpirvTools& tools) {
    return tools.Disassemble(words.data(), words.size(), &text,
                             SPV_BINARY_TO_TEXT_OPTION_INDENT | SPV_BINARY_TO_TEXT_OPTION_FRIENDLY_NAMES);
  });
  return text;
}

}  // namespace isokern::codegen
