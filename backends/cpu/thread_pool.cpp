#include "backends/cpu/thread_pool.hpp"

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <system_error>
#include <utility>

#include "core/platform/float_mode.hpp"
#include "core/support/fail.hpp"
#include "core/support/process.hpp"

namespace isokern::cpu {
namespace {

/// How long an idle thread spins before it sleeps. That spans the gap between the launches of a loop, for which waking
/// a thread would be too slow.
constexpr std::chrono::microseconds spin_time{500};
/// After this long, it offers its core to any other work that waits for one, which may be the thread that it waits for.
constexpr std::chrono::microseconds selfish_time{30};

/// Up to this time for a slice, the cache lines that pieces and stealing move between cores cost more than they save.
constexpr float short_slice_seconds = 30e-6F;
/// How long the caller of a short job waits for a thread that is awake to take its slice.
constexpr std::chrono::microseconds patience{3};

/// Spins until `done()`, for at most spin_time, and returns whether it came true.
template <class Done>
bool spin(Done done) {
  const auto start = std::chrono::steady_clock::now();
  for (auto now = start; now < start + spin_time; now = std::chrono::steady_clock::now()) {
    if (now > start + selfish_time) std::this_thread::yield();
    for (int k = 0; k < 64; ++k) {
      if (done()) return true;
      platform::pause();
    }
  }
  return false;
}

int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

/// Runs some items of a job, and notes their pace.
void run_timed(const ThreadPool::Job& job, int64_t begin, int64_t end, void* workspace) {
  const auto start = std::chrono::steady_clock::now();
  job.function(job.words, begin, end, workspace);
  const std::chrono::duration<float> time = std::chrono::steady_clock::now() - start;
  job.pace->store(time.count() / static_cast<float>(end - begin), std::memory_order_relaxed);
}

}  // namespace

ThreadPool::ThreadPool(int threads) : slices_(static_cast<size_t>(threads)) {}

ThreadPool::~ThreadPool() {
  {
    const std::scoped_lock lock(sleep_mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::start_workers() {
  const detail::SignalsBlocked blocked;
  try {
    while (workers_.size() + 1 < slices_.size()) workers_.emplace_back(&ThreadPool::serve, this, workers_.size() + 1);
  } catch (const std::system_error&) {
    // The threads that did start take over the slices of those that could not.
  }
}

// The compiler can only guess at a kernel's loops. The same kernel may now have longer ones than at its last launch, so
// the first piece is no larger than one that a worker would take.
int64_t ThreadPool::run_while_brief(const Job& job, void* workspace) const {
  const float hand_over_seconds = 1e-6F + 0.25e-6F * static_cast<float>(size());
  const auto is_brief = [&] {
    return job.pace->load(std::memory_order_relaxed) * static_cast<float>(job.count) < hand_over_seconds;
  };
  if (job.pace == nullptr || !is_brief()) return 0;
  const int64_t first = round_up((job.count - 1) / (4 * size()) + 1, job.grain);
  const auto start = std::chrono::steady_clock::now();
  job.function(job.words, 0, first, workspace);
  if (std::chrono::duration<float>(std::chrono::steady_clock::now() - start).count() > hand_over_seconds) return first;
  run_timed(job, first, job.count, workspace);
  return job.count;
}

void ThreadPool::run(const Job& job) {
  const bool alone = job.count < 2 * job.grain || slices_.size() == 1;
  const size_t bytes = job.workspace_bytes * (alone ? 1 : slices_.size());
  const std::unique_ptr<void, void (*)(void*)> workspaces(bytes > 0 ? std::aligned_alloc(cache_line, bytes) : nullptr,
                                                          std::free);
  if (bytes > 0 && workspaces == nullptr) {
    detail::fail<OutOfMemory>(
        "the host has no room for {} bytes of the groups' own arrays; use smaller groups, or fewer threads", bytes);
  }
  if (alone) return job.function(job.words, 0, job.count, workspaces.get());
  const int64_t done = run_while_brief(job, workspaces.get());
  if (done == job.count) return;

  const std::scoped_lock lock(running_);
  if (epoch_ == 0) start_workers();
  job_ = job;
  workspaces_ = static_cast<char*>(workspaces.get());
  const int64_t share = round_up((job.count - 1) / std::ssize(slices_) + 1, job.grain);
  is_short_ = job.pace != nullptr &&
              job.pace->load(std::memory_order_relaxed) * static_cast<float>(share) < short_slice_seconds;
  int64_t begin = 0;
  for (Slice& slice : slices_) {
    slice.next.store(std::max(begin, done), std::memory_order_relaxed);
    slice.end = begin += std::min(share, job.count - begin);
  }

  ++epoch_;
  if (sleeping_ > 0) {
    const std::scoped_lock sleep_lock(sleep_mutex_);
    wake_.notify_all();
  }
  work(0);
  ++epoch_;
  const auto is_idle = [&] {
    return std::ranges::none_of(slices_, [](const Slice& slice) { return slice.is_working.load(); });
  };
  while (!spin(is_idle)) std::this_thread::sleep_for(std::chrono::microseconds(20));
}

void ThreadPool::await_job(uint64_t seen) {
  const auto ready = [&] {
    const uint64_t epoch = epoch_;
    return (epoch % 2 == 1 && epoch != seen) || stopping_;
  };
  if (spin(ready)) return;
  std::unique_lock lock(sleep_mutex_);
  const uint64_t last = epoch_;
  ++sleeping_;
  wake_.wait(lock, [&] { return ready() || epoch_ != last; });  // after a missed job, spin for the next
  --sleeping_;
}

void ThreadPool::serve(size_t self) {
  const detail::IeeeFloatMode mode;
  for (uint64_t seen = 0; !stopping_;) {
    await_job(seen);
    // The thread counts itself as working before it reads the epoch, so either run() waits for it or it sees the job
    // closed.
    slices_[self].is_working = true;
    seen = epoch_;
    // With fewer pieces than threads, a spare thread would only steal a piece from the core whose cache has its data.
    if (seen % 2 == 1 && static_cast<int64_t>(self) * job_.grain < job_.count) work(self);
    slices_[self].is_working.store(false, std::memory_order_release);
  }
}

void ThreadPool::drain(Slice& slice, size_t self) {
  bool keeps_pace = &slice == slices_.data() && self == 0 && job_.pace != nullptr;
  const int64_t unit = job_.flushes ? job_.grain * size() : job_.grain;
  int64_t begin = slice.next.load(std::memory_order_relaxed);
  while (begin < slice.end) {
    // Pieces shrink toward the end of a slice, so that the threads finish together.
    const int64_t left = slice.end - begin;
    const int64_t end = is_short_ ? slice.end : begin + std::min(left, round_up((left + 3) / 4, unit));
    if (!slice.next.compare_exchange_weak(begin, end, std::memory_order_relaxed)) continue;
    char* const workspace = workspaces_ + self * job_.workspace_bytes;
    std::exchange(keeps_pace, false) ? run_timed(job_, begin, end, workspace)
                                     : job_.function(job_.words, begin, end, workspace);
    begin = end;
  }
}

void ThreadPool::work(size_t self) {
  drain(slices_[self], self);
  if (is_short_ && self > 0) return;
  if (is_short_ && sleeping_ == 0) {
    const auto is_taken = [](const Slice& slice) { return slice.next.load(std::memory_order_relaxed) >= slice.end; };
    const auto deadline = std::chrono::steady_clock::now() + patience;
    while (!std::ranges::all_of(slices_, is_taken) && std::chrono::steady_clock::now() < deadline) platform::pause();
  }
  for (size_t k = 1; k < slices_.size(); ++k) drain(slices_[(self + k) % slices_.size()], self);
}

}  // namespace isokern::cpu
