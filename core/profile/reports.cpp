// The profiler's table, and its trace.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/device/device_state.hpp"
#include "core/profile/records.hpp"
#include "core/support/fail.hpp"

namespace isokern::profile {
namespace {

constexpr std::array kind_names{"region", "call", "kernel", "copy", "allocation", "wait", "compilation"};

Totals& operator+=(Totals& sum, const Totals& more) {
  sum = {sum.host_time + more.host_time, sum.device_time + more.device_time, sum.compile_time + more.compile_time,
         sum.compilations + more.compilations, sum.bytes + more.bytes};
  return sum;
}

/// A number with three digits or more, in the largest of `units` that suits it. They are 1000 apart. Empty for 0.
std::string in_units(double value, std::initializer_list<const char*> units) {
  if (value == 0) return "";
  const auto* unit = units.begin();
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= 1000;
  return fmt::format("{:.{}f} {}", value, unit == units.begin() || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2, *unit);
}

std::string time_text(int64_t time) { return in_units(static_cast<double>(time), {"ns", "us", "ms", "s"}); }
std::string count_text(int64_t count) { return count > 0 ? std::to_string(count) : ""; }

class Table {
 public:
  explicit Table(const Records& records) : records_(records) {
    for (auto row = records.rows.rbegin(); row != records.rows.rend(); ++row) {
      Totals total = totals_[&*row] += row->own;
      if (row->kind == Kind::allocation) total.bytes = 0;  // they are not moved
      totals_[row->parent] += total;
      if (row->kind != Kind::compilation) children_[row->parent].push_back(&*row);
    }
  }

  std::string print() {
    text_ = fmt::format("isokern profile of {}", time_text(records_.end - records_.start));
    for (const auto& [device, rate] : records_.copy_rates) {
      text_ += fmt::format("; {} ({})", device->id(), detail::one_line(device->info().name));
      if (rate > 0) text_ += fmt::format(" copies at {:.0f} GB/s", rate);
    }
    text_ += '\n';
    add_line({"calls", "device", "each", "host", "each", "bytes", "of copy", "compiled", "in", "regs", "spills"}, "");
    add_children(nullptr, 0);
    const Totals& all = totals_[nullptr];
    add_line({"", time_text(all.device_time), "", time_text(all.host_time), "", "", "", count_text(all.compilations),
              time_text(all.compile_time), "", ""},
             "total");
    return text_;
  }

 private:
  void add_line(const std::array<std::string, 11>& cells, const std::string& what) {
    constexpr std::array widths{7, 8, 8, 8, 8, 8, 7, 8, 8, 4, 6};
    std::string line;
    for (size_t k = 0; k < cells.size(); ++k) line += fmt::format("{:>{}} ", cells[k], widths[k]);
    line += ' ' + what;
    text_ += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }

  void add_children(const Row* parent, size_t depth) {
    std::vector<const Row*>& rows = children_[parent];
    // A wait only reflects the time of other rows, so waits come last.
    std::ranges::sort(rows, std::greater(), [&](const Row* row) {
      const Totals& total = totals_[row];
      return std::tuple(row->kind != Kind::wait, total.device_time, total.host_time);
    });
    for (const Row* const row : rows) {
      add_row(*row, depth);
      add_children(row, depth + 1);
    }
  }

  void add_row(const Row& row, size_t depth) {
    const Totals& total = totals_[&row];
    const auto bytes = static_cast<double>(total.bytes);
    const auto each = [&](int64_t time, int64_t calls) { return row.calls > 1 ? time_text(time / calls) : ""; };
    const auto rate = records_.copy_rates.find(row.device);
    const bool has_share = rate != records_.copy_rates.end() && rate->second > 0 && total.device_time > 0;
    const bool is_in_call = row.parent != nullptr && row.parent->line == row.line && row.parent->file == row.file;
    std::string what = std::string(2 * depth, ' ') + (is_in_call && !row.name.empty() ? row.name : row.label());
    if (row.device != nullptr && records_.copy_rates.size() > 1) what += " on " + row.device->id();
    if (!row.resources.vectors.empty()) what += " [" + row.resources.vectors + ']';
    add_line(
        {count_text(row.calls), time_text(total.device_time), each(total.device_time, row.calls),
         time_text(total.host_time), each(total.host_time - row.first_host_time, row.calls - 1),
         in_units(bytes, {"B", "kB", "MB", "GB", "TB"}),
         has_share ? fmt::format("{:.0f}%", 100 * bytes / static_cast<double>(total.device_time) / rate->second) : "",
         count_text(total.compilations), time_text(total.compile_time), count_text(row.resources.registers),
         row.resources.local_bytes >= 0 ? fmt::format("{} B", row.resources.local_bytes) : ""},
        detail::one_line(what));
  }

  const Records& records_;
  std::map<const Row*, Totals> totals_;  // with the rows under each; null stands for the whole program
  std::map<const Row*, std::vector<const Row*>> children_;
  std::string text_;
};

std::string json_string(const std::string& text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

std::string Row::label() const {
  if (file.empty()) return name;
  const std::string place = fmt::format("{}:{}", std::string_view(file).substr(file.rfind('/') + 1), line);
  return name.empty() ? place : fmt::format("{} ({})", name, place);
}

std::string table_of(const Records& records) { return Table(records).print(); }

std::string trace_of(const Records& records) {
  std::string text = R"({"displayTimeUnit":"ns","traceEvents":[)";
  const char* separator = "\n";
  const auto add = [&](const std::string& event) { (text += std::exchange(separator, ",\n")) += event; };

  // The host and each device are shown as processes, and their tracks as threads.
  std::map<std::string, size_t> groups;
  std::vector<std::string> ids;
  for (const Track& track : records.tracks) {
    const auto [group, is_new] = groups.try_emplace(track.group, groups.size() + 1);
    ids.push_back(fmt::format(R"("pid":{},"tid":{})", group->second, 1000 + ids.size()));
    const auto name = [&](const char* what, const std::string& value) {
      add(fmt::format(R"({{"ph":"M",{},"name":"{}","args":{{"name":{}}}}})", ids.back(), what, json_string(value)));
    };
    if (is_new) name("process_name", track.group);
    name("thread_name", track.name);
  }

  std::map<const Row*, std::string> descriptions;
  for (const Row& row : records.rows) {
    std::string& fields = descriptions[&row];
    fields = fmt::format(R"("name":{},"cat":"{}","args":{{)", json_string(row.name.empty() ? row.label() : row.name),
                         kind_names.at(static_cast<size_t>(row.kind)));
    if (!row.file.empty())
      fields += fmt::format(R"("line":{},)", json_string(fmt::format("{}:{}", row.file, row.line)));
    if (row.parent != nullptr) fields += fmt::format(R"("in":{},)", json_string(row.parent->label()));
  }
  const auto microseconds = [](int64_t time) { return static_cast<double>(time) / 1000; };
  for (const Slice& slice : records.slices) {
    add(fmt::format(R"({{"ph":"X",{},"ts":{:.3f},"dur":{:.3f},{}"bytes":{}}}}})", ids[slice.track],
                    microseconds(slice.start - records.start), microseconds(slice.duration), descriptions[slice.row],
                    slice.bytes));
  }
  return text + "\n]}\n";
}

}  // namespace isokern::profile
