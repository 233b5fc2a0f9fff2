#pragma once

#include <utility>

namespace isokern::detail {

/// The calling thread's own T. Unlike a plain thread_local it can still be used after the thread's destructors have
/// run, when those of static objects may launch kernels.
template <class T>
T& per_thread() {
  static thread_local T* object = nullptr;
  struct Owner {
    ~Owner() { delete std::exchange(object, nullptr); }
  };
  if (object == nullptr) {
    static thread_local const Owner owner;
    object = new T;
  }
  return *object;
}

}  // namespace isokern::detail
