// The environment variables that decide where compiled kernels come from and how many are kept. Each function throws
// Error if its variable has an invalid value.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace isokern::detail {

/// The version, and a fingerprint of the code generators, so that two builds between versions differ too.
std::string_view release();

/// Whether ISOKERN_JIT allows compiling at run time.
bool may_compile();

/// How long a compilation may take: ISOKERN_COMPILE_TIMEOUT.
std::chrono::seconds compile_timeout();

/// The capacity of the disk cache in bytes: ISOKERN_CACHE_SIZE.
uint64_t cache_capacity();

/// The most variants that a device keeps in memory: ISOKERN_MAX_KERNELS.
size_t max_kernels();

// The variables through which `isokern precompile` gives its workload the target, and the folder for the sources.
inline constexpr const char* target_variable = "ISOKERN_PRECOMPILE_TARGET";
inline constexpr const char* folder_variable = "ISOKERN_PRECOMPILE_FOLDER";

/// The target of `isokern precompile` if this process is its workload; else empty.
std::string precompiled_target();

}  // namespace isokern::detail
