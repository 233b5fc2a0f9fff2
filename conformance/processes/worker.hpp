// Runs cases and lists devices in child processes, so that a driver that crashes or hangs costs only one verdict.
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

  explicit Worker(std::string device_id) : device_id_(std::move(device_id)) {}

  void start(const Message& request, Seconds allowed);
  /// Waits for one message, and returns the verdict if the request has ended. A crash and a hang are verdicts too.
  std::optional<Verdict> advance(const Listener& listen = {});
  /// Starts a request, and waits for its verdict.
  Verdict ask(const Message& request, Seconds allowed, const Listener& listen = {});

  /// The child process. It is valid only between `start` and the verdict.
  [[nodiscard]] Child& child() const { return *child_; }
  /// What the process printed on the way to the last verdict.
  [[nodiscard]] const std::string& output() const { return output_; }

 private:
  Verdict finish(Verdict verdict, bool dead);

  std::string device_id_;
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

/// Returns the name of the next case to start, or nothing if there are no more.
using NextCase = std::function<std::optional<std::string>()>;
/// Takes each result, with what its process printed.
using TakeResult = std::function<void(CaseResult, const std::string& output)>;

/// Runs the cases in `jobs` processes at a time. The results come in the order in which the cases started.
void run_cases(const std::string& device_id, int jobs, Seconds timeout, const NextCase& next, const TakeResult& take);

/// Lists the devices with these ids, or all if `ids` is empty, with no cases yet. Child processes do the listing, so
/// that this one loads no driver. A backend whose driver dies while it is listed appears as a device with one failed
/// case. The reason why a backend has no device goes to `unavailable`. Throws Error if a named device is not there.
std::vector<DeviceResults> find_devices(const std::vector<std::string>& ids, Seconds timeout,
                                        std::vector<std::string>& unavailable);

}  // namespace isokern::conformance
