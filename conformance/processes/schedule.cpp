#include "conformance/processes/schedule.hpp"

#include <deque>
#include <utility>

namespace isokern::conformance {
namespace {

using Clock = std::chrono::steady_clock;

struct Started {
  CaseResult result;
  Clock::time_point time;
  Worker* worker;  // null once it has its verdict
  std::string output = {};
};

}  // namespace

void run_cases(const std::string& device_id, int jobs, Seconds timeout, const NextCase& next, const TakeResult& take) {
  std::deque<Worker> workers;
  std::vector<Worker*> idle(static_cast<size_t>(jobs));
  for (Worker*& worker : idle) worker = &workers.emplace_back(device_id);

  std::deque<Started> started;
  for (;;) {
    for (; !idle.empty(); idle.pop_back()) {
      const std::optional<std::string> name = next();
      if (!name) break;
      idle.back()->start({request::run, *name}, timeout);
      started.push_back({{*name}, Clock::now(), idle.back()});
    }
    if (started.empty()) return;

    std::vector<Started*> running;
    std::vector<Child*> children;
    for (Started& entry : started) {
      if (entry.worker == nullptr) continue;
      running.push_back(&entry);
      children.push_back(&entry.worker->child());
    }
    Started& entry = *running[Child::wait_for_any(children)];
    if (std::optional<Verdict> verdict = entry.worker->advance()) {
      entry.result.verdict = std::move(*verdict);
      entry.result.seconds = Seconds(Clock::now() - entry.time).count();
      entry.output = entry.worker->output();
      idle.push_back(std::exchange(entry.worker, nullptr));
    }
    for (; !started.empty() && started.front().worker == nullptr; started.pop_front())
      take(std::move(started.front().result), started.front().output);
  }
}

}  // namespace isokern::conformance
