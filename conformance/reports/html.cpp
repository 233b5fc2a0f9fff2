// The results of a conformance run as one HTML page.
#include <fmt/format.h>

#include <map>

#include "conformance/reports/html_head.hpp"
#include "conformance/reports/reports.hpp"
#include "conformance/reports/tally.hpp"
#include "conformance/reports/text.hpp"

namespace isokern::conformance {
namespace {

using Kind = Verdict::Kind;

constexpr size_t most_unfolded = 5;

/// The symbol for a verdict, so that no verdict is told by colour alone.
std::string_view sign_of(Kind kind) {
  switch (kind) {
    case Kind::passed: return "&#10003;";
    case Kind::failed: return "&#10007;";
    case Kind::inexact: return "&#8776;";
    case Kind::skipped: break;
  }
  return "&#9675;";
}

std::string table(std::string_view style, std::string_view rows) {
  return fmt::format("<div class=\"scroll\"><table class=\"{}\">\n{}</table></div>\n", style, rows);
}

std::string device_heading(const DeviceResults& device) {
  return fmt::format("<h3>{} <small>{}</small></h3>\n", markup(device.id), markup(device.name));
}

/// Groups HTML items by a key, and folds away all but the first few of each group. One fault can fail hundreds of
/// cases, which would bury everything else.
class Folds {
 public:
  [[nodiscard]] bool has(std::string_view key) const { return indices_.contains(key); }

  void add(std::string_view key, const std::string& item) {
    const auto [entry, added] = indices_.emplace(key, folds_.size());
    Fold& fold = added ? folds_.emplace_back() : folds_[entry->second];
    (++fold.count <= most_unfolded ? fold.shown : fold.hidden) += item;
  }

  template <class Wrap>
  [[nodiscard]] std::string html(Wrap wrap) const {
    std::string all;
    for (const Fold& fold : folds_) {
      all += "<div class=\"fold\">" + wrap(fold.shown);
      if (fold.count > most_unfolded) {
        all += fmt::format("<details><summary>{} more</summary>\n{}</details>", fold.count - most_unfolded,
                           wrap(fold.hidden));
      }
      all += "</div>\n";
    }
    return all;
  }

