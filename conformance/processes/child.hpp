// A child process that answers messages, and whose crash or hang costs only that answer.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace isokern::conformance {

using Message = std::vector<std::string>;
using Send = std::function<void(const Message&)>;
using Seconds = std::chrono::duration<double>;

/// The parent's handle on a child process. The child is a fork, so the parent must have neither threads nor a driver
/// loaded.
class Child {
 public:
  /// Why `receive` got no message.
  struct Death {
    bool timed_out;
    std::string cause;  // see detail::describe_exit
  };

  /// The child calls `answer` for each request, which may send any number of messages. Throws Error.
  explicit Child(const std::function<void(const Message&, const Send&)>& answer);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  /// Kills the child, and every process that it has started.
  ~Child();

  void send(const Message& request) const;
  /// Sets the deadline for the child's next message to `time` from now.
  void allow(Seconds time);
  /// Waits for the child's next message. If the child dies or misses its deadline, this fills in `death` and returns
  /// nothing, and the child is of no more use.
  std::optional<Message> receive(Death& death);
  /// The last 4000 bytes of what the child has printed since the previous call.
  std::string take_output();

  /// Waits until one of the children has sent something or is overdue, and returns its index.
  static size_t wait_for_any(std::span<Child* const> children);

 private:
  /// Kills the child's process group, and returns the child's wait status.
  int stop();

  pid_t pid_ = -1;
  int socket_ = -1;
  int output_ = -1;
  off_t output_taken_ = 0;
  std::chrono::steady_clock::time_point deadline_;
};

/// From now on, Ctrl-C and the like make waiting for a child throw Error, so that destructors clear up.
void throw_on_interrupts();

}  // namespace isokern::conformance
