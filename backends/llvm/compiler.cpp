#include "backends/llvm/compiler.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include "backends/common/command.hpp"
#include "backends/common/shared_library.hpp"
#include "backends/llvm/protocol.hpp"
#include "core/runtime/store/settings.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "core/support/process.hpp"

namespace isokern::llvm {
namespace {

using detail::fail;

/// The helper is in the folder `isokern` beside the library. A program that has the library's parts in it, as the
/// command has, is in the folder for programs.
std::string locate_helper() {
  for (const char* relative : {".", ISOKERN_BIN_TO_LIB, "../lib", ".."}) {
    std::string path =
        (std::filesystem::path(detail::own_folder()) / relative / "isokern/isokern-llvm").lexically_normal();
    if (!detail::own_folder().empty() && access(path.c_str(), X_OK) == 0) return path;
  }
  return "";
}

const std::string& helper_path() {
  static const std::string& path = *new std::string(locate_helper());
  return path;
}

std::string locate_llvm() {
  constexpr int oldest = 15;
  constexpr int newest_tried = 22;
  constexpr int newest = 30;
  std::vector<std::string> names;
  const auto add = [&](int version) {
    // These are the names of LLVM 18 and later, of Debian's before that, and of other distributions'.
    if (version >= 18) return names.push_back(fmt::format("libLLVM.so.{}.1", version));
    for (const char* suffix : {".1", ""}) names.push_back(fmt::format("libLLVM-{}.so{}", version, suffix));
  };
  for (int version = newest_tried; version >= oldest; --version) add(version);
  for (int version = newest_tried + 1; version <= newest; ++version) add(version);
  return detail::locate_library(names);
}

class Helper {
 public:
  explicit Helper(std::string library_path) : library(std::move(library_path)) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
      fail<DeviceError>("cannot make a socket for the LLVM helper: {}", std::strerror(errno));
    // If the application has closed a standard stream, what it writes there must not reach the helper.
    for (int& end : ends) {
      if (end <= STDERR_FILENO) close(std::exchange(end, fcntl(end, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)));
    }
    const int error = detail::start_connected({helper_path(), library}, ends[1], process_);
    close(ends[1]);
    socket_ = ends[0];
    if (error == 0) return;
    close(socket_);
    fail<DeviceError>("cannot run {}: {}", helper_path(), std::strerror(error));
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() {
    if (born_ == detail::generation()) end();
    close(socket_);
  }

  /// Returns the object file, or nothing if the helper has ended.
  std::optional<std::string> compile(const std::string& source, const std::stop_token& stop) {
    const std::chrono::seconds timeout = detail::compile_timeout();
    const auto start = std::chrono::steady_clock::now();
    MessageLength length = source.size();
    const std::string request = std::string(reinterpret_cast<const char*>(&length), sizeof length) + source;
    std::string_view unsent = request;
    for (said_.clear();;) {
      if (stop.stop_requested() || std::chrono::duration<double>(std::chrono::steady_clock::now() - start) >= timeout)
        fail<DeviceError>("LLVM ({}) was stopped after {} s; raise ISOKERN_COMPILE_TIMEOUT", library, timeout.count());
      pollfd ready{socket_, static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT), 0};
      if (poll(&ready, 1, 20) <= 0) continue;
      if ((ready.revents & ~POLLOUT) == 0) {
        const ssize_t sent = send(socket_, unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        unsent.remove_prefix(static_cast<size_t>(std::max<ssize_t>(sent, 0)));
        continue;
      }
      std::array<char, 16 << 10> buffer;
      const ssize_t count = recv(socket_, buffer.data(), buffer.size(), 0);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return std::nullopt;
      said_.append(buffer.data(), static_cast<size_t>(count));
      const size_t zero = said_.find('\0');
      if (zero == std::string::npos || said_.size() < zero + 1 + sizeof length) continue;
      std::memcpy(&length, &said_[zero + 1], sizeof length);
      if (said_.size() - zero - 1 - sizeof length == length) return said_.substr(zero + 1 + sizeof length);
    }
  }

  [[nodiscard]] bool has_hung_up() const {
    pollfd state{socket_, 0, 0};
    return poll(&state, 1, 0) > 0;
  }

