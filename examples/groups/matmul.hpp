#pragma once

#include <isokern/isokern.hpp>

namespace example {

namespace ik = isokern;

/// c = a b. A group computes a square of c, from squares of a and b that its items load together.
inline void matmul(const ik::Array<float>& a, const ik::Array<float>& b, const ik::Array<float>& c) {
  constexpr int side = 16;
  const int64_t rows = a.shape()[0];
  const int64_t depth = a.shape()[1];
  const int64_t columns = b.shape()[1];
  const auto body = [&](ik::Group g) {
    const auto of_a = g.shared<float>({side, side});
    const auto of_b = g.shared<float>({side, side});
    const ik::Int y = g.local()[0];
    const ik::Int x = g.local()[1];
    const ik::Int row = g.global()[0];
    const ik::Int column = g.global()[1];
    ik::Val<float> sum = 0;
    for (const auto first : ik::range(0, depth, side)) {
      of_a(y, x) = ik::select(row < rows && first + x < depth, a(row, first + x), 0);
      of_b(y, x) = ik::select(first + y < depth && column < columns, b(first + y, column), 0);
      g.barrier();  // the squares are whole
      for (const auto k : ik::range(side)) sum = ik::fma(of_a(y, k), of_b(k, x), sum);
      g.barrier();  // all have read them
    }
    ik::if_(row < rows && column < columns, [&] { c(row, column) = sum; });
  };
  ik::launch_groups({(rows + side - 1) / side, (columns + side - 1) / side}, {side, side}, body, {.name = "matmul"});
}

}  // namespace example
