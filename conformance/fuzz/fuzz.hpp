// Random kernels whose every result is defined. Each records its outputs, which must equal those of `reference`.
#pragma once

#include <random>
#include <utility>

#include "conformance/cases/cases.hpp"

namespace isokern::conformance {

void fuzz_indices(Probe& probe, uint64_t seed);
/// Its indices may be out of range. It records whether the launch fails, and else its results. Its groups have 8 items.
void fuzz_bounds(Probe& probe, uint64_t seed);
/// Its groups have at most 64 items.
void fuzz_groups(Probe& probe, uint64_t seed);
/// On bools, and on the numbers up to `widest`.
void fuzz_operations(Probe& probe, uint64_t seed, detail::Type widest);

/// `body` with random numbers of its own, for a device branch or loop: tracing may skip or repeat such a body, and
/// neither its choices nor those after it may depend on that.
template <class Body>
auto with_own_choices(std::mt19937_64& random, Body body) {
  return [&random, body, seed = random()](const auto&... arguments) {
    const std::mt19937_64 outer = std::exchange(random, std::mt19937_64(seed));
    body(arguments...);
    random = outer;
  };
}

}  // namespace isokern::conformance
