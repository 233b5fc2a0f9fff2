// A device whose streams are threads, so that work really overlaps, and ThreadSanitizer sees every missing wait.
#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <thread>

#include "backends/common/host_backend.hpp"
#include "backends/cpu/device.hpp"
#include "core/trace/recording.hpp"

namespace test {

namespace detail = isokern::detail;

class ThreadStream final : public detail::Stream {
 public:
  ThreadStream() = default;
  ~ThreadStream() override {
    post({});
    worker_.join();
  }

  /// An empty task ends the thread.
  void post(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    posted_.notify_one();
  }

  void upload(detail::DevicePointer target, const void* source, size_t bytes) override {
    post([target, values = std::string(static_cast<const char*>(source), bytes)] {
      detail::HostStream().upload(target, values.data(), values.size());
    });
  }
  void download(void* target, detail::DevicePointer source, size_t bytes) override {
    post([=] { detail::HostStream().download(target, source, bytes); });
    synchronize();
  }
  void copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) override {
    post([=] { detail::HostStream().copy(target, source, bytes); });
  }

  std::unique_ptr<detail::StreamEvent> mark(bool /*timed*/) override {
    const auto promise = std::make_shared<std::promise<void>>();
    auto marker = std::make_unique<Future>(promise->get_future());
    post([promise] { promise->set_value(); });
    return marker;
  }
  void await(detail::StreamEvent& marker) override {
    post([future = static_cast<Future&>(marker).future] { future.wait(); });
  }
  void synchronize() override { mark(false)->wait(); }
  void* native() override { return this; }

 private:
  struct Future final : detail::StreamEvent {
    explicit Future(std::shared_future<void> reached) : future(std::move(reached)) {}
    void wait() override { future.wait(); }
    bool is_reached() override { return future.wait_for(std::chrono::seconds(0)) == std::future_status::ready; }
    double seconds_since(StreamEvent& /*start*/) override { return 0; }

    std::shared_future<void> future;
  };

  void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      posted_.wait(lock, [&] { return !tasks_.empty(); });
      const std::function<void()> task = std::move(tasks_.front());
      tasks_.pop_front();
      lock.unlock();
      if (!task) return;
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> tasks_;
  std::thread worker_{&ThreadStream::serve, this};
};

/// It runs the kernels of `cpu`. Those are not instrumented, but its copies are.
class LaggingBackend final : public detail::HostBackend {
 public:
  [[nodiscard]] bool is_synchronous() const override { return false; }
  std::unique_ptr<detail::Stream> create_stream() override { return std::make_unique<ThreadStream>(); }
  std::unique_ptr<detail::Program> compile(const isokern::ir::Kernel& kernel,
                                           const std::stop_token& /*stop*/) override {
    return std::make_unique<Posted>(cpu_->compile(kernel, {}));
  }

 private:
  struct Posted final : detail::Program {
    explicit Posted(std::unique_ptr<Program> compiled) : program(std::move(compiled)) {}
    void run(detail::Stream& stream, const detail::Launch& launch) override {
      static_cast<ThreadStream&>(stream).post(
          [this, &stream, count = launch.count, words = std::vector(launch.words.begin(), launch.words.end())] {
            program->run(stream, {count, words, {}, {}});
          });
    }

    std::unique_ptr<Program> program;
  };

  std::unique_ptr<detail::Backend> cpu_ = isokern::cpu::open(2);
};

inline detail::DeviceDescription lagging() {
  return {detail::HostBackend::describe("lagging", "none"), {}, [] { return std::make_unique<LaggingBackend>(); }};
}

}  // namespace test
