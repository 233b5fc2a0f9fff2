// The one table of operations, which the verifier, the printers and the passes consult.
#pragma once

#include <isokern/detail/op.hpp>
#include <optional>
#include <span>
#include <string_view>

#include "core/ir/types.hpp"

namespace isokern::ir {

using detail::Atomic;
using detail::Op;

/// How far the compiler has taken a kernel, from first to last. Each operation exists over a range of stages.
enum class Stage : uint8_t {
  traced,      // as the user wrote it
  expanding,   // between two expansion passes: the operations of both neighbouring stages exist
  expanded,    // functions, 16-bit floats and complex numbers spelled out: what `reference` runs
  addressed,   // accesses are offsets, host numbers are constants or arguments
  lowered,     // scheduled, and only operations on which all targets agree: what the code generators print
  vectorized,  // on a CPU: lowered, and with instructions that work on several items at once
};

/// Bits for sets of types.
enum Kinds : uint8_t { no_value = 0, bools = 1, integers = 2, floats = 4, numbers = 6, complexes = 8, any_value = 15 };

constexpr Kinds kind_of(Type type) {
  if (type == Type::none) return no_value;
  if (type == Type::boolean) return bools;
  return is_integer(type) ? integers : is_complex(type) ? complexes : floats;
}

/// The operands that an operation takes; T is the instruction's type.
enum class OperandForm : uint8_t {
  leaf,        // none
  unary,       // T
  binary,      // T, T
  ternary,     // T, T, T
  shift,       // T, any integer
  compare,     // two of one type
  choice,      // bool, T, T
  conversion,  // any
  test,        // bool
  special,     // checked case by case
};

enum class Category : uint8_t {
  arithmetic,  // what devices compute directly, or `legalize` spells out
  function,    // what core/math defines in terms of arithmetic
  other,
};

struct OpInfo {
  Op op;
  std::string_view name;
  OperandForm form;
  uint8_t kinds;  // what T may be
  Stage first;
  Stage last;
  bool pure;  // depends on its operands alone, and may be merged with an equal one or dropped
  Category category = Category::other;

  [[nodiscard]] constexpr bool exists_at(Stage stage) const {
    if (stage == Stage::expanding) return exists_at(Stage::traced) || exists_at(Stage::expanded);
    if (stage == Stage::vectorized) return last >= Stage::lowered;
    return first <= stage && stage <= last;
  }

  /// Whether T may be `type`.
  [[nodiscard]] constexpr bool admits(Type type) const {
    return kinds == no_value ? type == Type::none : (kinds & kind_of(type)) != 0;
  }
};

std::span<const OpInfo> all_ops();
const OpInfo& info(Op op);

constexpr bool opens_region(Op op) {
  return op == Op::if_ || op == Op::loop || op == Op::range || op == Op::block || op == Op::function;
}
constexpr bool is_loop(Op op) { return op == Op::loop || op == Op::range; }
constexpr bool is_element_load(Op op) { return op == Op::load_linear || op == Op::load_at; }
constexpr bool is_element_store(Op op) { return op == Op::store_linear || op == Op::store_at; }
constexpr bool is_element_atomic(Op op) { return op == Op::atomic_linear || op == Op::atomic_at; }
constexpr bool is_element_access(Op op) { return is_element_load(op) || is_element_store(op) || is_element_atomic(op); }
constexpr bool is_linear_access(Op op) {
  return op == Op::load_linear || op == Op::store_linear || op == Op::atomic_linear;
}
constexpr bool is_coordinate_access(Op op) { return is_element_access(op) && !is_linear_access(op); }
constexpr bool is_atomic(Op op) { return is_element_atomic(op) || op == Op::atomic; }
constexpr bool is_offset_access(Op op) {
  return op == Op::load || op == Op::load_if || op == Op::store || op == Op::atomic || op == Op::load_wide ||
         op == Op::store_wide;
}
constexpr bool is_vector_access(Op op) { return op >= Op::load_lanes && op <= Op::store_nontemporal; }
/// Whether the operation reads or writes an array, by subscripts or by offsets.
constexpr bool is_access(Op op) { return is_element_access(op) || is_offset_access(op) || is_vector_access(op); }
constexpr bool is_exit(Op op) { return op == Op::break_if || op == Op::continue_if || op == Op::return_if; }
/// Whether all items of the group must reach the operation together.
constexpr bool is_collective(Op op) {
  return op == Op::barrier || op == Op::uniform || op == Op::reduce || op == Op::scan || op == Op::broadcast ||
         op == Op::shuffle || op == Op::ballot || op == Op::mma || op == Op::unit_mma;
}
/// Whether the operation gives an index that only a launch of groups has.
constexpr bool is_group_index(Op op) {
  return op == Op::local_item || op == Op::local_coordinate || op == Op::local_position || op == Op::global_item ||
         op == Op::global_coordinate;
}

struct AtomicInfo {
  Atomic kind;
  std::string_view name;
  size_t operands;  // after the subscripts: the value, or for cas the expected and the desired one
};

inline constexpr std::array atomic_table = std::to_array<AtomicInfo>({
    {Atomic::none, "none", 0},
    {Atomic::load, "load", 0},
    {Atomic::add, "add", 1},
    {Atomic::min, "min", 1},
    {Atomic::max, "max", 1},
    {Atomic::bit_and, "and", 1},
    {Atomic::bit_or, "or", 1},
    {Atomic::bit_xor, "xor", 1},
    {Atomic::exchange, "exchange", 1},
    {Atomic::cas, "cas", 2},
    {Atomic::add_digit, "add_digit", 1},
});
static_assert(is_indexed_by(atomic_table, &AtomicInfo::kind));

// Atomic::add_digit adds to an i64 of a contiguous array. Where the sum wraps, it carries into the next digit in the
// same way: that is the element `digit_stride` further on, and is worth 2^`digit_bits` of this one.
inline constexpr int digit_bits = 52;
inline constexpr int digit_stride = 8;

/// The operation that an atomic applies to the element and its operand, if it is of that kind.
constexpr std::optional<Op> operation_of(Atomic kind) {
  switch (kind) {
    case Atomic::add:
    case Atomic::add_digit: return Op::add;
    case Atomic::min: return Op::min;
    case Atomic::max: return Op::max;
    case Atomic::bit_and: return Op::bit_and;
    case Atomic::bit_or: return Op::bit_or;
    case Atomic::bit_xor: return Op::bit_xor;
    default: return std::nullopt;
  }
}

constexpr std::string_view name(Atomic kind) { return atomic_table[static_cast<size_t>(kind)].name; }
constexpr size_t operand_count(Atomic kind) { return atomic_table[static_cast<size_t>(kind)].operands; }

}  // namespace isokern::ir
