#include "core/ir/ops.hpp"

#include <array>

namespace isokern::ir {
namespace {

using enum Form;
using enum Stage;

// `imm` is the instruction's immediate. docs/semantics.md defines the arithmetic.
constexpr std::array table = std::to_array<OpInfo>({
    {Op::constant, "constant", leaf, any_value, traced, lowered, true},  // imm: its bits
    {Op::add, "add", binary, numbers, traced, lowered, true},
    {Op::sub, "sub", binary, numbers, traced, lowered, true},
    {Op::mul, "mul", binary, numbers, traced, lowered, true},
    {Op::div, "div", binary, numbers, traced, lowered, true},   // lowered: an integer divisor is neither 0 nor -1
    {Op::rem, "rem", binary, integers, traced, lowered, true},  // likewise
    {Op::neg, "neg", unary, numbers, traced, lowered, true},
    {Op::abs, "abs", unary, numbers, traced, addressed, true},
    {Op::min, "min", binary, numbers, traced, addressed, true},
    {Op::max, "max", binary, numbers, traced, addressed, true},
    {Op::bit_and, "and", binary, bools | integers, traced, lowered, true},
    {Op::bit_or, "or", binary, bools | integers, traced, lowered, true},
    {Op::bit_xor, "xor", binary, bools | integers, traced, lowered, true},
    {Op::bit_not, "not", unary, bools | integers, traced, lowered, true},
    {Op::shl, "shl", shift, integers, traced, lowered, true},  // lowered: the count is below the width
    {Op::shr, "shr", shift, integers, traced, lowered, true},  // likewise
    {Op::eq, "eq", compare, bools, traced, lowered, true},     // lowered: no comparison takes bools
    {Op::ne, "ne", compare, bools, traced, lowered, true},
    {Op::lt, "lt", compare, bools, traced, lowered, true},
    {Op::le, "le", compare, bools, traced, lowered, true},
    {Op::select, "select", choice, any_value, traced, lowered, true},
    {Op::cast, "cast", conversion, any_value, traced, lowered, true},  // lowered: no bools; floats fit their integer
    {Op::bit_cast, "bit_cast", conversion, numbers, traced, lowered, true},
    {Op::sqrt, "sqrt", unary, floats, traced, lowered, true},
    {Op::fma, "fma", ternary, floats, traced, lowered, true},
    {Op::exp, "exp", unary, floats, traced, traced, true},
    {Op::mul_hi, "mul_hi", binary, integers, addressed, lowered, true},  // u32 and u64: the product's upper half

    {Op::scalar, "scalar", leaf, any_value, traced, expanded, true},           // imm: which host number
    {Op::item, "item", leaf, integers, traced, addressed, true},               // row-major, in the launch shape
    {Op::coordinate, "coordinate", unary, integers, traced, expanded, true},   // of any position; imm: the axis
    {Op::position, "position", leaf, integers, addressed, addressed, true},    // imm: an axis of the collapsed shape
    {Op::argument, "argument", leaf, numbers, addressed, lowered, true},       // imm: which of Kernel::arguments
    {Op::thread, "thread", leaf, integers, lowered, lowered, true},            // its number in this part of a launch
    {Op::chunk_begin, "chunk_begin", leaf, integers, lowered, lowered, true},  // the items of this call, on a CPU
    {Op::chunk_end, "chunk_end", leaf, integers, lowered, lowered, true},

    {Op::variable, "variable", unary, any_value, traced, lowered, false},  // its first value
    {Op::read, "read", special, any_value, traced, lowered, false},        // variable
    {Op::write, "write", special, no_value, traced, lowered, false},       // variable, value
    // From here to store_wide, imm is one of Kernel::arrays, except in `lane`.
    {Op::local, "local", leaf, no_value, traced, lowered, false},  // declares it; until lowered, as zeros
    {Op::load_linear, "load_linear", special, any_value, traced, expanded, false},   // index
    {Op::load_at, "load_at", special, any_value, traced, expanded, false},           // coordinates
    {Op::store_linear, "store_linear", special, no_value, traced, expanded, false},  // index, value
    {Op::store_at, "store_at", special, no_value, traced, expanded, false},          // coordinates, value
    {Op::load, "load", special, numbers, addressed, lowered, false},                 // offset
    {Op::load_if, "load_if", special, numbers, addressed, lowered, false},           // offset, guard; else 0
    {Op::store, "store", special, no_value, addressed, lowered, false},              // offset, value
    {Op::load_wide, "load_wide", special, numbers, lowered, lowered, false},         // an aligned offset
    {Op::lane, "lane", special, numbers, lowered, lowered, true},                    // a load_wide; imm: which lane
    {Op::store_wide, "store_wide", special, no_value, lowered, lowered, false},      // an aligned offset, the lanes

    {Op::if_, "if", test, no_value, traced, lowered, false},
    {Op::else_, "else", leaf, no_value, traced, lowered, false},
    {Op::loop, "loop", leaf, no_value, traced, lowered, false},       // until a break_if
    {Op::range, "range", ternary, integers, traced, lowered, false},  // start, stop, step (lowered: 1); is its counter
    {Op::block, "block", leaf, no_value, lowered, lowered, false},    // one item: return_if leaves it
    {Op::end, "end", leaf, no_value, traced, lowered, false},
    {Op::break_if, "break_if", test, no_value, traced, lowered, false},
    {Op::continue_if, "continue_if", test, no_value, traced, lowered, false},
    {Op::return_if, "return_if", test, no_value, traced, lowered, false},
});

constexpr bool follows_the_enum() {
  for (size_t k = 0; k < table.size(); ++k) {
    if (static_cast<size_t>(table[k].op) != k) return false;
  }
  return table.back().op == Op::return_if;
}
static_assert(follows_the_enum());

}  // namespace

std::span<const OpInfo> all_ops() { return table; }

const OpInfo& info(Op op) { return table[static_cast<size_t>(op)]; }

}  // namespace isokern::ir
