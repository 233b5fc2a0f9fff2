// No instruction has a flag that would let LLVM change a result, or assume that an integer does not wrap.
#include <algorithm>

#include "backends/llvm/function.hpp"
#include "core/support/fail.hpp"

namespace isokern::llvm {
namespace {

using ir::Op;
using ir::Type;

Operand print_comparison(Function& f, const ir::Instr& instr) {
  const Type type = f.kernel[instr.args[0]].type;
  const std::string_view name = ir::info(instr.op).name;
  const bool orders = instr.op == Op::lt || instr.op == Op::le;
  const std::string op = ir::is_float(type) ? fmt::format("fcmp {}{}", instr.op == Op::ne ? 'u' : 'o', name)
                                            : fmt::format("icmp {}{}",
                                                          !orders               ? ""
                                                          : ir::is_signed(type) ? "s"
                                                                                : "u",
                                                          name);
  const Operand holds = f.binary(op, f.spread(instr.args[0], instr.lanes), f.value(instr.args[1]));
  return f.mask_bits(instr.lanes) == 1 ? holds : f.resize(holds, ir::bits(type));
}

/// 64-bit integers that a double holds exactly, and that round to the same floats as `x`. Where one is too long for a
/// double, its lowest 11 bits are cleared, and set the next if they were not 0.
Operand rounded_to_odd(Function& f, const Operand& x, bool is_signed) {
  const Operand low = integer(64, 0x7ff);
  const Operand sticky = f.binary("add", f.binary("and", x, low), low);
  const Operand odd = f.binary("and", f.binary("or", x, sticky), integer(64, ~0x7ff));
  const Operand shifted = is_signed ? f.binary("add", x, integer(64, int64_t{1} << 52)) : x;
  const Operand is_short = f.binary("icmp ult", shifted, integer(64, int64_t{1} << 53));
  return f.add(x, "select {}, {}, {}", is_short.typed(), x.typed(), odd.typed());
}

Operand print_cast(Function& f, Type from, Type to, const Operand& x) {
  const Operand type = type_of(to, x.lanes);
  if (ir::is_float(from) && ir::is_float(to)) return f.convert(type.bits > x.bits ? "fpext" : "fptrunc", x, type);
  if (ir::is_float(to)) {
    const bool rounds_twice =
        f.workarounds.has(ir::Workaround::double_rounding) && x.lanes > 1 && x.bits == 64 && type.bits == 32;
    return f.convert(ir::is_signed(from) ? "sitofp" : "uitofp",
                     rounds_twice ? rounded_to_odd(f, x, ir::is_signed(from)) : x, type);
  }
  if (ir::is_float(from)) return f.convert(ir::is_signed(to) ? "fptosi" : "fptoui", x, type);
  return ir::is_signed(from) || type.bits <= x.bits ? f.resize(x, type.bits) : f.convert("zext", x, type);
}

Operand print_high_product(Function& f, const Operand& a, const Operand& b) {
  const Operand wide = a.integers(2 * a.bits);
  const Operand left = f.convert("zext", a, wide);
  const Operand product = f.binary("mul", left, f.convert("zext", b, wide));
  return f.resize(f.binary("lshr", product, integer(wide.bits, a.bits)), a.bits);
}

/// Whether LLVM could find that a value takes some bits from one integer and the rest from another.
bool may_merge_bits(const ir::Kernel& kernel, const ir::Instr& instr) {
  if (instr.lanes == 1 || ir::bytes(instr.type) < 4 || ir::is_access(instr.op)) return false;
  if (instr.op == Op::bit_cast) return may_merge_bits(kernel, kernel[instr.args[0]]);
  if (ir::is_float(instr.type)) return instr.op == Op::read;
  return instr.op != Op::add || kernel[instr.args[1]].op != Op::constant;
}

/// Side 1 or 2 of a select, which is `x`. With AVX-512, LLVM makes one masked vpternlog of a merge of bits and a select
/// between that and one of its sources, and gets its truth table wrong. A fence keeps the two apart.
Operand print_side(Function& f, const ir::Instr& select, size_t side, const Operand& x) {
  const bool is_safe =
      f.kernel[select.args[3 - side]].op == Op::constant || !may_merge_bits(f.kernel, f.kernel[select.args[side]]);
  if (is_safe || !f.workarounds.has(ir::Workaround::bit_merges)) return x;
  return f.convert("bitcast", f.intrinsic("arithmetic.fence", {f.convert("bitcast", x, {x.bits, true, x.lanes})}), x);
}

Operand print_lane_index(const ir::Instr& instr) {
  Operand vector = type_of(instr.type, instr.lanes);
  for (int k = 0; k < instr.lanes; ++k) vector.name += fmt::format("{}i{} {}", k == 0 ? "<" : ", ", vector.bits, k);
  vector.name += '>';
  return vector;
}

/// The bits in which an operation on bools is done: those of its narrowest vector.
int logic_bits(const Function& f, std::span<const ir::Value> operands, int lanes) {
  int bits = 0;
  for (const ir::Value v : operands) {
    if (const Operand x = f.value(v); x.lanes > 1) bits = bits == 0 ? x.bits : std::min(bits, x.bits);
  }
  return bits > 0 ? bits : f.mask_bits(lanes);
}

}  // namespace

Operand print_arithmetic(Function& f, const ir::Instr& instr) {
  const int lanes = instr.lanes;
  const bool is_float = ir::is_float(instr.type);
  const bool is_signed = ir::is_signed(instr.type);
  if (ir::info(instr.op).form == ir::OperandForm::compare) return print_comparison(f, instr);
  const int bits = instr.type == Type::boolean ? logic_bits(f, instr.args, lanes) : 0;
  const auto x = [&](size_t k) {
    return bits > 0 ? f.mask(instr.args[k], lanes, bits) : f.spread(instr.args[k], lanes);
  };
  const auto binary = [&](std::string_view op) {
    const Operand left = x(0);
    return f.binary(op, left, x(1));
  };
  switch (instr.op) {
    case Op::add: return binary(is_float ? "fadd" : "add");
    case Op::sub: return binary(is_float ? "fsub" : "sub");
    case Op::mul: return binary(is_float ? "fmul" : "mul");
    case Op::div: return binary(is_float ? "fdiv" : is_signed ? "sdiv" : "udiv");
    case Op::rem: return binary(is_signed ? "srem" : "urem");
    case Op::bit_and: return binary("and");
    case Op::bit_or: return binary("or");
    case Op::bit_xor: return binary("xor");
    case Op::bit_not: {
      const Operand operand = x(0);
      return f.binary("xor", operand, integer(operand.bits, -1));
    }
    case Op::neg: {
      const Operand operand = x(0);
      return is_float ? f.add(operand, "fneg {}", operand.typed())
                      : f.add(operand, "sub {} zeroinitializer, {}", operand.type(), operand.name);
    }
    case Op::shl:
    case Op::shr: {
      const Operand count = f.resize(f.value(instr.args[1]), ir::bits(instr.type));
      return f.binary(instr.op == Op::shl ? "shl" : is_signed ? "ashr" : "lshr", x(0), count);
    }
    case Op::select: {
      const Operand condition = f.predicate(instr.args[0], lanes);
      const Operand yes = print_side(f, instr, 1, x(1));
      const Operand no = print_side(f, instr, 2, x(2));
      return f.add(yes, "select {}, {}, {}{}", condition.typed(), yes.typed(), no.typed(),
                   instr.imm != 0 && lanes == 1 ? R"(, !prof !{!"branch_weights", i32 2000, i32 1})" : "");
    }
    case Op::cast: return print_cast(f, f.kernel[instr.args[0]].type, instr.type, x(0));
    case Op::bit_cast: return f.convert("bitcast", x(0), type_of(instr.type, lanes));
    case Op::sqrt:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::rint: return f.intrinsic(ir::info(instr.op).name, {x(0)});
    case Op::fma: {
      // The fence costs no instruction, and keeps a later negation from being folded in.
      const Operand sum = f.intrinsic("fma", {x(0), x(1), x(2)});
      return f.workarounds.has(ir::Workaround::negated_fma) ? f.intrinsic("arithmetic.fence", {sum}) : sum;
    }
    case Op::popcount: return f.intrinsic("ctpop", {x(0)});
    case Op::clz: return f.intrinsic("ctlz", {x(0)}, "false");
    case Op::mul_hi: {
      const Operand left = x(0);
      return print_high_product(f, left, x(1));
    }
    case Op::from_half: return f.convert("fpext", f.convert("bitcast", x(0), {16, true, lanes}), {32, true, lanes});
    case Op::to_half: return f.convert("bitcast", f.convert("fptrunc", x(0), {16, true, lanes}), {16, false, lanes});
    case Op::lane_index: return print_lane_index(instr);
    case Op::any: {
      const Operand vector = f.predicate(instr.args[0], f.value(instr.args[0]).lanes);
      return f.binary("icmp ne", f.convert("bitcast", vector, {vector.lanes}), integer(vector.lanes, 0));
    }
    case Op::extract: {
      const Operand vector = f.value(instr.args[0]);
      const Operand lane =
          f.add(vector.with_lanes(1), "extractelement {}, {}", vector.typed(), f.value(instr.args[1]).typed());
      return instr.type == Type::boolean ? f.resize(lane, 1) : lane;
    }
    case Op::insert: {
      const Operand vector = f.value(instr.args[0]);
      const Operand lane = bits > 0 ? f.resize(f.value(instr.args[2]), vector.bits) : f.value(instr.args[2]);
      return f.add(vector, "insertelement {}, {}, {}", vector.typed(), lane.typed(), f.value(instr.args[1]).typed());
    }
    default: detail::bug("the LLVM printer does not know {}", ir::info(instr.op).name);
  }
}

}  // namespace isokern::llvm
