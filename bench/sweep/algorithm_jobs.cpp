// The sweep's calls of algorithms, as a user writes them.
#include <map>

#include "bench/sweep/job.hpp"

namespace isokern::bench::sweep {
namespace {

using Axes = std::vector<int>;

template <class T>
Array<T> composed_layer_norm(const Array<T>& x, const Array<T>& gain, const Array<T>& bias) {
  const auto scaled = (x - mean(x, -1, keepdims)) * rsqrt(var(x, -1, keepdims) + 1e-5);
  return cast<T>(scaled) * gain + bias;
}

template <class T>
Array<T> composed_softmax(const Array<T>& x) {
  const auto weights = exp(x - amax(x, -1, keepdims));
  return cast<T>(weights / sum(weights, -1, keepdims));
}

template <class T>
Run real_algorithm(const Call& call) {
  const nn::ConvOptions options{.stride = call.stride, .groups = call.groups};
  const auto padded = [=](const Array<T>& filters) {
    nn::ConvOptions all = options;
    all.padding = filters.shape()[-1] / 2;
    return all;
  };
  ISOKERN_CALL("dense", nn::Chain<T>{nn::Dense<T>{y(1), y(2), nn::relu}}(x))
  ISOKERN_CALL("conv2d", nn::conv2d(x, y(1), y(2), nn::relu, padded(y(1))))
  ISOKERN_CALL("layer_norm", nn::layer_norm(x, y(1), y(2)))
  ISOKERN_CALL("layer_norm-composed", composed_layer_norm(x, y(1), y(2)))
  ISOKERN_CALL("softmax", softmax(x))
  ISOKERN_CALL("softmax-composed", composed_softmax(x))
  ISOKERN_CALL("normalize", cast<T>(x / norm(x, -1, keepdims)).eval())
  ISOKERN_CALL("blend", (0.25F * x + 0.75F * tanh(y(1)) * x).eval())
  ISOKERN_CALL("grad", grad([&](const auto& v) { return sum(nn::swish(v) * y(1)); }, x))
  return {};
}

template <class T>
Run algorithm(const Call& call) {
  const Axes axes = call.axes;
  const int axis = axes.empty() ? 0 : axes[0];
  ISOKERN_CALL("copy", x.copy())
  ISOKERN_CALL("take", take(x, get<Array<int64_t>>(in[1]), axis))
  ISOKERN_CALL("concatenate", concatenate({x, y(1)}, axis))
  ISOKERN_CALL("sum", sum(x, axes, keepdims))
  ISOKERN_CALL("cumsum", cumsum(x, axis))
  if constexpr (!detail::Complex<T>) {
    ISOKERN_CALL("any", any(x, axes, keepdims))
    ISOKERN_CALL("all", all(x, axes, keepdims))
  }
  if constexpr (detail::Algebraic<T>) {
    ISOKERN_CALL("mean", mean(x, axes, keepdims))
    ISOKERN_CALL("var", var(x, axes, keepdims))
    ISOKERN_CALL("stddev", stddev(x, axes, keepdims))
    ISOKERN_CALL("norm", norm(x, axes, keepdims))
    ISOKERN_CALL("dot", dot(x, y(1)))
    ISOKERN_CALL("matmul", matmul(x, y(1)))
  }
  if constexpr (detail::Numeric<T>) {
    ISOKERN_CALL("prod", prod(x, axes, keepdims))
    ISOKERN_CALL("amin", amin(x, axes, keepdims))
    ISOKERN_CALL("amax", amax(x, axes, keepdims))
    ISOKERN_CALL("argmin", argmin(x, axes, keepdims))
    ISOKERN_CALL("argmax", argmax(x, axes, keepdims))
    ISOKERN_CALL("cummax", scan(x, Max{}, axis))
    ISOKERN_CALL("sort", sort(x, axis))
    ISOKERN_CALL("argsort", argsort(x, axis))
    if (call.function == "cast") {
      return [](const Inputs& in, const Device& /*device*/) {
        return std::visit(
            []<class From>(const Array<From>& x) -> AnyArray {
              if constexpr (detail::Numeric<From>) return cast<T>(x).eval();
              return x;
            },
            in[0]);
      };
    }
  }
  if constexpr (detail::Real<T>) return real_algorithm<T>(call);
  return {};
}

}  // namespace

std::vector<std::string> algorithm_functions(const std::string& family) {
  static const std::map<std::string, std::vector<std::string>> functions{
      {"move", {"copy", "cast", "take", "concatenate"}},
      {"reduce",
       {"sum", "prod", "amin", "amax", "argmin", "argmax", "any", "all", "mean", "var", "stddev", "norm", "dot"}},
      {"scan", {"cumsum", "cummax"}},
      {"sort", {"sort", "argsort"}},
      {"chain", {"layer_norm", "layer_norm-composed", "softmax", "softmax-composed", "normalize", "blend", "grad"}}};
  const auto found = functions.find(family);
  return found != functions.end() ? found->second : std::vector{family};
}

Job algorithm_job(const Call& call) {
  Job job;
  with_type(call.type, [&]<class T>(T) { job.run = algorithm<T>(call); });
  return job;
}

}  // namespace isokern::bench::sweep
