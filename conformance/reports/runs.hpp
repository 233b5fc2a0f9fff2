// Several runs taken together: merging the shards of one, and comparing the result bits of different machines.
#pragma once

#include <string>
#include <vector>

#include "conformance/verdict.hpp"

namespace isokern::conformance {

struct StoredRun {
  std::string file;
  Results results;
};

struct Merged {
  Results results;
  std::vector<std::string> gaps;  // a sentence for each shard that is missing, and each run that did not end
};

/// Joins the cases of each device, which its id, name and driver identify. Of two results of a case, the worse stands.
/// Throws FileError if the runs do not belong together.
Merged merge_runs(const std::vector<StoredRun>& runs);

/// Puts the device's cases in the order of `names`, with all others after them.
void sort_cases(DeviceResults& device, const std::vector<std::string>& names);

struct DigestComparison {
  std::string text;  // for a terminal
  size_t differing = 0;
};

/// Compares each digest of each device with that of the first device that has one for the case. Throws FileError if the
/// runs are of different releases, or a device has no digest in common with another.
DigestComparison compare_digests(const std::vector<StoredRun>& runs);

}  // namespace isokern::conformance
