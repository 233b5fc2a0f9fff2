#include "core/trace/fault_guard.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <mutex>
#include <utility>

namespace isokern::detail {
namespace {

struct Interception {
  int signal;
  bool installed = false;
  struct sigaction previous = {};
};

std::mutex mutex;
int guards = 0;
std::array<Interception, 4> interceptions{{{SIGSEGV}, {SIGBUS}, {SIGFPE}, {SIGABRT}}};

// Read in a signal handler, where the other models may allocate.
__attribute__((tls_model("initial-exec"))) thread_local sigjmp_buf* thread_recovery = nullptr;

void pass_on(const struct sigaction& previous, int signal, siginfo_t* info, void* context) {
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
    sigaction(signal, &previous, nullptr);
    raise(signal);
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
}

void on_fault(int signal, siginfo_t* info, void* context) {
  const bool is_own = info->si_code > 0 || info->si_pid == getpid();  // not sent by another process
  if (is_own && thread_recovery != nullptr) siglongjmp(*std::exchange(thread_recovery, nullptr), 1);
  for (const Interception& interception : interceptions) {
    if (interception.signal == signal) pass_on(interception.previous, signal, info, context);
  }
}

void install(Interception& interception) {
  if (std::exchange(interception.installed, true)) return;
  struct sigaction action = {};
  action.sa_sigaction = on_fault;
  // The jump does not restore the signal mask, so the handler must not change it.
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK;
  sigaction(interception.signal, &action, &interception.previous);
}

/// A handler that came after ours may pass signals on to it, so then both stay.
void uninstall(Interception& interception) {
  struct sigaction current = {};
  sigaction(interception.signal, nullptr, &current);
  if (current.sa_sigaction != on_fault) return;
  sigaction(interception.signal, &interception.previous, nullptr);
  interception.installed = false;
}

}  // namespace

FaultGuard::FaultGuard(sigjmp_buf& recovery) {
  const std::lock_guard lock(mutex);
  ++guards;
  for (Interception& interception : interceptions) install(interception);
  thread_recovery = &recovery;
}

FaultGuard::~FaultGuard() {
  thread_recovery = nullptr;
  const std::lock_guard lock(mutex);
  if (--guards > 0) return;
  for (Interception& interception : interceptions) uninstall(interception);
}

}  // namespace isokern::detail
