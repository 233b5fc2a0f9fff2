// What AMD's real runtime and compiler can show with no GPU.
#include "backends/registry.hpp"
#include "conformance/suite.hpp"
#include "tests/internal/amd.hpp"

namespace hiprtc_tests {

namespace {

using namespace test::amd;
using test::has;

/// Both FLOAT_DENORM_MODE fields of COMPUTE_PGM_RSRC1, from the kernel's descriptor; 0xf keeps all subnormals.
unsigned denormal_modes(const std::string& code) { return read_at<unsigned>(section(code, ".rodata"), 48) >> 16 & 0xf; }

bool has_fused_multiply_add(const std::string& text) {
  return has(text, "_fma") || has(text, "v_mad_f") || has(text, "v_mac_f");
}

/// The kernel of `out[i] = formula(x[i], y[i])`.
template <class T, class Formula>
ik::ir::Kernel elementwise(Formula formula) {
  return test::last_kernel(ik::hip::target, [&] {
    const auto out = ik::empty<T>(99);
    const auto x = ik::empty<T>(99);
    const auto y = ik::empty<T>(99);
    ik::launch(99, [&](const ik::Index& i) { out[i] = formula(x[i], y[i]); });
  });
}

/// One kernel in `every`, of the cases whose names start with `prefix`.
void compile_conformance(size_t every, std::string_view prefix = "") {
  const std::vector<std::string> targets = architectures();
  size_t seen = 0;
  const test::ScopedDevice device(test::mock_device(ik::hip::target, [&](const ik::ir::Kernel& kernel) {
    for (size_t k = 0; k < targets.size(); ++k) {
      INFO("kernel " << seen << " for " << targets[k]);
      if ((seen + k) % every == 0) CHECK(compile(kernel, targets[k]).starts_with("\177ELF"));
    }
    ++seen;
  }));
  for (const ik::conformance::Case& test : ik::conformance::small_cases()) {
    if (test.name.starts_with(prefix)) ik::conformance::run(test, ik::device());
  }
  CHECK(seen > every);
}

}  // namespace

TEST_CASE("AMD's runtime opens with every function, and says so if it has no GPU", "[.amd]") {
  CHECK(has(ik::hip::runtime().version, "HIP "));
  const ik::detail::Discovery status = ik::hip::discover();
  CHECK((!status.devices.empty() || has(status.problem, "is installed, but shows no GPU")));
  CHECK(ik::hip::runtime().api.explain(ik::cuda_hip::no_device) == "hipErrorNoDevice (100)");
  CHECK(ik::hip::runtime().api.explain(ik::cuda_hip::out_of_memory) == "hipErrorOutOfMemory (2)");
  CHECK(ik::hip::runtime().api.explain(ik::cuda_hip::illegal_address) == "hipErrorIllegalAddress (700)");
}

TEST_CASE("an architecture that hipRTC does not know is refused, and bad source is reported", "[.amd]") {
  const auto exact = ik::cuda_hip::Arithmetic::exact;
  for (const char* unknown : {"gfx9999", "gfx9", "", "sm_90"}) {
    CHECK(has(test::message_of<ik::DeviceError>([&] { ik::hip::compile("", exact, unknown); }), "does not know"));
  }
  const auto bad = [&] { ik::hip::compile("nonsense", exact, architectures()[0]); };
  CHECK(has(test::message_of<ik::DeviceError>(bad), "nonsense"));
}

TEST_CASE("triad has 16-byte accesses, subnormals and no contraction", "[.amd]") {
  const auto triad = [](const auto& x, const auto& y) { return x + 3.0F * y; };
  for (const std::string& architecture : architectures()) {
    for (const ik::ir::Kernel& kernel : {elementwise<float>(triad), elementwise<double>(triad)}) {
      const std::string code = compile(kernel, architecture);
      const std::string text = disassemble(code);
      INFO(architecture << '\n' << text);
      CHECK((has(text, "global_load_dwordx4") || has(text, "global_load_b128")));
      CHECK((has(text, "global_store_dwordx4") || has(text, "global_store_b128")));
      CHECK(denormal_modes(code) == 0xf);
      CHECK_FALSE(has_fused_multiply_add(text));
    }
    // The check does see contraction.
    CHECK(has_fused_multiply_add(
        disassemble(compile(elementwise<float>(triad), architecture, ik::cuda_hip::Arithmetic::vendor_default))));
  }
}

TEST_CASE("division is AMD's correctly rounded sequence, and sqrt is corrected", "[.amd]") {
  const auto divide = [](const auto& x, const auto& y) { return x / y; };
  const auto root = [](const auto& x, const auto& /*y*/) { return sqrt(x); };
  for (const std::string& architecture : architectures()) {
    INFO(architecture);
    CHECK(has(disassemble(compile(elementwise<float>(divide), architecture)), "v_div_fmas_f32"));
    CHECK(has(disassemble(compile(elementwise<double>(divide), architecture)), "v_div_fmas_f64"));
  }
  CHECK(ik::ir::uses(elementwise<float>(root), ik::ir::Op::fma));
  CHECK(ik::ir::uses(elementwise<double>(root), ik::ir::Op::fma));
}

// Each of these two needs a process of its own, with Debian's ROCm and PoCL.
TEST_CASE("after OpenCL, a hipRTC on the same LLVM is refused", "[.clash]") {
  CHECK_NOTHROW(ik::device("opencl"));
  const auto attempt = [] { ik::hip::compile("__global__ void k() {}", ik::cuda_hip::Arithmetic::exact, "gfx90a"); };
  CHECK(has(test::message_of<ik::DeviceError>(attempt), "cannot share a process"));
}

TEST_CASE("after hipRTC, an OpenCL driver on the same LLVM is refused", "[.clash]") {
  CHECK_NOTHROW(ik::hip::compile("__global__ void k() {}", ik::cuda_hip::Arithmetic::exact, "gfx90a"));
  CHECK_FAILS(ik::DeviceError, ik::device("opencl"), "cannot share a process");
}

TEST_CASE("hipRTC compiles a sample of the conformance kernels", "[.amd]") { compile_conformance(17); }

TEST_CASE("hipRTC compiles atomics and collectives of every kind", "[.amd]") {
  compile_conformance(1, "atomics/shared/");
  compile_conformance(2, "collectives/tile/");
}

TEST_CASE("a tile shuffles and votes in registers, with warps of either width", "[.amd]") {
  const ik::ir::Kernel kernel = test::last_kernel(ik::hip::target, [] {
    const auto a = ik::empty<uint32_t>(128);
    ik::launch_groups(1, 128, [&](const ik::Group& g) {
      a[g.local()] = g.tile(32).reduce(a[g.local()], ik::Sum{}) + g.tile(32).ballot(a[g.local()] > 5);
    });
  });
  for (const std::string& architecture : architectures()) {
    const std::string text = disassemble(compile(kernel, architecture));
    INFO(architecture << '\n' << text);
    CHECK(has(text, "ds_bpermute_b32"));
    CHECK_FALSE(has(text, "s_barrier"));
  }
}

TEST_CASE("hipRTC compiles every conformance kernel", "[.amd-full]") { compile_conformance(1); }

}  // namespace hiprtc_tests
