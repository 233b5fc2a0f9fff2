// The sweep's functions of single elements, and those that make an array from nothing.
#include <algorithm>

#include "bench/sweep/job.hpp"
#include "conformance/cases/functions.hpp"

namespace isokern::bench::sweep {
namespace {

using conformance::Function;

// clang-format off
#define ISOKERN_ARITHMETIC(name, operands, result) \
  Function<T>{name, operands, 0, [](const Val<T>& x, [[maybe_unused]] const Val<T>& y) { return cast<T>(result); }}
// clang-format on

template <class T>
std::vector<Function<T>> arithmetic_functions() {
  std::vector<Function<T>> all;
  if constexpr (detail::Algebraic<T>) {
    all.insert(all.end(), {ISOKERN_ARITHMETIC("add", 2, x + y), ISOKERN_ARITHMETIC("subtract", 2, x - y),
                           ISOKERN_ARITHMETIC("multiply", 2, x * y), ISOKERN_ARITHMETIC("divide", 2, x / y),
                           ISOKERN_ARITHMETIC("negate", 1, -x), ISOKERN_ARITHMETIC("scale", 1, x * 3)});
  }
  if constexpr (detail::Numeric<T>) {
    all.insert(all.end(), {ISOKERN_ARITHMETIC("abs", 1, abs(x)), ISOKERN_ARITHMETIC("min", 2, min(x, y)),
                           ISOKERN_ARITHMETIC("max", 2, max(x, y)), ISOKERN_ARITHMETIC("clamp", 1, clamp(x, 0, 1)),
                           ISOKERN_ARITHMETIC("select", 2, select(x > 0, x, y))});
  }
  if constexpr (detail::Integer<T>) {
    all.insert(all.end(), {ISOKERN_ARITHMETIC("mod", 2, mod(x, y)), ISOKERN_ARITHMETIC("floor_div", 2, floor_div(x, y)),
                           ISOKERN_ARITHMETIC("shift", 2, x >> y), ISOKERN_ARITHMETIC("popcount", 1, popcount(x))});
  }
  if constexpr (std::is_integral_v<T>) all.push_back(ISOKERN_ARITHMETIC("xor", 2, x ^ y));
  return all;
}

#undef ISOKERN_ARITHMETIC

template <class T>
std::vector<Function<T>> functions_in(const std::string& family) {
  if (family == "arithmetic") return arithmetic_functions<T>();
  std::vector<Function<T>> all;
  if constexpr (detail::Floating<T>) {
    if (family == "math") return conformance::functions<T>();
  }
  if constexpr (detail::Real<T>) {
    for (const nn::Activation& activation : nn::activations) {
      if (family == "activation")
        all.push_back(
            {std::string(activation.name()), 1, 0, [=](const Val<T>& x, const Val<T>&) { return activation(x); }});
    }
  }
  return all;
}

template <class T>
std::optional<Function<T>> find_function(const Call& call) {
  const std::vector<Function<T>> all = functions_in<T>(call.family);
  const auto found = std::ranges::find(all, call.function, &Function<T>::name);
  return found != all.end() ? std::optional(*found) : std::nullopt;
}

template <class T>
Job mapping_job(const Call& call) {
  if constexpr (detail::Numeric<T>) {
    if (call.function == "less")
      return {[](const Inputs& in, const Device&) { return (get<Array<T>>(in[0]) < get<Array<T>>(in[1])).eval(); }};
  }
  const std::optional<Function<T>> function = find_function<T>(call);
  if (!function) return {};
  return {[apply = function->apply](const Inputs& in, const Device&) {
    const auto& x = get<Array<T>>(in[0]);
    if (in.size() == 1) return map([&](const Val<T>& u) { return apply(u, u); }, x).eval();
    return map([&](const Val<T>& u, const Val<T>& v) { return apply(u, v); }, x, get<Array<T>>(in[1])).eval();
  }};
}

template <class T>
Job making_job(const Call& call) {
  const Shape shape(call.shape);
  if (call.function == "full") {
    return {[=](const Inputs&, const Device& device) { return full<T>(shape, T(1), device); },
            [](const std::vector<Line>&, int64_t) { return Expected{{1}}; }};
  }
  if constexpr (detail::Numeric<T> && sizeof(T) >= 4) {
    if (call.function == "arange") {
      return {[=](const Inputs&, const Device& device) { return arange<T>(static_cast<T>(shape.size()), device); },
              [](const std::vector<Line>&, int64_t position) { return Expected{{static_cast<double>(position)}}; }};
    }
  }
  if constexpr (detail::Real<T>) {
    const bool is_normal = call.function == "normal";
    const auto run = [=](const Inputs&, const Device& device) {
      return is_normal ? random::normal<T>(shape, 7, device) : random::uniform<T>(shape, 7, device);
    };
    const auto expect = [=](const std::vector<Line>&, int64_t position) {
      const Array<T> one = empty<T>(1, device("reference"));
      launch(1, [&](const Index& i) {
        one[i] = is_normal ? random::normal_at<T>(7, position) : random::uniform_at<T>(7, position);
      });
      return Expected{{static_cast<double>(one.item())}};
    };
    if (call.family == "random") return {run, expect};
  }
  return {};
}

}  // namespace

std::vector<std::string> elementwise_functions(const std::string& family) {
  if (family == "make") return {"full", "arange"};
  if (family == "random") return {"uniform", "normal"};
  std::vector<std::string> names;
  const auto add = [&](const auto& functions) {
    for (const auto& function : functions) {
      if (std::ranges::count(names, function.name) == 0) names.push_back(function.name);
    }
  };
  add(functions_in<float>(family));
  add(functions_in<std::complex<float>>(family));
  add(functions_in<int32_t>(family));
  if (family == "arithmetic") names.emplace_back("less");
  return names;
}

Job elementwise_job(const Call& call) {
  Job job;
  const bool makes = call.family == "make" || call.family == "random";
  with_type(call.type, [&]<class T>(T) { job = makes ? making_job<T>(call) : mapping_job<T>(call); });
  return job;
}

int count_operands(const Call& call) {
  int count = 2;
  with_type(call.type, [&]<class T>(T) {
    if (const std::optional<Function<T>> function = find_function<T>(call)) count = function->operands;
  });
  return count;
}

}  // namespace isokern::bench::sweep
