// The machine code that AMD's compiler makes of isokern's kernels, beside that of the same kernels in plain HIP.
#include <nlohmann/json.hpp>
#include <regex>
#include <set>

#include "bench/workloads.hpp"
#include "tests/internal/amd.hpp"

namespace amd_code_tests {

namespace {

using namespace test::amd;
namespace bench = ik::bench;

struct Facts {
  explicit Facts(const std::string& code) : text(disassemble(code)) {
    const std::string note = section(code, ".note");
    constexpr size_t name_bytes = 8;  // "AMDGPU", padded
    const std::string packed = note.substr(sizeof(Elf64_Nhdr) + name_bytes, read_at<Elf64_Nhdr>(note, 0).n_descsz);
    const nlohmann::json kernel = nlohmann::json::from_msgpack(packed).at("amdhsa.kernels").at(0);
    registers = kernel.at(".vgpr_count");
    scratch_bytes = kernel.at(".private_segment_fixed_size");
  }

  [[nodiscard]] bool has_wide(const std::string& access) const {
    return test::has(text, "global_" + access + "_dwordx4") || test::has(text, "global_" + access + "_b128");
  }

  /// Whether there are wide loads of what a whole wave shares, besides those of the kernel's arguments.
  [[nodiscard]] bool has_wide_scalar_loads() const {
    const std::regex load(R"(s_load_(?:dwordx(?:4|8|16)|b128|b256|b512) \S+ (\S+))");
    const std::set<std::string> bases(std::sregex_token_iterator(text.begin(), text.end(), load, 1), {});
    return bases.size() > 1;
  }

  std::string text;
  int registers = 0;
  int scratch_bytes = 0;
};

/// The waves that a SIMD holds at once, which is all that a kernel's count of registers decides.
int occupancy(int registers, const std::string& architecture) {
  const bool is_cdna = architecture.starts_with("gfx9");
  const int granule = is_cdna ? 8 : 24;
  return std::min(is_cdna ? 8 : 16, (is_cdna ? 512 : 1536) / ((registers + granule - 1) / granule * granule));
}

/// The scratch memory that the kernel's local arrays take, with the padding in front of them.
int64_t local_bytes(const ik::ir::Kernel& kernel) {
  int64_t bytes = 0;
  for (const ik::ir::ArrayInfo& array : kernel.arrays)
    bytes += array.space == ik::ir::Space::local ? array.local_bytes() : 0;
  return bytes > 0 ? bytes + 16 : 0;
}

/// Whether the kernel has an access of this kind to 16 bytes of device memory.
bool asks_for_wide(const ik::ir::Kernel& kernel, ik::ir::Op access) {
  return std::ranges::any_of(kernel.code, [&](const ik::ir::Instr& instr) {
    return instr.op == access && kernel.arrays[instr.imm].space == ik::ir::Space::device &&
           kernel.width(instr.imm) * ik::ir::bytes(kernel.arrays[instr.imm].type) == ik::ir::wide_bytes;
  });
}

/// Keeps the source of each native kernel that a workload asks for.
class SourceCollector final : public bench::Baseline {
 public:
  [[nodiscard]] const char* name() const override { return "HIP"; }

  std::vector<bench::Submit> tunings(const bench::Native& kernel, const bench::Operands& /*operands*/) override {
    sources.push_back(cuda_hip_source(kernel));
    return {};
  }

  bench::Submit grouped(const bench::NativeGroups& kernel, const bench::Operands& /*operands*/) override {
    sources.push_back(cuda_hip_source(kernel));
    return {};
  }

