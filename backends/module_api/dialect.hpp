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
