// The CUDA C++ that the `cuda` and `hip` backends print. It is valid HIP C++ too, and serves warps of 32 and of 64.
#pragma once

#include <fmt/format.h>
#include <map>

#include "backends/codegen/c_printer.hpp"
#include "core/ir/matrix_layout.hpp"

namespace isokern::cuda_hip {

/// The threads in a block, for a kernel without groups.
inline constexpr unsigned block_size = 256;

inline constexpr size_t max_parameters = 4096 / 8;

/// The matrix units of an NVIDIA GPU. The one for float rounds its operands to TF32.
inline ir::MatrixUnits nvidia_units(int compute_capability) {
  using enum ir::Type;
  constexpr auto bit = ir::MatrixUnits::bit;
  if (compute_capability < 80) return {};
  return {32, bit(f64) | bit(i8) | bit(u8), bit(f16) | bit(bf16) | bit(f32)};
}

inline std::string atomic(const codegen::AtomicCall& call) {
  using enum ir::Atomic;
  if (call.kind == load) return fmt::format("ATOMIC_LOAD({}, {})", ir::name(call.type), call.address);
  const std::map<ir::Atomic, const char*> names{{add, "Add"},   {min, "Min"},     {max, "Max"},       {bit_and, "And"},
                                                {bit_or, "Or"}, {bit_xor, "Xor"}, {exchange, "Exch"}, {cas, "CAS"}};
  if ((call.kind == min || call.kind == max) && call.type == ir::Type::i64) {
    return fmt::format("ATOMIC_{}_i64((long long*){}{})", call.kind == min ? "MIN" : "MAX", call.address,
                       call.operands);
  }
  const bool is_wide_integer = ir::is_integer(call.type) && ir::bytes(call.type) == 8;
  return fmt::format("atomic{}(({}*){}{})", names.at(call.kind),
                     is_wide_integer ? "unsigned long long" : ir::name(call.type), call.address, call.operands);
}

/// The blocks of 256 threads that a multiprocessor should hold at once, which steers the allocation of registers, or 0
/// to leave that to the compiler.
inline int resident_blocks(const ir::Kernel& kernel) {
  // ptxas moves all the loads of a stencil's items to the top, however long they are, and then too few warps fit.
  // A much longer one would spill, though.
  constexpr ir::Value long_stencil = 768;
  if (kernel.schedule.kind == ir::Schedule::Kind::register_tiled && kernel.size() > long_stencil)
    return kernel.size() <= 2 * long_stencil ? 3 : 0;
  // A thread that carries 56 to 80 registers of sums around a loop needs about 128 in all. ptxas may take a few more.
  const int64_t registers = ir::carried_bytes(kernel) / 4;
  if (registers >= 56) return registers <= 80 ? 2 : 0;
  // For a loop over a sparse row it takes too few: to stay within 32, it waits for one load before it starts the next.
  for (ir::Value v = 0; v < kernel.size(); ++v) {
    if (ir::is_sparse_row_loop(kernel, v)) return 2;
  }
  return 0;
}

inline std::string qualifiers(const ir::Kernel& kernel) {
  const int threads = kernel.group_size > 0 ? kernel.group_size : int{block_size};
  const int blocks = threads == 256 ? resident_blocks(kernel) : 0;
  return fmt::format(R"(extern "C" __global__ __launch_bounds__({}{}) void)", threads,
                     blocks > 0 ? fmt::format(", {}", blocks) : "");
}

/// Asks for more unrolling of a short loop that takes a root for each element of a shared tile, as in an n-body sum.
/// Such a loop is bound by the number of its instructions, and NVIDIA's compiler unrolls it only 4 times.
inline std::string_view loop_hint(const ir::Kernel& kernel, ir::Value loop) {
  constexpr ir::Value max_body = 96;
  const ir::Instr& stop = kernel[kernel[loop].args[1]];
  if (kernel.group_size == 0 || stop.op != ir::Op::constant || stop.imm % 16 != 0) return {};
  bool takes_root = false;
  for (ir::Value v = loop + 1; kernel[v].op != ir::Op::end; ++v) {
    const ir::Instr& instr = kernel[v];
    if (v > loop + max_body || (ir::has_effect(instr) && instr.op != ir::Op::write)) return {};
    if (ir::is_access(instr.op) && kernel.arrays[instr.imm].space != ir::Space::shared) return {};
    takes_root = takes_root || instr.op == ir::Op::fast_rsqrt;
  }
  return takes_root ? "UNROLL_TILE" : "";
}

inline constexpr codegen::Dialect dialect{
    .prelude = R"c(typedef signed char i8; typedef float f32; typedef double f64;
#define SQRT_f32 __fsqrt_rn
#define SQRT_f64 __dsqrt_rn
#define FMA_f32 __fmaf_rn
#define FMA_f64 __fma_rn
#define FLOOR_f32 floorf
#define FLOOR_f64 floor
#define CEIL_f32 ceilf
#define CEIL_f64 ceil
#define TRUNC_f32 truncf
#define TRUNC_f64 trunc
#define RINT_f32 rintf
#define RINT_f64 rint
#define POPCOUNT_u32 __popc
#define POPCOUNT_u64 __popcll
#define CLZ_u32 __clz
#define CLZ_u64 __clzll
#define ABS_f32 fabsf
#define ABS_f64 fabs
#define FAST_DIV_f32(x, y) (x * FAST_RECIPROCAL(y))
#define MUL_HI_u32 __umulhi
#define MUL_HI_u64 __umul64hi
#define BITS_OF_f32 __float_as_uint
#define BITS_OF_f64 __double_as_longlong
#define FROM_BITS_f32 __uint_as_float
#define FROM_BITS_f64 __longlong_as_double
#define THREAD_u32 (blockIdx.x * blockDim.x + threadIdx.x)
#define THREAD_u64 ((u64)blockIdx.x * blockDim.x + threadIdx.x)
#define GROUP blockIdx.x
#define LOCAL_ITEM threadIdx.x
#define BARRIER __syncthreads()
#define SHARED_BARRIER __syncthreads()
#ifdef __AMDGCN__
template <class T, int N> using Lanes = T __attribute__((ext_vector_type(N))); /* an array's stores would be split up */
#if __has_builtin(__builtin_amdgcn_sched_barrier)
#define SCHEDULING_FENCE __builtin_amdgcn_sched_barrier(0)
#else
#define SCHEDULING_FENCE
#endif
#define UNROLL_TILE
#define FAST_EXP2_f32 exp2f
#define FAST_LOG2_f32 __log2f
#define FAST_SIN_f32 __sinf
#define FAST_COS_f32 __cosf
#define FAST_SQRT_f32 __builtin_amdgcn_sqrtf
#define FAST_RSQRT_f32 rsqrtf
#define FAST_RECIPROCAL __builtin_amdgcn_rcpf /* __fdividef is the whole IEEE division */
#define ON_DEVICE __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT /* a wider scope would cost a loop */
#define ATOMIC_LOAD(T, address) __hip_atomic_load((T*)address, ON_DEVICE)
#define ATOMIC_MIN_i64(address, x) __hip_atomic_fetch_min(address, x, ON_DEVICE) /* HIP 5 has no overload */
#define ATOMIC_MAX_i64(address, x) __hip_atomic_fetch_max(address, x, ON_DEVICE)
#define WARP_BARRIER do { __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront"); __builtin_amdgcn_wave_barrier(); \
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront"); } while (0)
#define SHUFFLE __shfl
#define VOTES(c, width) (__ballot(c) >> (__lane_id() & -width))
#else
template <class T, int N> using Lanes = T[N];
#define SCHEDULING_FENCE
#define UNROLL_TILE _Pragma("unroll 16")
/* without .ftz, as in rsqrtf and exp2f, most of these would spend three more instructions on subnormals */
#define APPROXIMATE(name, op) __device__ inline f32 name(f32 x) { asm(op ".approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
APPROXIMATE(FAST_EXP2_f32, "ex2") APPROXIMATE(FAST_LOG2_f32, "lg2") APPROXIMATE(FAST_RECIPROCAL, "rcp")
APPROXIMATE(FAST_SIN_f32, "sin") APPROXIMATE(FAST_COS_f32, "cos")
APPROXIMATE(FAST_SQRT_f32, "sqrt") APPROXIMATE(FAST_RSQRT_f32, "rsqrt")
__device__ inline f32 FROM_HALF_f32(u16 x) { f32 y; asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x)); return y; }
__device__ inline u16 TO_HALF_u16(f32 x) { u16 y; asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y) : "f"(x)); return y; }
#if __CUDA_ARCH__ >= 800
__device__ inline f32 MIN_f32(f32 x, f32 y) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y)); return x; }
__device__ inline f32 MAX_f32(f32 x, f32 y) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(y)); return x; }
#else
#define MIN_f32(x, y) (x != x || y != y ? x + y : fminf(x, y))
#define MAX_f32(x, y) (x != x || y != y ? x + y : fmaxf(x, y))
#endif
#define ATOMIC_LOAD(T, address) *(volatile T*)address
#define ATOMIC_MIN_i64 atomicMin
#define ATOMIC_MAX_i64 atomicMax
#define WARP_BARRIER __syncwarp()
#define SHUFFLE(x, from, width) __shfl_sync(~0U, x, from, width)
#define VOTES(c, width) (__ballot_sync(~0U, c) >> (threadIdx.x & 31 & -width))
#endif
template <class T, int N> struct __attribute__((aligned(sizeof(T) * N), may_alias)) Wide { Lanes<T, N> lane; };
#define BALLOT(c, width) ((u32)VOTES(c, width) & ~0U >> (32 - width))
#define ROUNDED(x) x
)c",
    .matrix_prelude = R"c(#ifdef __AMDGCN__
