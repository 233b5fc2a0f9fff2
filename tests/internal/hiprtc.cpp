// What can be checked of AMD's platform with no AMD GPU. These need ROCm and LLVM, so tools/drivers.sh runs them: it
// sets ISOKERN_TEST_ARCHITECTURES to a list with spaces, and ISOKERN_TEST_OBJDUMP to llvm-objdump.
#include <filesystem>
#include <iterator>
#include <sstream>

#include "backends/hip/api.hpp"
#include "backends/hip/target.hpp"
#include "conformance/suite.hpp"
#include "core/support/environment.hpp"
#include "core/support/files.hpp"
#include "tests/internal/stand_in.hpp"

namespace {

using test::has;

std::vector<std::string> architectures() {
  std::istringstream list(ik::detail::environment("ISOKERN_TEST_ARCHITECTURES"));
  std::vector<std::string> names(std::istream_iterator<std::string>(list), {});
  REQUIRE_FALSE(names.empty());
  return names;
}

std::string compile(const ik::ir::Kernel& kernel, const std::string& architecture,
                    ik::module_api::Arithmetic arithmetic = ik::module_api::Arithmetic::exact) {
  return ik::hip::compile(ik::codegen::print_c(kernel, ik::module_api::dialect), arithmetic, architecture);
}

/// The instructions, and the kernel's descriptor.
std::string disassemble(const std::string& code) {
  const std::string path = std::filesystem::temp_directory_path() / fmt::format("isokern-{}.hsaco", getpid());
  REQUIRE_FALSE(ik::detail::write_file(path, code));
  const std::string objdump = ik::detail::environment("ISOKERN_TEST_OBJDUMP");
  REQUIRE(std::system(fmt::format("'{0}' -D -j .text -j .rodata '{1}' >'{1}.s'", objdump, path).c_str()) == 0);
  std::string text = ik::detail::read_file(path + ".s");
  std::filesystem::remove(path);
  std::filesystem::remove(path + ".s");
  return text;
}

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

void compile_conformance(size_t every) {
  const std::vector<std::string> targets = architectures();
  size_t seen = 0;
  const test::ScopedDevice device(test::stand_in(ik::hip::target, [&](const ik::ir::Kernel& kernel) {
    for (size_t k = 0; k < targets.size(); ++k) {
      INFO("kernel " << seen << " for " << targets[k]);
      if ((seen + k) % every == 0) CHECK(compile(kernel, targets[k]).starts_with("\177ELF"));
    }
    ++seen;
  }));
  for (const ik::conformance::Case& test : ik::conformance::all_cases()) ik::conformance::run(test, ik::device());
  CHECK(seen > 100);
}

}  // namespace

TEST_CASE("AMD's runtime opens with every function, and says so if it has no GPU", "[.amd]") {
  CHECK(has(ik::hip::runtime().version, "HIP "));
  const ik::BackendStatus status = ik::backends().at(3);
  CHECK(status.name == "hip");
  CHECK((!status.devices.empty() || has(status.problem, "is installed, but shows no GPU")));
  CHECK(ik::hip::runtime().api.explain(ik::module_api::no_device) == "hipErrorNoDevice (100)");
  CHECK(ik::hip::runtime().api.explain(ik::module_api::out_of_memory) == "hipErrorOutOfMemory (2)");
  CHECK(ik::hip::runtime().api.explain(ik::module_api::illegal_address) == "hipErrorIllegalAddress (700)");
}

TEST_CASE("an architecture that hipRTC does not know is refused, and bad source is reported", "[.amd]") {
  const auto exact = ik::module_api::Arithmetic::exact;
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
      const std::string text = disassemble(compile(kernel, architecture));
      INFO(architecture << '\n' << text);
      CHECK((has(text, "global_load_dwordx4") || has(text, "global_load_b128")));
      CHECK((has(text, "global_store_dwordx4") || has(text, "global_store_b128")));
      CHECK(has(text, ".amdhsa_float_denorm_mode_32 3"));
      CHECK(has(text, ".amdhsa_float_denorm_mode_16_64 3"));
      CHECK_FALSE(has_fused_multiply_add(text));
    }
    // The check does see contraction.
    CHECK(has_fused_multiply_add(
        disassemble(compile(elementwise<float>(triad), architecture, ik::module_api::Arithmetic::vendor_default))));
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

TEST_CASE("hipRTC compiles a sample of the conformance kernels", "[.amd]") { compile_conformance(17); }

TEST_CASE("hipRTC compiles every conformance kernel", "[.amd-full]") { compile_conformance(1); }
