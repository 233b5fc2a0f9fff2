#include "tests/hip_emulator/streams.hpp"

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

namespace hip_emulator {

struct Task {
  Work work;
  std::vector<TaskPtr> after;
  Clock::time_point due;
  bool is_wanted = false;
  std::optional<Clock::time_point> end = {};
};

namespace {

constexpr std::chrono::milliseconds held_back(20);

// Threads outlive main, so none of these is destroyed.
std::mutex& mutex = *new std::mutex;
std::condition_variable& changed = *new std::condition_variable;
std::set<Stream*>& running = *new std::set<Stream*>;

/// Waits for the task. It and the tasks that it depends on, but no others, start at once.
void finish(std::unique_lock<std::mutex>& lock, const TaskPtr& task) {
  for (std::vector<Task*> wanted{task.get()}; !wanted.empty();) {
    Task* const next = wanted.back();
    wanted.pop_back();
    if (std::exchange(next->is_wanted, true)) continue;
    for (const TaskPtr& earlier : next->after) wanted.push_back(earlier.get());
  }
  changed.notify_all();
  changed.wait(lock, [&] { return task->end.has_value(); });
}

void serve(const std::shared_ptr<Stream>& stream) {
  std::unique_lock lock(mutex);
  for (;;) {
    changed.wait(lock, [&] { return !stream->pending.empty() || stream->is_destroyed; });
    if (stream->pending.empty()) break;
    const TaskPtr task = stream->pending.front();
    changed.wait_until(lock, task->due, [&] { return task->is_wanted; });
    for (const TaskPtr& earlier : task->after) {
      if (!earlier->end) finish(lock, earlier);
    }
    task->after.clear();
    lock.unlock();
    std::exchange(task->work, nullptr)();
    lock.lock();
    task->end = Clock::now();
    stream->pending.pop_front();
    changed.notify_all();
  }
  running.erase(stream.get());
}

}  // namespace

std::shared_ptr<Stream> open_stream(Stream stream) {
  auto opened = std::make_shared<Stream>(std::move(stream));
  const std::scoped_lock lock(mutex);
  running.insert(opened.get());
  std::thread(serve, opened).detach();
  return opened;
}

void close_stream(Stream& stream) {
  const std::scoped_lock lock(mutex);
  stream.is_destroyed = true;
  changed.notify_all();
}

TaskPtr submit(Stream& stream, Work work, const TaskPtr& awaited) {
  auto task = std::make_shared<Task>(Task{std::move(work), {}, Clock::now() + held_back});
  const std::scoped_lock lock(mutex);
  if (awaited != nullptr) task->after.push_back(awaited);
  for (const Stream* other : running) {
    const bool is_ordered =
        other->gpu == stream.gpu && other->is_blocking && stream.is_blocking && (other->is_null || stream.is_null);
    if ((other == &stream || is_ordered) && !other->pending.empty()) task->after.push_back(other->pending.back());
  }
  stream.pending.push_back(task);
  if (stream.pending.size() == 1) changed.notify_all();
  return task;
}

void wait_for(const TaskPtr& task) {
  ++waits;
  std::unique_lock lock(mutex);
  finish(lock, task);
}

void wait_for_all_streams() {
  ++waits;
  std::unique_lock lock(mutex);
  std::vector<TaskPtr> last;
  for (const Stream* stream : running) {
    if (!stream->pending.empty()) last.push_back(stream->pending.back());
  }
  for (const TaskPtr& task : last) finish(lock, task);
}

std::optional<Clock::time_point> end_of(const Task& task) {
  const std::scoped_lock lock(mutex);
  return task.end;
}

}  // namespace hip_emulator
