// Races that a launch's numbers prove. What counts as a race is what `reference` counts.
#pragma once

#include "core/device/overlaps.hpp"
#include "core/proof/witness.hpp"

namespace isokern::proof {

/// Throws KernelError if two items are sure to touch one byte, one of them to write it, with nothing to order them.
void refuse_races(const Launch& launch, const detail::Overlaps& overlaps);

}  // namespace isokern::proof
