// The passes that steer around faults of vendors' compilers. docs/drivers.md describes each fault.
#include <algorithm>
#include <bit>

#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

/// The float x, if the instruction is -x, x * -1, x / -1 or -0 - x.
std::optional<Value> float_negated_by(const Builder& b, const Instr& instr) {
  if (!is_float(instr.type)) return std::nullopt;
  const auto holds = [&](size_t k, double value) {
    const uint64_t bits =
        instr.type == Type::f64 ? std::bit_cast<uint64_t>(value) : std::bit_cast<uint32_t>(static_cast<float>(value));
    return b[instr.args[k]].op == Op::constant && b[instr.args[k]].imm == bits;
  };
  if (instr.op == Op::neg || ((instr.op == Op::mul || instr.op == Op::div) && holds(1, -1))) return instr.args[0];
  if ((instr.op == Op::mul && holds(0, -1)) || (instr.op == Op::sub && holds(0, -0.0))) return instr.args[1];
  return std::nullopt;
}

/// The integer x, if the instruction is -x, x * -1 or 0 - x.
std::optional<Value> integer_negated_by(const Builder& b, const Instr& instr) {
  if (!is_integer(instr.type)) return std::nullopt;
  const auto holds = [&](size_t k, uint64_t value) { return b.known(instr.args[k]) == canonical(instr.type, value); };
  if (instr.op == Op::neg || (instr.op == Op::mul && holds(1, UINT64_MAX))) return instr.args[0];
  if ((instr.op == Op::mul && holds(0, UINT64_MAX)) || (instr.op == Op::sub && holds(0, 0))) return instr.args[1];
  return std::nullopt;
}

Value hidden_zero(Builder& b, Type type) {
  const Type word = bytes(type) == 8 ? Type::u64 : Type::u32;
  const Value zero =
      b.argument({.type = word, .index = shape_arg::zero, .name = word == Type::u64 ? "zero64" : "zero32"});
  return is_float(type) ? b.bit_cast(type, zero) : b.cast(type, zero);
}

/// The same value, of which a compiler then knows nothing.
Value hidden(Builder& b, Value x) {
  const Type type = b.type(x);
  const Type word = is_float(type) ? unsigned_of(type) : type;
  return b.bit_cast(type, b.op(Op::bit_xor, b.bit_cast(word, x), hidden_zero(b, word)));
}

/// The same float, which a compiler then cannot take for an integer's bits. A NaN may change.
Value times_hidden_one(Builder& b, Value x) { return b.op(Op::mul, x, hidden(b, b.real(b.type(x), 1))); }

Value sign_bit(Builder& b, Type word) { return b.bits(word, uint64_t{1} << (bits(word) - 1)); }

/// For each instruction, whether a compiler could turn it into an `and` with a constant.
std::vector<bool> find_masked_integers(const Kernel& kernel) {
  std::vector<bool> masked(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (!is_integer(instr.type) || instr.args.empty()) continue;
    const Instr& first = kernel[instr.args[0]];
    const auto scales = [](Op op) { return op == Op::shl || op == Op::shr || op == Op::mul || op == Op::div; };
    masked[v] = instr.op == Op::bit_and || instr.op == Op::rem || (scales(instr.op) && scales(first.op)) ||
                (instr.op == Op::sub && masked[instr.args[1]]) ||
                (instr.op == Op::cast && (first.op == Op::cast || masked[instr.args[0]]));
  }
  return masked;
}

Value hidden_if_zero(Builder& b, Value arm) {
  const Instr constant = b[arm];
  if (constant.op != Op::constant) return arm;
  if (constant.imm == 0) return hidden_zero(b, constant.type);
  const bool is_negative_zero = is_float(constant.type) && constant.imm == uint64_t{1} << (bits(constant.type) - 1);
  return is_negative_zero ? b.op(Op::neg, hidden_zero(b, constant.type)) : arm;
}

