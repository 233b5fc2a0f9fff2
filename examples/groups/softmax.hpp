#pragma once

#include <isokern/isokern.hpp>
#include <limits>

namespace example {

namespace ik = isokern;

/// The softmax of each row. A group reads its row once, into shared memory, so a row of 4096 fits every device.
inline void softmax(const ik::Array<float>& in, const ik::Array<float>& out) {
  const int64_t columns = in.shape()[1];
  const auto body = [&](ik::Group g) {
    const auto row = g.shared<float>(columns);
    const auto peaks = g.shared<float>(g.size() / 32);
    const auto own = [&] { return ik::range(g.local(), columns, g.size()); };

    ik::Val<float> peak = -std::numeric_limits<float>::infinity();
    for (const auto k : own()) {
      row[k] = in(g.index(), k);
      peak = ik::max(peak, row[k]);
    }
    // The maximum is put together by hand, to show tiles. The sum below takes the short way.
    const ik::Tile tile = g.tile(32);
    peak = tile.reduce(peak, ik::Max{});
    ik::if_(tile.local() == 0, [&] { peaks[tile.index()] = peak; });
    g.barrier();
    for (int k = 0; k < peaks.size(); ++k) peak = ik::max(peak, peaks[k]);

    ik::Val<float> sum = 0;
    for (const auto k : own()) sum += row[k] = ik::exp(row[k] - peak);
    sum = g.reduce(sum, ik::Sum{});
    for (const auto k : own()) out(g.index(), k) = row[k] / sum;
  };
  ik::launch_groups(in.shape()[0], 256, body, {.name = "softmax"});
}

}  // namespace example
