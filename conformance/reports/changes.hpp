// The words for the changes since a baseline, which the terminal and the page share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "conformance/reports/reports.hpp"

namespace isokern::conformance {

struct ChangeList {
  std::string_view title;
  const std::vector<Change>* changes;
};

/// Those that are not empty, the worst first.
std::vector<ChangeList> lists_of(const Changes& changes);

/// A sentence or two. It says that nothing changed only if that is the whole truth.
std::string headline(const Changes& changes);

/// A line for each device: what it was compared with, or that it was not.
std::vector<std::string> device_notes(const Changes& changes);

std::string_view name_of_before(const Change& change);

}  // namespace isokern::conformance
