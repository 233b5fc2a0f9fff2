#include "core/expr/fragment.hpp"

#include <algorithm>
#include <isokern/integer.hpp>

#include "core/expr/formula.hpp"
#include "core/runtime/launcher.hpp"
#include "core/trace/splice.hpp"

namespace isokern::detail {

std::vector<bool> Fragment::used_index_operands() const {
  const ir::Kernel& body = function->body;
  std::vector<bool> used(1 + static_cast<size_t>(shape.rank()));
  used[0] = std::ranges::any_of(function->results, [&](ir::Value result) { return body[result].op == Op::item; });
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
  const ir::Kernel& body = function->body;
  const auto is_operand = [&](ir::Value value) { return body[value].op == Op::parameter && body[value].imm == k; };
  const auto reads_operand = [&](const ir::Instr& instr) { return std::ranges::any_of(instr.args, is_operand); };
  return std::ranges::any_of(function->results, is_operand) || std::ranges::any_of(body.code, reads_operand);
}

Handle Fragment::splice(Tape& tape, std::span<const Handle> operands, std::vector<Handle>* members) const {
  // However often a fragment is spliced, its host numbers are passed once.
  std::vector<uint64_t>& scalars = tape.recording.scalars;
  std::vector<Recording::Source>& sources = tape.recording.sources;
  const auto known = std::ranges::find(sources, number, &Recording::Source::number);
  const size_t first_scalar = known != sources.end() ? known->first : scalars.size();
  if (known == sources.end() && !recording.scalars.empty()) {
    sources.push_back({number, first_scalar});
    scalars.insert(scalars.end(), recording.scalars.begin(), recording.scalars.end());
  }
  const ir::Kernel& body = function->body;
  const std::vector<ir::Value>& results = function->results;

  const auto substitute = [&](const ir::Instr& instr, std::span<const Handle> x) -> std::optional<Handle> {
    if (instr.op == Op::item || instr.op == Op::parameter) return operands[instr.imm];
    if (instr.op != Op::coordinate) return std::nullopt;
    return ir::is_own_coordinate(body, instr) ? operands[1 + instr.imm]
                                              : coordinate_in(shape, x[0], static_cast<int>(instr.imm));
  };
  std::optional<Recording> from_snapshots;
  auto watch = watches.begin();
  for (size_t k = 0; k < watches.size(); ++k) {
    const ViewPtr source = watch++->source(recording.arrays[k].view);
    if (source == recording.arrays[k].view) continue;
    if (!from_snapshots) from_snapshots = recording;
    from_snapshots->arrays[k].view = source;
  }
  const std::vector<Handle> values = detail::splice(
      tape, {body, from_snapshots ? *from_snapshots : recording, function->bindings, first_scalar}, substitute);
  if (members == nullptr) return copy(values[results[0]]);
  for (const ir::Value result : results) members->push_back(copy(values[result]));
  return members->end()[-std::ssize(results)];
}

void prove_function(const Formula& formula, const LaunchOptions& options) {
  const Fragment& fragment = *formula.fragment;
  if (fragment.function->writes_arrays && fragment.shape.size() > 0 && is_checked(options, formula.where))
    fragment.function->prover->prove(fragment.shape, fragment.recording);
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
