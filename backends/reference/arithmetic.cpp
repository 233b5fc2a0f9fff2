#include "backends/reference/arithmetic.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <utility>

#include "core/support/integers.hpp"

namespace isokern::reference {
namespace {

using detail::Integer;
using detail::Real;
using ir::Op;
using ir::Type;

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <class T>
T get(uint64_t bits) {
  if constexpr (Real<T>) {
    return std::bit_cast<T>(static_cast<BitsOf<T>>(bits));
  } else {
    return static_cast<T>(bits);
  }
}

template <class T>
uint64_t put(T value) {
  if constexpr (Real<T>) {
    return std::bit_cast<BitsOf<T>>(value);
  } else {
    return static_cast<uint64_t>(value);
  }
}

template <class Visitor>
Function with_type(Type type, Visitor visit) {
  switch (type) {
    case Type::boolean: return visit(bool{});
    case Type::i8: return visit(int8_t{});
    case Type::i16: return visit(int16_t{});
    case Type::i32: return visit(int32_t{});
    case Type::i64: return visit(int64_t{});
    case Type::u8: return visit(uint8_t{});
    case Type::u16: return visit(uint16_t{});
    case Type::u32: return visit(uint32_t{});
    case Type::u64: return visit(uint64_t{});
    case Type::f32: return visit(float{});
    default: return visit(double{});
  }
}

/// Makes a Function from a lambda on two values of type T.
template <class T, class Lambda>
Function on(Lambda /*stateless*/) {
  return [](uint64_t a, uint64_t b, uint64_t) { return put(Lambda{}(get<T>(a), get<T>(b))); };
}

/// Makes a Function from a lambda on 64-bit words, and wraps its result to T.
template <class T, class Lambda>
Function wrapped(Lambda /*stateless*/) {
  return [](uint64_t a, uint64_t b, uint64_t) { return put(static_cast<T>(Lambda{}(a, b))); };
}

template <class T>
T negated(T a) {
  return static_cast<T>(0 - put(a));
}

template <class T>
bool is_minus_one(T b) {
  return std::is_signed_v<T> && b == static_cast<T>(-1);
}

template <class T>
uint64_t shift_right(uint64_t bits, uint64_t count, uint64_t /*unused*/) {
  const T a = get<T>(bits);
  if (count < 8 * sizeof(T)) return put(static_cast<T>(a >> count));
  return std::cmp_less(a, 0) ? put(int64_t{-1}) : 0;
}

template <Integer T>
Function typed(Op op) {
  switch (op) {
    case Op::add: return wrapped<T>([](uint64_t a, uint64_t b) { return a + b; });
    case Op::sub: return wrapped<T>([](uint64_t a, uint64_t b) { return a - b; });
    case Op::mul: return wrapped<T>([](uint64_t a, uint64_t b) { return a * b; });
    case Op::div: return on<T>([](T a, T b) { return b == 0 ? T{0} : is_minus_one(b) ? negated(a) : T(a / b); });
    case Op::rem: return on<T>([](T a, T b) { return b == 0 || is_minus_one(b) ? T{0} : T(a % b); });
    case Op::neg: return on<T>([](T a, T) { return negated(a); });
    case Op::abs: return on<T>([](T a, T) { return std::cmp_less(a, 0) ? negated(a) : a; });
    case Op::min: return on<T>([](T a, T b) { return a < b ? a : b; });
    case Op::max: return on<T>([](T a, T b) { return a > b ? a : b; });
    case Op::bit_not: return wrapped<T>([](uint64_t a, uint64_t) { return ~a; });
    case Op::shl: return wrapped<T>([](uint64_t a, uint64_t count) { return count < 64 ? a << count : 0; });
    case Op::shr: return shift_right<T>;
    case Op::popcount: return on<T>([](T a, T) { return std::popcount(static_cast<std::make_unsigned_t<T>>(a)); });
    case Op::clz: return on<T>([](T a, T) { return std::countl_zero(static_cast<std::make_unsigned_t<T>>(a)); });
    case Op::mul_hi:
      return wrapped<T>([](uint64_t a, uint64_t b) { return detail::UInt128{a} * b >> (8 * sizeof(T)); });
    default: return nullptr;
  }
}

template <class T>
T extreme(T a, T b, bool least) {
  if (std::isnan(a) || std::isnan(b)) return std::numeric_limits<T>::quiet_NaN();
  const bool a_is_less = a == b ? std::signbit(a) : a < b;
  return a_is_less == least ? a : b;
}

template <Real T>
Function typed(Op op) {
  switch (op) {
    case Op::add: return on<T>([](T a, T b) { return a + b; });
    case Op::sub: return on<T>([](T a, T b) { return a - b; });
    case Op::mul: return on<T>([](T a, T b) { return a * b; });
    case Op::div: return on<T>([](T a, T b) { return a / b; });
    case Op::neg: return on<T>([](T a, T) { return -a; });
    case Op::abs: return on<T>([](T a, T) { return std::abs(a); });
    case Op::min: return on<T>([](T a, T b) { return extreme(a, b, true); });
    case Op::max: return on<T>([](T a, T b) { return extreme(a, b, false); });
    case Op::sqrt: return on<T>([](T a, T) { return std::sqrt(a); });
    case Op::floor: return on<T>([](T a, T) { return std::floor(a); });
    case Op::ceil: return on<T>([](T a, T) { return std::ceil(a); });
    case Op::trunc: return on<T>([](T a, T) { return std::trunc(a); });
    case Op::rint: return on<T>([](T a, T) { return std::nearbyint(a); });
    case Op::fma:
      return [](uint64_t a, uint64_t b, uint64_t c) { return put(std::fma(get<T>(a), get<T>(b), get<T>(c))); };
    default: return nullptr;
  }
}

template <detail::Boolean T>
Function typed(Op op) {
  return op == Op::bit_not ? on<T>([](T a, T) { return !a; }) : nullptr;
}

template <class T>
Function on_operands(Op op) {
  switch (op) {
    case Op::bit_and: return [](uint64_t a, uint64_t b, uint64_t) { return a & b; };
    case Op::bit_or: return [](uint64_t a, uint64_t b, uint64_t) { return a | b; };
    case Op::bit_xor: return [](uint64_t a, uint64_t b, uint64_t) { return a ^ b; };
    case Op::eq: return on<T>([](T a, T b) { return a == b; });
    case Op::ne: return on<T>([](T a, T b) { return a != b; });
    case Op::lt: return on<T>([](T a, T b) { return a < b; });
    case Op::le: return on<T>([](T a, T b) { return a <= b; });
    default: return typed<T>(op);
  }
}

template <class From, class To>
uint64_t convert(uint64_t bits, uint64_t /*unused*/, uint64_t /*unused*/) {
  const From value = get<From>(bits);
  if constexpr (Real<From> && Integer<To>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return put(Limits::min());
    // If From cannot represent the maximum, the cast rounds it up, to the first value that does not fit.
    if (value >= static_cast<From>(Limits::max())) return put(Limits::max());
  }
  return put(static_cast<To>(value));
}

}  // namespace

Function arithmetic(const ir::Kernel& kernel, const ir::Instr& instr) {
  if (instr.args.empty()) return nullptr;
  const Type from = kernel[instr.args[0]].type;
  if (instr.op == Op::bit_cast) {
    return with_type(instr.type, []<class To>(To) { return on<To>([](To a, To) { return a; }); });
  }
  if (instr.op == Op::cast) {
    return with_type(from, [&]<class From>(From) {
      return with_type(instr.type, []<class To>(To) -> Function { return convert<From, To>; });
    });
  }
  return with_type(from, [&]<class T>(T) { return on_operands<T>(instr.op); });
}

}  // namespace isokern::reference
