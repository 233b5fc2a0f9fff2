#pragma once

#include "backends/cuda_hip/dialect.hpp"
#include "core/ir/target.hpp"

namespace isokern::hip {

// What lowering may assume of an AMD GPU. AMD adds hidden kernel arguments of its own, and counts a launch's threads in
// 32 bits. Which of its square roots are correctly rounded has changed from version to version, so none is trusted.
inline constexpr ir::Target target{.model = ir::Target::Model::threads,
                                   .max_parameters = cuda_hip::max_parameters / 2,
                                   .max_threads = (int64_t{1} << 32) - cuda_hip::block_size,
                                   .inexact = {.sqrt_f32 = true, .sqrt_f64 = true},
                                   .has_fast_functions = true,
                                   .has_shuffles = true,
                                   .has_float_atomic_add = true};

inline ir::Target target_for(std::string_view architecture) {
  ir::Target own = target;
  own.mistakes_signs = !architecture.starts_with("gfx");  // then the compiler is NVIDIA's
  return own;
}

}  // namespace isokern::hip
