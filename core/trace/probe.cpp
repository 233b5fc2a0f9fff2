#include "core/trace/probe.hpp"

#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <isokern/error.hpp>
#include <mutex>
#include <utility>

#include "core/support/integers.hpp"

namespace isokern::detail {

namespace {

/// Limits on how long a probe repeats a loop. One loop may record half of the nodes that earlier loops have left of the
/// budget.
struct Budget {
  size_t iterations;
  size_t nodes;
};

/// The budgets, indexed by the number of signs that a loop has a host cap such as `it < 1000`, which shows only in the
/// iteration that reaches it. There are two signs: the loop records a host bool, and a counter moves on the stack.
constexpr std::array<Budget, 3> budgets{{{260, 1 << 15}, {1 << 17, 1 << 24}, {1 << 24, 1 << 27}}};

/// The number of iterations that every repeated loop gets. Counters are looked for during them.
constexpr size_t min_iterations = 9;

bool is_host_bool(const Node& node) {
  return node.kind == Node::Kind::instr && node.op == Op::scalar && node.type == Type::boolean;
}

/// Reads word `k` of the stack, unseen by sanitizers: frames hold padding and red zones, and the word is only a hint.
__attribute__((no_sanitize("address", "thread"), noinline)) int32_t read_stack_word(const void* bottom, size_t k) {
  return static_cast<const volatile int32_t*>(bottom)[k];
}

/// A hash of the return addresses in the frames below `top`.
uint64_t hash_call_stack(const void* top) {
  struct Walk {
    uintptr_t top;
    uint64_t hash;
  } walk{reinterpret_cast<uintptr_t>(top), 0};
  const auto visit_frame = [](_Unwind_Context* frame, void* argument) {
    Walk& state = *static_cast<Walk*>(argument);
    state.hash = mix(state.hash, _Unwind_GetIP(frame));
    if (_Unwind_GetCFA(frame) <= state.top) return _URC_NO_REASON;
    state.top = 0;
    return _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit_frame, &walk);
  return walk.top == 0 ? walk.hash : 0;  // 0 if a frame has no unwind table
}

}  // namespace

void CounterSearch::observe(const void* bottom, const void* top) {
  constexpr size_t max_bytes = size_t{1} << 20;
  const size_t bytes = reinterpret_cast<uintptr_t>(top) - reinterpret_cast<uintptr_t>(bottom);
  if (bytes > max_bytes) return;  // also if the lambda has changed to another stack
  for (size_t k = 0; k < bytes / sizeof(int32_t); ++k) {
    const int32_t value = read_stack_word(bottom, k);
    if (k == words_.size()) {
      words_.push_back({value});
    } else {
      Word& word = words_[k];
      word = {value, word.rises && value > word.value, word.falls && value < word.value};
    }
  }
}

bool CounterSearch::found() const {
  return std::ranges::any_of(words_, [](const Word& word) { return word.rises || word.falls; });
}

Probe::Probe(Tape& tape, const Alteration& alteration, const void* stack_top)
    : tape_(tape), alteration_(alteration), stack_top_(stack_top), comparer_(tape.new_memory) {}

Body Probe::innermost_body() const {
  const Scope& scope = tape_.scopes[tape_.depth];
  return {scope.op, scope.where, tape_.depth, std::max(scope.first_node, scope.first_else_node)};
}

bool Probe::enter_body() {
  if (repetition_) return true;
  const Body body = innermost_body();
  if (levels_.size() <= body.depth) levels_.resize(body.depth + 1);
  Level& level = levels_[body.depth];
  const size_t number = level.bodies++;
  level.first_message = tape_.recording.messages.size();
  level.local_bytes = tape_.local_bytes;
  level.exits.clear();

  const bool repeats = alteration_.kind == Alteration::Kind::repeat;
  const bool is_chosen = (alteration_.depth == 0 || alteration_.depth == body.depth) &&
                         (number & alteration_.mask) == alteration_.bits && (!repeats || ir::is_loop(body.op)) &&
                         findings_.bodies.size() < alteration_.limit;
  if (is_chosen) findings_.bodies.push_back(body);
  level.repeats = is_chosen && repeats;
  return !(is_chosen && skips());
}

bool Probe::begin_repetition() {
  const auto first_iteration = std::span(tape_.recording.nodes).subspan(tape_.scopes[tape_.depth].first_node);
  const bool has_room = tape_.position() + first_iteration.size() < max_nodes;
  if (!levels_[tape_.depth].repeats || findings_.unsteady_loop || !has_room) return false;
  const size_t signs = std::ranges::any_of(first_iteration, is_host_bool) ? 1 : 0;
  repetition_ = Repetition{tape_.depth, tape_.checkpoint(), tape_.new_memory.size(), signs};
  findings_.unsteady_loop = innermost_body();
  return true;
}

bool Probe::matches_first_iteration() {
  const Tape::Checkpoint& after_first = repetition_->after_first;
  const auto second = static_cast<uint32_t>(after_first.nodes);
  const NodeRange first{tape_.recording, tape_.scopes[tape_.depth].first_node, second,
                        levels_[tape_.depth].first_message};
  return !comparer_.first_difference(first, {tape_.recording, second, tape_.position(), after_first.messages});
}

bool Probe::has_budget_left() {
  Repetition& loop = *repetition_;
  if (loop.iterations < min_iterations) return true;
  if (loop.iterations == min_iterations) loop.signs += loop.counters.found() ? 1U : 0U;
  const Budget& budget = budgets[loop.signs];
  size_t& spent = nodes_spent_[loop.signs];
  // Arrays that the body allocates are kept until the launch ends.
  const bool allocates = tape_.new_memory.size() > loop.allocations;
  if (!allocates && loop.iterations < budget.iterations && spent + 2 * loop.nodes < budget.nodes) return true;
  spent += loop.nodes;
  return false;
}

bool Probe::repeat_loop(const void* stack_bottom) {
  if (!repetition_) {
    if (!begin_repetition()) return false;
  } else if (repetition_->depth != tape_.depth) {
    return false;
  } else {
    Repetition& loop = *repetition_;
    loop.nodes += tape_.position() - loop.after_first.nodes + 1;
    if (++loop.iterations <= min_iterations) loop.counters.observe(stack_bottom, stack_top_);
    const bool is_steady = matches_first_iteration();
    if (!is_steady || !has_budget_left()) {
      tape_.truncate(loop.after_first);
      if (is_steady) findings_.unsteady_loop.reset();
      repetition_.reset();
      return false;
    }
    tape_.rewind(loop.after_first);
  }
  tape_.local_bytes = levels_[tape_.depth].local_bytes;
  tape_.renew_scope();
  return true;
}

bool Probe::repeats_exit(uint32_t depth) {
  if (alteration_.kind != Alteration::Kind::none) return false;
  const uint64_t stack = hash_call_stack(stack_top_);
  return stack != 0 && !levels_[depth].exits.insert(stack).second;
}

void Probe::distrust_handles() const {
  if (skips()) throw KernelError("a value of a skipped body is used");
}

namespace {

struct Interception {
  int signal;
  bool installed = false;
  struct sigaction previous = {};
};

std::mutex mutex;
int guards = 0;
std::array<Interception, 4> interceptions{{{SIGSEGV}, {SIGBUS}, {SIGFPE}, {SIGABRT}}};

// A signal handler reads this variable, and TLS models other than initial-exec may allocate.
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

/// Restores the previous handler. A handler installed after ours may pass signals on to ours, so in that case both
/// stay.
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