/// For each instruction, whether it is a select between 1 and +0 that only multiplies floats of which a compiler knows
/// nothing. No negation can be folded into such a mask, and with its own zero it is one instruction, not two.
std::vector<bool> find_plain_masks(const Kernel& kernel) {
  const auto is_constant = [&](Value v, float value) {
    return kernel[v].op == Op::constant && kernel[v].imm == std::bit_cast<uint32_t>(value);
  };
  std::vector<bool> masks(kernel.size());
  std::vector<bool> unknown(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    const std::vector<Value>& x = instr.args;
    const bool multiplies = instr.op == Op::mul || instr.op == Op::fma;
    for (size_t k = 0; k < x.size(); ++k) {
      if (!multiplies || k > 1 || !unknown[x[1 - k]]) masks[x[k]] = false;
    }
    if (instr.type != Type::f32) continue;
    if (instr.op == Op::select) {
      masks[v] = is_constant(x[1], 1) && is_constant(x[2], 0);
      unknown[v] = unknown[x[1]] && (unknown[x[2]] || is_constant(x[2], 0));  // such a zero gets hidden
    } else if (multiplies || instr.op == Op::add || instr.op == Op::sub || instr.op == Op::neg || instr.op == Op::abs) {
      unknown[v] = std::ranges::any_of(x, [&](Value operand) { return unknown[operand]; });
    } else {
      unknown[v] = instr.op == Op::argument ||
                   (is_load(instr) && !kernel.arrays[instr.imm].written && !kernel.arrays[instr.imm].aliased);
    }
  }
  return masks;
}

}  // namespace

Kernel mask_byte_selects(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) {
    if (instr.op != Op::select || !is_integer(instr.type) || bytes(instr.type) != 1) return b.emit(instr);
    const Value all = b.integer(Type::i32, -1);
    const Value mask = b.cast(instr.type, b.select(instr.args[0], all, b.like(all, 0)));
    return b.op(Op::bit_xor, instr.args[2], b.op(Op::bit_and, mask, b.op(Op::bit_xor, instr.args[1], instr.args[2])));
  });
  return b.finish();
}

// gcc turns -fma(a, b, c) into -(a * b) - c, which gives +0 where -0 is right. It does not see through an xor.
Kernel flip_signs(const Kernel& kernel) {
  if (!uses(kernel, Op::fma)) return kernel;
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) {
    const std::optional<Value> x = float_negated_by(b, instr);
    // Any other value may turn out to be an fma, once the compiler has simplified it.
    if (!x || b[*x].op == Op::constant || b[*x].op == Op::argument) return b.append(instr);
    const Type word = unsigned_of(instr.type);
    return b.bit_cast(instr.type, b.op(Op::bit_xor, b.bit_cast(word, *x), sign_bit(b, word)));
  });
  return b.finish();
}

// NVIDIA's ptxas assumes that a negated integer is never its type's minimum, and turns -0 into +0 in a select between
// -0 and -1. It can do neither with a zero that comes as an argument.
Kernel hide_zeros(const Kernel& kernel) {
  const std::vector<bool> masks = find_plain_masks(kernel);
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](Instr instr, Value old) {
    if (masks[old]) return b.append(std::move(instr));
    if (const std::optional<Value> x = integer_negated_by(b, instr))
      return b.op(Op::sub, hidden_zero(b, instr.type), *x);
    // A choice between two integers becomes one between two floats if it is converted.
    const bool chooses_number = instr.op == Op::select && instr.type != Type::boolean &&
                                (is_float(instr.type) || (b.known(instr.args[1]) && b.known(instr.args[2])));
    for (size_t k = 1; chooses_number && k < 3; ++k) instr.args[k] = hidden_if_zero(b, instr.args[k]);
    return b.append(std::move(instr));
  });
  return b.finish();
}

// Where a unit's instruction on doubles continues a sum from the last iteration of a loop, NVIDIA's ptxas does not make
// it wait for that sum, and terms are lost. Any other instruction that reads the sum does wait. In a product of several
// blocks, the unit's work on the others lasts long enough.
Kernel await_unit_sums(const Kernel& kernel) {
  constexpr size_t min_blocks = 4;
  const auto is_block = [&](Value v) { return kernel[v].op == Op::unit_mma && kernel[v].type == Type::f64; };
  std::vector<bool> is_continued(kernel.size());  // by another block
  for (Value v = 0; v < kernel.size(); ++v) {
    for (const Value arg : kernel[v].args) {
      if (is_block(v) && kernel[arg].op == Op::member) is_continued[kernel[arg].args[0]] = true;
    }
  }
  std::vector<bool> is_awaited(kernel.size());
  std::vector<Value> last_blocks;  // of one product, which ends with the writes of its sums
  for (Value v = 0; v <= kernel.size(); ++v) {
    if (v < kernel.size() && is_block(v) && !is_continued[v]) last_blocks.push_back(v);
    if (v < kernel.size() && (is_block(v) || !has_effect(kernel[v]))) continue;
    for (const Value block : last_blocks) is_awaited[block] = last_blocks.size() < min_blocks;
    last_blocks.clear();
  }
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](Instr instr, Value old) {
    // Before sm_90 a block is two instructions, with two sums each.
    const bool awaits = instr.op == Op::member && instr.imm % 2 == 0 && is_awaited[kernel[old].args[0]];
    const Value value = b.append(std::move(instr));
    return awaits ? hidden(b, value) : value;
  });
  return b.finish();
}

