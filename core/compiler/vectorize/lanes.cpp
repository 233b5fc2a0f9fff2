#include "core/compiler/vectorize/lanes.hpp"

#include "core/compiler/emit/shuffles.hpp"

namespace isokern::ir {

Value Lanes::step(Value old) {
  const std::optional<int64_t> known = shapes_[old].step;
  return known ? b_.integer(source_[old].type, *known) : steps_.at(old);
}

Value Lanes::all(Value old) {
  if (!shapes_[old].is_linear()) return values_[old];
  return b_.op(Op::add, b_.op(Op::mul, index(source_[old].type), step(old)), values_[old]);
}

Value Lanes::one(Value old, Value lane) {
  if (!shapes_[old].is_linear()) return b_.op(Op::extract, values_[old], lane);
  return b_.op(Op::add, values_[old], b_.op(Op::mul, b_.cast(source_[old].type, lane), step(old)));
}

void Lanes::compute(Value old) {
  Instr instr = source_[old];
  const LaneShape shape = shapes_[old];
  if (shape.is_linear() && !shape.step) {
    // The operation applies to the steps too, but for the factor of a product or a shift.
    Instr of_steps = instr;
    for (Value& arg : of_steps.args) {
      const bool is_factor = (instr.op == Op::mul || instr.op == Op::shl) && shapes_[arg].is_uniform();
      arg = is_factor ? values_[arg] : step(arg);
    }
    steps_[old] = b_.emit(std::move(of_steps));
  }
  for (Value& arg : instr.args) arg = shape.kind == LaneShape::Kind::varying ? all(arg) : values_[arg];
  instr.in_range = false;
  values_[old] = b_.emit(std::move(instr));
}

Value Lanes::private_offset(Value offset, Value lane) {
  return b_.op(Op::add, b_.op(Op::mul, offset, b_.like(offset, width_)), b_.cast(b_.type(offset), lane));
}

/// Computes the low 32 bits of an offset with 32 bits, which takes half the registers.
Value Lanes::low_word(Value offset, int& budget) {
  Instr instr = b_[offset];
  if (instr.op == Op::lane_index) return index(Type::i32);
  const bool keeps_low_bits =
      instr.op == Op::add || instr.op == Op::sub || instr.op == Op::mul || instr.op == Op::select;
  if (instr.lanes == 1 || bytes(instr.type) < 8 || !keeps_low_bits || --budget < 0) return b_.cast(Type::i32, offset);
  for (Value& arg : std::span(instr.args).last(2)) arg = low_word(arg, budget);
  return b_.emit({instr.op, Type::i32, 0, instr.args});
}

Value Lanes::emit_access(const Instr& access, Op load, Op store, std::vector<Value> operands) {
  if (!is_load(access)) operands.push_back(all(access.args[1]));
  return b_.emit({.op = is_load(access) ? load : store,
                  .type = access.type,
                  .imm = access.imm,
                  .args = std::move(operands),
                  .line = access.line,
                  .lanes = width_});
}

Value Lanes::by_offsets(const Instr& access, Value mask) {
  Value offsets = all(access.args[0]);
  if (shapes_.is_private(access.imm)) offsets = private_offset(offsets, index(b_.type(offsets)));
  // An offset that is used is in range, so its low bits are all of it.
  int budget = 32;
  if (source_.narrow || source_.arrays[access.imm].space != Space::device) offsets = low_word(offsets, budget);
  const auto scattered = [&] { return emit_access(access, Op::gather, Op::scatter, {offsets, mask}); };
  if (!shapes_[access.args[0]].may_be_consecutive || shapes_.is_private(access.imm)) return scattered();

  const bool loads = is_load(access);
  const Value result = loads ? variable(b_.bits(access.type, 0)) : 0;
  const auto keep = [&](Value value) {
    if (loads) b_.write(result, value);
  };
  // The first lane's offset and the mask of the lanes that are in line with it, from any lane.
  const auto run_through = [&](int lane) {
    const Value own = b_.op(Op::extract, offsets, b_.integer(Type::i32, lane));
    const Value first = b_.op(Op::sub, own, b_.like(own, lane));
    return std::pair(first, b_.op(Op::eq, offsets, b_.op(Op::add, index(b_.type(first)), first)));
  };
  const auto consecutive = [&](Value first, Value lanes) {
    return emit_access(access, Op::load_lanes, Op::store_lanes,
                       {b_.cast(Type::i64, first), lanes, b_.integer(Type::i64, 1)});
  };
  const auto [first, in_first] = run_through(0);
  const Value others = b_.op(Op::bit_and, mask, b_.op(Op::bit_not, in_first));
  b_.control(Op::if_, {any(others)});
  // Narrow elements have no gather, so a vector in which a periodic index wraps is worth two masked loads.
  const bool tries_two = loads && bytes(access.type) < 4 && unit_.has_mask_registers;
  if (tries_two) {
    const auto [second, in_second] = run_through(width_ - 1);
    b_.control(Op::if_, {b_.op(Op::bit_not, any(b_.op(Op::bit_and, others, b_.op(Op::bit_not, in_second))))});
    const Value head = consecutive(first, b_.op(Op::bit_and, mask, in_first));
    keep(b_.select(others, consecutive(second, others), head));
    b_.control(Op::else_);
  }
  const Value fallback = scattered();
  // It is seldom made, so no report blames its line.
  if (fallback + 1 == b_.kernel().size()) b_.kernel().code.back().may_stray = true;
  keep(fallback);
  if (tries_two) b_.control(Op::end);
  b_.control(Op::else_);
  keep(consecutive(first, mask));
  b_.control(Op::end);
  return loads ? b_.read(result) : 0;
}

void Lanes::access(Value old, Value mask) {
  const Instr& instr = source_[old];
  const Value offset = instr.args[0];
  const LaneShape shape = shapes_[offset];
  const int64_t max_step = is_load(instr) ? max_masked_step : 1;  // of a masked access that moves whole vectors
  const bool is_strided = shape.is_linear() && (!shape.step || shape.step < -1 || shape.step > max_step);
  const Value every = b_.bits(Type::boolean, 1);
  const Value unit = b_.integer(Type::i64, 1);
  if (shapes_[old].is_uniform()) {
    values_[old] = b_.emit(with_operands(instr, values_));
    return;
  }
  if (instr.op == Op::load_if) mask = b_.op(Op::bit_and, mask, values_[instr.args[1]]);

  if (shapes_.is_private(instr.imm) && shape.is_uniform() && instr.op != Op::load_if) {
    // The element exists for all lanes, and no other thread sees it. So it needs no masked access.
    const Value first = private_offset(b_.cast(Type::i64, values_[offset]), b_.like(unit, 0));
    const Type type = source_.arrays[instr.imm].type;
    values_[old] =
        b_.emit({.op = Op::load_lanes, .type = type, .imm = instr.imm, .args = {first, every, unit}, .lanes = width_});
    if (is_load(instr)) return;
    const Value merged = b_.select(mask, all(instr.args[1]), values_[old]);
    b_.append({.op = Op::store_lanes, .imm = instr.imm, .args = {first, every, unit, merged}, .lanes = width_});
  } else if (shapes_.is_private(instr.imm) || shape.kind == LaneShape::Kind::varying || (is_strided && mask != every)) {
    values_[old] = by_offsets(instr, mask);
  } else if (shape.is_uniform() && is_load(instr)) {
    const Value element = b_.emit({Op::load_if, instr.type, instr.imm, {values_[offset], any(mask)}});
    values_[old] = b_.select(values_[instr.args[1]], element, b_.bits(instr.type, 0));
  } else if (instr.op == Op::store_nontemporal && shape.step == 1 && mask == every) {
    emit_access(instr, instr.op, instr.op, {values_[offset]});
  } else {
    values_[old] = emit_access(instr, Op::load_lanes, Op::store_lanes,
                               {b_.cast(Type::i64, values_[offset]), mask, b_.cast(Type::i64, step(offset))});
  }
}

}  // namespace isokern::ir
