// Runs a device's compilations: on the thread that needs the result, or ahead of need on threads of its own.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>

#include "core/device/backend.hpp"
#include "core/support/environment.hpp"

namespace isokern::detail {

/// A program that is at hand, or that a compilation will give. Nothing is compiled until a thread waits for it, or the
/// CompileService starts it.
class FutureProgram {
 public:
  using Compilation = std::function<std::unique_ptr<Program>(const std::stop_token&)>;

  explicit FutureProgram(std::unique_ptr<Program> loaded) : program_(std::move(loaded)), state_(State::ready) {}
  /// Whichever thread runs the compilation, it sees the environment as it is now.
  explicit FutureProgram(Compilation compilation)
      : compilation_(std::move(compilation)), environment_(copy_environment()), is_fresh_(true) {}

  [[nodiscard]] bool is_ready() const { return state_.load(std::memory_order_acquire) == State::ready; }
  [[nodiscard]] bool has_failed() const { return state_.load(std::memory_order_acquire) == State::failed; }
  /// The program, which must be ready.
  [[nodiscard]] Program& get() const { return *program_; }

  /// Returns when the program is ready, or throws what its compilation threw. If no thread has begun that, this one
  /// runs it.
  void wait();

  /// True at the first call for a program that came from a compilation, so that one launch is counted as needing it.
  bool take_freshness() { return is_fresh_.load(std::memory_order_relaxed) && is_fresh_.exchange(false); }

 private:
  friend class CompileService;

  enum class State : uint8_t { idle, queued, running, ready, failed };

  /// Runs the compilation, unless another thread has begun it.
  void run_unless_begun();
  /// Asks a running compilation to stop, unless a thread waits for it.
  void stop_if_unwanted();

  Compilation compilation_;
  Environment environment_;
  std::unique_ptr<Program> program_;
  std::exception_ptr error_;
  std::atomic<State> state_ = State::idle;
  std::atomic<bool> is_fresh_ = false;
  std::atomic<bool> is_wanted_ = false;
  std::stop_source stop_;
  std::mutex mutex_;  // only for `finished_`; it is not held while the compilation runs
  std::condition_variable finished_;
};

/// A thread lives only while there is work, and there is at most one for each of the process's cores. When the process
/// exits, compilations that nobody waits for are dropped or stopped, and those that cannot be stopped are waited for. A
/// forked child never touches a service of its parent's, since it refuses that device.
class CompileService {
 public:
  explicit CompileService(Backend& backend);
  CompileService(const CompileService&) = delete;
  CompileService& operator=(const CompileService&) = delete;
  ~CompileService();

  /// Has the program compiled on another thread. Returns false if that cannot be done, and then waiting for the
  /// program still compiles it.
  bool start(const std::shared_ptr<FutureProgram>& program);

  /// Returns when every compilation that has been started has ended.
  void wait_for_all();

  /// Whether the process has begun to exit. From then on nothing is started.
  static bool is_exiting();

 private:
  struct Worker {
    std::thread thread;
    std::shared_ptr<FutureProgram> current;
    bool has_ended = false;
  };

  struct Registry;

  void serve(Worker& self);
  /// Drops the jobs that have not begun, stops what it can of the others, and joins the threads.
  void shut_down();

  Backend& backend_;
  std::once_flag registered_;  // to be shut down at exit
  int generation_;
  std::mutex mutex_;  // for what follows
  std::condition_variable worker_ended_;
  std::deque<std::shared_ptr<FutureProgram>> jobs_;
  std::list<Worker> workers_;
  size_t active_ = 0;  // the workers that have not ended
};

}  // namespace isokern::detail
