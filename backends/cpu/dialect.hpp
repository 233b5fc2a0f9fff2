// The scalar GNU C that the `cpu` backend prints where it has no LLVM, for gcc and clang.
#pragma once

#include <fmt/format.h>

#include "backends/codegen/c_printer.hpp"

namespace isokern::cpu {

inline std::string atomic(const codegen::AtomicCall& call) {
  using enum ir::Atomic;
  const std::string operands = fmt::format("({}*){}{}", ir::name(call.type), call.address, call.operands);
  if (call.kind == cas) return fmt::format("__sync_val_compare_and_swap({})", operands);
  const bool moves = call.kind == load || call.kind == exchange;
  return fmt::format("__atomic_{}{}{}({}, __ATOMIC_RELAXED)", moves ? "" : "fetch_", ir::name(call.kind),
                     moves ? "_n" : "", operands);
}

inline constexpr codegen::Dialect dialect{
    .prelude = R"c(typedef signed char i8; typedef _Bool bool; typedef float f32; typedef double f64;
#define SQRT_f32 __builtin_sqrtf
#define SQRT_f64 __builtin_sqrt
#define FMA_f32 __builtin_fmaf
#define FMA_f64 __builtin_fma
#define FLOOR_f32 __builtin_floorf
#define FLOOR_f64 __builtin_floor
#define CEIL_f32 __builtin_ceilf
#define CEIL_f64 __builtin_ceil
#define TRUNC_f32 __builtin_truncf
#define TRUNC_f64 __builtin_trunc
#define RINT_f32 __builtin_rintf
#define RINT_f64 __builtin_rint
#define POPCOUNT_u32 __builtin_popcount
#define POPCOUNT_u64 __builtin_popcountl
#define CLZ_u32(x) ((x) ? __builtin_clz(x) : 32)
#define CLZ_u64(x) ((x) ? __builtin_clzl(x) : 64)
#define MUL_HI_u32(a, b) (u32)((u64)(a) * (b) >> 32)
#define MUL_HI_u64(a, b) (u64)((unsigned __int128)(a) * (b) >> 64)
#define BITS_OF_f32(x) ((union { f32 from; u32 to; }){x}).to
#define BITS_OF_f64(x) ((union { f64 from; u64 to; }){x}).to
#define FROM_BITS_f32(x) ((union { u32 from; f32 to; }){x}).to
#define FROM_BITS_f64(x) ((union { u64 from; f64 to; }){x}).to
#define ROUNDED(x) x
)c",
    .qualifiers = [](const ir::Kernel& /*kernel*/) { return std::string("void"); },
    .atomic = atomic,
    .takes_words = true,
    .sparse_row_pragma = "#pragma GCC unroll 4",
};

}  // namespace isokern::cpu
