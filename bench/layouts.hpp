// What the friendly layouts and their awkward neighbours share.
#pragma once

#include "bench/workloads.hpp"

namespace isokern::bench {

/// Round sides for about `large_count` elements: 16384 and 640 on a large GPU.
int64_t square_side(const Device& device, bool quick);
int64_t cube_side(const Device& device, bool quick);

/// The 7-point stencil, on the inside of a cube.
Entrant heat_step(const Array<float>& out, const Array<float>& u);

/// Throws Error unless two arrays of one shape agree in some hundred elements, the last among them.
template <class T>
void require_same_samples(const Array<T>& got, const Array<T>& expected) {
  for (int64_t place = got.size() - 1; place >= 0; place -= got.size() / 100 | 1) {
    // One element at a time, since a kernel that gathered them would be what is under test.
    const auto element = [&](Array<T> array) {
      for (int64_t rest = place; array.rank() > 0;) {
        const int64_t extent = array.shape()[-1];
        array = array.at(-1, rest % extent);
        rest /= extent;
      }
      return static_cast<double>(array.item());
    };
    require_near(element(got), element(expected), 0);
  }
}

}  // namespace isokern::bench