  std::vector<std::string> sources;
};

ik::detail::DeviceDescription mock_gpu(const std::string& architecture, const test::Inspector& inspect) {
  ik::detail::DeviceDescription gpu = test::mock_device(ik::hip::target_for(architecture), inspect);
  gpu.info.backend = "hip";
  gpu.info.kind = ik::DeviceKind::gpu;
  gpu.info.compute_units = 304;
  gpu.info.max_shared_bytes = 48 << 10;
  return gpu;
}

}  // namespace

TEST_CASE("the benchmark's kernels are no worse than those in plain HIP", "[.amd-code]") {
  const std::string architecture = GENERATE(from_range(architectures()));
  std::set<std::string> seen;
  for (const bench::Workload& workload : bench::all_workloads()) {
    // These read results on the host and act on them, but the mock computes none.
    if (std::regex_search(workload.name, std::regex("^(apps|selection|sparse)/"))) continue;
    std::vector<ik::ir::Kernel> kernels;
    SourceCollector baseline;
    const test::ScopedDevice device(
        mock_gpu(architecture, [&](const ik::ir::Kernel& kernel) { kernels.push_back(kernel); }));
    const bench::Match match = workload.prepare(ik::device(), baseline, true);
    kernels.clear();
    match.ours.submit(1);
    // Arithmetic is the limit in these, so a thread takes one item.
    const bool streams = !workload.name.starts_with("compute/") && !workload.name.starts_with("groups/nbody");

    for (const ik::ir::Kernel& kernel : kernels) {
      if (!seen.insert(ik::codegen::print_c(kernel, ik::cuda_hip::dialect)).second) continue;
      INFO(workload.name << ": " << kernel.name << " for " << architecture);
      const Facts ours(compile(kernel, architecture));
      CHECK(ours.scratch_bytes <= local_bytes(kernel));
      CHECK_FALSE(test::has(ours.text, "flat_"));
      if (asks_for_wide(kernel, ik::ir::Op::load_wide)) CHECK((ours.has_wide("load") || ours.has_wide_scalar_loads()));
      if (asks_for_wide(kernel, ik::ir::Op::store_wide)) CHECK(ours.has_wide("store"));
      for (const std::string& source : baseline.sources) {
        const Facts native(ik::hip::compile(source, ik::cuda_hip::Arithmetic::vendor_default, architecture));
        CHECK(occupancy(ours.registers, architecture) >= occupancy(native.registers, architecture));
        for (const char* access : {"load", "store"})
          CHECK(ours.has_wide(access) >= (streams && native.has_wide(access)));
      }
    }
  }
  CHECK(seen.size() > 50);
}

TEST_CASE("integer atomics are single instructions, and a fast division takes a reciprocal", "[.amd]") {
  const auto kernel_of = [](const auto& body) { return test::last_kernel(ik::hip::target_for("gfx942"), body); };
  const auto all_atomics = [&]<class T>(T) {
    return kernel_of([] {
      const auto a = ik::empty<T>(99);
      ik::launch_groups(1, 64, [&](const ik::Group& g) {
        const auto shared = g.shared<T>(64);
        const ik::Val<T> x = ik::atomic_load(shared[g.local()]) + ik::atomic_max(shared[63 - g.local()], T{3});
        ik::atomic_min(a[g.local()], ik::atomic_max(a[g.local() + 1], x));
        ik::atomic_or(a[g.local() + 2], ik::atomic_add(a[g.local() + 3], x));
      });
    });
  };
  const ik::ir::Kernel division = kernel_of([] {
    const auto a = ik::empty<float>(99);
    ik::launch(99, [&](const ik::Index& i) { a[i] = 3 / a[i]; }, {.math = ik::Math::fast});
  });
  for (const std::string& architecture : architectures()) {
    for (const ik::ir::Kernel& kernel : {all_atomics(int32_t{}), all_atomics(int64_t{}), all_atomics(uint64_t{})}) {
      const std::string text = disassemble(compile(kernel, architecture));
      INFO(architecture << '\n' << text);
      CHECK(test::has(text, "global_atomic"));
      CHECK_FALSE(std::regex_search(text, std::regex("cmpswap|cmpst|flat_")));
    }
    CHECK_FALSE(test::has(disassemble(compile(division, architecture)), "v_div_"));
  }
}

TEST_CASE("the baselines from rocPRIM compile", "[.hipcc]") {
  for (const std::string& architecture : architectures())
    CHECK(test::has(bench::compile_rocprim_baselines(architecture), "baseline_sort"));
}

}  // namespace amd_code_tests
