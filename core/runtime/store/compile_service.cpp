#include "core/runtime/store/compile_service.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <isokern/detail/runtime.hpp>
#include <set>
#include <system_error>
#include <utility>

#include "core/platform/float_mode.hpp"
#include "core/profile/profile.hpp"
#include "core/support/cores.hpp"
#include "core/support/process.hpp"

namespace isokern::detail {

void FutureProgram::run_unless_begun() {
  State seen = state_;
  do {
    if (seen != State::idle && seen != State::queued) return;
  } while (!state_.compare_exchange_weak(seen, State::running));

  const Environment own = std::move(environment_);
  inherited_environment = &own;
  try {
    const IeeeFloatMode mode;  // compilers fold constants with the host's arithmetic
    program_ = std::exchange(compilation_, nullptr)(stop_.get_token());
  } catch (...) {
    error_ = std::current_exception();
  }
  inherited_environment = nullptr;
  const std::scoped_lock lock(mutex_);
  state_ = error_ == nullptr ? State::ready : State::failed;
  finished_.notify_all();
}

void FutureProgram::wait() {
  if (is_ready()) return;
  const profile::Compiling span("wait for the compiler");
  is_wanted_ = true;
  run_unless_begun();
  std::unique_lock lock(mutex_);
  finished_.wait(lock, [&] { return is_ready() || has_failed(); });
  if (error_ != nullptr) std::rethrow_exception(error_);
}

void FutureProgram::stop_if_unwanted() {
  if (!is_wanted_) stop_.request_stop();
}

/// The services of the process, which must all be idle before exit destroys the static objects of a vendor's compiler.
struct CompileService::Registry {
  static Registry& get() {
    static auto* const only = new Registry;
    return *only;
  }

  static void shut_down_all() {
    Registry& registry = get();
    if (registry.is_exiting.exchange(true)) return;
    if (registry.used_in != generation()) return;  // a thread that the fork left behind may hold the lock
    const std::scoped_lock lock(registry.mutex);
    for (CompileService* const service : registry.services) {
      if (service->generation_ == generation()) service->shut_down();
    }
  }

  /// An atexit handler alone would come too late: a compiler registers destructors of its own while it first runs, and
  /// later ones are called first. The thread-local objects of the thread that calls exit are destroyed before any.
  struct MainThreadWatch {
    ~MainThreadWatch() {
      if (gettid() == getpid()) shut_down_all();
    }
  };

  static inline const bool watches_main_thread = []() noexcept {
    static thread_local const MainThreadWatch watch;
    return true;
  }();

  std::atomic<bool> is_exiting = false;
  std::atomic<int> used_in = -1;  // the generation of the latest process that started a job
  std::mutex mutex;
  std::set<CompileService*> services;
};

CompileService::CompileService(Backend& backend) : backend_(backend), generation_(generation()) {
  const std::scoped_lock lock(Registry::get().mutex);
  Registry::get().services.insert(this);
}

CompileService::~CompileService() {
  const std::scoped_lock lock(Registry::get().mutex);
  Registry::get().services.erase(this);
  shut_down();
}

bool CompileService::is_exiting() { return Registry::get().is_exiting; }

bool CompileService::start(const std::shared_ptr<FutureProgram>& program) {
  using State = FutureProgram::State;
  if (is_exiting()) return false;
  if (program->state_ != State::idle) return true;
  if (!backend_.compiles_in_background()) return false;
  Registry::get().used_in = generation();
  // This serves an exit from another thread than the main one. It runs before the handlers of the device's driver.
  std::call_once(registered_, [] { std::atexit(Registry::shut_down_all); });

  std::list<Worker> ended;
  std::unique_lock lock(mutex_);
  if (is_exiting()) return false;
  if (std::cmp_less(active_, std::max(usable_cores() / processes_on_cores(), 1))) {
    Worker& worker = workers_.emplace_back();
    try {
      const SignalsBlocked blocked;
      worker.thread = std::thread(&CompileService::serve, this, std::ref(worker));
      ++active_;
    } catch (const std::system_error&) {
      workers_.pop_back();
      if (active_ == 0) return false;
    }
  }
  if (State idle = State::idle; program->state_.compare_exchange_strong(idle, State::queued)) jobs_.push_back(program);
  for (auto worker = workers_.begin(); worker != workers_.end();) {
    if (const auto here = worker++; here->has_ended) ended.splice(ended.end(), workers_, here);
  }
  lock.unlock();
  for (Worker& worker : ended) worker.thread.join();
  return true;
}

void CompileService::serve(Worker& self) {
  std::unique_lock lock(mutex_);
  while (!jobs_.empty()) {
    const std::shared_ptr<FutureProgram> job = self.current = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job->run_unless_begun();
    lock.lock();
    self.current = nullptr;
  }
  self.has_ended = true;
  --active_;
  worker_ended_.notify_all();
}

void CompileService::wait_for_all() {
  std::unique_lock lock(mutex_);
  worker_ended_.wait(lock, [&] { return active_ == 0; });
}

void CompileService::shut_down() {
  std::unique_lock lock(mutex_);
  jobs_.clear();
  for (const Worker& worker : workers_) {
    if (worker.current != nullptr) worker.current->stop_if_unwanted();
  }
  std::list<Worker> all = std::exchange(workers_, {});
  lock.unlock();
  for (Worker& worker : all) {
    // A compiler that gives up may call exit itself.
    worker.thread.get_id() == std::this_thread::get_id() ? worker.thread.detach() : worker.thread.join();
  }
}

}  // namespace isokern::detail
