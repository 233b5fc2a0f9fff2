// The OpenCL C 1.2 that the `opencl` backend prints for a device that is not given SPIR-V.
#pragma once

#include <fmt/format.h>

#include "backends/codegen/c_printer.hpp"

namespace isokern::opencl {

inline std::string vector_type(ir::Type type, int vector_width) {
  if (ir::is_float(type)) return fmt::format("{}{}", ir::cpp_name(type), vector_width);
  const int size = ir::bytes(type);
  return fmt::format("{}{}{}", ir::is_signed(type) ? "" : "u",
                     size == 1   ? "char"
                     : size == 2 ? "short"
                     : size == 4 ? "int"
                                 : "long",
                     vector_width);
}

/// Spells an atomic operation. OpenCL 1.2 has no atomic load, so a load is an `or` with 0.
inline std::string atomic(const codegen::AtomicCall& call) {
  using enum ir::Atomic;
  const std::string_view name = call.kind == load       ? "or"
                                : call.kind == exchange ? "xchg"
                                : call.kind == cas      ? "cmpxchg"
                                                        : ir::name(call.kind);
  return fmt::format("{}_{}((volatile {} {}*){}{})", ir::bytes(call.type) == 8 ? "atom" : "atomic", name,
                     call.shared ? "__local" : "__global", ir::name(call.type), call.address,
                     call.kind == load ? fmt::format(", ({})0", ir::name(call.type)) : call.operands);
}

inline constexpr codegen::Dialect dialect{
    .prelude = R"(#pragma OPENCL FP_CONTRACT OFF
typedef char i8; typedef float f32;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
#define SQRT_f32 sqrt
#define SQRT_f64 sqrt
#define FMA_f32 fma
#define FMA_f64 fma
#define FLOOR_f32 floor
#define FLOOR_f64 floor
#define CEIL_f32 ceil
#define CEIL_f64 ceil
#define TRUNC_f32 trunc
#define TRUNC_f64 trunc
#define RINT_f32 rint
#define RINT_f64 rint
#define POPCOUNT_u32 popcount
#define POPCOUNT_u64 popcount
#define CLZ_u32 clz
#define CLZ_u64 clz
#define FAST_EXP2_f32 native_exp2
#define FAST_LOG2_f32 native_log2
#define FAST_SIN_f32 native_sin
#define FAST_COS_f32 native_cos
#define FAST_SQRT_f32 native_sqrt
#define FAST_RSQRT_f32 native_rsqrt
#define FAST_DIV_f32 native_divide
#define MUL_HI_u32 mul_hi
#define MUL_HI_u64 mul_hi
#define BITS_OF_f32 as_uint
#define BITS_OF_f64 as_ulong
#define FROM_BITS_f32 as_float
#define FROM_BITS_f64 as_double
#define THREAD_u32 (u32)get_global_id(0)
#define THREAD_u64 (u64)get_global_id(0)
#define GROUP (u32)get_group_id(0)
#define LOCAL_ITEM (u32)get_local_id(0)
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define SHARED_BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define ROUNDED(x) x
)",
    .qualifiers =
        [](const ir::Kernel& kernel) {
          return kernel.group_size == 0
                     ? "__kernel void"
                     : fmt::format("__kernel __attribute__((reqd_work_group_size({}, 1, 1))) void", kernel.group_size);
        },
    .atomic = atomic,
    .address_space = "__global ",
    .shared_space = "__local ",
    .wide_type = vector_type,
    .wide_value = [](const std::string& type,
                     const std::string& lanes) { return fmt::format("({})({})", type, lanes); },
    .wide_lane = [](const std::string& vector, uint64_t lane) { return fmt::format("{}.s{:x}", vector, lane); },
};

}  // namespace isokern::opencl
