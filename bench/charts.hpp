// SVG charts of bandwidth, with one colour for each device.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace isokern::bench {

struct Series {
  std::string name;
  size_t colour;
  std::vector<std::optional<double>> values;  // one for each label
  bool dashed = false;
};

struct Chart {
  std::string unit;
  std::vector<std::string> labels;
  std::vector<Series> series;
};

/// A cluster of bars for each label.
std::string bar_chart(const Chart& chart);
/// The labels are evenly spaced, and the values' axis is logarithmic, since a CPU and a GPU share it.
std::string line_chart(const Chart& chart, const std::string& across);

}  // namespace isokern::bench
