#include <set>

#include "backends/codegen/spirv.hpp"
#include "conformance/suite.hpp"
#include "tests/internal/mock_device.hpp"

namespace spirv_tests {

using namespace isokern::codegen;
using ik::ir::Op;

namespace {

constexpr ik::ir::Target opencl{
    .model = ik::ir::Target::Model::threads, .has_addresses = false, .max_parameters = 128, .has_fast_functions = true};

}  // namespace

TEST_CASE("every conformance kernel is valid SPIR-V, and together they have every operation") {
  // Only other targets have these.
  std::set<Op> seen{Op::chunk_begin, Op::chunk_end, Op::shuffle, Op::ballot,   Op::abs,   Op::min,
                    Op::max,         Op::from_half, Op::to_half, Op::unit_mma, Op::member};
  const test::ScopedDevice device(test::mock_device(opencl, [&](const ik::ir::Kernel& kernel) {
    CHECK_NOTHROW(validate_spirv(assemble_spirv(write_spirv(kernel))));
    for (const ik::ir::Instr& instr : kernel.code) seen.insert(instr.op);
  }));
  for (const ik::conformance::Case& test : ik::conformance::small_cases()) ik::conformance::run(test, ik::device());
  for (const ik::ir::OpInfo& op : ik::ir::all_ops()) {
    INFO(op.name);
    CHECK(seen.contains(op.op) == (op.last == ik::ir::Stage::lowered));
  }
}

TEST_CASE("a float kernel has contraction off, wide accesses and no use for Float64") {
  const ik::ir::Kernel kernel = test::last_kernel(opencl, [] {
    const auto a = ik::empty<float>(99);
    ik::launch(99, [&](const ik::Index& i) { a[i] = a[i] * 0.5 + ik::constant(0x1p-149); });
  });
  const std::string text = disassemble_spirv(assemble_spirv(write_spirv(kernel)));
  INFO(text);
  CHECK(test::has(text, "ContractionOff"));
  CHECK(test::has(text, "OpLoad %v4float"));
  CHECK(test::has(text, "OpConstant %float 0x1p-149"));
  CHECK_FALSE(test::has(text, "Float64"));

  std::string broken = write_spirv(kernel);
  broken.replace(broken.find("OpFMul"), 6, "OpIMul");
  CHECK(test::has(test::message_of<ik::InternalError>([&] { validate_spirv(assemble_spirv(broken)); }), "IMul"));
}

TEST_CASE("an atomic on shared memory has the scope that OpenCL 1.2 demands") {
  const ik::ir::Kernel kernel = test::last_kernel(opencl, [] {
    const auto out = ik::empty<uint32_t>(4);
    ik::launch_groups(1, 4, [&](const ik::Group& g) { out[g.local()] = ik::atomic_add(g.shared<uint32_t>(1)[0], 5U); });
  });
  const std::string text = disassemble_spirv(assemble_spirv(write_spirv(kernel)));
  INFO(text);
  CHECK(test::has(text, " %uint_1 %uint_0 %uint_5"));  // the device, a relaxed order, and the operand
}

}  // namespace spirv_tests
