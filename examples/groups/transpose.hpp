#pragma once

#include <isokern/isokern.hpp>

namespace example {

namespace ik = isokern;

/// out = in, transposed. Going through a tile lets both the reads and the writes run along rows.
inline void transpose(const ik::Array<float>& in, const ik::Array<float>& out) {
  constexpr int side = 32;
  constexpr int band = 8;  // the rows that a group moves at a time
  const int64_t rows = in.shape()[0];
  const int64_t columns = in.shape()[1];
  const auto body = [&](ik::Group g) {
    const auto tile = g.shared<float>({side, side + 1});  // the spare column keeps a GPU's banks apart
    const ik::Int y = g.local()[0];
    const ik::Int x = g.local()[1];
    const ik::Int top = g.index()[0] * side;
    const ik::Int left = g.index()[1] * side;
    for (int k = 0; k < side; k += band) {
      ik::if_(top + y + k < rows && left + x < columns, [&] { tile(y + k, x) = in(top + y + k, left + x); });
    }
    g.barrier();
    for (int k = 0; k < side; k += band) {
      ik::if_(left + y + k < columns && top + x < rows, [&] { out(left + y + k, top + x) = tile(x, y + k); });
    }
  };
  ik::launch_groups({(rows + side - 1) / side, (columns + side - 1) / side}, {band, side}, body, {.name = "transpose"});
}

}  // namespace example
