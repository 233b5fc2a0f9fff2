// Random kernels whose every result is defined. Each records its outputs, which must equal those of `reference`.
#pragma once

#include "conformance/cases/cases.hpp"

namespace isokern::conformance {

void fuzz_indices(Probe& probe, uint64_t seed);
/// Its groups have at most 64 items.
void fuzz_groups(Probe& probe, uint64_t seed);
/// On bools, and on the numbers up to `widest`.
void fuzz_operations(Probe& probe, uint64_t seed, detail::Type widest);

}  // namespace isokern::conformance
