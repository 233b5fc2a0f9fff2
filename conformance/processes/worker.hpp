// Makes requests of a device and lists devices in child processes, so that a driver that crashes or hangs costs only
// one verdict.
#pragma once

#include <algorithm>
#include <memory>

#include "conformance/processes/child.hpp"
#include "conformance/processes/service.hpp"
#include "conformance/verdict.hpp"

namespace isokern::conformance {

/// A device behind a child process, which is started again whenever it dies or may have been corrupted.
class Worker {
 public:
  /// Receives each note from the child, and may change the time that is allowed for the next message.
  using Listener = std::function<void(const Message& note, Seconds& allowed)>;

  /// A bare worker has all workarounds off, whatever this process has.
  explicit Worker(std::string device_id, bool is_bare = false) : device_id_(std::move(device_id)), is_bare_(is_bare) {}

  void start(const Message& request, Seconds allowed);
  /// Waits for one message, and returns the verdict if the request has ended. A crash and a hang are verdicts too.
  std::optional<Verdict> advance(const Listener& listen = {});
  /// Starts a request, and waits for its verdict.
  Verdict ask(const Message& request, Seconds allowed, const Listener& listen = {});

  /// Ends the child process, so that it holds no memory. The next request starts another.
  void stop() { child_.reset(); }

  /// The child process. It is valid only between `start` and the verdict.
  [[nodiscard]] Child& child() const { return *child_; }
  /// What the process printed on the way to the last verdict.
  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  Verdict finish(Verdict verdict, bool dead);

  std::string device_id_;
  bool is_bare_;
  std::unique_ptr<Child> child_;
  Seconds allowed_{};
  std::optional<Verdict> so_far_;
  std::string output_;
};

/// The verdict on a dead child: a crash, or a hang if it did not answer in the time `allowed`.
Verdict verdict_on(const Child::Death& death, Seconds allowed);

/// The time limit for other work than the kernel under test, such as loading a driver, for which a short --timeout is
/// not meant.
inline Seconds generous(Seconds timeout) { return std::max(timeout, Seconds(30)); }

/// Lists the devices with these ids, or all if `ids` is empty, with no cases yet. Child processes do the listing, so
/// that this one loads no driver. A backend whose driver dies while it is listed appears as a device with one failed
/// case. The reason why a backend has no device goes to `unavailable`. Throws Error if a named device is not there.
std::vector<DeviceResults> find_devices(const std::vector<std::string>& ids, Seconds timeout,
                                        std::vector<std::string>& unavailable);

}  // namespace isokern::conformance
