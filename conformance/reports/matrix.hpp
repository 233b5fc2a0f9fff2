// The index cases of a device, by rank and layout.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "conformance/reports/tally.hpp"

namespace isokern::conformance {

struct IndexMatrix {
  std::vector<std::string> layouts;                        // in the order in which they first appear
  std::map<unsigned, std::map<std::string, Tally>> ranks;  // by rank, then by layout
};

/// From the cases named "index/ACCESS/rankN/LAYOUT" and "index/ACCESS/rankN/LAYOUT/general".
IndexMatrix index_matrix(const DeviceResults& device);

}  // namespace isokern::conformance
