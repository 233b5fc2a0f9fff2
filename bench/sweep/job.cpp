#include "bench/sweep/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <set>

#include "core/device/device_state.hpp"
#include "core/runtime/store/compile_service.hpp"

namespace isokern::bench::sweep {
namespace {

Job job_of(const Call& call) {
  if (!elementwise_functions(call.family).empty()) return elementwise_job(call);
  if (!wider_functions(call.family).empty()) return wider_job(call);
  Job job = algorithm_job(call);
  if (!call.operands.empty()) add_host_check(call, job);
  return job;
}

template <class T>
Val<T> random_value(const Operand& operand, uint64_t seed, const Int& position) {
  if constexpr (detail::Complex<T>) {
    using Part = detail::PartOf<T>;
    return make_complex(random_value<Part>(operand, seed, position), random_value<Part>(operand, ~seed, position));
  } else if constexpr (detail::Real<T>) {
    using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;
    const Val<Wide> share = random::uniform_at<Wide>(seed, position);
    return cast<T>(param(static_cast<Wide>(operand.low)) +
                   param(static_cast<Wide>(operand.high - operand.low)) * share);
  } else {
    const random::Words words = random::philox({cast<uint32_t>(position), 0U, 0U, 0U}, {param(uint32_t(seed)), 0U});
    const Int bits = cast<int64_t>(words[0]) << 30 ^ cast<int64_t>(words[1]);
    return cast<T>(param(static_cast<int64_t>(operand.low)) +
                   bits % param(static_cast<int64_t>(operand.high - operand.low)));
  }
}

template <class T>
Array<T> make_operand(const Operand& operand, uint64_t seed, const Device& device) {
  const Shape shape(operand.stored_shape());
  const Array<T> flat = empty<T>(shape.size(), device);
  launch(flat.shape(), [&](const Index& i) { flat[i] = random_value<T>(operand, seed, i); });
  Array<T> stored = flat.reshape(shape);
  if (operand.view == "plain") return stored;
  if constexpr (detail::Integer<T>) {
    if (operand.view == "sorted") return sort(stored);
  }
  if (operand.view == "broadcast") return stored.broadcast_to(operand.shape);
  const int axis = operand.axes[0];
  if (operand.view == "sliced") return stored.slice(axis, 1, shape[axis] - 2);
  if (operand.view == "strided") return stored.slice(axis, 0, shape[axis], 2);
  std::vector<int> order(operand.axes.size());
  for (size_t k = 0; k < order.size(); ++k) order[static_cast<size_t>(operand.axes[k])] = static_cast<int>(k);
  return stored.permute(order);
}

Shape shape_of(const AnyArray& any) {
  return std::visit([](const auto& array) { return array.shape(); }, any);
}

std::string_view type_name(const AnyArray& any) {
  return std::visit([]<class T>(const Array<T>& /*array*/) { return ir::name(detail::type_of<T>); }, any);
}

/// The bytes of the elements, of which one that is repeated counts once.
double bytes_of(const AnyArray& any) {
  return std::visit(
      []<class T>(const Array<T>& array) {
        double bytes = sizeof(T);
        for (int axis = 0; axis < array.rank(); ++axis)
          bytes *= array.strides()[static_cast<size_t>(axis)] == 0 ? 1 : static_cast<double>(array.shape()[axis]);
        return bytes;
      },
      any);
}

/// The slice at `places`, which has one for each axis, or -1 for all of it.
AnyArray slice_at(const AnyArray& any, const Extents& places) {
  return std::visit(
      [&](auto array) -> AnyArray {
        for (int axis = 0; axis < array.rank(); ++axis) {
          const int64_t place = places[static_cast<size_t>(axis)];
          if (place >= 0 && array.shape()[axis] > 1) array = array.slice(axis, place, place + 1);
        }
        return array;
      },
      any);
}

Line line_of(const AnyArray& any) {
  return std::visit(
      []<class T>(const Array<T>& array) {
        const std::vector<T> values = array.to_vector();
        Line line(values.size());
        for (size_t k = 0; k < line.size(); ++k) {
          if constexpr (detail::Complex<T>) {
            line[k] = values[k];
          } else {
            line[k] = static_cast<double>(values[k]);
          }
        }
        return line;
      },
      any);
}

Expected expect_sample(const Job& job, const Inputs& inputs, const Extents& places, int64_t position) {
  const Device reference = device("reference");
  Inputs slices;
  std::vector<Line> lines;
  for (size_t k = 0; k < inputs.size(); ++k) {
    Extents own(places.end() - std::min(shape_of(inputs[k]).rank(), static_cast<int>(places.size())), places.end());
    if (!job.follows.empty()) {
      own.clear();
      for (const int axis : job.follows[k]) own.push_back(axis < 0 ? -1 : places[static_cast<size_t>(axis)]);
    }
    const AnyArray slice = slice_at(inputs[k], own);
    if (job.expect) {
      lines.push_back(line_of(slice));
    } else {
      slices.push_back(std::visit([&](const auto& array) -> AnyArray { return array.to(reference); }, slice));
    }
  }
  return job.expect ? job.expect(lines, position) : Expected{line_of(job.run(slices, reference))};
}

/// Checks the first sample, the last, and some between.
void check_result(const Call& call, const Job& job, const Inputs& inputs, const AnyArray& result) {
  const Shape shape = shape_of(result);
  const std::vector<int> whole = job.whole.value_or(call.axes);
  const double rounding = epsilon_of(type_name(result));
  std::set<Extents> seen;
  if (shape.size() == 0) return;
  for (const int64_t share : {0, 137, 291, 463, 619, 877, 1000}) {
    const int64_t position = (shape.size() - 1) * share / 1000;
    Extents places(static_cast<size_t>(shape.rank()));
    int64_t rest = position;
    for (int axis = shape.rank(); axis-- > 0; rest /= shape[axis])
      places[static_cast<size_t>(axis)] = std::ranges::count(whole, axis) > 0 ? -1 : rest % shape[axis];
    if (!seen.insert(places).second) continue;
    // A reduction of all axes that does not keep them has no places.
    if (shape.rank() == 0) places.assign(call.axes.size(), -1);

    const Line got = line_of(slice_at(result, places));
    const Expected expected = expect_sample(job, inputs, places, position);
    if (got.size() != expected.values.size()) throw Error("gave a result of the wrong shape");
    for (size_t k = 0; k < got.size(); ++k) {
      const std::complex<double> right = expected.values[k];
      const bool is_near = std::abs(got[k] - right) <= expected.tolerance + rounding * std::abs(right);
      if (got[k] != right && !is_near && !(std::isnan(got[k].real()) && std::isnan(right.real())))
        throw Error(fmt::format("gave {} where {} is right", got[k].real(), right.real()));
    }
  }
}

bool can_run(const Call& call, const DeviceInfo& info) {
  constexpr int64_t room = 8 * 16;  // for each element: operands, results and scratch, of the widest type
  const auto is_double = [](const std::string& type) { return type == "f64" || type == "c128"; };
  // The statistics of integers are doubles.
  bool needs_fp64 = is_double(call.type) || (call.family == "reduce" && epsilon_of(call.type) == 0);
  int64_t largest = Shape(call.shape).size();
  for (const Operand& operand : call.operands) {
    needs_fp64 = needs_fp64 || is_double(operand.type);
    largest = std::max(largest, Shape(operand.stored_shape()).size());
  }
  return (info.fp64 || !needs_fp64) &&
         largest <= std::min(info.memory_bytes / room * 2, info.max_allocation_bytes / 16);
}

/// Repeats a call until it has the variants that a long run would have. A small launch earns those in 4096 calls.
void warm_up(const std::function<void()>& once, const Device& device) {
  std::chrono::steady_clock::duration spent{};
  for (int calls = 1; calls <= 4096 && spent < std::chrono::milliseconds(50); calls *= 2) {
    const auto start = std::chrono::steady_clock::now();
    repeated(once)(calls);
    device.synchronize();
    spent += std::chrono::steady_clock::now() - start;
    device.state().compiler().wait_for_all();
  }
}

}  // namespace

double epsilon_of(std::string_view type) {
  if (type == "f64" || type == "c128") return 0x1p-52;
  if (type == "f32" || type == "c64") return 0x1p-23;
  return type == "f16" ? 0x1p-10 : type == "bf16" ? 0x1p-7 : 0;
}

std::vector<std::string> functions_of(const std::string& family) {
  std::vector<std::string> names = elementwise_functions(family);
  if (names.empty()) names = wider_functions(family);
  return names.empty() ? algorithm_functions(family) : names;
}

bool takes(const std::string& family, const std::string& function, const std::string& type) {
  return job_of({family, function, type}).run != nullptr;
}

Match prepare_call(const Call& call, const Device& device) {
  if (!can_run(call, device.info())) return {};
  const Job job = job_of(call);
  Inputs inputs;
  double bytes = 0;
  for (const Operand& operand : call.operands) {
    with_type(operand.type,
              [&]<class T>(T) { inputs.emplace_back(make_operand<T>(operand, inputs.size() + 1, device)); });
    bytes += bytes_of(inputs.back());
  }
  const auto once = [=] {
    const UseMath math(call.fast ? Math::fast : Math::exact);
    return job.run(inputs, device);
  };
  const double written = bytes_of(once());
  warm_up(once, device);
  if (call.function == "take") bytes = written + bytes_of(inputs[1]);
  return {
      .ours = {"isokern", repeated(once), empty<float>(1, device), [=] { check_result(call, job, inputs, once()); }},
      .rivals = {},
      .bytes = bytes + written,
      .runs_alone = true,
      .flops = job.flops};
}

}  // namespace isokern::bench::sweep
