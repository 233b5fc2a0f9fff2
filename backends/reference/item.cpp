#include "backends/reference/item.hpp"

#include <algorithm>
#include <utility>

#include "core/support/fail.hpp"

namespace isokern::reference {
namespace {

using ir::Op;
using ir::Value;
using Kind = Access::Kind;

/// The most reads out of range that one item may make before it fails. Poison fails only where it is used, but a loop
/// up to a wild bound could accumulate it for years before that.
constexpr int max_strays = 4096;

uint64_t coordinate(int64_t index, std::span<const int64_t> extents, uint64_t axis) {
  for (size_t d = extents.size() - 1; d > 0; --d) {
    const int64_t rest = index % extents[d];
    if (d == axis) return static_cast<uint64_t>(rest < 0 ? rest + extents[d] : rest);
    index = index / extents[d] - (rest < 0 ? 1 : 0);
  }
  return static_cast<uint64_t>(index);
}

}  // namespace

void Item::start(int64_t group, int64_t local_item) {
  group_ = group;
  local_item_ = local_item;
  number_ = group * std::max(kernel_.group_size, 1) + local_item;
  epoch_ = 0;
  strays_ = 0;
  next_ = 0;
  pending_.clear();
}

Value Item::advance() {
  const Value end = kernel_.size();
  for (Value at = next_; at < end;) {
    const Step& step = run_.steps[at];
    if (step.is_arithmetic) {
      const Register& a = registers_[step.operands[0]];
      const Register& b = registers_[step.operands[1]];
      const Register& c = registers_[step.operands[2]];
      registers_[at++] = {step.function(a.bits, b.bits, c.bits), std::max({a.poison, b.poison, c.poison})};
    } else if (const Value next = execute(at); ir::is_collective(kernel_[at].op) && next == at + 1) {
      next_ = next;
      return at;
    } else {
      at = next;
    }
  }
  return next_ = end;
}

Value Item::execute(Value at) {
  const ir::Instr& instr = kernel_[at];
  const auto operand = [&](size_t k) -> Register& { return registers_[instr.args[k]]; };
  const Shape& shape = run_.launch.shape;
  Register& result = registers_[at];
  switch (instr.op) {
    case Op::constant: result = {instr.imm}; break;
    case Op::scalar: result = {run_.launch.recording.scalars[instr.imm]}; break;
    case Op::item: result = {static_cast<uint64_t>(group_)}; break;
    case Op::extent: result = {static_cast<uint64_t>(shape[instr.imm])}; break;
    case Op::local_item: result = {static_cast<uint64_t>(local_item_)}; break;
    case Op::local_position: result = {coordinate(local_item_, kernel_.group, instr.imm)}; break;
    case Op::coordinate:
      result = {coordinate(integer(instr.args[0]), {shape.begin(), shape.end()}, instr.imm), operand(0).poison};
      break;
    case Op::select: result = select(at); break;
    case Op::variable:
    case Op::read: result = operand(0); break;
    case Op::write: operand(0) = operand(1); break;
    case Op::local: run_.memory.clear_local(instr.imm, slot_); break;
    case Op::load_linear:
    case Op::load_at: result = load(at); break;
    case Op::uniform:
      if (!has_clean_operands(instr, "is passed to uniform")) return kernel_.size();
      result = operand(0);
      break;
    case Op::barrier:
      if (ir::is_internal(instr)) break;
      for (const PendingRead& read : std::exchange(pending_, {})) note_read(read.at, read.element);
      ++epoch_;
      break;
    default: return ir::is_element_access(instr.op) ? modify(at) : follow_control(at);
  }
  return at + 1;
}

Value Item::follow_control(Value at) {
  const ir::Instr& instr = kernel_[at];
  const Value match = run_.steps[at].match;
  if (ir::is_rare(instr) && registers_[instr.args[0]].poison != 0) return match + 1;
  if (!has_clean_operands(instr, "decides a branch or a loop")) return kernel_.size();
  const auto holds = [&] { return registers_[instr.args[0]].bits != 0; };
  switch (instr.op) {
    case Op::if_: return (holds() ? at : match) + 1;
    case Op::else_: return match + 1;
    case Op::loop: return at + 1;
    case Op::range: return (start_iteration(at, integer(instr.args[0])) ? at : match) + 1;
    case Op::end: return (repeats(match) ? match : at) + 1;
    case Op::break_if: return (holds() ? match : at) + 1;
    case Op::continue_if: return holds() ? match : at + 1;
    case Op::return_if: return holds() ? kernel_.size() : at + 1;
    default: detail::bug("the interpreter does not know {}", ir::info(instr.op).name);
  }
}

bool Item::repeats(Value opener) {
  if (kernel_[opener].op != Op::range) return kernel_[opener].op == Op::loop;
  return start_iteration(opener, detail::Int128{integer(opener)} + integer(kernel_[opener].args[2]));
}

bool Item::start_iteration(Value range, detail::Int128 counter) {
  const int64_t stop = integer(kernel_[range].args[1]);
  const int64_t step = integer(kernel_[range].args[2]);
  registers_[range] = {static_cast<uint64_t>(counter)};
  return step > 0 ? counter < stop : step < 0 && counter > stop;
}

Item::Register Item::select(Value at) {
  const std::vector<Value>& operands = kernel_[at].args;
  const Register condition = registers_[operands[0]];
  const Use onward = run_.steps[at].use;
  for (size_t k = pending_.size(); k-- > 0;) {
    PendingRead& read = pending_[k];
    if (read.use.select != at) continue;
    const bool taken = (read.use.when == Use::When::if_true) == (condition.bits != 0);
    read.use = onward;
    if (taken && onward.when != Use::When::always) continue;
    if (taken) note_read(read.at, read.element);
    pending_.erase(pending_.begin() + static_cast<ptrdiff_t>(k));
  }
  return condition.poison != 0 ? condition : registers_[operands[condition.bits != 0 ? 1 : 2]];
}

char* Item::find(const ir::Instr& access) {
  subscripts_.clear();
  for (const Value index : ir::subscripts(access)) subscripts_.push_back(integer(index));
  return run_.memory.find(access, subscripts_, slot_);
}

void Item::note_read(Value at, const char* element) {
  run_.sanitizer.note({number_, epoch_, at}, run_.steps[at].is_guess ? Kind::atomic_read : Kind::read, element);
}

bool Item::is_unwritten(Value at, const char* element) {
  moved_flags_ = run_.memory.flags(kernel_[at], element);
  if (moved_flags_ == nullptr || run_.launch.recording.moves_bytes) return false;
  return std::memchr(moved_flags_, 0, static_cast<size_t>(ir::bytes(kernel_[at].type))) != nullptr;
}

Item::Register Item::load(Value at) {
  const ir::Instr& instr = kernel_[at];
  for (const Value index : instr.args) {
    if (registers_[index].poison == 0) continue;
    if (instr.in_range) has_clean_operands(instr, "is an index");
    return {0, registers_[index].poison};
  }
  const char* const element = find(instr);
  const Use use = run_.steps[at].use;
  if (element != nullptr && use.when == Use::When::always) {
    note_read(at, element);
  } else if (element != nullptr && use.when != Use::When::never) {
    std::erase_if(pending_, [&](const PendingRead& read) { return read.at == at; });
    pending_.push_back({at, element, use});
  }
  if (element != nullptr && !is_unwritten(at, element)) return {Memory::load(element, instr.type)};
  bad_reads_[at] = {at, subscripts_, element != nullptr};
  if (element == nullptr && (instr.in_range || (run_.steps[at].is_demanded && ++strays_ > max_strays)))
    run_.sanitizer.used(number_, bad_reads_[at], "is read with no guard");
  return {0, at + 1};
}

Value Item::modify(Value at) {
  const ir::Instr& instr = kernel_[at];
  const ir::ArrayInfo& array = kernel_.arrays[instr.imm];
  if (!has_clean_operands(instr, array.internal ? "reaches a collective or a message" : "reaches a store"))
    return kernel_.size();
  char* const element = find(instr);
  if (element == nullptr) run_.sanitizer.wrote_out_of_range(number_, at, subscripts_);

  const auto size = static_cast<size_t>(ir::bytes(array.type));
  const uint64_t old = Memory::load(element, array.type);
  uint64_t bits = instr.atomic == ir::Atomic::load ? old : registers_[instr.args.back()].bits;
  const Kind kind = !ir::is_atomic(instr.op)           ? Kind::write
                    : instr.atomic == ir::Atomic::load ? Kind::atomic_read
                                                       : Kind::atomic_write;
  run_.sanitizer.note({number_, epoch_, at}, kind, element, bits != old);

  if (ir::is_atomic(instr.op)) {
    const bool unwritten = is_unwritten(at, element);
    registers_[at] = {old, unwritten ? at + 1 : 0};
    if (unwritten) bad_reads_[at] = {at, subscripts_, true};
    if (unwritten && instr.atomic != ir::Atomic::exchange) {
      run_.sanitizer.used(number_, bad_reads_[at], "enters an atomic operation");
      return kernel_.size();
    }
    if (const Function combine = run_.steps[at].function) bits = combine(old, bits, old);
    if (instr.atomic == ir::Atomic::cas && registers_[instr.args[instr.args.size() - 2]].bits != old) bits = old;
    if (instr.atomic == ir::Atomic::add_digit) bits = add_digit(at, old, static_cast<int64_t>(bits));
  }
  Memory::store(element, array.type, bits);
  if (uint8_t* const flags = run_.memory.flags(instr, element))
    mark_written(flags, run_.launch.recording.moves_bytes ? moved_flags_ : nullptr, size);
  return at + 1;
}

uint64_t Item::add_digit(Value at, uint64_t old, int64_t digit) {
  int64_t sum = 0;
  if (__builtin_add_overflow(static_cast<int64_t>(old), digit, &sum)) {
    subscripts_[0] += ir::digit_stride;
    char* const next = run_.memory.find(kernel_[at], subscripts_, slot_);
    if (next == nullptr) run_.sanitizer.wrote_out_of_range(number_, at, subscripts_);
    const int64_t carry = (digit < 0 ? -1 : 1) * (int64_t{1} << (64 - ir::digit_bits));
    Memory::store(next, ir::Type::i64, add_digit(at, Memory::load(next, ir::Type::i64), carry));
  }
  return static_cast<uint64_t>(sum);
}

bool Item::has_clean_operands(const ir::Instr& instr, const char* use) {
  const auto poisoned = std::ranges::find_if(instr.args, [&](Value arg) { return registers_[arg].poison != 0; });
  if (poisoned != instr.args.end()) run_.sanitizer.used(number_, bad_reads_.at(registers_[*poisoned].poison - 1), use);
  return poisoned == instr.args.end();
}

}  // namespace isokern::reference
