#pragma once

#include "backends/module_api/dialect.hpp"
#include "core/passes/target.hpp"

namespace isokern::cuda {

inline constexpr ir::Target target{.model = ir::Target::Model::threads,
                                   .max_parameters = module_api::max_parameters,
                                   .max_threads = int64_t{INT32_MAX} * module_api::block_size,
                                   .has_fast_functions = true,
                                   .has_shuffles = true,
                                   .has_float_atomic_add = true,
                                   .mistakes_signs = true};

}  // namespace isokern::cuda