 private:
  struct Fold {
    std::string shown, hidden;
    size_t count = 0;
  };
  std::map<std::string_view, size_t> indices_;
  std::vector<Fold> folds_;
};

/// The one verdict that sums up a tally. Skipped cases do not spoil a pass, unless nothing else ran.
Kind overall(const Tally& tally) {
  if (tally.failed + tally.inexact > 0) return tally.worst();
  return tally.passed > 0 ? Kind::passed : Kind::skipped;
}

std::string verdicts(const Results& results) {
  if (results.devices.empty()) return "<p>No device was tested.</p>\n";
  std::string cards;
  for (const DeviceResults& device : results.devices) {
    const Tally tally = tally_of(device);
    const Kind kind = overall(tally);
    std::string notes;
    for (const std::string& note : workaround_notes(device)) notes += "<br/>" + markup(note);
    cards += fmt::format(
        "<div class=\"card\"><h3 class=\"{}\">{} <span>{} {}</span></h3>\n"
        "<p>{} <small>in&#160;{:.1f}&#160;s</small></p><p><small>{}<br/>{}</small></p></div>\n",
        name_of(kind), markup(device.id), sign_of(kind), kind == Kind::skipped ? "nothing ran" : name_of(kind),
        tally.in_words(), device.seconds, markup(device.name), markup(device.driver) + notes);
  }
  return fmt::format("<div class=\"cards\">\n{}</div>\n", cards);
}

std::string fault(const CaseResult& result, bool open) {
  const Verdict& verdict = result.verdict;
  std::string html =
      fmt::format(R"(<details class="fault"{}><summary><code>{}</code> <span class="{}">{} {}</span></summary>)",
                  open ? " open=\"\"" : "", markup(result.name), name_of(verdict.kind), sign_of(verdict.kind),
                  markup(verdict.symptom.empty() ? name_of(verdict.kind) : symptom_of(result)));
  if (!verdict.detail.empty()) html += fmt::format("<pre>{}</pre>", markup(verdict.detail));
  if (!result.report.empty())
    html += fmt::format("<p><small>Report:</small> <code>{}</code></p>", markup(result.report));
  return html + "</details>\n";
}

std::string faults(const Results& results, Kind kind, std::string_view title) {
  std::string html;
  for (const DeviceResults& device : results.devices) {
    Folds by_symptom;
    for (const CaseResult& result : device.cases) {
      const std::string& symptom = result.verdict.symptom;
      if (result.verdict.kind == kind) by_symptom.add(symptom, fault(result, !by_symptom.has(symptom)));
    }
    const std::string items = by_symptom.html([](const std::string& some) { return some; });
    if (!items.empty()) html += device_heading(device) + items;
  }
  return html.empty() ? "" : fmt::format("<h2>{}</h2>\n{}", title, html);
}

std::string change_row(const Change& change) {
  const Kind now = change.now.kind;
  return fmt::format(
      "<tr><td>{}</td><td><code>{}</code></td><td>{}</td><td class=\"{}\">{}&#160;{}</td><td>{}</td></tr>\n",
      markup(change.device), markup(change.name), name_of_before(change), name_of(now), sign_of(now), name_of(now),
      markup(gist(change.now)));
}

std::string changes_since(const Changes& changes) {
  std::string html = fmt::format("<h2>Since the baseline</h2>\n<p><b>{}</b></p>\n<ul>\n", markup(headline(changes)));
  for (const std::string& note : device_notes(changes)) html += fmt::format("<li>{}</li>\n", markup(note));
  html += "</ul>\n";
  for (const ChangeList& list : lists_of(changes)) {
    Folds by_device;
    for (const Change& change : *list.changes) by_device.add(change.device, change_row(change));
    html += fmt::format("<h3>{} <small>{}</small></h3>\n", list.title, counted(list.changes->size(), "case"));
    html += by_device.html([](const std::string& some) {
      return table("changes", "<tr><th>device</th><th>case</th><th>before</th><th>now</th><th>why</th></tr>\n" + some);
    });
  }
  return html;
}

std::string groups(const Results& results) {
  std::string rows = "<tr><th>group</th>";
  for (const DeviceResults& device : results.devices) rows += fmt::format("<th>{}</th>", markup(device.id));
  rows += "</tr>\n";
  for (const GroupRow& row : tally_by_group(results)) {
    rows += fmt::format("<tr><th>{}</th>", markup(row.group));
    for (const Tally& tally : row.devices) {
      rows += fmt::format("<td class=\"{}\">{}</td>", name_of(overall(tally)), tally.in_words());
    }
    rows += "</tr>\n";
  }
  return "<h2>By group and device</h2>\n" + table("groups", rows);
}

std::string matrix_cell(const std::map<std::string, Tally>& layouts, const std::string& layout) {
  const auto found = layouts.find(layout);
  if (found == layouts.end()) return "<td></td>";
  const Tally& tally = found->second;
  return fmt::format(R"(<td class="{}" title="{}">{}</td>)", name_of(tally.worst()), tally.in_words(),
                     sign_of(tally.worst()));
}

std::string matrices(const Results& results) {
  std::string html;
  for (const DeviceResults& device : results.devices) {
    const IndexMatrix matrix = index_matrix(device);
    if (matrix.ranks.empty()) continue;
    std::string rows = "<tr><th>rank</th>";
    for (const auto& [rank, layouts] : matrix.ranks) rows += fmt::format("<th>{}</th>", rank);
    rows += "</tr>\n";
    for (const std::string& layout : matrix.layouts) {
      rows += fmt::format("<tr><th>{}</th>", markup(layout));
      for (const auto& [rank, layouts] : matrix.ranks) rows += matrix_cell(layouts, layout);
      rows += "</tr>\n";
    }
    html += fmt::format("<div>{}{}</div>\n", device_heading(device), table("matrix", rows));
  }
  if (html.empty()) return "";
  std::string legend;
  for (const Kind kind : {Kind::failed, Kind::inexact, Kind::skipped, Kind::passed}) {
    legend += fmt::format(R"(<span class="{0}">{1}&#160;{0}</span>, )", name_of(kind), sign_of(kind));
  }
  return fmt::format(
      "<h2>Rank against layout</h2>\n<p>The worst verdict among the index cases: {}or blank for no case.</p>\n"
      "<div class=\"matrices\">\n{}</div>\n",
      legend, html);
}

std::string skips(const Results& results) {
  std::string rows;
  for (const DeviceResults& device : results.devices) {
    std::map<std::string_view, size_t> reasons;
    for (const CaseResult& result : device.cases) {
      if (result.verdict.kind == Kind::skipped) ++reasons[result.verdict.detail];
    }
    for (const auto& [reason, count] : reasons) {
      rows += fmt::format("<tr><td>{}</td><td>{}</td><td>{}</td></tr>\n", markup(device.id), markup(reason), count);
    }
  }
  if (rows.empty()) return "";
  return "<h2>Skipped</h2>\n" + table("skips", "<tr><th>device</th><th>reason</th><th>cases</th></tr>\n" + rows);
}

}  // namespace

std::string to_html(const Results& results, const Changes* since_baseline, const std::vector<std::string>& problems) {
  std::string page = html_head("isokern conform");
  page += fmt::format("<body>\n<h1>isokern conform <small>{}</small></h1>\n", markup(results.version));
  for (const std::string& problem : problems) page += "<p><span class=\"failed\">" + markup(problem) + "</span></p>\n";
  page += verdicts(results);
  page += faults(results, Kind::failed, "Breaks the vendor's specification");
  page += faults(results, Kind::inexact, "Legal there, but not exact");
  if (since_baseline) page += changes_since(*since_baseline);
  return page + groups(results) + matrices(results) + skips(results) + "</body>\n</html>\n";
}

}  // namespace isokern::conformance
