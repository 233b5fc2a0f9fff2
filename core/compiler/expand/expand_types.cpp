// The passes that remove the types which only traced IR has: 16-bit floats and complex numbers.
#include <algorithm>
#include <map>

#include "core/compiler/expand/expand.hpp"
#include "core/ir/builder.hpp"
#include "core/math/definitions.hpp"

namespace isokern::ir {
namespace {

/// Whether the result is a 16-bit float already if the operands are.
bool needs_no_rounding(Op op) {
  constexpr std::array ops{Op::constant, Op::scalar, Op::variable, Op::read,      Op::select, Op::neg,  Op::abs,
                           Op::min,      Op::max,    Op::floor,    Op::ceil,      Op::trunc,  Op::rint, Op::round,
                           Op::copysign, Op::fmod,   Op::fraction, Op::remainder, Op::uniform};
  return std::ranges::find(ops, op) != ops.end();
}

class Widener {
 public:
  Widener(const Kernel& source, const Target& target) : source_(source), target_(target), b_(source, source.stage) {
    for (ArrayInfo& array : b_.kernel().arrays) {
      if (is_half(array.type)) array.type = Type::u16;
    }
  }

  Kernel run() {
    rewrite(source_, [&](const Instr& instr, Value old) { return widened(instr, source_[old]); });
    return b_.finish();
  }

 private:
  /// Applies one of the definitions of core/math/halves.cpp.
  Value apply(Type half, Op op, Type result, const std::vector<Value>& operands) {
    return math::half_functions(half).find(b_, {op, result, 0, operands})->splice(b_, operands);
  }

  Value unary(Op op, Type type, Value x) { return b_.append({op, type, 0, {x}}); }
  [[nodiscard]] bool is_native(Type half) const { return half == Type::f16 && target_.has_half_conversions; }
  Value decode(Type half, Value bits) {
    const Value x =
        is_native(half) ? unary(Op::from_half, Type::f32, bits) : apply(half, Op::bit_cast, Type::f32, {bits});
    encodings_.emplace(std::pair(half, x), bits);
    return x;
  }
  Value encode(Type half, Value x) {
    if (const auto known = encodings_.find({half, x}); known != encodings_.end()) return known->second;
    return is_native(half) ? unary(Op::to_half, Type::u16, x) : apply(half, Op::bit_cast, Type::u16, {x});
  }

  Value rounded(Type half, Value x) {
    if (encodings_.contains({half, x})) return x;
    const Type from = b_.type(x);
    if (is_complex(from)) return rounded(half, unary(Op::real, part_of(from), x));
    if (bytes(from) < 4) return rounded(half, unary(Op::cast, Type::f32, x));
    if (from == Type::f32 && is_native(half)) return decode(half, encode(half, x));
    return apply(half, Op::cast, Type::f32, {x});
  }

  Value selected(Type half, Instr select) {
    select.type = Type::f32;
    const Value x = b_.append(select);
    if (!encodings_.contains({half, select.args[1]}) && !encodings_.contains({half, select.args[2]})) return x;
    select.type = Type::u16;
    for (const size_t side : {1U, 2U}) select.args[side] = encode(half, select.args[side]);
    encodings_.emplace(std::pair(half, x), b_.append(std::move(select)));
    return x;
  }

  Value widened(Instr instr, const Instr& was) {
    const Type half = instr.type;
    if (is_element_store(instr.op) && is_half(source_.arrays[instr.imm].type)) {
      instr.args.back() = encode(source_.arrays[instr.imm].type, instr.args.back());
    } else if (instr.op == Op::bit_cast) {
      const Type from = source_[was.args[0]].type;
      if (is_half(from)) instr.args[0] = encode(from, instr.args[0]);
      if (is_half(half)) return decode(half, unary(Op::bit_cast, Type::u16, instr.args[0]));
    }
    if (instr.op == Op::cast && half == Type::f32 && is_half(source_[was.args[0]].type)) return instr.args[0];
    if (!is_half(half)) return b_.append(std::move(instr));

    if (instr.op == Op::cast) return rounded(half, instr.args[0]);
    if (instr.op == Op::fma || instr.op == Op::nextafter) return apply(half, instr.op, Type::f32, instr.args);
    if (instr.op == Op::select) return selected(half, instr);
    const Op op = instr.op;
    instr.type = is_element_load(op) ? Type::u16 : Type::f32;
    const Value result = b_.append(std::move(instr));
    // A float has over twice the digits, so for + - * / and sqrt two roundings give what one would.
    return is_element_load(op) ? decode(half, result) : needs_no_rounding(op) ? result : rounded(half, result);
  }

  const Kernel& source_;
  const Target& target_;
  Builder b_;
  /// The bits of those floats that are known to be 16-bit ones. A value that is only moved is so never converted.
  std::map<std::pair<Type, Value>, Value> encodings_;
};

}  // namespace

Kernel widen_halves(const Kernel& kernel, const Target& target) { return Widener(kernel, target).run(); }

// The operations on complex numbers that remain after expand_functions only move them, so each is done once per part.
Kernel split_complex(const Kernel& kernel) {
  Builder b(kernel, Stage::expanded);
  for (ArrayInfo& array : b.kernel().arrays) {
    if (is_complex(array.type)) array.parts = 2;
    array.type = part_of(array.type);
  }

  std::vector<std::array<Value, 2>> parts(kernel.size());  // a value that is not complex fills both slots
  for (Value old = 0; old < kernel.size(); ++old) {
    const Instr& instr = kernel[old];
    if (instr.op == Op::complex) {
      parts[old] = {parts[instr.args[0]][0], parts[instr.args[1]][0]};
    } else if (instr.op == Op::real || instr.op == Op::imag) {
      parts[old].fill(parts[instr.args[0]][instr.op == Op::imag ? 1 : 0]);
    } else {
      const auto emit = [&](uint8_t part) {
        Instr copy = instr;
        copy.type = part_of(instr.type);
        if (is_element_access(instr.op)) copy.part = part;
        for (Value& arg : copy.args) arg = parts[arg][part];
        return b.append(std::move(copy));
      };
      parts[old].fill(emit(0));
      if (is_complex(instr.type) || (!instr.args.empty() && is_complex(kernel[instr.args.back()].type)))
        parts[old][1] = emit(1);
    }
  }
  return b.finish();
}

}  // namespace isokern::ir
