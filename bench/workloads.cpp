#include "bench/workloads.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

namespace isokern::bench {

std::vector<Workload> all_workloads() {
  std::vector<Workload> all;
  add_elementwise(all);
  add_layouts(all);
  add_cliffs(all);
  add_groups(all);
  add_library(all);
  add_products(all);
  add_nn(all);
  add_apps(all);
  return all;
}

int64_t large_count(const Device& device, bool quick) {
  const DeviceInfo& info = device.info();
  const auto fitting =
      std::bit_floor(static_cast<uint64_t>(std::min(info.memory_bytes / 6, info.max_allocation_bytes) / 4));
  const int even_power = std::countr_zero(fitting) & ~1;  // so that it is a square
  return std::min(int64_t{1} << even_power, int64_t{1} << ((info.kind == DeviceKind::gpu ? 28 : 26) - (quick ? 2 : 0)));
}

Array<float> noise(const Shape& shape, uint32_t seed, const Device& device) {
  Array<float> values = empty<float>(shape, device);
  launch(shape, [&](const Index& i) {
    Val<uint32_t> bits = cast<uint32_t>(i) * 0x9e3779b1U + param(seed);
    bits = (bits ^ (bits >> 15)) * 0x85ebca6bU;
    values[i] = cast<float>(cast<int32_t>(bits ^ (bits >> 13))) * 0x1p-29F;
  });
  return values;
}

Submit repeated(std::function<void()> once) {
  return [once = std::move(once)](int64_t times) {
    for (int64_t k = 0; k < times; ++k) once();
  };
}

void require_near(double got, double expected, double tolerance) {
  if (std::abs(got - expected) <= tolerance * (1 + std::abs(expected))) return;
  throw Error(fmt::format("gave {} where {} is right", got, expected));
}

}  // namespace isokern::bench
