// What decides where compiled kernels may come from. Each throws Error if its variable is set to nonsense.
#pragma once

#include <chrono>
#include <cstdint>
#include <string_view>

namespace isokern::detail {

/// The version, and a fingerprint of the code generators, so that two builds between versions differ too.
std::string_view release();

/// ISOKERN_JIT.
bool may_compile();

/// ISOKERN_COMPILE_TIMEOUT.
std::chrono::seconds compile_timeout();

/// ISOKERN_CACHE_SIZE, in bytes.
uint64_t cache_capacity();

/// ISOKERN_MAX_KERNELS.
size_t max_kernels();

}  // namespace isokern::detail
