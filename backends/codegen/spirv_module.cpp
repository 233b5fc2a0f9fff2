#include "backends/codegen/spirv_module.hpp"

namespace isokern::codegen {

using Id = SpirvModule::Id;

Id SpirvModule::declare(const Id& id, const std::string& definition) {
  if (declared_.insert(id).second) declarations_ += fmt::format("{} = {}\n", id, definition);
  return id;
}

Id SpirvModule::type(ir::Type type, int vector_width) {
  if (vector_width > 1) {
    if (vector_width > 4) capabilities_.insert("Vector16");
    const Id lane = this->type(type);
    return declare(fmt::format("{}x{}", lane, vector_width), fmt::format("OpTypeVector {} {}", lane, vector_width));
  }
  if (type == ir::Type::boolean) return declare("%bool", "OpTypeBool");
  const int width = ir::bits(type);
  const bool real = ir::is_float(type);
  if (width != 32) capabilities_.insert(fmt::format("{}{}", real ? "Float" : "Int", width));
  return real ? declare(fmt::format("%f{}", width), fmt::format("OpTypeFloat {}", width))
              : declare(fmt::format("%i{}", width), fmt::format("OpTypeInt {} 0", width));
}

Id SpirvModule::pointer(std::string_view storage, const Id& pointee) {
  return declare(fmt::format("{}_in_{}", pointee, storage), fmt::format("OpTypePointer {} {}", storage, pointee));
}

Id SpirvModule::array(const Id& element, int64_t size) {
  const Id length = constant(ir::Type::u64, static_cast<uint64_t>(size));
  return declare(fmt::format("{}_times_{}", element, size), fmt::format("OpTypeArray {} {}", element, length));
}

// A constant is written as raw words, which are exact for every float and are read alike in every locale.
Id SpirvModule::constant(ir::Type type, uint64_t bits) {
  const Id of = this->type(type);
  if (type == ir::Type::boolean) {
    return declare(bits != 0 ? "%true" : "%false", bits != 0 ? "OpConstantTrue %bool" : "OpConstantFalse %bool");
  }
  bits = ir::canonical(ir::unsigned_of(type), bits);
  const std::string high = ir::bytes(type) == 8 ? fmt::format(" !{:#x}", bits >> 32) : "";
  return declare(fmt::format("{}_{:x}", of, bits), fmt::format("OpConstant {} !{:#x}{}", of, bits & UINT32_MAX, high));
}

Id SpirvModule::built_in(std::string_view name) {
  const Id id = fmt::format("%{}", name);
  const Id vector = type(ir::Type::u64, 3);
  if (!declared_.contains(id)) {
    interface_ += ' ' + id;
    require("Linkage");
    decorate(id, fmt::format("BuiltIn {}", name));
    decorate(id, "Constant");
    decorate(id, fmt::format("LinkageAttributes \"__spirv_BuiltIn{}\" Import", name));
    declare(id, fmt::format("OpVariable {} Input", pointer("Input", vector)));
  }
  return emit("OpCompositeExtract", type(ir::Type::u64), emit("OpLoad", vector, id), 0);
}

Id SpirvModule::shared_variable(const Id& type) {
  Id id = declare(fresh(), fmt::format("OpVariable {} Workgroup", pointer("Workgroup", type)));
  decorate(id, fmt::format("Alignment {}", ir::wide_bytes));
  return id;
}

void SpirvModule::decorate(const Id& id, std::string_view decoration) {
  decorations_ += fmt::format("OpDecorate {} {}\n", id, decoration);
}

Id SpirvModule::parameter(const Id& id, const Id& type) {
  parameter_types_ += ' ' + type;
  parameters_ += fmt::format("{} = OpFunctionParameter {}\n", id, type);
  return id;
}

Id SpirvModule::variable(const Id& id, const Id& type) {
  variables_ += fmt::format("{} = OpVariable {} Function\n", id, pointer("Function", type));
  return id;
}

std::string SpirvModule::finish(const std::string& name, int group_size) const {
  std::string text;
  for (const std::string& capability : capabilities_) text += fmt::format("OpCapability {}\n", capability);
  return text + fmt::format(R"(%opencl = OpExtInstImport "OpenCL.std"
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %kernel "{}"{}
OpExecutionMode %kernel ContractionOff
{}OpSource OpenCL_C 102000
{}{}%void = OpTypeVoid
%signature = OpTypeFunction %void{}
%kernel = OpFunction %void None %signature
{}%entry = OpLabel
{}{}OpReturn
OpFunctionEnd
)",
                            name, interface_,
                            group_size > 0 ? fmt::format("OpExecutionMode %kernel LocalSize {} 1 1\n", group_size) : "",
                            decorations_, declarations_, parameter_types_, parameters_, variables_, body_);
}

}  // namespace isokern::codegen