  /// How the helper has ended, and what it said.
  std::string last_words() {
    const std::string how = detail::describe_exit(end());
    return said_.empty() ? how : fmt::format("{}. It said:\n{:.2000}", how, said_.c_str());
  }

  const std::string library;

 private:
  /// Returns its status. The application may have reaped it, and then its number is no longer ours to signal.
  int end() {
    int status = 0;
    if (process_ != 0 && waitpid(process_, &status, WNOHANG) == 0) {
      kill(process_, SIGKILL);
      while (waitpid(process_, &status, 0) < 0 && errno == EINTR) {
      }
    }
    process_ = 0;
    return status;
  }

  pid_t process_ = 0;
  int socket_ = -1;
  int born_ = detail::generation();
  std::string said_;
};

/// The helpers that wait for work. They are ended at exit, and any that is started later is not kept.
class IdleHelpers {
 public:
  static IdleHelpers& get() {
    static std::atomic<IdleHelpers*> current = nullptr;
    IdleHelpers* known = current;
    if (known != nullptr && known->born_ == detail::generation()) return *known;
    // A forked child has neither its parent's helpers nor the thread that may hold the lock.
    auto fresh = std::make_unique<IdleHelpers>();
    if (!current.compare_exchange_strong(known, fresh.get())) return *known;
    std::atexit([] { get().close(); });
    return *fresh.release();
  }

  std::unique_ptr<Helper> take(const std::string& library) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(helpers_, [&](const std::unique_ptr<Helper>& helper) {
      return helper->library != library || helper->has_hung_up();
    });
    if (helpers_.empty()) return nullptr;
    std::unique_ptr<Helper> helper = std::move(helpers_.back());
    helpers_.pop_back();
    return helper;
  }

  void keep(std::unique_ptr<Helper> helper) {
    const std::scoped_lock lock(mutex_);
    if (!is_closed_) helpers_.push_back(std::move(helper));
  }

 private:
  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    helpers_.clear();
  }

  int born_ = detail::generation();
  std::mutex mutex_;
  std::vector<std::unique_ptr<Helper>> helpers_;
  bool is_closed_ = false;
};

}  // namespace

std::string find_library() {
  const std::string chosen = detail::path_setting("ISOKERN_LLVM");
  const std::optional<bool> is_on =
      chosen.empty() || detail::lowercase(chosen) == "auto" ? true : detail::parse_switch(chosen);
  if (is_on == false) return "";
  if (!is_on) {
    std::error_code error;
    const bool is_name = chosen.find('/') == std::string::npos;
    std::string path = is_name ? detail::locate_library({chosen}) : std::filesystem::absolute(chosen, error).string();
    if (!std::filesystem::is_regular_file(path, error))
      fail<DeviceError>("ISOKERN_LLVM is \"{}\", but {}; set it to libLLVM's path or to off, or unset it", chosen,
                        std::filesystem::is_directory(path, error) ? "that is a folder" : "there is no such file");
    if (helper_path().empty())
      fail<DeviceError>("ISOKERN_LLVM is set, but isokern/isokern-llvm is not beside isokern's library");
    return path;
  }
  static const std::string& installed = *new std::string(helper_path().empty() ? "" : locate_llvm());
  return installed;
}

// An idle helper may have ended, and any may have been killed. So only the end of a second, new one is the kernel's
// fault.
std::string compile(const std::string& source, const std::string& library, const std::stop_token& stop) {
  IdleHelpers& idle = IdleHelpers::get();
  std::unique_ptr<Helper> helper = idle.take(library);
  for (int started = 0;; helper = nullptr) {
    if (helper == nullptr) {
      helper = std::make_unique<Helper>(library);
      ++started;
    }
    if (std::optional<std::string> object = helper->compile(source, stop)) {
      idle.keep(std::move(helper));
      return *std::move(object);
    }
    if (started < 2) continue;
    fail<DeviceError>(
        "the helper that runs {} failed; set ISOKERN_LLVM to another libLLVM or to off, or ISOKERN_DUMP to see the "
        "source. It {}",
        library, helper->last_words());
  }
}

}  // namespace isokern::llvm
