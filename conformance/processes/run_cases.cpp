#include "conformance/processes/run_cases.hpp"

#include <deque>
#include <utility>

namespace isokern::conformance {
namespace {

/// The case of a known fault is small, and may be known to hang.
Seconds time_for(const Case& test, Seconds timeout) {
  return test.shows ? std::min(timeout, generous(timeout / 4)) : timeout;
}

/// A worker, and the case that it is running.
class Job {
 public:
  Job(const std::string& device_id, const RunOptions& options) : options_(options), worker_(device_id) {}

  [[nodiscard]] bool is_busy() const { return is_busy_; }
  [[nodiscard]] bool runs_alone() const { return is_busy_ && test_.runs_alone; }
  [[nodiscard]] Worker& worker() { return worker_; }

  void start(Case test) {
    test_ = std::move(test);
    result_ = {.name = test_.name, .runs = 0};
    is_busy_ = true;
    start_ = Clock::now();
    run();
  }

  /// Receives one message, and hands over the result if that settles it.
  void advance(const TakeResult& take) {
    std::optional<Verdict> verdict = worker_.advance();
    if (!verdict) return;
    if (result_.runs == 1) {
      result_.verdict = std::move(*verdict);
      result_.seconds = elapsed().count();
      output_ = worker_.output();
    } else if (verdict->kind != Verdict::Kind::failed) {
      ++result_.passed_runs;
    }
    if (result_.verdict.kind == Verdict::Kind::failed) {
      if (test_.shows) result_.known_fault = ir::name(*test_.shows);
      const bool is_settled = result_.runs > 2 && !result_.is_flaky();
      if (!is_settled && result_.runs <= options_.reruns &&
          elapsed() - Seconds(result_.seconds) < time_for(test_, options_.timeout))
        return run();
    }
    if (test_.runs_alone) worker_.stop();
    is_busy_ = false;
    take(std::move(result_), output_);
  }

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] Seconds elapsed() const { return Clock::now() - start_; }

  void run() {
    ++result_.runs;
    worker_.start({request::run, test_.name}, time_for(test_, options_.timeout));
  }

  const RunOptions& options_;
  Worker worker_;
  bool is_busy_ = false;
  Case test_;
  CaseResult result_;
  Clock::time_point start_;
  std::string output_;
};

}  // namespace

void run_cases(const std::string& device_id, const RunOptions& options, const NextCase& next, const TakeResult& take) {
  std::deque<Job> jobs;
  while (std::ssize(jobs) < options.jobs) jobs.emplace_back(device_id, options);

  std::optional<Case> waiting;
  for (;;) {
    for (Job& job : jobs) {
      if (job.is_busy() || std::ranges::any_of(jobs, &Job::runs_alone)) continue;
      if (!waiting) waiting = next();
      if (!waiting || (waiting->runs_alone && std::ranges::any_of(jobs, &Job::is_busy))) break;
      for (Job& other : jobs) {
        if (waiting->runs_alone) other.worker().stop();
      }
      job.start(std::move(*waiting));
      waiting.reset();
    }

    std::vector<Job*> busy;
    std::vector<Child*> children;
    for (Job& job : jobs) {
      if (!job.is_busy()) continue;
      busy.push_back(&job);
      children.push_back(&job.worker().child());
    }
    if (busy.empty()) return;
    busy[Child::wait_for_any(children)]->advance(take);
  }
}

void try_without_workarounds(DeviceResults& device, const std::vector<Case>& cases,
                             const std::function<bool(const std::string&)>& selected, Seconds timeout) {
  if (!device.workarounds) return;
  Worker bare(device.id, true);
  for (WorkaroundUse& use : *device.workarounds) {
    bool has_passed = false;
    bool has_left_out = false;
    // The first failure settles it, so a case that hangs comes after the others of its fault.
    for (const Case& test : cases) {
      if (!test.shows || ir::name(*test.shows) != use.name) continue;
      has_left_out = has_left_out || !selected(test.name);
      if (!selected(test.name)) continue;
      const Verdict::Kind kind = bare.ask({request::run, test.name}, time_for(test, timeout)).kind;
      has_passed = has_passed || kind == Verdict::Kind::passed;
      if (kind != Verdict::Kind::failed) continue;
      use.is_needed = true;
      break;
    }
    if (!use.is_needed && has_passed && !has_left_out) use.is_needed = false;
  }
}

}  // namespace isokern::conformance
