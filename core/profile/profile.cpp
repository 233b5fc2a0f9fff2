// Gathers the profiler's records from all threads, and reports them at exit.
#include "core/profile/profile.hpp"

#include <algorithm>
#include <filesystem>
#include <isokern/region.hpp>
#include <unordered_map>

#include "core/device/timeline.hpp"
#include "core/profile/records.hpp"
#include "core/profile/timers.hpp"
#include "core/support/environment.hpp"
#include "core/support/file.hpp"

namespace isokern::profile {
namespace {

using detail::DeviceState;
using detail::steady_nanoseconds;

constexpr size_t max_slices = size_t{1} << 21;
/// A timer is asked for its results each time that this many more pieces of work have been timed.
constexpr uint64_t collection_period = 1024;

/// An open span.
struct Frame {
  uint64_t number;
  Kind kind;
  std::string name;
  Location where;
  int64_t bytes;
  int64_t start;
  int64_t excluded = 0;         // the time of the spans inside it, of a device on the host, and of the profiler itself
  int64_t inner_host_time = 0;  // what the spans inside it count as the host's time
  DeviceState* device = nullptr;
  Row* row = nullptr;  // found when it is first needed, since the device is known only after tracing
};

using Frames = std::vector<Frame>;

class Profiler {
 public:
  /// Throws DeviceError if the setting is not valid.
  Profiler() : tools(detail::attached_tools()), trace_path_(detail::path_setting("ISOKERN_PROFILE")) {
    records_.start = steady_nanoseconds();
    if (const std::optional<bool> on = trace_path_.empty() ? false : detail::parse_switch(trace_path_)) {
      is_wanted = *on;
      trace_path_.clear();
      return;
    }
    if (!detail::lowercase(trace_path_).ends_with(".json")) {
      detail::fail<DeviceError>(
          "ISOKERN_PROFILE is \"{}\"; expected 1 for a table, 0, or for a trace the name of a file that ends in .json",
          trace_path_);
    }
    for (size_t mark = 0; (mark = trace_path_.find("%p", mark)) != std::string::npos;)
      trace_path_.replace(mark, 2, std::to_string(getpid()));
    try {
      trace_path_ = std::filesystem::absolute(trace_path_);  // the program may change its working directory
      const io::OutputFile trial(trace_path_, 0);
    } catch (const std::exception& error) {
      detail::fail<DeviceError>("ISOKERN_PROFILE: {}: {}", trace_path_, error.what());
    }
  }

  /// Whether records are still taken. A forked child takes none, since its parent reports.
  [[nodiscard]] bool is_open() const { return is_wanted && !has_reported_ && generation_ == detail::generation(); }

  /// Adds the innermost span to its row.
  void close(Frames& frames, int64_t duration) {
    const std::scoped_lock lock(mutex_);
    const Frame& frame = frames.back();
    Row& row = row_of(frames, frames.size() - 1);
    (frame.kind == Kind::compilation ? row.own.compile_time : row.own.host_time) += duration - frame.excluded;
    const int64_t host_time = frame.inner_host_time + (frame.kind == Kind::compilation ? 0 : duration - frame.excluded);
    if (frames.size() > 1) frames.end()[-2].inner_host_time += host_time;
    if (frame.kind != Kind::kernel) ++row.calls;
    if (row.calls <= 1) row.first_host_time += host_time;
    row.own.bytes += frame.bytes;
    if (has_room()) records_.slices.push_back({&row, track("host", thread_name()), frame.start, duration, frame.bytes});
  }

  void count_compilation(Frames& frames) {
    const std::scoped_lock lock(mutex_);
    ++row_of(frames, frames.size() - 1).own.compilations;
  }

