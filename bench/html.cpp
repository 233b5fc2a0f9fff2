// The benchmark results as one HTML page, with SVG charts of bandwidth in which each device has one colour.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "bench/results.hpp"
#include "conformance/reports/html_head.hpp"
#include "conformance/reports/text.hpp"

namespace isokern::bench {
namespace {

using conformance::markup;

/// One line, or one colour of bars, in a chart.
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

constexpr double chart_width = 760;
constexpr double line_height = 18;

/// A colour from Okabe and Ito's palette, whose colours the colour-blind can tell apart.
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

/// Wraps `body` in an <svg> element, and adds the legend below the plot, which ends at `bottom`. The result is one line
/// that is also a whole SVG file, and its text can be read on white and on black.
std::string frame(const Chart& chart, std::string body, double bottom) {
  for (size_t k = 0; k < chart.series.size(); ++k) {
    const double x = 70 + static_cast<double>(k % 2) * 340;
    if (k % 2 == 0) bottom += line_height;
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

/// Draws a cluster of bars for each label.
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

/// Draws a line for each series, with `across` as the title of the x axis. The labels are evenly spaced, and the y axis
/// is logarithmic, since a CPU and a GPU share it.
std::string line_chart(const Chart& chart, const std::string& across) {
  constexpr double left = 70;
  constexpr double right = chart_width - 30;
  constexpr double top = 28;
  constexpr double bottom = 260;
  const auto [least, most] = range_of(chart);
  if (most == 0) return "";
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

/// The names of the workloads that `wanted` accepts, each once, in the order in which they ran.
template <class Wanted>
std::vector<std::string> workloads(const Results& results, const Wanted& wanted) {
  std::vector<std::string> names;
  for (const Result& result : results.all) {
    if (wanted(result.workload) && std::ranges::count(names, result.workload) == 0) names.push_back(result.workload);
  }
  return names;
}

Chart bandwidths(const Results& results, const std::vector<std::string>& names) {
  Chart chart{"GB/s", names, {}};
  for (size_t k = 0; k < results.devices.size(); ++k) {
    const std::string& id = results.devices[k].id;
    for (const bool native : {false, true}) {
      const char* const counter = native ? "native_gb_per_s" : "gb_per_s";
      Series& series = chart.series.emplace_back(Series{native ? id + ", native" : id, k, {}, native});
      for (const std::string& name : names) {
        const Result* const result = find_result(results.all, id, name);
        series.values.push_back(result != nullptr && result->doubt() == Doubt::none && result->has(counter) &&
                                        (*result)[counter] > 0
                                    ? std::optional((*result)[counter])
                                    : std::nullopt);
      }
    }
  }
  return chart;
}

std::string backend_chart(const Results& results) {
  static constexpr std::array shown{
      "fill",    "triad/linear/rank1", "exp",        "swish",      "transpose/linear", "permute",
      "stencil", "arrays/sum/rank1",   "arrays/dot", "arrays/scan"};
  const auto names = workloads(results, [](const std::string& name) { return std::ranges::count(shown, name) > 0; });
  return names.empty() ? "" : "<h2>Backends side by side</h2>\n" + bar_chart(bandwidths(results, names));
}

std::string series_chart(const Results& results, const std::string& prefix, const char* title,
                         const std::string& across) {
  const auto names = workloads(results, [&](const std::string& name) { return name.starts_with(prefix); });
  if (names.empty()) return "";
  Chart chart = bandwidths(results, names);
  for (std::string& label : chart.labels) label.erase(0, prefix.size());
  return fmt::format("<h2>{}</h2>\n{}", title, line_chart(chart, across));
}

/// A bar of the row's share of the roofline, with what bounds it there.
std::string share_cell(const Result& result, const Roofline& roofline) {
  if (!result.has("share")) return "";
  return fmt::format(R"(<meter value="{:.3f}"></meter> {:.0f}% <small>{}</small>)", result["share"],
                     100 * result["share"], result.bound(roofline));
}

std::string table(const Results& results, const MeasuredDevice& device) {
  std::string rows;
  bool is_drawn = false;
  for (const Result& result : results.all) {
    if (result.device != device.id) continue;
    is_drawn = result.workload.starts_with("sweep/");
    const std::string ratio = result.doubt() != Doubt::none
                                  ? "<span class=\"inexact\">in doubt: " + markup(describe(result.doubt())) + "</span>"
                              : result.has("ratio") ? fmt::format("{:.2f}x", result["ratio"])
                                                    : "";
    rows += fmt::format(
        "<tr><td>{}</td><td>{:.2f}</td><td>&#177;{:.1f}%</td><td>{}</td><td>{}</td><td>{}</td><td>{}</td></tr>\n",
        markup(result.workload), result["us"], 100 * result.spread(), result.rate(),
        share_cell(result, device.roofline), ratio, markup(result.baseline));
  }
  return fmt::format(
      "<h2>{} <small>{}; {}</small></h2>\n<div class=\"scroll\"><table>\n<tr><th>Workload</th>"
      "<th>Time, &#181;s</th><th>Spread</th><th>Rate</th><th>Share of the "
      "roofline</th><th>Ratio</th><th>{}</th></tr>\n{}"
      "</table></div>\n",
      markup(device.id), markup(device.description), markup(device.roofline.in_words()), is_drawn ? "Call" : "Baseline",
      rows);
}

std::string comparison_table(const Results& results) {
  if (results.devices.size() < 2) return "";
  std::string rows;
  for (const std::vector<std::string>& cells : comparison(results)) {
    const char* const tag = rows.empty() ? "th" : "td";
    rows += "<tr>";
    for (const std::string& cell : cells) rows += fmt::format("<{0}>{1}</{0}>", tag, markup(cell));
    rows += "</tr>\n";
  }
  return "<h2>Devices compared</h2>\n<p>Each rate, and that over the first rate of its row.</p>\n<div "
         "class=\"scroll\"><table>\n" +
         rows + "</table></div>\n";
}

}  // namespace

std::string to_html(const Results& results, const std::vector<std::string>& changes) {
  std::string page =
      conformance::html_head("isokern bench") +
      "<body>\n<h1>isokern bench <small>" ISOKERN_VERSION
      "</small></h1>\n<p>A ratio is the baseline's time over isokern's, from the same run, so above 1 is "
      "faster. GB/s counts each input and output once.</p>\n";
  for (const std::string& failure : results.failures)
    page += "<p><span class=\"failed\">FAILED</span> " + markup(failure) + "</p>\n";
  if (!changes.empty()) page += "<h2>Changes</h2>\n";
  for (const std::string& change : changes) page += "<p>" + markup(change) + "</p>\n";
  page += backend_chart(results);
  page +=
      series_chart(results, "triad/coordinates/rank", "Rank against bandwidth", "the rank of a triad, by coordinates");
  page += series_chart(results, "triad/size/", "Size against bandwidth", "the elements of a triad");
  page += comparison_table(results);
  for (const MeasuredDevice& device : results.devices) page += table(results, device);
  return page + "</body>\n</html>\n";
}

}  // namespace isokern::bench
