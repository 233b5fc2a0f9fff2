// How a drawn call is run, and how its result is checked.
#pragma once

#include <complex>
#include <variant>

#include "bench/sweep/draw.hpp"
#include "bench/workloads.hpp"
#include "core/ir/types.hpp"

namespace isokern::bench::sweep {

using AnyArray =
    std::variant<Array<bool>, Array<int8_t>, Array<int16_t>, Array<int32_t>, Array<int64_t>, Array<uint8_t>,
                 Array<uint16_t>, Array<uint32_t>, Array<uint64_t>, Array<half>, Array<bfloat16>, Array<float>,
                 Array<double>, Array<std::complex<float>>, Array<std::complex<double>>>;
using Inputs = std::vector<AnyArray>;

/// Elements on the host, in row-major order. The values that are drawn all fit a double.
using Line = std::vector<std::complex<double>>;

struct Expected {
  Line values;
  double tolerance = 0;  // beside the rounding to the result's type
};

/// A result is checked in samples. Each is one place along some of its axes and all of the others, and follows from a
/// slice of each operand.
struct Job {
  std::function<AnyArray(const Inputs&, const Device&)> run;
  /// Computes a sample on the host, from those slices and its row-major position. If it is null, `run` does that on
  /// the reference device.
  std::function<Expected(const std::vector<Line>&, int64_t position)> expect = {};
  /// The axes of the result that a sample has all of. The default is the call's.
  std::optional<std::vector<int>> whole = {};
  /// For each axis of each operand, the axis of the result whose place it takes, or -1 if the slice has all of it. By
  /// default axes match as in broadcasting.
  std::vector<std::vector<int>> follows = {};
  double flops = 0;
};

using Run = decltype(Job::run);

// In a function template of the element type T, returns the Run of an expression if `call` has that name. `x` is the
// first operand, and `y(k)` another of the same type.
// clang-format off
#define ISOKERN_CALL(name, ...)                                                             \
  if (call.function == (name)) {                                                            \
    return [=](const Inputs& in, const Device& /*device*/) -> AnyArray {                    \
      [[maybe_unused]] const auto y = [&](size_t k) -> auto& { return get<Array<T>>(in[k]); }; \
      const Array<T>& x = y(0);                                                             \
      return __VA_ARGS__;                                                                   \
    };                                                                                      \
  }
// clang-format on

/// Calls `visit(T{})` for the element type of that name, if there is one.
template <class Visit>
void with_type(const std::string& name, const Visit& visit) {
  [&]<class... T>(const std::variant<Array<T>...>* /*types*/) {
    (..., (ir::name(detail::type_of<T>) == name ? visit(T{}) : void()));
  }(static_cast<const AnyArray*>(nullptr));
}

/// The distance from 1 to the next number of the type of that name, or 0 for an integer.
double epsilon_of(std::string_view type);

// elementwise_jobs.cpp has the families math, activation, arithmetic, make and random. A job has no `run` if the
// function does not take the type.
std::vector<std::string> elementwise_functions(const std::string& family);
Job elementwise_job(const Call& call);
int count_operands(const Call& call);

// wider_jobs.cpp has the families select, rearrange, logits, fft and sparse, with their checks.
std::vector<std::string> wider_functions(const std::string& family);
Job wider_job(const Call& call);

// algorithm_jobs.cpp has the others.
std::vector<std::string> algorithm_functions(const std::string& family);
Job algorithm_job(const Call& call);
/// Completes the job of an algorithm: all of it but `run`.
void add_host_check(const Call& call, Job& job);

std::vector<std::string> functions_of(const std::string& family);
bool takes(const std::string& family, const std::string& function, const std::string& type);

/// Makes the call's operands on the device. The Match has no entrant if the device lacks the type or the memory.
Match prepare_call(const Call& call, const Device& device);

}  // namespace isokern::bench::sweep
