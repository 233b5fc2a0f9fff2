#pragma once

#include <functional>
#include <isokern/isokern.hpp>
#include <string>
#include <vector>

#include "bench/baselines/baseline.hpp"

namespace isokern::bench {

struct Arrays {
  Array<float> out;
  Array<float> x;
  Array<float> y;
  float scalar;
};

enum class Size : uint8_t {
  memory,   // far larger than the caches
  cache,    // on a CPU, within each core's cache; on a GPU, as `memory`
  compute,  // as `cache`, but on a GPU a quarter of that
  tiny,     // so small that only the launch counts
};

struct Workload {
  std::string name;
  Native baseline;
  Size size;
  int rank;
  int arrays_moved;
  std::function<void(const Arrays&)> run;
  std::function<double(double x, double y, double scalar)> expected;
};

std::vector<Workload> all_workloads();

/// Arrays of 2^`log_count` elements in `rank` dimensions, with inputs that are pseudo-random in [-4, 4).
Arrays make_arrays(int log_count, int rank, const Device& device);

}  // namespace isokern::bench
