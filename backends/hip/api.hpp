// The `hip` backend's target, and its access to HIP on one of two platforms: amd.cpp opens AMD's libraries at run time,
// and nvidia.cpp is compiled against the wrappers that map HIP to CUDA.
#pragma once

#include <string>

#include "backends/cuda_hip/api.hpp"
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
                                   .has_float_abs = true,
                                   .has_shuffles = true,
                                   .has_float_atomic_add = true};

inline ir::Target target_for(std::string_view architecture) {
  ir::Target own = target;
  const bool is_amd = architecture.starts_with("gfx");  // or else the GPU and its compiler are NVIDIA's
  own.drops_host_atomics = is_amd;
  if (!is_amd) own.workarounds = {ir::Workaround::signs, ir::Workaround::unit_waits};
  own.refines_sqrt_and_reciprocal = !is_amd;
  own.has_float_min_max = !is_amd;  // the dialect spells them out before sm_80
  own.has_half_conversions = !is_amd;
  if (architecture == "gfx90a" || architecture.starts_with("gfx94") || architecture.starts_with("gfx95"))
    own.matrix_units = {64, ir::MatrixUnits::bit(ir::Type::f32) | ir::MatrixUnits::bit(ir::Type::f64)};
  if (constexpr std::string_view nvidia = "compute_"; architecture.starts_with(nvidia))
    own.matrix_units = cuda_hip::nvidia_units(std::stoi(std::string(architecture.substr(nvidia.size()))));
  return own;
}

/// The functions of HIP's runtime: those that match CUDA's in `api`, and its own beside them.
struct Runtime {
  cuda_hip::Api api;
  int (*get_current)(int* ordinal) = nullptr;
  int (*set_current)(int ordinal) = nullptr;
  int (*enable_peer)(int ordinal, unsigned flags) = nullptr;
  int (*copy_between)(uint64_t target, int to, uint64_t source, int from, size_t bytes, void* stream) = nullptr;
  const char* (*error_name)(int status) = nullptr;
  std::string version = {};
};

struct Properties {
  std::string architecture;  // "gfx90a", without features; "sm_90"
  int multiprocessors;
};

// amd.cpp or nvidia.cpp defines the next five functions. Each throws DeviceError.
Runtime load_runtime();
Properties properties_of(int ordinal);
std::vector<std::string> compile_options(cuda_hip::Arithmetic arithmetic, const std::string& architecture);
/// Returns a string that identifies the installed compiler, for cache keys.
std::string compiler_stamp();
/// Compiles `source` with hipRTC to a loadable image. It needs no GPU.
std::string compile(const std::string& source, cuda_hip::Arithmetic arithmetic, const std::string& architecture);

const Runtime& runtime();
cuda_hip::Gpu open_gpu(int ordinal);

}  // namespace isokern::hip
