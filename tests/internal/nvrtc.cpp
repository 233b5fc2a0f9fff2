// What can be checked of the CUDA backend with no GPU: NVRTC takes its source, and makes the right instructions of it.
#include "backends/cuda/api.hpp"
#include "bench/workloads.hpp"
#include "conformance/suite.hpp"
#include "tests/internal/mock_device.hpp"

namespace nvrtc_tests {

namespace {

std::string compile(const ik::ir::Kernel& kernel, int compute_capability) {
  return ik::cuda::compile(ik::codegen::print_c(kernel, ik::cuda_hip::dialect), ik::cuda_hip::Arithmetic::exact,
                           {compute_capability, 13000});
}

class TwinCompiler final : public ik::bench::Baseline {
 public:
  [[nodiscard]] const char* name() const override { return "CUDA"; }
  std::vector<ik::bench::Submit> tunings(const ik::bench::Native& /*kernel*/,
                                         const ik::bench::Operands& /*operands*/) override {
    return {};
  }

  ik::bench::Twin* twin(const std::string& source, ik::Math math) override {
    using ik::cuda_hip::Arithmetic;
    const Arithmetic arithmetic = math == ik::Math::fast ? Arithmetic::vendor_fast : Arithmetic::vendor_default;
    CHECK_NOTHROW(ik::cuda::compile(ik::bench::cuda_hip_twin_source(source), arithmetic, {90, 13000}));
    ++compiled;
    return nullptr;
  }

  int compiled = 0;
};

}  // namespace

TEST_CASE("NVRTC compiles the benchmark's twins for sm_90", "[.full]") {
  TwinCompiler compiler;
  for (const ik::bench::Workload& workload : ik::bench::all_workloads()) {
    INFO(workload.name);
    if (workload.name.starts_with("apps/") || workload.name.starts_with("library/"))
      workload.prepare(ik::device("cpu"), compiler, true);
  }
  CHECK(compiler.compiled > 10);
}

TEST_CASE("NVRTC compiles every conformance kernel for sm_90", "[.full]") {
  int compiled = 0;
  const test::ScopedDevice device(test::mock_device(ik::cuda::target, [&](const ik::ir::Kernel& kernel) {
    CHECK_NOTHROW(compile(kernel, 90));
    ++compiled;
  }));
  for (const ik::conformance::Case& test : ik::conformance::small_cases()) ik::conformance::run(test, ik::device());
  CHECK(compiled > 100);
}

// tools/drivers.sh runs this with NVRTC 12 on the library path, beside the installed one.
TEST_CASE("each GPU gets an NVRTC that knows it, and atomics that it has", "[.old-gpus]") {
  for (const int capability : {90, 70, 52}) {
    int compiled = 0;
    const test::ScopedDevice device(
        test::mock_device(ik::cuda::target_for(capability), [&](const ik::ir::Kernel& kernel) {
          CHECK(compile(kernel, capability).starts_with("\177ELF"));
          ++compiled;
        }));
    for (const ik::conformance::Case& test : ik::conformance::small_cases()) {
      if (test.name.starts_with("atomics/") || test.name.starts_with("collectives/tile/"))
        ik::conformance::run(test, ik::device());
    }
    CHECK(compiled > 10);
  }
}

TEST_CASE("a sparse row is checked before its loop, which is unrolled") {
  const ik::ir::Kernel product = test::last_kernel(ik::cuda::target, [] {
    const auto rows = ik::empty<int32_t>(100);
    const auto columns = ik::empty<int32_t>(999);
    const auto x = ik::empty<float>(99);
    const auto y = ik::empty<float>(99);
    ik::launch(99, [&](const ik::Index& i) {
      ik::Val<float> sum;
      for (const ik::Int k : ik::range(rows[i], rows[i + 1])) sum += x[columns[k]];
      y[i] = sum;
    });
  });
  const std::string source = ik::codegen::print_c(product, ik::cuda_hip::dialect);
  CHECK(test::has(source, "#pragma unroll 8"));
  CHECK(test::has(source, "__launch_bounds__(256, 2)"));
  CHECK_FALSE(test::has(source, "break"));
  CHECK_NOTHROW(compile(product, 90));
}

TEST_CASE("for an unknown GPU, triad is PTX with 16-byte accesses, no contraction and no flushing") {
  const ik::ir::Kernel triad = test::last_kernel(ik::cuda::target, [] {
    const auto a = ik::empty<float>(99);
    const auto b = ik::empty<float>(99);
    const auto c = ik::empty<float>(99);
    ik::launch(99, [&](const ik::Index& i) { a[i] = b[i] + 3.0F * c[i]; });
  });
  const std::string ptx = compile(triad, 91);
  INFO(ptx);
  CHECK(test::has(ptx, "ld.global.nc.v4."));
  CHECK(test::has(ptx, "st.global.v4."));
  CHECK(test::has(ptx, "mul.rn.f32"));
  CHECK_FALSE(test::has(ptx, "fma."));
  CHECK_FALSE(test::has(ptx, ".ftz"));
}

}  // namespace nvrtc_tests
