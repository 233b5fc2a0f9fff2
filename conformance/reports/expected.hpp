// A team's list of the failures that it knows of. docs/ci.md has the syntax.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "conformance/verdict.hpp"

namespace isokern::conformance {

class ExpectedFailures {
 public:
  /// The size of the largest file.
  static constexpr size_t max_bytes = size_t{1} << 20;

  /// Parses a file's contents. Each glob must match one of `names`, or be meant for random kernels. Throws FileError,
  /// with the line but not the file's name.
  ExpectedFailures(std::string_view text, const std::vector<std::string>& names);

  /// A sentence for each line and device on which cases that the line names have passed.
  [[nodiscard]] std::vector<std::string> unexpected_passes(const Results& results) const;
  [[nodiscard]] bool names(const std::string& device, const std::string& test) const;

 private:
  struct Line {
    int number;
    std::string device;  // an id, or empty for all devices
    std::string glob;

    [[nodiscard]] bool names(const std::string& id, const std::string& test) const;
  };

  std::vector<Line> lines_;
};

}  // namespace isokern::conformance
