// The commands that ik::record collects, and their replay.
#pragma once

#include <deque>
#include <functional>
#include <isokern/detail/runtime.hpp>
#include <isokern/graph.hpp>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/device/backend.hpp"
#include "core/runtime/queues/failure_router.hpp"
#include "core/runtime/queues/transcript.hpp"

namespace isokern::detail {

/// What a Graph refers to.
class CommandGraph {
 public:
  using Command = std::function<void(Stream&)>;

  /// The command graph that the calling thread is recording, if any.
  __attribute__((tls_model("initial-exec"))) static inline thread_local CommandGraph* recording = nullptr;

  explicit CommandGraph(Location where) : where_(where) {}

  [[nodiscard]] Location where() const { return where_; }
  Transcript& transcript() { return transcript_; }

  /// Notes that the graph uses these arrays. Throws DeviceError if its earlier work is on another device.
  void touch(DeviceState& device, std::span<const ArrayUse> arrays);
  void add(Command command) { commands_.push_back(std::move(command)); }
  void add(const std::shared_ptr<Program>& program, const Launch& launch);
  /// Notes the effects of the commands that have just been added.
  void add(const Effects& effects);
  void count_launch() { ++launches_; }
  /// Notes that a command writes this host memory, which a driver's graph may not be able to do.
  void writes_host(std::span<const char> bytes) { host_targets_.push_back(bytes); }
  /// Throws DeviceError if a command writes any of this host memory.
  void require_unwritten(std::span<const char> bytes) const;

  /// Ends the recording, and gives the commands to the driver as one graph if the driver has graphs.
  void finish();
  void replay() const;

 private:
  void append_to(CommandGraph& outer) const;

  Location where_;
  DeviceState* device_ = nullptr;
  std::vector<ArrayUse> arrays_;
  std::unordered_map<const View*, size_t> positions_;  // in arrays_
  std::vector<Command> commands_;
  std::vector<Effects> effects_;
  /// The storage that the spans in `effects_` refer to.
  std::deque<std::pair<std::vector<ArrayUse>, std::vector<proof::Footprint>>> listed_;
  int64_t launches_ = 0;
  std::vector<std::span<const char>> host_targets_;
  Command native_;
  Transcript transcript_;
};

/// While a RecordingPause lives, the thread's work runs even inside ik::record.
class RecordingPause {
 public:
  RecordingPause() = default;
  RecordingPause(const RecordingPause&) = delete;
  RecordingPause& operator=(const RecordingPause&) = delete;
  ~RecordingPause() { CommandGraph::recording = paused_; }

 private:
  CommandGraph* paused_ = std::exchange(CommandGraph::recording, nullptr);
};

}  // namespace isokern::detail