// PoCL rounds by way of an integer. If its optimiser can tell that the float is out of that integer's range, it takes
// the whole kernel for undefined. It also ends with a select around a merge of bits, which is safe from the fault of
// hide_bit_merges only if floats come before and after it.
Kernel hide_rounded_operands(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](Instr instr, Value) {
    if (instr.op != Op::floor && instr.op != Op::ceil && instr.op != Op::trunc && instr.op != Op::rint)
      return b.append(std::move(instr));
    instr.args[0] = times_hidden_one(b, hidden(b, instr.args[0]));
    return times_hidden_one(b, b.append(std::move(instr)));
  });
  return b.finish();
}

// With AVX-512, LLVM gets a select wrong if one side is `(x & mask) | (y & ~mask)` and the other is x. A driver's
// vectoriser also makes selects of branches, so it is the merge that gets hidden. Sums are mostly addresses, which the
// vectoriser must still follow.
Kernel hide_bit_merges(const Kernel& kernel) {
  const std::vector<bool> masked = find_masked_integers(kernel);
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value old) {
    const Value result = b.append(instr);
    if (!is_integer(instr.type) || instr.args.size() != 2 || b.known(instr.args[0]) || b.known(instr.args[1]))
      return result;
    const bool adds_parts = instr.op == Op::add && masked[kernel[old].args[0]] && masked[kernel[old].args[1]];
    return instr.op == Op::bit_or || instr.op == Op::bit_xor || adds_parts ? hidden(b, result) : result;
  });
  return b.finish();
}

// Intel's runtime takes a negated float to be the same in all items, so only one item's value outlasts a barrier. Its
// optimiser also finds negations wherever it can work out a -1, a -0 or a sign bit.
Kernel hide_negations(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](Instr instr, Value) {
    if (!is_float(instr.type)) {
      const bool may_flip =
          is_integer(instr.type) && (instr.op == Op::bit_xor || instr.op == Op::bit_or || instr.op == Op::add);
      for (Value& arg : instr.args) {
        if (may_flip && b.known(arg) == b.known(sign_bit(b, instr.type))) arg = hidden(b, arg);
      }
      return b.append(std::move(instr));
    }
    const Type word = unsigned_of(instr.type);
    if (instr.op == Op::neg)
      return b.bit_cast(instr.type, b.op(Op::bit_xor, b.bit_cast(word, instr.args[0]), hidden(b, sign_bit(b, word))));
    const Value result = b.append(instr);
    return instr.op == Op::constant || instr.op == Op::cast ? hidden(b, result) : result;
  });
  return b.finish();
}

// llvmpipe takes x * 0 for 0 and x + 0 for x, wherever it can work out that an operand is zero.
Kernel hide_float_constants(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) {
    const Value result = b.append(instr);
    const bool may_be_known = instr.op == Op::constant || instr.op == Op::cast || instr.op == Op::bit_cast;
    return may_be_known && is_float(instr.type) ? hidden(b, result) : result;
  });
  return b.finish();
}

// Mesa gets the order of a constant and a 64-bit integer wrong, if it can tell that this was a signed 32-bit one. It
// also makes such comparisons itself, from a division by a constant and from a loop's bounds.
Kernel hide_sign_extensions(const Kernel& kernel) {
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](const Instr& instr, Value) {
    const Value result = b.append(instr);
    if (instr.op != Op::cast || !is_integer(instr.type) || bytes(instr.type) != 8) return result;
    const Type from = b.type(instr.args[0]);
    return is_signed(from) && bytes(from) < 8 ? hidden(b, result) : result;
  });
  return b.finish();
}

}  // namespace isokern::ir
