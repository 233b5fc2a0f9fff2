// Square matrix products in each type. Their baseline is PyTorch, which bench/peers.py times beside them.
#include <cmath>

#include "bench/workloads.hpp"

namespace isokern::bench {
namespace {

template <class T>
Match square_product(int64_t full_side, Math math, const Device& device, Baseline& /*baseline*/, bool quick) {
  const int64_t side = full_side / (device.info().kind == DeviceKind::gpu ? 1 : 4) / (quick ? 2 : 1);
  const Array<T> a = cast<T>(noise({side, side}, 1, device));
  const Array<T> b = cast<T>(noise({side, side}, 2, device));
  const auto run = [=] {
    const UseMath scope(math);
    return matmul(a, b);
  };
  const auto check = [=] {
    const std::vector<T> row = a.at(0, -1).to_vector();
    const std::vector<T> column = b.at(1, -1).to_vector();
    double sum = 0;
    double magnitude = 0;
    for (size_t k = 0; k < row.size(); ++k) {
      sum += static_cast<double>(row[k]) * static_cast<double>(column[k]);
      magnitude += std::abs(static_cast<double>(row[k]) * static_cast<double>(column[k]));
    }
    require_near((static_cast<double>(run().at(0, -1).at(0, -1).item()) - sum) / magnitude, 0, 0x1p-8);
  };
  return {.ours = {"isokern", repeated(run), empty<float>(1, device), check},
          .rivals = {},
          .bytes = 3.0 * static_cast<double>(a.size()) * sizeof(T),
          .runs_alone = true,
          .flops = 2.0 * static_cast<double>(a.size() * side),
          .is_double = std::is_same_v<T, double>};
}

}  // namespace

void add_products(std::vector<Workload>& all) {
  all.push_back({"products/1000", std::bind_front(square_product<float>, 1000, Math::exact)});
  all.push_back({"products/f32", std::bind_front(square_product<float>, 4096, Math::exact)});
  all.push_back({"products/f64", std::bind_front(square_product<double>, 4096, Math::exact)});
  all.push_back({"products/f32/fast", std::bind_front(square_product<float>, 4096, Math::fast)});
  all.push_back({"products/f16/fast", std::bind_front(square_product<half>, 4096, Math::fast)});
  all.push_back({"products/bf16/fast", std::bind_front(square_product<bfloat16>, 4096, Math::fast)});
}

}  // namespace isokern::bench