  void time(Frames& frames, DeviceState& device, const detail::QueueSlot& queue, const Work& work,
            detail::Callback<void()> submit) {
    const int64_t entered = steady_nanoseconds();
    const bool is_synchronous = device.backend().is_synchronous();
    std::unique_lock lock(mutex_);
    frames.back().device = &device;
    Row& row = row_of(frames, frames.size() - 1);
    row.own.bytes += work.bytes;
    if (work.program != nullptr) {
      ++row.calls;
      row.resources = work.program->resources();
    }
    // Threads run their work on a device on the host at the same time, which one track could not show.
    const std::string name = fmt::format("queue {}{}", queue.number, is_synchronous ? " of " + thread_name() : "");
    const uint64_t id = ++timed_;
    submitted_[id] = {&row, track(device.id(), name), work.bytes};
    std::unique_ptr<detail::WorkTimer>& slot = timers_[&device];
    if (slot == nullptr && !is_synchronous) {
      slot = make_timer(device);
      report_at_exit();  // a timer may have loaded a library
    }
    detail::WorkTimer* const timer = slot.get();
    lock.unlock();

    int64_t start = 0;
    int64_t duration = 0;
    const auto timed = [&] {
      start = steady_nanoseconds();
      submit();
      duration = steady_nanoseconds() - start;
    };
    is_synchronous ? timed() : timer->time(*queue.stream, id, timed);
    if (is_synchronous) {
      add({{id, start, duration}});
    } else if (id % collection_period == 0) {
      collect(false);
    }
    frames.back().excluded += steady_nanoseconds() - entered - (is_synchronous ? 0 : duration);
  }

  void report() {
    if (!is_open()) return;
    Frames& frames = detail::per_thread<Frames>();
    if (!frames.empty()) end(frames.front().number);
    if (has_reported_.exchange(true)) return;
    try {
      collect(true);
      const std::scoped_lock lock(mutex_);
      records_.end = steady_nanoseconds();
      trace_path_.empty() ? print_table() : write_trace();
    } catch (const Error& error) {
      detail::notice(fmt::format("ISOKERN_PROFILE: {} was not made: {}",
                                 trace_path_.empty() ? "the table" : trace_path_, error.what()));
    }
  }

  const std::vector<detail::Tool> tools;
  bool is_wanted = true;

 private:
  struct Submitted {
    Row* row;
    uint32_t track;
    int64_t bytes;
  };

  static std::string thread_name() { return fmt::format("thread {}", gettid()); }

  [[nodiscard]] bool has_room() const { return !trace_path_.empty() && records_.slices.size() < max_slices; }

  uint32_t track(const std::string& group, const std::string& name) {
    const auto [entry, is_new] = tracks_.try_emplace({group, name}, records_.tracks.size());
    if (is_new) records_.tracks.push_back({group, name});
    return entry->second;
  }

  Row& row_of(Frames& frames, size_t depth) {
    Frame& frame = frames[depth];
    if (frame.row != nullptr) return *frame.row;
    const Row* const parent = depth > 0 ? &row_of(frames, depth - 1) : nullptr;
    const auto key = [&](std::string_view name, std::string_view file) {
      return RowKey{parent, frame.kind, name, file, frame.where.line, frame.device};
    };
    const char* const file = frame.where.file != nullptr ? frame.where.file : "";
    if (const auto known = rows_.find(key(frame.name, file)); known != rows_.end()) return *(frame.row = known->second);
    Row& row = records_.rows.emplace_back(Row{frame.kind, frame.name, file, frame.where.line, parent, frame.device});
    return *(frame.row = rows_[key(row.name, row.file)] = &row);
  }

  void add(const std::vector<detail::WorkTimer::Interval>& intervals) {
    const std::scoped_lock lock(mutex_);
    for (const auto [id, start, duration] : intervals) {
      const auto entry = submitted_.extract(id);
      if (entry.empty()) continue;
      const auto [row, track, bytes] = entry.mapped();
      row->own.device_time += duration;
      if (has_room()) records_.slices.push_back({row, track, start, duration, bytes});
    }
  }

  /// Adds the times of the work that has run, or after a wait, of all.
  void collect(bool all) {
    std::unique_lock lock(mutex_);
    std::vector<std::pair<DeviceState*, detail::WorkTimer*>> timers;
    for (const auto& [device, timer] : timers_) {
      if (timer != nullptr) timers.emplace_back(device, timer.get());
    }
    lock.unlock();
    for (const auto& [device, timer] : timers) {
      if (all) device->timeline().synchronize();
      add(timer->collect(all));
    }
  }

