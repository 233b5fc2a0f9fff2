#include "conformance/processes/worker.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <deque>
#include <isokern/error.hpp>
#include <utility>

#include "conformance/verdict.hpp"
#include "core/device/backend.hpp"

namespace isokern::conformance {
namespace {

using Clock = std::chrono::steady_clock;

struct Started {
  CaseResult result;
  Clock::time_point time;
  Worker* worker;  // null once it has its verdict
  std::string output = {};
};

/// Runs in a child. Answers with the reason why no device was found, or an empty field, and then the id, name and
/// driver of each device.
void list_devices(const Message& request, const Send& send) {
  const bool all_of_backend = request[0] == "backend";
  Message found{""};
  try {
    for (int number = 0; number == 0 || all_of_backend; ++number) {
      const Device next = device(number == 0 ? request[1] : fmt::format("{}:{}", request[1], number));
      found.insert(found.end(), {next.id(), next.name(), next.info().driver});
    }
  } catch (const Error& error) {
    if (found.size() == 1) found[0] = error.what();
  }
  send(found);
}

}  // namespace

Verdict verdict_on(const Child::Death& death, Seconds allowed) {
  if (!death.timed_out) return {Verdict::Kind::failed, symptom::crashes, "the process " + death.cause};
  return {Verdict::Kind::failed, symptom::hangs,
          fmt::format("no answer in {:.3g} s; if the device is only slow, raise --timeout", allowed.count())};
}

void Worker::start(const Message& request, Seconds allowed) {
  if (child_ == nullptr)
    child_ =
        std::make_unique<Child>([&](const Message& message, const Send& send) { answer(device_id_, message, send); });
  so_far_.reset();
  child_->send(request);
  child_->allow(allowed_ = allowed);
}

std::optional<Verdict> Worker::advance(const Listener& listen) {
  Child::Death death{};
  const std::optional<Message> message = child_->receive(death);
  if (!message) return finish(so_far_.value_or(verdict_on(death, allowed_)), true);
  if (message->front() == reply::verdict) return finish(verdict_in(*message), false);
  if (message->front() == reply::so_far) so_far_ = verdict_in(*message);
  if (listen) listen(*message, allowed_);
  child_->allow(allowed_);
  return std::nullopt;
}

Verdict Worker::finish(Verdict verdict, bool dead) {
  output_ = child_->take_output();
  // An error can leave a GPU's context unusable, and on a CPU a stray write may have hit the process itself.
  if (dead || verdict.symptom == symptom::error || verdict.symptom == symptom::stray_write) child_.reset();
  return verdict;
}

Verdict Worker::ask(const Message& request, Seconds allowed, const Listener& listen) {
  start(request, allowed);
  for (;;) {
    if (std::optional<Verdict> verdict = advance(listen)) return *verdict;
  }
}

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

std::vector<DeviceResults> find_devices(const std::vector<std::string>& ids, Seconds timeout,
                                        std::vector<std::string>& unavailable) {
  std::vector<Message> requests;
  requests.reserve(ids.size());
  for (const std::string& id : ids) requests.push_back({"device", id});
  for (const detail::Driver& driver : ids.empty() ? detail::drivers() : std::span<const detail::Driver>())
    requests.push_back({"backend", driver.name});

  std::vector<DeviceResults> devices;
  for (const Message& request : requests) {
    Child child(list_devices);
    child.send(request);
    const Seconds allowed = generous(timeout);
    child.allow(allowed);
    Child::Death death{};
    const std::optional<Message> found = child.receive(death);
    if (!found) {
      Verdict verdict = verdict_on(death, allowed);
      verdict.detail += '\n' + child.take_output();
      devices.push_back({request[1], "unknown", "unknown", 0, {{"driver/load", verdict}}});
      continue;
    }
    if (!found->front().empty() && !ids.empty()) throw Error(found->front());
    if (!found->front().empty()) unavailable.push_back(found->front());
    for (auto field = found->begin() + 1; field != found->end(); field += 3) {
      if (std::ranges::find(devices, field[0], &DeviceResults::id) == devices.end())
        devices.push_back({field[0], field[1], field[2]});
    }
  }
  return devices;
}

}  // namespace isokern::conformance
