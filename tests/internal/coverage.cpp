// An operation cannot be added without a conformance case.
#include <set>

#include "backends/cpu/device.hpp"
#include "backends/cpu/generator.hpp"
#include "backends/cuda/api.hpp"
#include "conformance/probe.hpp"
#include "conformance/suite.hpp"
#include "core/runtime/capture/capture.hpp"
#include "tests/internal/mock_device.hpp"

namespace coverage_tests {

namespace {

using ik::ir::Op;
using ik::ir::Stage;
using ik::ir::Type;

struct Seen {
  void add(const ik::ir::Kernel& kernel) {
    for (const ik::ir::Instr& instr : kernel.code) {
      ops.insert(instr.op);
      typed.emplace(instr.op, ik::ir::info(instr.op).form == ik::ir::OperandForm::compare ? kernel[instr.args[0]].type
                                                                                          : instr.type);
      atomics.emplace(instr.atomic, instr.type);
    }
    if (ik::ir::declared_bytes(kernel, ik::ir::Space::shared) > 0) ops.insert(Op::shared);
  }

  std::set<Op> ops;
  std::set<std::pair<Op, Type>> typed;
  std::set<std::pair<ik::ir::Atomic, Type>> atomics;
};

/// The algorithms only take time. A CPU adds only its loops, its vectors, its halves and its non-temporal stores.
std::vector<ik::conformance::Case> cases_for(const ik::ir::Target& target) {
  const bool is_cpu = !target.has_shuffles;
  std::vector<ik::conformance::Case> cases = is_cpu ? ik::conformance::all_cases(true) : ik::conformance::small_cases();
  std::erase_if(cases, [&](const ik::conformance::Case& test) {
    const std::string& name = test.name;
    // The mock device runs nothing, so it has no size to give for a result whose size depends on the data.
    if (name.starts_with("selection/") || name.starts_with("sparse/")) return true;
    if (!is_cpu) return name.starts_with("arrays/") || name.starts_with("fft/") || test.needs.allocation_bytes > 0;
    return !name.starts_with("control/") && !name.starts_with("schedules/") && name != "large/streams" &&
           !(name.starts_with("conversions/") && test::has(name, "16"));
  });
  return cases;
}

/// What the cases record, and what reaches the code generators of a CPU and of a GPU.
const std::array<Seen, 2>& traced_and_lowered() {
  static const std::array<Seen, 2> all = [] {
    std::array<Seen, 2> seen;
    for (const ik::ir::Target& target : {ik::cpu::target, ik::cuda::target_for(90)}) {
      const test::ScopedDevice device(test::mock_device(target, [&](const ik::ir::Kernel& kernel) {
        seen[1].add(kernel);
        if (!target.has_shuffles) seen[1].add(ik::cpu::vectorize(kernel, {64, true, true, true}));
      }));
      const ik::detail::CaptureScope scope(ik::device().state(), [&](const ik::detail::PendingLaunch& launch) {
        seen[0].add(ik::detail::decode(launch.recording.nodes));
      });
      for (const ik::conformance::Case& test : cases_for(target)) {
        ik::conformance::Probe probe(test.specialize, {});
        test.body(probe);
      }
    }
    return seen;
  }();
  return all;
}

bool takes(const ik::ir::OpInfo& op, Type type) {
  if (op.form == ik::ir::OperandForm::compare) return type != Type::boolean && !ik::ir::is_complex(type);
  // A function of a 16-bit float only rounds that of a float, so a few stand for all.
  return op.admits(type) && !(op.category == ik::ir::Category::function && ik::ir::is_half(type));
}

}  // namespace

TEST_CASE("each operation that a user or a code generator can meet is in a conformance case") {
  const auto& [traced, lowered] = traced_and_lowered();
  for (const ik::ir::OpInfo& op : ik::ir::all_ops()) {
    INFO(op.name);
    // These come from the indices of a group, and from its products.
    const bool is_derived = op.op == Op::extent || op.op == Op::local_position || op.op == Op::unit_mma;
    if (op.first == Stage::traced && !is_derived) CHECK(traced.ops.contains(op.op));
    if (op.last >= Stage::lowered) CHECK(lowered.ops.contains(op.op));
  }
}

TEST_CASE("each arithmetic operation is in a case on every type that it takes") {
  const Seen& traced = traced_and_lowered()[0];
  for (const ik::ir::OpInfo& op : ik::ir::all_ops()) {
    if (op.category == ik::ir::Category::other || op.op == Op::cis) continue;
    for (const Type type : ik::ir::element_types) {
      INFO(op.name << " on " << ik::ir::name(type));
      if (takes(op, type) && op.op != Op::exponent) CHECK(traced.typed.contains({op.op, type}));
    }
  }
  for (const ik::ir::AtomicInfo& atomic : ik::ir::atomic_table) {
    const ik::ir::Atomic kind = atomic.kind;
    if (kind == ik::ir::Atomic::none) continue;
    INFO("atomic " << ik::ir::name(kind));
    for (const Type type : {Type::i32, Type::u32, Type::i64, Type::u64})
      CHECK(traced.atomics.contains({kind, kind == ik::ir::Atomic::add_digit ? Type::i64 : type}));
  }
}

}  // namespace coverage_tests
