#include "core/ir/ops.hpp"

#include <array>

namespace isokern::ir {
namespace {

using enum OperandForm;
using enum Stage;
using enum Category;

// `imm` is the instruction's immediate. docs/semantics.md defines the arithmetic.
constexpr std::array table = std::to_array<OpInfo>({
    {Op::constant, "constant", leaf, any_value, traced, lowered, true, arithmetic},  // imm: its bits
    {Op::add, "add", binary, numbers | complexes, traced, lowered, true, arithmetic},
    {Op::sub, "sub", binary, numbers | complexes, traced, lowered, true, arithmetic},
    {Op::mul, "mul", binary, numbers | complexes, traced, lowered, true, arithmetic},
    // Once lowered, the integer divisor of these two is neither 0 nor -1.
    {Op::div, "div", binary, numbers | complexes, traced, lowered, true, arithmetic},
    {Op::rem, "rem", binary, integers, traced, lowered, true, arithmetic},
    {Op::neg, "neg", unary, numbers | complexes, traced, lowered, true, arithmetic},
    // Once lowered, these three take only floats, and only on a target that has them.
    {Op::abs, "abs", unary, numbers, traced, lowered, true, arithmetic},
    {Op::min, "min", binary, numbers, traced, lowered, true, arithmetic},
    {Op::max, "max", binary, numbers, traced, lowered, true, arithmetic},
    {Op::bit_and, "and", binary, bools | integers, traced, lowered, true, arithmetic},
    {Op::bit_or, "or", binary, bools | integers, traced, lowered, true, arithmetic},
    {Op::bit_xor, "xor", binary, bools | integers, traced, lowered, true, arithmetic},
    {Op::bit_not, "not", unary, bools | integers, traced, lowered, true, arithmetic},
    {Op::shl, "shl", shift, integers, traced, lowered, true, arithmetic},  // lowered: the count is below the width
    {Op::shr, "shr", shift, integers, traced, lowered, true, arithmetic},  // lowered: the count is below the width
    {Op::eq, "eq", compare, bools, traced, lowered, true, arithmetic},     // lowered: no comparison takes bools
    {Op::ne, "ne", compare, bools, traced, lowered, true, arithmetic},
    {Op::lt, "lt", compare, bools, traced, lowered, true, arithmetic},
    {Op::le, "le", compare, bools, traced, lowered, true, arithmetic},
    {Op::select, "select", choice, any_value, traced, lowered, true, arithmetic},  // imm: 1 if it nearly always holds
    {Op::cast, "cast", conversion, any_value, traced, lowered, true,
     arithmetic},  // lowered: no bools; floats fit their integer
    {Op::bit_cast, "bit_cast", conversion, numbers, traced, lowered, true, arithmetic},
    {Op::sqrt, "sqrt", unary, floats | complexes, traced, lowered, true, arithmetic},
    {Op::fma, "fma", ternary, floats, traced, lowered, true, arithmetic},
    {Op::floor, "floor", unary, floats, traced, lowered, true, arithmetic},
    {Op::ceil, "ceil", unary, floats, traced, lowered, true, arithmetic},
    {Op::trunc, "trunc", unary, floats, traced, lowered, true, arithmetic},
    {Op::rint, "rint", unary, floats, traced, lowered, true, arithmetic},
    {Op::popcount, "popcount", unary, integers, traced, lowered, true,
     arithmetic},  // these three, once expanded: only u32 and u64
    {Op::clz, "clz", unary, integers, traced, lowered, true, arithmetic},
    {Op::mul_hi, "mul_hi", binary, integers, traced, lowered, true, arithmetic},

    {Op::exp, "exp", unary, floats | complexes, traced, traced, true, function},
    {Op::exp2, "exp2", unary, floats, traced, traced, true, function},
    {Op::exp10, "exp10", unary, floats, traced, traced, true, function},
    {Op::expm1, "expm1", unary, floats, traced, traced, true, function},
    {Op::log, "log", unary, floats | complexes, traced, traced, true, function},
    {Op::log2, "log2", unary, floats, traced, traced, true, function},
    {Op::log10, "log10", unary, floats, traced, traced, true, function},
    {Op::log1p, "log1p", unary, floats, traced, traced, true, function},
    {Op::sin, "sin", unary, floats | complexes, traced, traced, true, function},
    {Op::cos, "cos", unary, floats | complexes, traced, traced, true, function},
    {Op::tan, "tan", unary, floats, traced, traced, true, function},
    {Op::sinpi, "sinpi", unary, floats, traced, traced, true, function},
    {Op::cospi, "cospi", unary, floats, traced, traced, true, function},
    {Op::asin, "asin", unary, floats, traced, traced, true, function},
    {Op::acos, "acos", unary, floats, traced, traced, true, function},
    {Op::atan, "atan", unary, floats, traced, traced, true, function},
    {Op::sinh, "sinh", unary, floats, traced, traced, true, function},
    {Op::cosh, "cosh", unary, floats, traced, traced, true, function},
    {Op::tanh, "tanh", unary, floats | complexes, traced, traced, true, function},
    {Op::asinh, "asinh", unary, floats, traced, traced, true, function},
    {Op::acosh, "acosh", unary, floats, traced, traced, true, function},
    {Op::atanh, "atanh", unary, floats, traced, traced, true, function},
    {Op::cbrt, "cbrt", unary, floats, traced, traced, true, function},
    {Op::rsqrt, "rsqrt", unary, floats, traced, traced, true, function},
    {Op::erf, "erf", unary, floats, traced, traced, true, function},
    {Op::erfc, "erfc", unary, floats, traced, traced, true, function},
    {Op::tgamma, "tgamma", unary, floats, traced, traced, true, function},
    {Op::lgamma, "lgamma", unary, floats, traced, traced, true, function},
    {Op::round, "round", unary, floats, traced, traced, true, function},
    {Op::fraction, "fraction", unary, floats, traced, traced, true, function},         // frexp's, in [1/2, 1)
    {Op::exponent, "exponent", conversion, integers, traced, traced, true, function},  // frexp's, an i32
    {Op::pow, "pow", binary, floats | complexes, traced, traced, true, function},
    {Op::atan2, "atan2", binary, floats, traced, traced, true, function},
    {Op::hypot, "hypot", binary, floats, traced, traced, true, function},
    {Op::fmod, "fmod", binary, floats, traced, traced, true, function},
    {Op::remainder, "remainder", binary, floats, traced, traced, true, function},
    {Op::copysign, "copysign", binary, floats, traced, traced, true, function},
    {Op::nextafter, "nextafter", binary, floats, traced, traced, true, function},
    {Op::ldexp, "ldexp", shift, floats, traced, traced, true, function},
    {Op::pown, "pown", shift, floats | complexes, traced, traced, true, function},  // pow, with an i64 exponent
    {Op::cis, "cis", conversion, complexes, traced, traced, true, function},        // cos + i sin
    {Op::complex, "complex", special, complexes, traced, traced, true},             // from its two parts
    {Op::real, "real", special, floats, traced, traced, true},
    {Op::imag, "imag", special, floats, traced, traced, true},

    {Op::fast_exp2, "fast_exp2", unary, floats, expanded, lowered, true},
    {Op::fast_log2, "fast_log2", unary, floats, expanded, lowered, true},
    {Op::fast_sin, "fast_sin", unary, floats, expanded, lowered, true},
    {Op::fast_cos, "fast_cos", unary, floats, expanded, lowered, true},
    {Op::fast_rsqrt, "fast_rsqrt", unary, floats, expanded, lowered, true},
    {Op::fast_div, "fast_div", binary, floats, expanded, lowered, true},
    {Op::fast_sqrt, "fast_sqrt", unary, floats, expanded, lowered, true},

    // The correctly rounded 1 / x, for an x that is NaN or in [2^-100, 2^100]. expand_functions replaces it.
    {Op::reciprocal, "reciprocal", unary, floats, expanded, expanded, true},

    {Op::from_half, "from_half", conversion, floats, expanded, lowered, true},  // an f32, from a u16
    {Op::to_half, "to_half", conversion, integers, expanded, lowered, true},    // the reverse, which rounds

    {Op::scalar, "scalar", leaf, any_value, traced, expanded, true},          // imm: which host number
    {Op::item, "item", leaf, integers, traced, addressed, true},              // row-major, in the launch shape
    {Op::coordinate, "coordinate", unary, integers, traced, expanded, true},  // of any position; imm: the axis
    {Op::extent, "extent", leaf, integers, traced, expanded, true},           // of the launch shape; imm: the axis
    {Op::position, "position", leaf, integers, addressed, addressed, true},   // imm: an axis of the collapsed shape
    // With groups, the launch shape is the grid and `item` is the group. The next five go by the group's shape, and by
    // the product of the two.
    {Op::local_item, "local_item", leaf, integers, traced, lowered, true},
    {Op::local_coordinate, "local_coordinate", unary, integers, traced, traced, true},
    {Op::local_position, "local_position", leaf, integers, traced, addressed, true},  // the item's own; imm: the axis
    {Op::global_item, "global_item", leaf, integers, traced, traced, true},
    {Op::global_coordinate, "global_coordinate", unary, integers, traced, traced, true},
    {Op::argument, "argument", leaf, numbers, addressed, lowered, true},       // imm: which of Kernel::arguments
    {Op::thread, "thread", leaf, integers, lowered, lowered, true},            // its number in this part of a launch
    {Op::group, "group", leaf, integers, lowered, lowered, true},              // its number in this part of a launch
    {Op::chunk_begin, "chunk_begin", leaf, integers, lowered, lowered, true},  // the items of this call, on a CPU
    {Op::chunk_end, "chunk_end", leaf, integers, lowered, lowered, true},

    {Op::variable, "variable", unary, any_value, traced, lowered, false},  // its first value
    {Op::read, "read", special, any_value, traced, lowered, false},        // variable
    {Op::write, "write", special, no_value, traced, lowered, false},       // variable, value
    // From here to store_wide, imm is one of Kernel::arrays, except in `lane`.
    {Op::local, "local", leaf, no_value, traced, lowered, false},   // declares it; until lowered, as zeros
    {Op::shared, "shared", leaf, no_value, traced, traced, false},  // only on the tape: it needs no declaration
    {Op::load_linear, "load_linear", special, any_value, traced, expanded, false},   // index
    {Op::load_at, "load_at", special, any_value, traced, expanded, false},           // coordinates
    {Op::store_linear, "store_linear", special, no_value, traced, expanded, false},  // index, value
    {Op::store_at, "store_at", special, no_value, traced, expanded, false},          // coordinates, value
    // An atomic has an index, coordinates or an offset, and then its operands. Lowered, it may take floats as words.
    {Op::atomic_linear, "atomic_linear", special, numbers, traced, expanded, false},
    {Op::atomic_at, "atomic_at", special, numbers, traced, expanded, false},
    {Op::load, "load", special, numbers, addressed, lowered, false},        // offset
    {Op::load_if, "load_if", special, numbers, addressed, lowered, false},  // offset, guard; else 0
    {Op::store, "store", special, no_value, addressed, lowered, false},     // offset, value
    {Op::atomic, "atomic", special, numbers, addressed, lowered, false},
    {Op::load_wide, "load_wide", special, numbers, lowered, lowered, false},     // an aligned offset
    {Op::lane, "lane", special, numbers, lowered, lowered, true},                // a load_wide; imm: which lane
    {Op::store_wide, "store_wide", special, no_value, lowered, lowered, false},  // an aligned offset, the lanes

    {Op::lane_index, "lane_index", leaf, integers, vectorized, vectorized, true},
    {Op::any, "any", unary, bools, vectorized, vectorized, true},
    {Op::extract, "extract", shift, any_value, vectorized, vectorized, true},  // vector, lane
    {Op::insert, "insert", special, any_value, vectorized, vectorized, true},  // vector, lane, value
    // From here to store_nontemporal, imm is one of Kernel::arrays. A lane that is not in the mask loads 0.
    {Op::address, "address", leaf, integers, vectorized, vectorized, true},           // of its first element
    {Op::load_lanes, "load_lanes", special, numbers, vectorized, vectorized, false},  // offset, mask, step
    // As load_lanes, and then values for neighbouring elements: one, or as many as the step.
    {Op::store_lanes, "store_lanes", special, no_value, vectorized, vectorized, false},
    {Op::gather, "gather", special, numbers, vectorized, vectorized, false},     // offsets, mask
    {Op::scatter, "scatter", special, no_value, vectorized, vectorized, false},  // offsets, mask, value
    {Op::store_nontemporal, "store_nontemporal", special, no_value, vectorized, vectorized,
     false},  // aligned offset, value

    {Op::barrier, "barrier", leaf, no_value, traced, lowered, false},  // imm: see is_internal, warp_barrier
    {Op::uniform, "uniform", unary, any_value, traced, addressed, false},
    // From here to ballot, imm is a subgroup's size or whole_group. The first two use the function that ended last.
    {Op::reduce, "reduce", unary, any_value, traced, traced, false},
    {Op::scan, "scan", unary, any_value, traced, traced, false},
    {Op::broadcast, "broadcast", shift, any_value, traced, traced, false},  // value, item
    {Op::shuffle, "shuffle", shift, any_value, traced, lowered, false},     // once expanded: u32 or u64, in a subgroup
    {Op::ballot, "ballot", conversion, integers, traced, lowered, false},
    {Op::mma, "mma", unary, numbers, traced, traced, false},  // a tuple, and so is its result; imm: a MatrixLayout
    // One instruction of a matrix unit: words of the left operand, of the right one, and then sums. imm: their Type.
    {Op::unit_mma, "unit_mma", special, numbers, traced, lowered, false},
    {Op::function, "function", leaf, no_value, traced, traced, false},
    {Op::parameter, "parameter", leaf, any_value, traced, traced, false},  // imm: 0 for the left, 1 for the right
    {Op::yield, "yield", special, no_value, traced, traced, false},        // the function's result
    // A collective, and the parameters and result of its function, may be tuples. Each has its first member's type.
    {Op::pack, "pack", special, any_value, traced, traced, true},       // the first member; the rest, or the last
    {Op::member, "member", special, any_value, traced, lowered, true},  // a tuple or a unit_mma; imm: which member

    {Op::print, "print", special, no_value, traced, traced, false},  // values
    {Op::check, "check", special, no_value, traced, traced, false},  // condition, values

    // It starts the body of a range whose iterations are independent. imm: the lanes that may share them.
    {Op::parallel, "parallel", leaf, no_value, traced, traced, false},
    // One for each extent of the user's launch, a scalar, if the launch has been made one of a tile for each item.
    {Op::spread, "spread", unary, integers, traced, traced, false},

    {Op::if_, "if", test, no_value, traced, lowered, false},  // imm: see is_rare
    {Op::else_, "else", leaf, no_value, traced, lowered, false},
    {Op::loop, "loop", leaf, no_value, traced, lowered, false},  // until a break_if
    // A range takes its start, stop and step (lowered: 1), and its value is the counter.
    {Op::range, "range", ternary, integers, traced, lowered, false},  // imm: see is_independent
    {Op::block, "block", leaf, no_value, lowered, lowered, false},    // return_if leaves the innermost one
    {Op::end, "end", leaf, no_value, traced, lowered, false},
    {Op::break_if, "break_if", test, no_value, traced, lowered, false},
    {Op::continue_if, "continue_if", test, no_value, traced, lowered, false},
    {Op::return_if, "return_if", test, no_value, traced, lowered, false},
});

static_assert(is_indexed_by(table, &OpInfo::op) && table.back().op == Op::return_if);

}  // namespace

std::span<const OpInfo> all_ops() { return table; }

const OpInfo& info(Op op) { return table[static_cast<size_t>(op)]; }

}  // namespace isokern::ir
