// Telling a process from its forks.
#pragma once

#include <pthread.h>

#include <atomic>

namespace isokern::detail {

inline std::atomic<int> forks_since_load = 0;
inline const int counts_forks = pthread_atfork(nullptr, nullptr, [] { ++forks_since_load; });

/// Higher in a forked child than in its parent. Unlike getpid, it costs no system call.
inline int generation() { return forks_since_load.load(std::memory_order_relaxed); }

}  // namespace isokern::detail
