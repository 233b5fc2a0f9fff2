// What the profiler has gathered, and its two reports.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "core/profile/profile.hpp"

namespace isokern::profile {

/// Numbers that add up over a row and those under it. Times are in nanoseconds.
struct Totals {
  int64_t host_time = 0;
  int64_t device_time = 0;
  int64_t compile_time = 0;
  int64_t compilations = 0;
  int64_t bytes = 0;
};

/// All spans of one kind, name, line and device that had the same row around them.
struct Row {
  Kind kind;
  std::string name;
  std::string file;  // empty if the line is not known
  unsigned line;
  const Row* parent;
  detail::DeviceState* device;  // null unless it is a kernel or a copy
  int64_t calls = 0;
  Totals own = {};  // without the rows under it
  detail::Resources resources = {};
  /// The host's time in the first call, with the rows under it. It includes one-time work, such as checking a new
  /// kernel.
  int64_t first_host_time = 0;

  /// Its name and line, for a person.
  [[nodiscard]] std::string label() const;
};

/// One span on a thread, or one piece of work on a queue.
struct Slice {
  const Row* row;
  uint32_t track;
  int64_t start;
  int64_t duration;
  int64_t bytes;
};

struct Track {
  std::string group;  // "host", or a device's id
  std::string name;
};

struct Records {
  int64_t start = 0;  // by the host's steady clock, as all points in time are
  int64_t end = 0;
  std::deque<Row> rows;  // each comes after its parent
  std::deque<Slice> slices;
  std::vector<Track> tracks;
  std::map<detail::DeviceState*, double> copy_rates;  // in bytes a nanosecond; 0 if it could not be measured
};

std::string table_of(const Records& records);
/// The slices in the Trace Event Format, which Perfetto opens.
std::string trace_of(const Records& records);

}  // namespace isokern::profile
