#include "core/runtime/queues/failure_router.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "core/device/device_state.hpp"
#include "core/device/history.hpp"
#include "core/device/timeline.hpp"

namespace isokern::detail {
namespace {

/// The log is drained at this many pending outcomes, so that a program that never waits holds a bounded number.
constexpr size_t max_pending = 4096;

/// A number for the calling thread. Unlike std::thread::id, it is never reused.
uint64_t this_thread() {
  static std::atomic<uint64_t> threads = 0;
  static thread_local const uint64_t number = ++threads;
  return number;
}

/// The routers that may have something to say when the process exits.
struct OpenRouters {
  std::mutex mutex;
  std::map<FailureRouter*, const DeviceState*> all;

  static OpenRouters& get() {
    static auto* const routers = new OpenRouters;
    return *routers;
  }

  static void flush_all() {
    const std::scoped_lock lock(get().mutex);
    for (const auto& [router, device] : get().all) {
      if (!device->is_inherited()) router->flush();
    }
  }
};

std::shared_ptr<Failure> first_failure(const Outcomes& outcomes) {
  const auto failed = std::ranges::find_if(outcomes, [](const auto& outcome) { return outcome->failure != nullptr; });
  return failed != outcomes.end() ? (*failed)->failure : nullptr;
}

void complain(const char* message) {
  std::fprintf(stderr, "isokern: a launch that nothing waited for has failed: %s\n", message);
}

}  // namespace

FailureRouter::~FailureRouter() {
  const std::scoped_lock lock(OpenRouters::get().mutex);
  OpenRouters::get().all.erase(this);
}

void FailureRouter::submit(std::span<const Effects> effects, Callback<void()> work) {
  const bool reports = std::ranges::any_of(effects, [](const Effects& each) { return each.note.text != nullptr; });
  if (!reports && has_nothing_to_follow()) return work();

  std::shared_lock writing(writing_, std::defer_lock);
  if (reports) {
    std::call_once(registered_, [&] {
      const std::scoped_lock lock(OpenRouters::get().mutex);
      // Handlers run in reverse, so this comes before that of a driver that has been opened since the last one.
      OpenRouters::get().all.emplace(this, &device_);
      std::atexit(OpenRouters::flush_all);
    });
    if (must_drain_before(effects)) collect_reports(nullptr);
    const std::scoped_lock turn(turnstile_);
    writing.lock();
  }
  std::shared_ptr<Failure> failure;
  try {
    work();
  } catch (const KernelError& error) {
    failure = std::make_shared<Failure>(error.what());  // from `reference`
  } catch (...) {
    track(effects, nullptr);  // some of it may be under way
    throw;
  }
  const bool is_crowded = track(effects, failure) >= max_pending;
  if (reports) writing.unlock();
  if (device_.backend().is_synchronous()) return conclude(progress(Progress::all_queues));
  if (is_crowded) collect_reports(nullptr);
}

/// Whether an earlier replay of one of these launches may still have printed lines in the log. The lines of two replays
/// of one graph could not be told apart.
bool FailureRouter::must_drain_before(std::span<const Effects> effects) {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(
      effects, [&](const Effects& each) { return each.note.text != nullptr && printing_.contains(each.note.number); });
}

const std::shared_ptr<Outcome>& FailureRouter::add() {
  const std::shared_ptr<Outcome>& outcome = pending_.emplace_back(std::make_shared<Outcome>());
  outcome->thread = this_thread();
  outcome->queue = device_.timeline().current().number;
  outcome->serial = serial_++;
  return outcome;
}

size_t FailureRouter::track(std::span<const Effects> effects, const std::shared_ptr<Failure>& failure) {
  const auto join = [&](const std::shared_ptr<Outcome>& a, const std::shared_ptr<Outcome>& b) {
    std::shared_ptr<Outcome> both = add();
    both->sources = {a, b};
    return both;
  };
  const std::scoped_lock lock(mutex_);
  for (const Effects& each : effects) {
    sources_.clear();
    if (each.inherited != nullptr) sources_.push_back(each.inherited);
    bool delivers = each.downloads;
    for (size_t k = 0; k < each.footprints.size(); ++k) {
      if (each.footprints[k].reads) taint_.collect(*each.arrays[k].view, sources_);
      delivers = delivers || (each.arrays[k].written && is_exposed(*each.arrays[k].view));
    }
    // Work that only passes one outcome on needs none of its own.
    std::shared_ptr<Outcome> outcome = sources_.empty() ? nullptr : sources_.front();
    if (each.note.text != nullptr || failure != nullptr || sources_.size() > (delivers ? 0 : 1)) {
      outcome = add();
      outcome->note = each.note;
      outcome->sources = sources_;
      outcome->delivers = delivers;
      outcome->failure = failure;
    }
    if (each.note.text != nullptr && each.note.text->prints()) printing_.insert(each.note.number);
    for (size_t k = 0; k < each.footprints.size(); ++k)
      taint_.write(*each.arrays[k].view, each.footprints[k], outcome, join);
  }
  sources_.clear();
  update_idleness();
  return pending_.size() + inherited_.size();
}

std::shared_ptr<Outcome> FailureRouter::inherit(EventState source) {
  auto outcome = std::make_shared<Outcome>();
  outcome->queue = device_.timeline().current().number;
  const std::scoped_lock lock(mutex_);
  outcome->serial = serial_++;
  inherited_.emplace_back(outcome, std::make_shared<const EventState>(std::move(source)));
  update_idleness();
  return outcome;
}

// No lock is held while another device is asked, since that may ask this one in turn. Each question is about earlier
// work than the last, and the oldest is asked first, so the questions do not nest deeply.
void FailureRouter::settle_inherited(const Progress* wait) {
  std::unique_lock lock(mutex_);
  for (;;) {
    const auto next = std::ranges::find_if(inherited_, [&](const auto& each) {
      return wait == nullptr ||
             (each.first->serial < wait->serial && (!wait->read.empty() || is_completed(*each.first)));
    });
    if (next == inherited_.end()) return;
    const auto entry = *next;
    lock.unlock();
    std::shared_ptr<Failure> failure = entry.second->device.failures().failure_behind(*entry.second);
    lock.lock();
    entry.first->failure = std::move(failure);
    entry.first->is_settled = true;
    if (const auto own = std::ranges::find(inherited_, entry); own != inherited_.end()) inherited_.erase(own);
  }
}

std::shared_ptr<Failure> FailureRouter::failure_behind(const EventState& event) {
  event.event->wait();
  note_completed(event.progress);
  collect_reports(&event.progress);
  const std::scoped_lock lock(mutex_);
  return first_failure(event.progress.read);
}

Progress FailureRouter::progress(size_t queue, const View* read) {
  Progress result{queue, serial_};
  if (read == nullptr || is_idle_) return result;
  const std::scoped_lock lock(mutex_);
  taint_.collect(*read, result.read);
  return result;
}

void FailureRouter::peek(Progress& progress, Stream& stream) {
  if (is_idle_ || device_.backend().is_synchronous()) return;
  std::unique_lock lock(mutex_);
  const bool may_be_written =
      std::ranges::any_of(pending_, [](const auto& outcome) { return outcome->note.text != nullptr; });
  lock.unlock();
  if (may_be_written) progress.head = log_.peek(stream);
}

void FailureRouter::note_completed(const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  uint64_t& completed = completed_[progress.queue];
  completed = std::max(completed, progress.serial);
}

bool FailureRouter::is_completed(const Outcome& outcome) const {
  return std::ranges::any_of(std::array{outcome.queue, Progress::all_queues}, [&](size_t queue) {
    const auto known = completed_.find(queue);
    return known != completed_.end() && outcome.serial < known->second;
  });
}

void FailureRouter::conclude(const Progress& progress) {
  if (is_idle_ && progress.read.empty()) return;
  note_completed(progress);
  collect_reports(&progress);

  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Failure> failure = first_failure(progress.read);
  const bool is_repeated = failure != nullptr && failure->is_thrown;
  // Of several failures, one is thrown: the later ones often only follow from the first.
  if (const auto owed = owed_.extract(this_thread())) {
    if (failure == nullptr) failure = owed.mapped().front();
    for (const std::shared_ptr<Failure>& each : owed.mapped()) each->is_thrown = true;
  }
  if (failure != nullptr) failure->is_thrown = true;
  taint_.prune();
  update_idleness();
  if (failure == nullptr) return;
  throw KernelError(failure->message +
                    (is_repeated ? ". What is read here comes from that launch, so write it anew first" : ""));
}

/// Settles the outcomes of the work that has run, and at least those that the wait has read. While the log is
/// empty, that waits for no other work.
void FailureRouter::collect_reports(const Progress* wait) {
  settle_inherited(wait);
  const std::scoped_lock reading(reading_);
  std::unique_lock lock(mutex_);
  // The interpreter writes the log with plain stores, which must not be under way.
  if (wait != nullptr && printing_.empty() && !device_.is_interpreter()) {
    const auto has_run = [&](const auto& outcome) { return outcome->note.text != nullptr && is_completed(*outcome); };
    const auto is_before_head = [&](const auto& outcome) {
      return !outcome->has_run || (outcome->queue == wait->queue && outcome->serial < wait->serial);
    };
    for (const std::shared_ptr<Outcome>& outcome : pending_) outcome->has_run = has_run(outcome);
    const bool reads_log = std::ranges::any_of(pending_, &Outcome::has_run);
    const bool has_head = wait->head != nullptr && std::ranges::all_of(pending_, is_before_head);
    lock.unlock();
    const bool is_empty = !reads_log || (has_head ? *wait->head == ReportLog::Head{} : log_.is_empty());
    lock.lock();
    if (is_empty) settle({});
    const auto has_delivered = [&](const auto& outcome) { return outcome->delivers && is_completed(*outcome); };
    if (is_empty && std::ranges::all_of(wait->read, &Outcome::is_settled) &&
        std::ranges::none_of(pending_, has_delivered))
      return;
  }
  lock.unlock();

  const std::scoped_lock turn(turnstile_);
  const std::scoped_lock writing(writing_);
  ReportLog::Notes notes;
  lock.lock();
  for (const std::shared_ptr<Outcome>& outcome : pending_) {
    if (outcome->note.text != nullptr) notes.push_back(outcome->note);
    outcome->has_run = true;
  }
  printing_.clear();
  lock.unlock();
  const ReportLog::Messages messages = notes.empty() ? ReportLog::Messages() : log_.drain(notes);
  lock.lock();
  settle(messages);
}

void FailureRouter::settle(const ReportLog::Messages& messages) {
  for (const std::shared_ptr<Outcome>& outcome : pending_) {
    if ((outcome->note.text != nullptr && !outcome->has_run) ||
        !std::ranges::all_of(outcome->sources, &Outcome::is_settled))
      continue;
    // A failure in the log replaces an error of `reference`, which may only follow from the failed check.
    const auto message = outcome->note.text != nullptr ? messages.find(outcome->note.number) : messages.end();
    if (message != messages.end()) outcome->failure = std::make_shared<Failure>(message->second);
    const bool is_own = outcome->failure != nullptr;
    const std::shared_ptr<Failure> earlier = first_failure(outcome->sources);
    // The earlier failure is the likelier cause, but once it has been thrown, the later one is the news.
    if (earlier != nullptr && !(is_own && earlier->is_thrown)) outcome->failure = earlier;
    if (outcome->failure != nullptr && (is_own || outcome->delivers) && owed_[outcome->thread].size() < max_pending)
      owed_[outcome->thread].push_back(outcome->failure);
    outcome->is_settled = true;
    outcome->note = {};
    outcome->sources.clear();
  }
  std::erase_if(pending_, [](const auto& outcome) { return outcome->is_settled; });
  taint_.prune();
  update_idleness();
}

void FailureRouter::update_idleness() {
  const bool is_idle = pending_.empty() && inherited_.empty() && taint_.empty() && owed_.empty();
  if (is_idle != is_idle_) is_idle_ = is_idle;
}

void FailureRouter::flush() {
  try {
    if (!is_idle_) collect_reports(nullptr);
  } catch (const Error& error) {
    complain(error.what());
  }
  const std::scoped_lock lock(mutex_);
  for (const auto& [thread, failures] : std::exchange(owed_, {})) {
    const auto first = std::ranges::find_if(failures, [](const auto& failure) { return !failure->is_thrown; });
    if (first != failures.end()) complain((*first)->message.c_str());
  }
}

}  // namespace isokern::detail
