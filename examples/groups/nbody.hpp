#pragma once

#include <array>
#include <isokern/isokern.hpp>

namespace example {

namespace ik = isokern;

/// The acceleration (n, 3) of each of the bodies (n, 4), which are x, y, z and mass, by the gravity of all. Each item
/// has one body, and a group shares the others a tile at a time.
inline void nbody(const ik::Array<float>& bodies, const ik::Array<float>& acceleration, float softening,
                  ik::Math math = ik::Math::exact) {
  constexpr int size = 256;
  const int64_t count = bodies.shape()[0];
  const auto body = [&](ik::Group g) {
    const auto tile = g.shared<float>({size, 4});
    const auto or_zero = [&](const ik::Int& k, int part) { return ik::select(k < count, bodies(k, part), 0); };
    const std::array own{or_zero(g.global(), 0), or_zero(g.global(), 1), or_zero(g.global(), 2)};
    std::array<ik::Val<float>, 3> sum;
    for (const auto first : ik::range(0, count, size)) {
      for (int part = 0; part < 4; ++part) tile(g.local(), part) = or_zero(first + g.local(), part);
      g.barrier();  // the tile is whole
      for (const auto k : ik::range(size)) {
        const std::array apart{tile(k, 0) - own[0], tile(k, 1) - own[1], tile(k, 2) - own[2]};
        const auto inverse = ik::rsqrt(softening + apart[0] * apart[0] + apart[1] * apart[1] + apart[2] * apart[2]);
        const auto pull = tile(k, 3) * inverse * inverse * inverse;
        for (size_t d = 0; d < 3; ++d) sum[d] += pull * apart[d];
      }
      g.barrier();  // all have read it
    }
    ik::return_if(g.global() >= count);
    for (size_t d = 0; d < 3; ++d) acceleration(g.global(), d) = sum[d];
  };
  ik::launch_groups((count + size - 1) / size, size, body, {.name = "nbody", .math = math});
}

}  // namespace example
