#include "backends/codegen/spirv_tools.hpp"

#include <spirv-tools/libspirv.hpp>

#include "core/support/fail.hpp"

namespace isokern::codegen {
namespace {

template <class Step>
void with_tools(const char* action, Step step) {
  std::string messages;
  spvtools::SpirvTools tools(SPV_ENV_OPENCL_1_2);
  tools.SetMessageConsumer(
      [&](spv_message_level_t, const char*, const spv_position_t&, const char* message) { messages += message; });
  if (!step(tools)) detail::bug("SPIRV-Tools cannot {} the kernel: {}", action, messages);
}

}  // namespace

std::vector<uint32_t> assemble_spirv(const std::string& assembly) {
  std::vector<uint32_t> words;
  with_tools("assemble", [&](const spvtools::SpirvTools& tools) { return tools.Assemble(assembly, &words); });
  return words;
}

void validate_spirv(std::span<const uint32_t> words) {
  // The default of 255 is a minimum that drivers must support. The device's own limit has been respected.
  spvtools::ValidatorOptions options;
  options.SetUniversalLimit(spv_validator_limit_max_function_args, UINT16_MAX);
  with_tools("validate",
             [&](const spvtools::SpirvTools& tools) { return tools.Validate(words.data(), words.size(), options); });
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
