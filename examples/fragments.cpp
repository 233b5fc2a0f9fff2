// A tiled matrix product with fragments. Under Math::fast it runs on a GPU's matrix units.
// usage: fragments [SIDE], where SIDE is a multiple of 128
#include <chrono>
#include <iostream>
#include <isokern/isokern.hpp>

namespace ik = isokern;
using Matrix = ik::Array<ik::half>;

/// A group of four tiles computes 128 by 128 results, and each tile a quarter of those.
Matrix multiply(const Matrix& a, const Matrix& b) {
  const auto c = ik::empty<ik::half>({a.shape()[0], b.shape()[1]});
  ik::launch_groups({c.shape()[0] / 128, c.shape()[1] / 128}, 128, [&](const ik::Group& g) {
    const ik::Tile tile = g.tile(32);
    const ik::Int top = g.index()[0] * 128, left = g.index()[1] * 128;
    const ik::Int row = tile.index() / 2 * 64, column = tile.index() % 2 * 64;
    // With 8 more elements in each row, a tile's loads fall into different banks.
    const auto as = g.shared<ik::half>({128, 32 + 8}), bs = g.shared<ik::half>({32, 128 + 8});
    ik::SumFragment<float, 64, 64> sum(tile);
    for (const ik::Int k : ik::range(0, a.shape()[1], 32)) {
      for (int n = 0; n < 4; ++n) {  // each item copies runs of 8 elements, which are 16 bytes
        const ik::Int ay = g.local() / 4 + 32 * n, ax = g.local() % 4 * 8;
        const ik::Int by = g.local() / 16 + 8 * n, bx = g.local() % 16 * 8;
        for (int j = 0; j < 8; ++j) as(ay, ax + j) = a(top + ay, k + ax + j);
        for (int j = 0; j < 8; ++j) bs(by, bx + j) = b(k + by, left + bx + j);
      }
      g.barrier();
      ik::LeftFragment<ik::half, 64, 32> x(tile);
      ik::RightFragment<ik::half, 32, 64> y(tile);
      x.load(as, row, 0);
      y.load(bs, 0, column);
      sum.multiply_add(x, y);
      g.barrier();
    }
    sum.store(c, top + row, left + column);
  });
  return c;
}

int main(int argc, char** argv) {
  const int64_t side = argc > 1 ? std::strtoll(argv[1], nullptr, 10) : 128;
  if (side < 128 || side % 128 != 0) return std::cerr << "expected a multiple of 128\n", 2;
  const Matrix a = ik::cast<ik::half>(ik::random::uniform<float>({side, side}, 1) - 0.5F);
  const Matrix b = ik::cast<ik::half>(ik::random::uniform<float>({side, side}, 2) - 0.5F);
  const ik::Array<float> exact = ik::matmul(ik::cast<float>(a), ik::cast<float>(b));

  const ik::UseMath fast(ik::Math::fast);
  const float error =
      ik::amax(ik::abs(ik::cast<float>(multiply(a, b)) - exact)).item() / ik::amax(ik::abs(exact)).item();
  constexpr int repeats = 10;
  const auto start = std::chrono::steady_clock::now();
  for (int k = 0; k < repeats; ++k) multiply(a, b);
  ik::device().synchronize();
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::cout << "error " << error << ", " << 2e-9 * repeats * double(side * side * side) / time.count() << " GFLOP/s\n";
  return error < 1e-3F ? 0 : 1;
}
