// A twin: the native version of a workload of several kernels, from one source for CUDA, HIP and OpenMP.
#pragma once

#include <array>
#include <climits>
#include <functional>
#include <isokern/isokern.hpp>

namespace isokern::bench {

/// The name of a twin's kernel, and its geometry on a GPU.
struct TwinKernel {
  const char* name;
  int block = 128;
  int most_blocks = INT_MAX;  // only a kernel whose loop is EACH_REDUCING may have fewer threads than items
};

/// The compiled kernels of a twin. Their source is in the language that C and CUDA C++ have in common, with these
/// macros:
///
///   KERNEL(name, parameters...)   starts a kernel, which also gets the count of its launch, as `int n`
///   FUNCTION                      starts a function that kernels call
///   EACH(i)                       runs the next statement for each i below n, in parallel
///   EACH_SIMD(i)                  likewise, and asks a CPU's compiler to vectorise
///   EACH_CELL(row, x, width)      likewise, with the items in rows of `width`
///   EACH_BATCH(i), EACH_LANE(k)   the items i + k: a batch has LANES of them on a CPU, and one on a GPU
///   EACH_REDUCING(i, op : v)      as EACH_SIMD, with the local variable v as in OpenMP's `reduction`
///   ADD_TOTAL(to, v)              after that loop, adds the sum of v to *to
///   RAISE_TO_MAX(to, v)           after that loop, raises *to to the maximum of v, a float that is not negative
///   ATOMIC_ADD(to, v), FETCH_ADD(to, v), CAS(to, expected, v), MIN(a, b), MAX(a, b)
///   OMP(directive)                an OpenMP pragma on a CPU, which has THREADS threads
///   GPU                           1 or 0
///
/// It may use `float4` and the functions of <math.h>.
///
/// The functions that kernel(), zeroing() and reading() return hold addresses, so that they cost what the native calls
/// do. Their arrays must outlive them, and they may only be called inside run(). Taking an address exposes an array,
/// which would make isokern's expressions copy it, so a twin needs arrays of its own.
class Twin {
 public:
  /// Submits a kernel for `count` items, at least one.
  using Launch = std::function<void(int count)>;

  explicit Twin(bool on_host) : on_host_(on_host) {}
  Twin(const Twin&) = delete;
  Twin& operator=(const Twin&) = delete;
  virtual ~Twin() = default;

  /// Binds a kernel to its arguments, which are arrays, `int`s and `float`s, exactly as its parameters are.
  template <class... Arguments>
  Launch kernel(const TwinKernel& kernel, const Arguments&... arguments) {
    return bind(kernel, find(kernel.name), plain(arguments)...);
  }

  /// A function that sets an array of 4-byte or 8-byte elements to zero, as cudaMemsetAsync does.
  template <class T>
  std::function<void()> zeroing(const Array<T>& array) {
    const auto words = static_cast<int>(array.size() * int64_t{sizeof(T) / 4});
    return [clear = kernel({"clear_words", 256}, array), words] { clear(words); };
  }

  /// A function that waits for the first element of an array, as cudaMemcpy does.
  template <class T>
  std::function<T()> reading(const Array<T>& array) {
    return [this, address = array.data()] {
      T value{};
      read(&value, address, sizeof value);
      return value;
    };
  }

  /// Calls `calls` with the twin's device current.
  virtual void run(const std::function<void()>& calls) { calls(); }

 private:
  virtual void* find(const char* name) = 0;
  virtual void read(void* to, const void* from, size_t bytes) = 0;
  virtual void launch_on_gpu(const TwinKernel& /*kernel*/, void* /*function*/, int /*count*/, void** /*arguments*/) {}

  template <class T>
  static void* plain(const Array<T>& array) {
    return array.data();
  }
  static int plain(int number) { return number; }
  static float plain(float number) { return number; }

  template <class... Values>
  Launch bind(const TwinKernel& kernel, void* function, Values... values) {
    if (on_host_) return [=](int count) { reinterpret_cast<void (*)(int, Values...)>(function)(count, values...); };
    return [=, this](int count) mutable {
      std::array<void*, 1 + sizeof...(Values)> addresses{&count, &values...};
      launch_on_gpu(kernel, function, count, addresses.data());
    };
  }

  bool on_host_;
};

}  // namespace isokern::bench
