// The GNU C that the `cpu` backend prints, for gcc and clang.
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
#if __GNUC__ >= 12 && !defined(__clang__) /* a load that it sinks into a select would be conditional too */
#pragma GCC optimize("no-tree-sink")
#endif
#if __GNUC__ == 12 && !defined(__clang__) /* it permutes wrongly out of a short loop that it has made a memcpy */
#pragma GCC optimize("no-tree-loop-distribute-patterns")
#endif
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else /* unrolled first, a short loop would not be vectorised */
#define INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 1")
#endif
#if __GNUC__ == 12 && !defined(__clang__) /* it vectorises to fmaddsub in spite of -ffp-contract=off */
#define ROUNDED(x) __builtin_assoc_barrier(x)
#else
#define ROUNDED(x) x
#endif
#define WIDE(type) type __attribute__((vector_size(16)))
typedef WIDE(long long) __attribute__((may_alias)) nontemporal_vector;
#ifdef __clang__
#define NONTEMPORAL_STORE(address, x) __builtin_nontemporal_store((nontemporal_vector)x, (nontemporal_vector*)address)
#elif defined(__SSE2__)
#define NONTEMPORAL_STORE(address, x) __builtin_ia32_movntdq((nontemporal_vector*)address, (nontemporal_vector)x)
#else
#define NONTEMPORAL_STORE(address, x) *(nontemporal_vector*)address = (nontemporal_vector)x
#endif
#ifdef __SSE2__
#define NONTEMPORAL_FENCE __builtin_ia32_sfence()
#else
#define NONTEMPORAL_FENCE
#endif
)c",
    .qualifiers = [](const ir::Kernel& /*kernel*/) { return std::string("void"); },
    .atomic = atomic,
    .takes_words = true,
    .pins_interleaved_loads = true,
    .sparse_row_pragma = "#pragma GCC unroll 4",
    .wide_type = [](ir::Type type, int /*vector_width*/) { return fmt::format("WIDE({})", ir::name(type)); },
    .wide_value = [](const std::string& type,
                     const std::string& lanes) { return fmt::format("({}){{{}}}", type, lanes); },
    .wide_lane = [](const std::string& vector, uint64_t lane) { return fmt::format("{}[{}]", vector, lane); },
};

}  // namespace isokern::cpu
