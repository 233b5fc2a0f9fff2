#include "conformance/processes/child.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <utility>

#include "backends/common/command.hpp"
#include "core/support/fail.hpp"

namespace isokern::conformance {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::array interrupts{SIGINT, SIGTERM, SIGHUP, SIGPIPE};
volatile std::sig_atomic_t interrupted = 0;

/// The timeout for one call of `poll`. It is at most 500 ms, since a signal that arrives just before the call would not
/// end it. Throws Error after an interrupt.
int milliseconds_until(Clock::time_point deadline) {
  if (interrupted != 0) throw Error("interrupted");
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::clamp<int64_t>(left.count(), 0, 500));
}

/// Reads exactly `size` bytes. Returns false if the other side is gone or the deadline passes.
bool read_all(int socket, void* target, size_t size, Clock::time_point deadline) {
  for (size_t done = 0; done < size;) {
    pollfd wanted{socket, POLLIN, 0};
    if (poll(&wanted, 1, milliseconds_until(deadline)) <= 0) {
      if (Clock::now() >= deadline) return false;
      continue;
    }
    const ssize_t count = read(socket, static_cast<char*>(target) + done, size - done);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    done += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
  return true;
}

std::optional<Message> read_message(int socket, Clock::time_point deadline) {
  size_t count = 0;
  if (!read_all(socket, &count, sizeof count, deadline)) return std::nullopt;
  Message message;
  while (message.size() < count) {
    size_t size = 0;
    if (!read_all(socket, &size, sizeof size, deadline)) return std::nullopt;
    if (!read_all(socket, message.emplace_back(size, '\0').data(), size, deadline)) return std::nullopt;
  }
  return message;
}

/// Sends a message, and ignores failure: if the other side is gone, the next read tells.
void write_message(int socket, const Message& message) {
  std::string bytes;
  const auto add_size = [&](size_t size) { bytes.append(reinterpret_cast<const char*>(&size), sizeof size); };
  add_size(message.size());
  for (const std::string& field : message) {
    add_size(field.size());
    bytes += field;
  }
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = ::send(socket, bytes.data() + done, bytes.size() - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    done += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
}

/// The child's main loop. An exception that `answer` lets through ends the process, as a crash.
[[noreturn]] void serve(int socket, int output,
                        const std::function<void(const Message&, const Send&)>& answer) noexcept {
  for (const int interrupt : interrupts) std::signal(interrupt, SIG_DFL);
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  const rlimit no_core{0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  const Send send = [&](const Message& message) {
    std::fflush(nullptr);
    write_message(socket, message);
  };
  while (const std::optional<Message> request = read_message(socket, Clock::time_point::max())) answer(*request, send);
  _exit(0);
}

}  // namespace

Child::Child(const std::function<void(const Message&, const Send&)>& answer)
    : output_(memfd_create("output", MFD_CLOEXEC)) {
  std::array<int, 2> ends{-1, -1};
  std::fflush(nullptr);
  if (output_ >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) pid_ = fork();
  if (pid_ < 0) {
    const int error = errno;
    for (const int file : {output_, ends[0], ends[1]}) close(file);
    detail::fail<Error>("cannot start a process: {}; try a smaller --jobs", std::strerror(error));
  }
  close(ends[pid_ == 0 ? 0 : 1]);
  if (pid_ == 0) serve(ends[1], output_, answer);
  setpgid(pid_, pid_);  // parent and child both call this, so that it holds whichever runs first
  socket_ = ends[0];
}

Child::~Child() {
  stop();
  close(socket_);
  close(output_);
}

int Child::stop() {
  int status = 0;
  if (pid_ < 0) return status;
  kill(-pid_, SIGKILL);
  // A process that is stuck in a driver cannot even be killed.
  const Clock::time_point deadline = Clock::now() + std::chrono::seconds(10);
  while (waitpid(pid_, &status, WNOHANG) == 0 && Clock::now() < deadline) usleep(1000);
  pid_ = -1;
  return status;
}

void Child::send(const Message& request) const { write_message(socket_, request); }

void Child::allow(Seconds time) { deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(time); }

std::optional<Message> Child::receive(Death& death) {
  if (std::optional<Message> message = read_message(socket_, deadline_)) return message;
  pollfd wanted{socket_, POLLIN, 0};
  death.timed_out = poll(&wanted, 1, 0) == 0;
  death.cause = detail::describe_exit(stop());
  return std::nullopt;
}

std::string Child::take_output() {
  constexpr off_t most = 4000;
  struct stat file {};
  fstat(output_, &file);
  const off_t first = std::max(std::exchange(output_taken_, file.st_size), file.st_size - most);
  std::string text(static_cast<size_t>(file.st_size - first), '\0');
  text.resize(static_cast<size_t>(std::max<ssize_t>(pread(output_, text.data(), text.size(), first), 0)));
  return text;
}

size_t Child::wait_for_any(std::span<Child* const> children) {
  std::vector<pollfd> sockets;
  for (const Child* const child : children) sockets.push_back({child->socket_, POLLIN, 0});
  const auto soonest = std::ranges::min_element(children, {}, &Child::deadline_);
  for (;;) {
    if (poll(sockets.data(), sockets.size(), milliseconds_until((*soonest)->deadline_)) > 0)
      return static_cast<size_t>(std::ranges::find_if(sockets, &pollfd::revents) - sockets.begin());
    if (Clock::now() >= (*soonest)->deadline_) return static_cast<size_t>(soonest - children.begin());
  }
}

void throw_on_interrupts() {
  for (const int interrupt : interrupts) {
    if (std::signal(interrupt, [](int /*signal*/) { interrupted = 1; }) == SIG_IGN) std::signal(interrupt, SIG_IGN);
  }
}

}  // namespace isokern::conformance
