// The MG kernel of the NAS Parallel Benchmarks: V-cycles for a periodic Poisson problem in three dimensions.
//
//   nas_mg [S|W|A] [DEVICE]...
//
// Fails unless each device, by default every one, reproduces the published norm, and all exact ones with the same bits.
#include <array>
#include <cmath>
#include <cstdio>
#include <isokern/isokern.hpp>
#include <optional>
#include <string_view>

namespace ik = isokern;

namespace {

using Grid = ik::Array<double>;
/// A stencil's weights: of the centre, and of the neighbours across a face, an edge and a corner.
using Weights = std::array<double, 4>;

constexpr Weights poisson{-8.0 / 3, 0, 1.0 / 6, 1.0 / 12};
constexpr Weights smoother{-3.0 / 8, 1.0 / 32, -1.0 / 64, 0};
constexpr Weights restriction{1.0 / 2, 1.0 / 4, 1.0 / 8, 1.0 / 16};

ik::Shape cube(int64_t side) { return {side, side, side}; }

/// The weighted sum of the 27 points around every `step`-th point of a grid whose side is a power of two.
ik::Expr<double> stencil(const Grid& grid, const Weights& weights, int step = 1) {
  const int64_t side = grid.shape()[0];
  return ik::generate(cube(side / step), [&](const ik::Index& i) {
    std::array<ik::Val<double>, 4> sums;
    for (int point = 0; point < 27; ++point) {
      const std::array offsets{point / 9 - 1, point / 3 % 3 - 1, point % 3 - 1};
      const auto at = [&](size_t d) { return (i[d] * step + (step - 1 + offsets[d])) & ik::param(side - 1); };
      const auto kind = static_cast<size_t>(3 - std::ranges::count(offsets, 0));
      if (weights[kind] != 0) sums[kind] += grid(at(0), at(1), at(2));
    }
    return weights[0] * sums[0] + weights[1] * sums[1] + weights[2] * sums[2] + weights[3] * sums[3];
  });
}

/// Trilinear interpolation onto a grid of twice the side. Coarse point k lies on fine point 2k + 1.
ik::Expr<double> refined(const Grid& coarse) {
  const int64_t side = coarse.shape()[0];
  return ik::generate(cube(2 * side), [&](const ik::Index& i) {
    ik::Val<double> sum;
    for (int corner = 0; corner < 8; ++corner) {
      const auto at = [&](int d) { return ((i[d] - (corner >> d & 1)) >> 1) & ik::param(side - 1); };
      sum += coarse(at(0), at(1), at(2));
    }
    return sum / 8;
  });
}

/// An approximate solution for the residual `r`.
Grid v_cycle(const Grid& r) {
  if (r.shape()[0] == 2) return stencil(r, smoother);
  Grid z = refined(v_cycle(stencil(r, restriction, 2)));
  z += stencil(r - stencil(z, poisson), smoother);
  return z;
}

/// The right-hand side: -1 and +1 where the benchmark's random numbers have their ten least and ten greatest values.
Grid charges(int64_t side) {
  const auto numbers = ik::generate(side * side * side, [](const ik::Index& i) {
    ik::Val<uint64_t> x = 314159265;
    ik::Val<uint64_t> factor = 1220703125;  // 5^13, to the power i + 1 by squaring
    for (const auto bit : ik::range(32)) {
      x *= ik::select(((i + 1) >> bit & 1) != 0, factor, 1U);
      factor *= factor;
    }
    return x % (uint64_t{1} << 46);
  });
  const ik::Array<int64_t> order = ik::argsort(numbers);
  Grid v = ik::zeros<double>(cube(side));
  ik::launch(10, [&](const ik::Index& k) {
    v[order[k]] = -1;
    v[order[order.size() - 1 - k]] = 1;
  });
  return v;
}

double final_norm(int64_t side) {
  const Grid v = charges(side);
  const Grid u = ik::zeros<double>(v.shape());
  for (int cycle = 0; cycle < 4; ++cycle) u += v_cycle(v - stencil(u, poisson));
  return ik::sqrt(ik::mean(ik::abs2(v - stencil(u, poisson)))).item();
}

}  // namespace

int main(int count, char** arguments) {
  struct Class {
    std::string_view name;
    int64_t side;
    double norm;
  };
  constexpr std::array classes{Class{"S", 32, 0.5307707005734e-4}, Class{"W", 128, 0.6467329375339e-5},
                               Class{"A", 256, 0.2433365309069e-5}};
  const auto* const chosen = std::ranges::find(classes, count > 1 ? arguments[1] : "S", &Class::name);
  if (chosen == classes.end()) {
    std::puts("usage: nas_mg [S|W|A] [DEVICE]...");
    return 2;
  }
  std::vector<ik::Device> devices = count > 2 ? std::vector<ik::Device>() : ik::devices();
  for (int k = 2; k < count; ++k) devices.push_back(ik::device(arguments[k]));

  bool all_right = true;
  std::optional<double> first;
  for (const ik::Device& device : devices) {
    if (!device.supports<double>()) continue;
    const ik::UseDevice use(device);
    const double norm = final_norm(chosen->side);
    if (device.info().exact && !first) first = norm;
    const bool right = std::abs(norm / chosen->norm - 1) <= 1e-8 && (!device.info().exact || norm == first);
    std::printf("%-10s %.13e  %a  %s\n", device.id().c_str(), norm, norm, right ? "verified" : "WRONG");
    all_right = all_right && right;
  }
  return all_right ? 0 : 1;
}
