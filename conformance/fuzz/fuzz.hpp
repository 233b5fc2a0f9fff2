// Random kernels whose every result is defined. Each records its outputs, which must equal those of `reference`.
#pragma once

#include <random>
#include <utility>

#include "conformance/cases/cases.hpp"

namespace isokern::conformance {

/// Runs a random kernel of arithmetic on indices.
void fuzz_indices(Probe& probe, uint64_t seed);
/// Runs a random kernel whose indices may be out of range, and records whether the launch fails, or else its results.
/// It needs groups of 8 items.
void fuzz_bounds(Probe& probe, uint64_t seed);
/// Runs a random kernel with barriers and collectives, in groups of at most 64 items.
void fuzz_groups(Probe& probe, uint64_t seed);
/// Runs a random kernel whose tiles take different paths, in groups of at most 64 items.
void fuzz_tiles(Probe& probe, uint64_t seed);
/// Runs a random kernel with a Mat, a table, parallel loops and an Accumulator.
void fuzz_values(Probe& probe, uint64_t seed);
/// Runs a random kernel without groups whose items take different paths.
void fuzz_lanes(Probe& probe, uint64_t seed);
/// Runs random expressions on bools, and on the numeric types up to `widest`.
void fuzz_operations(Probe& probe, uint64_t seed, detail::Type widest);

/// Wraps the body of a device branch or loop so that it draws from a random stream of its own. Tracing may skip or
/// repeat such a body, and neither its choices nor those after it may depend on that.
template <class Body>
auto with_own_choices(std::mt19937_64& random, Body body) {
  return [&random, body, seed = random()](const auto&... arguments) {
    const std::mt19937_64 outer = std::exchange(random, std::mt19937_64(seed));
    body(arguments...);
    random = outer;
  };
}

}  // namespace isokern::conformance
