#pragma once

#include "backends/cuda_hip/dialect.hpp"
#include "core/ir/target.hpp"

namespace isokern::cuda {

inline constexpr ir::Target target{.model = ir::Target::Model::threads,
                                   .max_parameters = cuda_hip::max_parameters,
                                   .max_threads = int64_t{INT32_MAX} * cuda_hip::block_size,
                                   .has_fast_functions = true,
                                   .has_shuffles = true,
                                   .has_float_atomic_add = true,
                                   .mistakes_signs = true};

}  // namespace isokern::cuda
