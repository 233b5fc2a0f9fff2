// Every i64 value gets a twin: its low 32 bits, computed with 32 bits wherever that is possible. Users then take the
// twin if they need only the low bits, or if the interval shows that there are no others. What nobody takes is dead.
#include <algorithm>

#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/emit/division.hpp"
#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

class Narrower {
 public:
  Narrower(const Kernel& source, const LayoutKey& layout, const Target& target)
      : source_(source),
        intervals_(find_intervals(source, (layout.narrow ? narrow_limit : INT64_MAX) / std::max(source.group_size, 1))),
        // A CPU addresses with 64 bits at no cost, and its compiler vectorises only offsets that it can see never wrap.
        narrow_counters_(target.model == Target::Model::threads),
        narrow_offsets_(narrow_counters_ && layout.narrow),
        twins_(source.size()),
        b_(source, Stage::addressed) {}

  Kernel run() {
    rewrite(source_, [&](const Instr& instr, Value old) {
      const Value value = narrowed(instr, old);
      if (instr.type == Type::i64 && instr.op != Op::variable) twins_[old] = twin(instr, old, value);
      return value;
    });
    return b_.finish();
  }

 private:
  [[nodiscard]] bool fits(Value old) const {
    return source_[old].type == Type::i64 && intervals_[old].within(Interval::of(Type::i32));
  }
  [[nodiscard]] bool operands_fit(Value old) const {
    return std::ranges::all_of(source_[old].args, [&](Value arg) { return fits(arg); });
  }
  [[nodiscard]] bool short_shift(Value old) const { return intervals_[source_[old].args[1]].within({0, 31}); }

  /// Emits `instr`, which is `old` rewritten, with each i64 operand replaced by its 32-bit twin.
  Value on_twins(Instr instr, Value old) {
    for (size_t k = 0; k < instr.args.size(); ++k) {
      const Value arg = source_[old].args[k];
      if (source_[arg].type == Type::i64) instr.args[k] = twins_[arg];
    }
    if (instr.type == Type::i64 && instr.op != Op::cast) instr.type = Type::i32;
    return b_.emit(std::move(instr));
  }

  Value narrowed(Instr instr, Value old) {
    const std::vector<Value>& operands = source_[old].args;
    switch (instr.op) {
      case Op::lt:
      case Op::le:
        if (intervals_[old].low == intervals_[old].high)
          return b_.bits(Type::boolean, intervals_[old].low != 0 ? 1 : 0);
        [[fallthrough]];
      case Op::eq:
      case Op::ne:
        if (operands_fit(old)) return on_twins(instr, old);
        break;
      case Op::div:
      case Op::rem:
        if (!is_float(instr.type)) return division(instr, old);
        break;
      case Op::abs:
      case Op::min:
      case Op::max:
        if (operands_fit(old) && fits(old)) return b_.cast(Type::i64, on_twins(instr, old));
        break;
      case Op::shr:
        if (fits(operands[0]) && short_shift(old)) return b_.cast(Type::i64, on_twins(instr, old));
        break;
      case Op::range:
        if (narrow_counters_ && operands_fit(old)) return b_.cast(Type::i64, on_twins(instr, old));
        break;
      case Op::cast:
        if (is_integer(instr.type) ? bytes(instr.type) <= 4 : fits(operands[0])) return on_twins(instr, old);
        break;
      case Op::load:
      case Op::load_if:
      case Op::store:
      case Op::atomic:
        // An offset that is used is in range, so its low bits are all of it, whatever wrapped on the way.
        if (narrow_offsets_) instr.args[0] = twins_[operands[0]];
        break;
      default: break;
    }
    return b_.emit(std::move(instr));
  }

  Value twin(const Instr& instr, Value old, Value wide) {
    if (instr.op == Op::argument) return b_.argument(retyped(source_.arguments[instr.imm], Type::i32));
    if (keeps_low_bits(old)) return on_twins(instr, old);
    return b_.cast(Type::i32, wide);
  }

  /// Whether the low 32 bits of the result depend only on the low 32 bits of the operands.
  [[nodiscard]] bool keeps_low_bits(Value old) const {
    switch (source_[old].op) {
      case Op::add:
      case Op::sub:
      case Op::mul:
      case Op::neg:
      case Op::bit_and:
      case Op::bit_or:
      case Op::bit_xor:
      case Op::bit_not:
      case Op::select: return true;
      case Op::shl: return short_shift(old);
      default: return false;
    }
  }

  Value division(const Instr& instr, Value old) {
    const Value left = source_[old].args[0];
    const Value right = source_[old].args[1];
    const Interval half_range{0, INT64_MAX};
    if (!intervals_[left].within(half_range) || !intervals_[right].within(half_range)) {
      return operands_fit(old) && fits(old) ? b_.cast(Type::i64, on_twins(instr, old)) : b_.emit(instr);
    }

    const Interval small{0, INT32_MAX};
    const Type type = intervals_[left].within(small) && intervals_[right].within(small) ? Type::u32 : Type::u64;
    const auto convert = [&](Value was, Value now) { return b_.cast(type, fits(was) ? twins_[was] : now); };
    const Value dividend = convert(left, instr.args[0]);
    const Value divisor = convert(right, instr.args[1]);
    if (source_[right].op != Op::argument) return b_.cast(instr.type, b_.op(instr.op, dividend, divisor));

    const Quotient parts = divide(b_, dividend, source_.arguments[source_[right].imm]);
    const Value zero = b_.like(divisor, 0);
    const Value result = instr.op == Op::div ? parts.quotient : parts.remainder;
    return b_.cast(instr.type, b_.select(b_.op(Op::eq, divisor, zero), zero, result));
  }

  const Kernel& source_;
  std::vector<Interval> intervals_;
  bool narrow_counters_;
  bool narrow_offsets_;
  std::vector<Value> twins_;
  Builder b_;
};

}  // namespace

Kernel narrow_integers(const Kernel& kernel, const LayoutKey& layout, const Target& target) {
  return Narrower(kernel, layout, target).run();
}

}  // namespace isokern::ir
