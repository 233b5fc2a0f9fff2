#include "backends/codegen/c_expressions.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "core/support/fail.hpp"

namespace isokern::codegen {
namespace {

using ir::Op;
using ir::Type;

template <class T, class Bits>
std::string float_literal(Type type, uint64_t bits, const char* suffix) {
  const auto value = std::bit_cast<T>(static_cast<Bits>(bits));
  if (!std::isnormal(value) && value != 0) return from_word(type, fmt::format("{:#x}UL", bits));
  // Hexadecimal is exact. It is spelled out here since fmt 9 leaves {:a} to printf, which follows the locale.
  const auto wide = std::bit_cast<uint64_t>(double{value});
  std::string fraction = fmt::format(".{:013x}", wide << 12 >> 12);
  fraction.erase(fraction.find_last_not_of(".0") + 1);
  const int exponent = value == 0 ? 0 : std::ilogb(value);
  return fmt::format("{}0x{}{}p{:+}{}", std::signbit(value) ? "-" : "", value == 0 ? 0 : 1, fraction, exponent, suffix);
}

std::string literal(Type type, uint64_t bits) {
  if (type == Type::f32) return float_literal<float, uint32_t>(type, bits, "f");
  if (type == Type::f64) return float_literal<double, uint64_t>(type, bits, "");
  const char* suffix = type == Type::u64 ? "UL" : type == Type::i64 ? "L" : type == Type::u32 ? "U" : "";
  if (!ir::is_signed(type)) return fmt::format("{}{}", bits, suffix);
  const auto value = static_cast<int64_t>(bits);
  if (bits == ir::lowest(type)) return fmt::format("{}{} - 1", value + 1, suffix);  // -lowest overflows
  return fmt::format("{}{}", value, suffix);
}

/// Returns `a symbol b` with wrap-around. It computes in an unsigned type, since signed overflow is undefined in C and
/// narrow operands are promoted to a signed int.
std::string wrapping(Type type, const std::string& a, const char* symbol, const std::string& b) {
  if (ir::is_float(type) || type == Type::u32 || type == Type::u64) return fmt::format("{} {} {}", a, symbol, b);
  return fmt::format("({0})(({1}){2} {3} ({1}){4})", ir::name(type), ir::bytes(type) == 8 ? "u64" : "u32", a, symbol,
                     b);
}

std::string reinterpreted(Type to, Type from, const std::string& value) {
  if (ir::is_float(from)) return fmt::format("({})BITS_OF_{}({})", ir::name(to), ir::name(from), value);
  return from_word(to, value);
}

/// Returns a call of the dialect's macro for the operation and type, such as SQRT_f32.
std::string call(const ir::Kernel& kernel, const ir::Instr& instr) {
  std::string text(ir::info(instr.op).name);
  for (char& c : text) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  text += fmt::format("_{}(", ir::name(instr.type));
  for (size_t k = 0; k < instr.args.size(); ++k) text += (k > 0 ? ", " : "") + operand(kernel, instr.args[k]);
  return text + ')';
}

}  // namespace

/// Returns the C text that refers to a value: a literal, an argument's name or a variable's name.
std::string operand(const ir::Kernel& kernel, ir::Value value) {
  const ir::Instr& instr = kernel[value];
  if (instr.op == Op::argument) return kernel.arguments[instr.imm].name;
  if (instr.op == Op::chunk_begin) return "begin";
  if (instr.op == Op::chunk_end) return "end";
  if (instr.op != Op::constant) return fmt::format("v{}", value);
  const std::string text = literal(instr.type, instr.imm);
  return text[0] == '-' ? "(" + text + ")" : text;
}

/// Returns the expression for the value of `type` in the low bytes of the u64 `word`.
std::string from_word(Type type, const std::string& word) {
  if (!ir::is_float(type)) return fmt::format("({}){}", ir::name(type), word);
  return fmt::format("FROM_BITS_{}(({}){})", ir::name(type), ir::name(ir::unsigned_of(type)), word);
}

/// Returns the C expression for an arithmetic instruction.
std::string arithmetic(const ir::Kernel& kernel, const ir::Instr& instr) {
  const auto x = [&](size_t k) { return operand(kernel, instr.args[k]); };
  const auto infix = [&](const char* symbol) { return fmt::format("{} {} {}", x(0), symbol, x(1)); };
  const Type type = instr.type;
  switch (instr.op) {
    case Op::add: return wrapping(type, x(0), "+", x(1));
    case Op::sub: return wrapping(type, x(0), "-", x(1));
    case Op::mul: return ir::is_float(type) ? "ROUNDED(" + infix("*") + ")" : wrapping(type, x(0), "*", x(1));
    case Op::div: return infix("/");
    case Op::rem: return infix("%");
    case Op::neg: return ir::is_float(type) ? "-" + x(0) : wrapping(type, "0", "-", x(0));
    case Op::bit_and: return infix("&");
    case Op::bit_or: return infix("|");
    case Op::bit_xor: return infix("^");
    case Op::bit_not: return (type == Type::boolean ? "!" : "~") + x(0);
    case Op::shl: return wrapping(type, x(0), "<<", x(1));
    case Op::shr: return infix(">>");
    case Op::eq: return infix("==");
    case Op::ne: return infix("!=");
    case Op::lt: return infix("<");
    case Op::le: return infix("<=");
    case Op::select: return fmt::format("{} ? {} : {}", x(0), x(1), x(2));
    case Op::cast: return fmt::format("({}){}", ir::name(type), x(0));
    case Op::bit_cast: return reinterpreted(type, kernel[instr.args[0]].type, x(0));
    case Op::sqrt:
    case Op::fma:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::rint:
    case Op::popcount:
    case Op::clz:
    case Op::mul_hi:
    case Op::fast_exp2:
    case Op::fast_log2:
    case Op::fast_sin:
    case Op::fast_cos:
    case Op::fast_rsqrt:
    case Op::fast_div: return call(kernel, instr);
    case Op::thread: return fmt::format("THREAD_{}", ir::name(type));
    case Op::group: return "GROUP";
    case Op::local_item: return "LOCAL_ITEM";
    case Op::shuffle: return fmt::format("SHUFFLE({}, {}, {})", x(0), x(1), instr.imm);
    case Op::ballot: return fmt::format("BALLOT({}, {})", x(0), instr.imm);
    default: detail::bug("the C printer does not know {}", ir::info(instr.op).name);
  }
}

}  // namespace isokern::codegen
