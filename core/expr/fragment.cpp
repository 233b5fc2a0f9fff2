#include "core/expr/fragment.hpp"

#include <algorithm>
#include <isokern/integer.hpp>

#include "core/expr/formula.hpp"
#include "core/runtime/launcher.hpp"
#include "core/support/process.hpp"
#include "core/trace/splice.hpp"

namespace isokern::detail {

std::vector<bool> Fragment::used_index_operands() const {
  std::vector<bool> used(1 + static_cast<size_t>(shape.rank()));
  used[0] = std::ranges::any_of(results, [&](ir::Value result) { return body[result].op == Op::item; });
  for (const ir::Instr& instr : body.code) {
    if (ir::is_own_coordinate(body, instr)) {
      used[1 + instr.imm] = true;
    } else if (std::ranges::any_of(instr.args, [&](ir::Value arg) { return body[arg].op == Op::item; })) {
      used[0] = true;
    }
  }
  return used;
}

bool Fragment::uses_operand(size_t k) const {
  const auto is_operand = [&](ir::Value value) { return body[value].op == Op::parameter && body[value].imm == k; };
  const auto reads_operand = [&](const ir::Instr& instr) { return std::ranges::any_of(instr.args, is_operand); };
  return std::ranges::any_of(results, is_operand) || std::ranges::any_of(body.code, reads_operand);
}

Handle Fragment::splice(Tape& tape, std::span<const Handle> operands, std::vector<Handle>* members) const {
  // However often a fragment is spliced, its host numbers are passed once.
  std::vector<uint64_t>& scalars = tape.recording.scalars;
  const auto [entry, is_new] = tape.spliced.try_emplace(this, scalars.size());
  if (is_new) scalars.insert(scalars.end(), recording.scalars.begin(), recording.scalars.end());

  const auto substitute = [&](const ir::Instr& instr, std::span<const Handle> x) -> std::optional<Handle> {
    if (instr.op == Op::item || instr.op == Op::parameter) return operands[instr.imm];
    if (instr.op != Op::coordinate) return std::nullopt;
    return ir::is_own_coordinate(body, instr) ? operands[1 + instr.imm]
                                              : coordinate_in(shape, x[0], static_cast<int>(instr.imm));
  };
  std::optional<Recording> from_snapshots;
  for (size_t k = 0; k < watches.size(); ++k) {
    const ViewPtr source = watches[k].source(recording.arrays[k].view);
    if (source == recording.arrays[k].view) continue;
    if (!from_snapshots) from_snapshots = recording;
    from_snapshots->arrays[k].view = source;
  }
  const std::vector<Handle> values =
      detail::splice(tape, {body, from_snapshots ? *from_snapshots : recording, bindings, entry->second}, substitute);
  if (members == nullptr) return copy(values[results[0]]);
  for (const ir::Value result : results) members->push_back(copy(values[result]));
  return members->end()[-std::ssize(results)];
}

void prove_function(const Formula& formula, const LaunchOptions& options) {
  const Fragment& fragment = *formula.fragment;
  if (std::ranges::none_of(fragment.recording.arrays, &ArrayUse::written) || fragment.shape.size() == 0 ||
      !is_checked(options, formula.where))
    return;
  // Several provers are cached, because a solver's loop alternates between a few such functions.
  constexpr size_t max_known = 16;
  struct Known {
    ir::Kernel body;
    std::vector<ir::Value> results;
    std::unique_ptr<proof::Prover> prover;
  };
  auto& known = per_thread<std::deque<Known>>();
  const auto is_same = [&](const Known& other) {
    return other.results == fragment.results && other.body.code == fragment.body.code &&
           other.body.arrays == fragment.body.arrays && other.body.rank == fragment.body.rank;
  };
  auto found = std::ranges::find_if(known, is_same);
  if (found == known.end()) {
    ir::Kernel kernel = fragment.body;
    for (const ir::Value result : fragment.results) kernel.code.push_back({Op::yield, Type::none, 0, {result}});
    if (known.size() == max_known) known.pop_back();
    known.push_front({fragment.body, fragment.results, std::make_unique<proof::Prover>(std::move(kernel))});
    found = known.begin();
  }
  found->prover->prove(fragment.shape, fragment.recording);
}

Handle index_constant(int64_t value) { return handle_as<int64_t>(constant(value)); }
Handle index_number(int64_t value) { return handle_as<int64_t>(value); }

Handle coordinate_in(const Shape& shape, const Handle& index, int axis) {
  int64_t block = 1;
  for (int d = axis + 1; d < shape.rank(); ++d) block *= shape[d];
  Int blocks(copy(index));
  if (axis + 1 < shape.rank()) blocks = floor_div(blocks, block);
  return axis == 0 ? blocks.handle() : mod(blocks, shape[axis]).handle();
}

}  // namespace isokern::detail