/* the operands are exchanged, so that an item's four sums lie in one row */
#define UNIT(T, builtin) __device__ inline Wide<T, 4> UNIT_MMA_##T(T a, T b, T c0, T c1, T c2, T c3) { \
  return {builtin(b, a, Lanes<T, 4>{c0, c1, c2, c3}, 0, 0, 0)}; }
UNIT(f32, __builtin_amdgcn_mfma_f32_16x16x4f32) UNIT(f64, __builtin_amdgcn_mfma_f64_16x16x4f64)
#else
#define UNIT(name, T, kind, shape) \
  __device__ inline Wide<T, 4> name(u32 a0, u32 a1, u32 a2, u32 a3, u32 b0, u32 b1, T c0, T c1, T c2, T c3) { \
    asm volatile("mma.sync.aligned." shape " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
                 : kind(c0), kind(c1), kind(c2), kind(c3) : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1)); \
    return {{c0, c1, c2, c3}}; }
UNIT(UNIT_MMA_f16, f32, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
UNIT(UNIT_MMA_bf16, f32, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
UNIT(UNIT_MMA_tf32, f32, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
UNIT(UNIT_MMA_i8, i32, "+r", "m16n8k32.row.col.s32.s8.s8.s32")
UNIT(UNIT_MMA_u8, i32, "+r", "m16n8k32.row.col.s32.u8.u8.s32")
__device__ inline u32 tf32(f32 x) { u32 y; asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(y) : "f"(x)); return y; }
#define UNIT_MMA_f32(a0, a1, a2, a3, b0, b1, ...) \
  UNIT_MMA_tf32(tf32(a0), tf32(a1), tf32(a2), tf32(a3), tf32(b0), tf32(b1), __VA_ARGS__)
__device__ inline Wide<f64, 4> UNIT_MMA_f64(f64 a0, f64 a1, f64 b, f64 c0, f64 c1, f64 c2, f64 c3) {
  asm volatile(
#if __CUDA_ARCH__ >= 900
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
#else
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};"
      "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
#endif
      : "+d"(c0), "+d"(c1), "+d"(c2), "+d"(c3) : "d"(a0), "d"(a1), "d"(b));
  return {{c0, c1, c2, c3}};
}
#endif
)c",
    .qualifiers = qualifiers,
    .atomic = atomic,
    .shared_space = "__shared__ ",
    .restrict_keyword = "__restrict__",
    .sparse_row_pragma = "#pragma unroll 8",
    .loop_hint = loop_hint,
    .scheduling_fence = "SCHEDULING_FENCE",
    .wide_type = [](ir::Type type, int width) { return fmt::format("Wide<{}, {}>", ir::name(type), width); },
    .wide_value = [](const std::string& type, const std::string& lanes) { return type + "{{" + lanes + "}}"; },
    .wide_lane = [](const std::string& vector, uint64_t lane) { return fmt::format("{}.lane[{}]", vector, lane); },
};

}  // namespace isokern::cuda_hip
