#include "core/runtime/variants/matrix_units.hpp"

#include <future>
#include <isokern/atomic.hpp>
#include <isokern/makers.hpp>

#include "core/math/matrix_fragments.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {
namespace {

/// Set in the thread that runs a probe, whose kernel must use the unit.
thread_local bool is_probing = false;

/// A pseudo-random operand. By their number, floats have a narrow range of exponents, so that sums cancel; a wide one;
/// one whose products are subnormal; or they are often 0, -0 or infinite.
Term probe_operand(Type type, const Int& group, const Int& line, const Int& k) {
  Val<uint64_t> noise = cast<uint64_t>((group * constant(64) + line) * constant(64) + k + constant(1));
  for (int round = 0; round < 3; ++round) {
    noise *= constant(uint64_t{0x9e3779b97f4a7c15});
    noise ^= noise >> constant(29);
  }
  if (!ir::is_float(type)) return Term(noise).as(type);
  const int fraction = type == Type::f64 ? 52 : 23;
  const int bias = type == Type::f64 ? 1023 : 127;
  const Int kind = group % constant(4);
  const Int draw = cast<int64_t>(noise >> constant(56));
  const Int exponent = select(kind == constant(1), constant(bias - 32) + draw % constant(64),
                              select(kind == constant(2), constant(bias / 2 - 4), constant(bias)) + draw % constant(2));
  const Val<uint64_t> number =
      cast<uint64_t>(exponent) << constant(fraction) | (noise & constant((uint64_t{1} << fraction) - 1));
  const Val<uint64_t> special = cast<uint64_t>(draw < constant(2)) * constant(uint64_t(2 * bias + 1) << fraction);
  const Val<uint64_t> bits = select((kind == constant(3)) & (draw < constant(192)), special, number) |
                             (noise >> constant(55) & constant(1)) << constant(ir::bits(type) - 1);
  return Term(apply(Op::bit_cast, type, Term(bits).as(ir::unsigned_of(type)).handle()));
}

/// Records a product on the unit, and returns whether one of the item's sums is not that of the chain.
Val<bool> probe_item(const Group& g, Type type) {
  const Type sum = ir::sum_type(type);
  const ir::MatrixLayout layout{uint8_t(g.size()), 2, 1, uint8_t(4 * ir::per_word(type))};
  const FragmentItem item(g.local(), layout);
  const std::vector<Int> rows = item.outer(layout.rows, 1);
  const auto left = [&](const Int& row, const Int& k) { return probe_operand(type, g.index(), row, k); };
  const auto right = [&](const Int& column, const Int& k) { return left(column + constant(32), k); };
  std::array<std::vector<Handle>, 3> own;
  for (const Int& row : rows) {
    for (const Int& k : item.inner(type)) own[0].push_back(left(row, k).handle());
  }
  for (const Int& k : item.inner(type)) own[1].push_back(right(item.outer(1, 1)[0], k).handle());
  while (std::ssize(own[2]) < layout.sums()) own[2].push_back(Term::of(sum, 0).handle());
  item.multiply_add(own[2], own[0], own[1], Location::here());

  Val<bool> differs;
  auto result = own[2].begin();
  for (const Int& row : rows) {
    for (const Int& column : item.sum_columns(sum, 1)) {
      const Term chain = Term::of(sum, 0);
      for (const Int k : range(param(layout.depth * ir::quarters))) {
        const Term x = left(row, k).as(sum);
        const Term y = right(column, k).as(sum);
        chain.write(ir::is_float(sum) ? call(Op::fma, x, y, chain) : x * y + chain);
      }
      const Term got(*result++);
      const auto bits = [&](const Term& x) { return Term(apply(Op::bit_cast, ir::unsigned_of(sum), x.handle())); };
      const auto is_number = [](const Term& x) { return x == Term(x); };
      differs |= holds((bits(got) != bits(chain)) & (is_number(got) | is_number(chain)));
    }
  }
  return differs;
}

/// The probe has a thread of its own, since the caller may be in the middle of a launch, a call or a recording.
bool passes_probe(DeviceState& device, Type type) {
  const auto probe = [&] {
    is_probing = true;
    const Array<int32_t> differences = array(std::vector<int32_t>(1), Device(device));
    const auto body = [&](const Group& g) {
      if_(probe_item(g, type), [&] { atomic_add(differences[constant(0)], constant(1)); });
    };
    launch_groups(1024, device.target().matrix_units.width, body, {.name = "probe_matrix_unit"});
    return differences.to_vector()[0] == 0;
  };
  try {
    return std::async(std::launch::async, probe).get();
  } catch (const DeviceError&) {
    return false;  // as where there is no compiler; the chain gives the same bits
  }
}

}  // namespace

bool has_matrix_unit(DeviceState& device, Type operand, Math math) {
  const ir::MatrixUnits& units = device.target().matrix_units;
  const ir::MatrixUnits::Types bit = ir::MatrixUnits::bit(operand);
  if ((units.exact & bit) == 0) return math == Math::fast && (units.approximate & bit) != 0;
  // A bundle is lowered for a device that is not there, and holds the probe too.
  if (is_probing || !device.can_open()) return true;
  DeviceState::ProbedUnits& probed = device.probed_units();
  const std::scoped_lock lock(probed.mutex);
  if ((probed.tried & bit) == 0 && passes_probe(device, operand)) probed.passed |= bit;
  probed.tried |= bit;
  return (probed.passed & bit) != 0;
}

ir::MatrixUnits::Types units_for(DeviceState& device, const ir::Kernel& kernel, Math math) {
  ir::MatrixUnits::Types types = 0;
  for (const ir::Instr& instr : kernel.code) {
    if (instr.op != Op::mma) continue;
    const Type operand = kernel[ir::members_of_pack(kernel, instr.args[0]).back()].type;
    if (has_matrix_unit(device, operand, math)) types |= ir::MatrixUnits::bit(operand);
  }
  // The proxy device has its target's units, but runs on the CPU.
  return device.target().model == ir::Target::Model::threads ? types : 0;
}

}  // namespace isokern::detail
