#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace isokern::cpu {

/// Shares a range of items among threads, the caller's included. Each thread starts on the same slice every time, so
/// its data stays in its cache, and then steals from the other slices, unless the job is so short that this would take
/// longer than it saves. No launch waits for long for a thread that has not joined in.
class ThreadPool {
 public:
  using Function = void(const uint64_t* words, int64_t begin, int64_t end, void* workspace);

  struct Job {
    Function* function;
    const uint64_t* words;
    int64_t count;
    int64_t grain;               // the fewest items worth taking at once
    size_t workspace_bytes = 0;  // the scratch memory that each thread needs
    /// If it is set, the pool keeps here the seconds that one item took of late, and shares no job that is too brief.
    std::atomic<float>* pace = nullptr;
    /// Whether each piece ends in atomics on the same few places. The threads take turns at those, so the more threads
    /// there are, the longer a piece must be.
    bool flushes = false;
  };

  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Returns when all items have run. Throws OutOfMemory if there is no room for the workspaces.
  void run(const Job& job);

  [[nodiscard]] int64_t size() const { return std::ssize(slices_); }

 private:
  static constexpr size_t cache_line = 64;

  struct alignas(cache_line) Slice {
    std::atomic<int64_t> next;
    int64_t end;
    std::atomic<bool> is_working = false;  // the slice's own thread is
  };

  /// Runs the job's first items on the calling thread for as long as the rest is too brief to share. Returns how many.
  int64_t run_while_brief(const Job& job, void* workspace) const;
  void start_workers();
  void serve(size_t self);
  void await_job(uint64_t seen);
  /// Takes pieces of a slice, and runs them, until none is left.
  void drain(Slice& slice, size_t self);
  void work(size_t self);

  std::vector<Slice> slices_;
  std::vector<std::thread> workers_;
  std::mutex running_;

  // The epoch is odd while a job is open to workers.
  alignas(cache_line) std::atomic<uint64_t> epoch_ = 0;
  Job job_ = {};
  char* workspaces_ = nullptr;
  bool is_short_ = false;  // each slice is one piece, which only the caller steals
  std::atomic<bool> stopping_ = false;

  alignas(cache_line) std::atomic<int> sleeping_ = 0;
  std::mutex sleep_mutex_;
  std::condition_variable wake_;
};

}  // namespace isokern::cpu