  void print_table() {
    for (const auto& [device, timer] : timers_) records_.copy_rates[device] = measure_copy_rate(*device);
    std::fflush(stdout);
    std::fputs(table_of(records_).c_str(), stderr);
  }

  void write_trace() {
    const std::string text = trace_of(records_);
    io::OutputFile file(trace_path_, text.size());
    file.write(text);
    file.commit();
    if (records_.slices.size() >= max_slices)
      detail::notice(fmt::format("{} holds only the first {} spans; profile a shorter run", trace_path_, max_slices));
  }

  using RowKey = std::tuple<const Row*, Kind, std::string_view, std::string_view, unsigned, DeviceState*>;

  std::string trace_path_;  // empty for a table
  int generation_ = detail::generation();
  std::atomic<bool> has_reported_ = false;

  std::mutex mutex_;  // for what follows
  Records records_;
  std::map<RowKey, Row*> rows_;
  std::map<std::pair<std::string, std::string>, uint32_t> tracks_;
  std::map<DeviceState*, std::unique_ptr<detail::WorkTimer>> timers_;  // null for a device on the host
  uint64_t timed_ = 0;
  std::unordered_map<uint64_t, Submitted> submitted_;  // the work whose time is not known yet
};

Profiler& profiler() {
  static auto* const only = new Profiler;  // static destructors may still launch
  return *only;
}

/// The calling thread's open spans, or null if it has none or nothing is recorded.
Frames* recorded_frames() {
  if (!is_recording || !profiler().is_open()) return nullptr;
  Frames& frames = detail::per_thread<Frames>();
  return frames.empty() ? nullptr : &frames;
}

}  // namespace

void start() {
  [[maybe_unused]] static const bool has_started = [] {
    const Profiler& self = profiler();
    is_recording = self.is_wanted;
    is_on = is_recording || !self.tools.empty();
    report_at_exit();
    return true;
  }();
}

void report_at_exit() {
  if (is_recording) std::atexit([] { profiler().report(); });
}

uint64_t begin(Kind kind, std::string_view name, Location where, int64_t bytes) {
  static std::atomic<uint64_t> spans = 0;
  Frames& frames = detail::per_thread<Frames>();
  if (kind == Kind::call && std::ranges::count(frames, kind, &Frame::kind) > 0) return 0;
  for (const detail::Tool& tool : profiler().tools) {
    const char* const file = where.file != nullptr && kind != Kind::region ? where.file : "";
    tool.push(Row{kind, std::string(name), file, where.line, nullptr, nullptr}.label().c_str());
  }
  return frames.emplace_back(Frame{++spans, kind, std::string(name), where, bytes, steady_nanoseconds()}).number;
}

void end(uint64_t span) {
  Frames& frames = detail::per_thread<Frames>();
  const auto depth = static_cast<size_t>(std::ranges::find(frames, span, &Frame::number) - frames.begin());
  while (frames.size() > depth) {
    const int64_t start = frames.back().start;
    if (profiler().is_open()) profiler().close(frames, steady_nanoseconds() - start);
    for (const detail::Tool& tool : profiler().tools) tool.pop();
    frames.pop_back();
    if (!frames.empty()) frames.back().excluded += steady_nanoseconds() - start;
  }
}

void note_device(DeviceState& device) {
  if (Frames* const frames = recorded_frames()) frames->back().device = &device;
}

void count_compilation() {
  if (Frames* const frames = recorded_frames()) profiler().count_compilation(*frames);
}

void time_on_device(DeviceState& device, const detail::QueueSlot& queue, const Work& work,
                    detail::Callback<void()> submit) {
  Frames* const frames = recorded_frames();
  // The copies that pass a kernel's arguments count as the host's time for that kernel.
  if (frames == nullptr || frames->back().kind != (work.program != nullptr ? Kind::kernel : Kind::copy))
    return submit();
  profiler().time(*frames, device, queue, work, submit);
}

}  // namespace isokern::profile

namespace isokern {

Region::Region(std::string_view name, Location where) {
  detail::at_line(where, "Region", profile::start);
  if (profile::is_on) span_ = profile::begin(profile::Kind::region, name, where);
}

Region::~Region() {
  if (span_ != 0) profile::end(span_);
}

}  // namespace isokern
