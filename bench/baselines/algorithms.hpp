// Baselines for selection, sparse products and Fourier transforms: CUB, cuSPARSE and cuFFT, or OpenMP and FFTW. None of
// them is needed to build isokern.
#pragma once

#include <functional>
#include <isokern/device.hpp>
#include <string>
#include <vector>

namespace isokern::bench {

/// A library's routine, bound to its operands.
struct Routine {
  std::string library;
  std::function<void()> run;  // empty if this machine has none
};

/// | Algorithm   | Arrays                                    | Sizes | | compress    | floats, those above 0, their
/// count        | elements                                                 | | unique      | integers, the distinct
/// ones, count, spare | elements                                                 | | histogram   | floats, 256 counts
/// from -4 to 4           | elements                                                 | | sort_by_key | keys, values,
/// sorted keys, sorted values  | elements                                                 | | segment_sum | values,
/// offsets, sums                     | segments                                                 | | sparse      |
/// offsets, columns, values, x, y            | rows, entries                                            | | fft |
/// input, output                             | whether double, whether real, batch, the extents         |
///
/// Integers have 32 bits. FFTW overwrites both arrays while it plans.
Routine find_routine(const Device& device, const std::string& algorithm, const std::vector<void*>& arrays,
                     const std::vector<int64_t>& sizes);

}  // namespace isokern::bench
