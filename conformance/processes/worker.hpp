// A device behind a child process, which is started again whenever it dies or may have been harmed.
#pragma once

#include <memory>

#include "conformance/processes/service.hpp"

namespace isokern::conformance {

class Worker {
 public:
  /// May change the time that is allowed for the next message.
  using Listener = std::function<void(const Message& note, Seconds& allowed)>;

  explicit Worker(std::string device_id) : device_id_(std::move(device_id)) {}

  void start(const Message& request, Seconds allowed);
  /// Waits for one message. A crash and a hang are verdicts too.
  std::optional<Verdict> advance(const Listener& listen = {});
  /// From `start` to the verdict.
  Verdict ask(const Message& request, Seconds allowed, const Listener& listen = {});

  /// Between `start` and the verdict.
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

/// The devices of these names, or all if there are none, with no cases yet. A backend whose driver dies while it is
/// listed stands as a device with one failed case. Why a backend has none goes to `unavailable`. Throws Error if one
/// that is named is not there.
std::vector<DeviceResults> find_devices(const std::vector<std::string>& ids, Seconds timeout,
                                        std::vector<std::string>& unavailable);

}  // namespace isokern::conformance
