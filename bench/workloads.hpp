#pragma once

#include <functional>
#include <isokern/isokern.hpp>
#include <string>
#include <vector>

namespace isokern::bench {

struct Arrays {
  Array<float> out;
  Array<float> x;
  Array<float> y;
  float scalar;
};

enum class Size : uint8_t {
  memory,  // far larger than the caches
  cache,   // on a CPU, within each core's cache; on a GPU, as `memory`
  tiny,    // so small that only the launch counts
};

struct Workload {
  std::string name;
  const char* baseline;  // the native kernel
  Size size;
  int rank;
  int arrays_moved;
  void (*run)(const Arrays&);
  double (*expected)(double x, double y, double scalar);
};

std::vector<Workload> all_workloads();

/// Arrays of 2^`log_count` elements in `rank` dimensions, with inputs that are pseudo-random in [-4, 4).
Arrays make_arrays(int log_count, int rank, const Device& device);

}  // namespace isokern::bench
