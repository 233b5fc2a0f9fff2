#include "bench/charts.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "conformance/reports/text.hpp"

namespace isokern::bench {
namespace {

using conformance::markup;

constexpr double chart_width = 760;
constexpr double line_height = 18;

/// Okabe and Ito's, which the colour-blind can tell apart.
const char* colour_of(const Series& series) {
  constexpr std::array colours{"#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"};
  return colours[series.colour % colours.size()];
}

std::string text(double x, double y, const char* anchor, const std::string& words) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y + 4, anchor, markup(words));
}

std::string stroke(const Series& series) {
  return fmt::format(R"(fill="none" stroke="{}" stroke-width="2"{})", colour_of(series),
                     series.dashed ? R"( stroke-dasharray="5 4" stroke-opacity=".6")" : "");
}

std::string rule(double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<path d="M{:.1f} {:.1f}L{:.1f} {:.1f}" stroke="#888" stroke-opacity=".35"/>)", x1, y1, x2, y2);
}

/// With the legend below the plot, which ends at `bottom`. It is one line, which is also a whole SVG file, and its
/// text can be read on white and on black.
std::string frame(const Chart& chart, std::string body, double bottom) {
  for (size_t k = 0; k < chart.series.size(); ++k) {
    const double x = 70 + static_cast<double>(k % 4) * 170;
    if (k % 4 == 0) bottom += line_height;
    body += fmt::format(R"(<path d="M{} {}h24" {}/>)", x, bottom, stroke(chart.series[k]));
    body += text(x + 30, bottom, "start", chart.series[k].name);
  }
  return fmt::format(R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {} {:.0f}" role="img" )"
                     R"(font-family="sans-serif" font-size="12" fill="#767676">{}</svg>)"
                     "\n",
                     chart_width, bottom + line_height, body);
}

std::pair<double, double> range_of(const Chart& chart) {
  std::pair<double, double> range{INFINITY, 0};
  for (const Series& series : chart.series) {
    for (const std::optional<double>& value : series.values) {
      if (value) range = {std::min(range.first, *value), std::max(range.second, *value)};
    }
  }
  return range;
}

}  // namespace

std::string bar_chart(const Chart& chart) {
  constexpr double left = 170;
  constexpr double bar = 13;
  const double scale = (chart_width - left - 80) / range_of(chart).second;
  std::string body;
  double y = 4;
  for (size_t k = 0; k < chart.labels.size(); ++k, y += 8) {
    body += text(left - 8, y + bar * static_cast<double>(chart.series.size()) / 2, "end", chart.labels[k]);
    for (const Series& series : chart.series) {
      if (const std::optional<double> value = series.values[k]) {
        body += fmt::format(R"(<rect x="{}" y="{}" width="{:.1f}" height="{}" fill="{}"{}/>)", left, y, *value * scale,
                            bar - 1, colour_of(series), series.dashed ? R"( fill-opacity=".4")" : "");
        body += text(left + *value * scale + 5, y + bar / 2, "start",
                     fmt::format("{:.{}f} {}", *value, *value < 100 ? 1 : 0, chart.unit));
      }
      y += bar;
    }
  }
  return frame(chart, body + rule(left, 0, left, y - 4), y);
}

std::string line_chart(const Chart& chart, const std::string& across) {
  constexpr double left = 70;
  constexpr double right = chart_width - 30;
  constexpr double top = 28;
  constexpr double bottom = 260;
  const auto [least, most] = range_of(chart);
  const int low = static_cast<int>(std::floor(std::log2(least)));
  const int high = std::max(low + 1, static_cast<int>(std::ceil(std::log2(most))));
  const auto y_of = [&](double value) { return bottom - (std::log2(value) - low) / (high - low) * (bottom - top); };
  const auto x_of = [&](size_t k) {
    return left + (right - left) * (static_cast<double>(k) + 0.5) / static_cast<double>(chart.labels.size());
  };

  std::string body = text(left - 8, 8, "end", chart.unit) + text((left + right) / 2, bottom + 32, "middle", across);
  for (int power = low; power <= high; ++power) {
    const double value = std::exp2(power);
    body +=
        rule(left, y_of(value), right, y_of(value)) + text(left - 8, y_of(value), "end", fmt::format("{:g}", value));
  }
  for (size_t k = 0; k < chart.labels.size(); ++k) body += text(x_of(k), bottom + 14, "middle", chart.labels[k]);
  for (const Series& series : chart.series) {
    std::string points;
    for (size_t k = 0; k < series.values.size(); ++k) {
      if (!series.values[k]) continue;
      points += fmt::format("{:.1f},{:.1f} ", x_of(k), y_of(*series.values[k]));
      body += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}" fill="{}"/>)", x_of(k), y_of(*series.values[k]),
                          series.dashed ? 2 : 3, colour_of(series));
    }
    body += fmt::format(R"(<polyline points="{}" {}/>)", points, stroke(series));
  }
  return frame(chart, body, bottom + 36);
}

}  // namespace isokern::bench
