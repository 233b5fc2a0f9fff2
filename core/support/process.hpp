// The machine, the process and its threads.
#pragma once

#include <pthread.h>
#include <unistd.h>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <optional>
#include <utility>

namespace isokern::detail {

/// The size of the machine's physical memory.
inline int64_t host_memory_bytes() {
  static const int64_t bytes = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return bytes;
}

/// The time by the host's steady clock.
inline int64_t steady_nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline std::atomic<int> forks_since_load = 0;
inline const int counts_forks = pthread_atfork(nullptr, nullptr, [] { ++forks_since_load; });

/// A number that is higher in a forked child than in its parent. Unlike getpid, it detects a fork with no system call.
inline int generation() { return forks_since_load.load(std::memory_order_relaxed); }

/// The calling thread's own T. Unlike a plain thread_local it can still be used after the thread's destructors have
/// run, when those of static objects may launch kernels.
template <class T>
T& per_thread() {
  __attribute__((tls_model("initial-exec"))) static thread_local T* object = nullptr;
  struct Owner {
    ~Owner() { delete std::exchange(object, nullptr); }
  };
  if (object == nullptr) {
    static thread_local const Owner owner;
    object = new T;
  }
  return *object;
}

/// While it lives, the calling thread blocks all signals but faults, and so do the threads that it starts. The
/// application's handlers then run only on its own threads.
class SignalsBlocked {
 public:
  SignalsBlocked() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&blocked, fault);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous_);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace isokern::detail
