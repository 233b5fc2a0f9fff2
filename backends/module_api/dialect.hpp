// CUDA C++, which is HIP C++ too. Nothing in it depends on the width of a warp.
#pragma once

#include <fmt/core.h>

#include "backends/codegen/c_printer.hpp"

namespace isokern::module_api {

/// As in the dialect's __launch_bounds__.
inline constexpr unsigned block_size = 256;

inline constexpr size_t max_parameters = 4096 / 8;

inline constexpr codegen::Dialect dialect{
    .prelude = R"(typedef signed char i8; typedef float f32; typedef double f64;
template <class T, int N> struct __attribute__((aligned(sizeof(T) * N), may_alias)) Wide { T lane[N]; };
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
#define FAST_EXP2_f32 exp2f
#define FAST_LOG2_f32 __log2f
#define FAST_SIN_f32 __sinf
#define FAST_COS_f32 __cosf
#define FAST_RSQRT_f32 rsqrtf
#define FAST_DIV_f32 __fdividef
#define MUL_HI_u32 __umulhi
#define MUL_HI_u64 __umul64hi
#define BITS_OF_f32 __float_as_uint
#define BITS_OF_f64 __double_as_longlong
#define FROM_BITS_f32 __uint_as_float
#define FROM_BITS_f64 __longlong_as_double
#define THREAD_u32 (blockIdx.x * blockDim.x + threadIdx.x)
#define THREAD_u64 ((u64)blockIdx.x * blockDim.x + threadIdx.x)
#define ROUNDED(x) x
)",
    .qualifiers = R"(extern "C" __global__ __launch_bounds__(256) void)",
    .restrict_keyword = "__restrict__",
    .wide_type = [](ir::Type type, int lanes) { return fmt::format("Wide<{}, {}>", ir::name(type), lanes); },
    .wide_value = [](const std::string& type, const std::string& lanes) { return type + "{{" + lanes + "}}"; },
    .wide_lane = [](const std::string& vector, uint64_t lane) { return fmt::format("{}.lane[{}]", vector, lane); },
};

}  // namespace isokern::module_api
