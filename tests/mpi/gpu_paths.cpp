// A GPU-aware MPI is given a GPU's memory in a repeated exchange, unless a neighbour has the same GPU. The arguments
// are the mock HIP runtime, and "own" or "shared".
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <isokern/mpi.hpp>
#include <string>

namespace ik = isokern;

// NOLINTNEXTLINE(readability-identifier-naming): it stands in for MPI's own
extern "C" int MPIX_Query_rocm_support() { return 1; }

int main(int count, char** arguments) {
  if (count != 3) return 2;
  const bool is_shared = arguments[2] == std::string("shared");
  const ik::mpi::Environment mpi;
  const ik::mpi::Communicator world;
  setenv("MOCK_BUS", is_shared || world.rank() == 0 ? "01" : "02", 1);
  const int& downloads = *static_cast<int*>(dlsym(dlopen(arguments[1], RTLD_NOW), "mock_downloads"));
  const ik::Device gpu = ik::device("hip");
  const ik::Device cpu = ik::device("cpu");

  int failures = 0;
  const auto expect_path = [&](const char* moment, const ik::mpi::Decomposition& blocks, int exchanges_before) {
    const auto values = ik::empty<float>(blocks.padded_shape(), gpu);
    for (int k = 0; k < exchanges_before; ++k) blocks.exchange(values);
    const int before = downloads;
    blocks.exchange(values);
    const bool is_staged = downloads > before;
    std::printf("%s: %s\n", moment, is_staged ? "through the host" : "direct");
    if (is_staged != is_shared) ++failures;
  };

  const ik::mpi::Decomposition first(world, 8);
  expect_path("a first decomposition", first, 2);
  first.exchange(ik::zeros<int>(first.padded_shape(), cpu));
  expect_path("after another type on the host", first, 0);
  expect_path("an equal decomposition", ik::mpi::Decomposition(world, 8), 1);

  const ik::mpi::Decomposition other(world, 10);
  other.exchange(ik::zeros<float>(other.padded_shape(), cpu));
  expect_path("after the same type on the host", other, 1);
  return failures;
}
