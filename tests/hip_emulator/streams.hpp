// Streams, each with a thread. Work is held back for a while unless somebody waits for it, so that a missing wait
// shows.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace hip_emulator {

using Work = std::function<void()>;
using Clock = std::chrono::steady_clock;

struct Task;
using TaskPtr = std::shared_ptr<Task>;

struct Stream {
  int gpu = 0;
  bool is_null = false;
  bool is_blocking = true;  // whether it is ordered with its GPU's null stream

  /// While the stream is captured, its work goes here and does not run.
  std::optional<std::vector<Work>> captured = {};
  int capture_mode = 0;

  std::deque<TaskPtr> pending = {};
  bool is_destroyed = false;
};

/// Starts the thread of a new stream.
std::shared_ptr<Stream> open_stream(Stream stream);
/// Ends the stream's thread, once it has run its work.
void close_stream(Stream& stream);

/// Adds work, which also waits for `awaited` if that is not null.
TaskPtr submit(Stream& stream, Work work, const TaskPtr& awaited = nullptr);
void wait_for(const TaskPtr& task);
void wait_for_all_streams();
/// How often the calling thread has made one of those two calls.
inline thread_local int waits = 0;
/// When the task ended, if it has.
std::optional<Clock::time_point> end_of(const Task& task);

}  // namespace hip_emulator
