#include "core/trace/host_variables.hpp"

#include <algorithm>
#include <atomic>
#include <isokern/device.hpp>
#include <memory>

#include "core/support/fail.hpp"
#include "core/support/integers.hpp"
#include "core/trace/probe.hpp"

namespace isokern::detail {

namespace {

using Kind = Node::Kind;
/// The value of a bool, if it is known at trace time.
using Known = std::optional<bool>;

Known evaluate(const Recording& recording, const Node& node, const std::vector<Known>& known) {
  if (node.kind == Kind::copy) return known[node.a];
  if (node.kind != Kind::instr || node.type != Type::boolean) return {};
  switch (node.op) {
    case Op::constant: return node.a != 0;
    case Op::scalar: return recording.scalars[node.a] != 0;
    case Op::bit_not: return known[node.a] ? Known(!*known[node.a]) : Known();
    case Op::bit_and:
    case Op::bit_or: {
      const Known decisive = node.op == Op::bit_or;
      if (known[node.a] == decisive || known[node.b] == decisive) return decisive;
      return known[node.a] && known[node.b] ? known[node.a] : Known();
    }
    case Op::select:
      if (known[node.a]) return known[*known[node.a] ? node.b : node.c];
      return known[node.b] == known[node.c] ? known[node.b] : Known();
    default: return {};
  }
}

/// Constant propagation of bools: returns what is known of each node. Nothing is known of a variable that is assigned
/// to anywhere.
std::vector<Known> propagate_host_bools(const Recording& recording) {
  const std::vector<Node>& nodes = recording.nodes;
  std::vector<bool> assigned(nodes.size());
  for (const Node& node : nodes) {
    if (node.kind == Kind::assign) assigned[node.a] = true;
  }
  std::vector<Known> known(nodes.size());
  for (size_t k = 0; k < nodes.size(); ++k) {
    if (!assigned[k]) known[k] = evaluate(recording, nodes[k], known);
  }
  return known;
}

struct OpenRegion {
  Op op;
  Location where;
  bool has_exit = false;
};

void note_exit(std::vector<OpenRegion>& open, Op exit) {
  for (auto region = open.rbegin(); region != open.rend(); ++region) {
    region->has_exit = true;
    if (exit == Op::break_if && ir::is_loop(region->op)) return;
  }
}

/// The line of an ik::while_ that no item can leave, because each of its exits tests a host value that is false.
std::optional<Location> find_endless_loop(const Recording& recording) {
  const std::vector<Known> known = propagate_host_bools(recording);
  std::vector<OpenRegion> open;
  size_t sites = 0;
  for (const Node& node : recording.nodes) {
    if (has_site(node)) ++sites;
    if (node.kind != Kind::instr) continue;
    if (ir::opens_region(node.op)) {
      open.push_back({node.op, recording.sites[sites - 1]});
    } else if (node.op == Op::end) {
      if (open.back().op == Op::loop && !open.back().has_exit) return open.back().where;
      open.pop_back();
    } else if ((node.op == Op::break_if || node.op == Op::return_if) && known[node.a] != Known(false)) {
      note_exit(open, node.op);
    }
  }
  return std::nullopt;
}

using Lambda = Callback<void(const Handle&)>;

/// A set of fingerprints of bounded size, shared by all threads. A trace whose fingerprint is evicted is just checked
/// again.
class FingerprintSet {
 public:
  [[nodiscard]] bool contains(uint64_t key) {
    for (const std::atomic<uint64_t>& entry : bucket(key)) {
      if (entry.load(std::memory_order_relaxed) == (key | 1)) return true;
    }
    return false;
  }

  void insert(uint64_t key) {
    if (contains(key)) return;
    uint64_t moved = key | 1;  // 0 marks an empty entry
    for (std::atomic<uint64_t>& entry : bucket(key)) moved = entry.exchange(moved, std::memory_order_relaxed);
  }

 private:
  using Bucket = std::array<std::atomic<uint64_t>, 8>;  // the latest first
  Bucket& bucket(uint64_t key) { return buckets_[(key >> 32) % buckets_.size()]; }

  std::array<Bucket, 2048> buckets_{};
};

/// Two keys for each trace that has passed the checks: its full fingerprint with the device, and its fingerprint up to
/// the first body.
constinit FingerprintSet passed;

}  // namespace

/// A probe and, if it alters the trace, the guard that catches its crashes.
struct Probing {
  Probing(Tape& tape, const Alteration& alteration, const void* stack_top) : probe(tape, alteration, stack_top) {}

  Probe probe;
  std::optional<FaultGuard> guard;
};

/// One call of the lambda that is a probe, or may become one at its first body.
struct TraceAttempt {
  TraceAttempt(Tape& on, const Alteration* planned) : tape(on), alteration(planned) { tape.attempt = this; }
  TraceAttempt(const TraceAttempt&) = delete;
  TraceAttempt& operator=(const TraceAttempt&) = delete;
  ~TraceAttempt() { end(); }

  void end() {
    tape.attempt = nullptr;
    tape.probe = nullptr;
    probing.reset();
  }

  /// Calls the lambda. Returns false if an altered trace threw or crashed; an exception of any other trace propagates.
  __attribute__((noinline)) bool run(const Lambda& lambda) {
    stack_top = __builtin_frame_address(0);
    if (sigsetjmp(recovery, 0) != 0) return false;
    try {
      lambda(tape.handle(0));
      if (probing) tape.require_complete();
    } catch (...) {
      if (!probing || !probing->guard) throw;
      return false;
    }
    return true;
  }

  Tape& tape;
  const Alteration* alteration;  // null for the first trace
  uint64_t opening = 0;          // the fingerprint at the first body
  const void* stack_top = nullptr;
  std::unique_ptr<Probing> probing;
  sigjmp_buf recovery;
};

namespace {

/// The result of one trace.
struct Outcome {
  Recording recording;
  Findings findings;
  bool skips = false;
  bool completed = true;
};

Outcome outcome_of(const TraceAttempt& attempt, bool completed) {
  const Probe* const probe = attempt.tape.probe;
  return {attempt.tape.recording, probe != nullptr ? probe->findings() : Findings(), probe != nullptr && probe->skips(),
          completed};
}

[[noreturn]] void refuse(const Body& body) {
  if (body.op == Op::if_) {
    fail<KernelError>(body.where,
                      "this ik::if_ or ik::cond changes a host variable that the kernel depends on. Its body runs on "
                      "the host while it is traced, whatever the condition, so every item would see the change. Make "
                      "that variable an ik::Val, or declare it inside the body");
  }
  fail<KernelError>(body.where,
                    "this {} changes a host variable that the kernel depends on, as `++count` or `w *= 2` does: the "
                    "kernel comes out differently when the body is traced twice or more, or not at all, and the device "
                    "would see only the first value. Make that variable an ik::Val, declare it inside the body, or use "
                    "a C++ loop",
                    user_name(body.op));
}

/// The least count in [1, most] for which `holds` is true. `holds` must be monotonic, and true for `most`.
template <class Test>
size_t bisect(size_t most, Test holds) {
  size_t low = 1;
  while (low < most) {
    const size_t middle = low + (most - low) / 2;
    if (holds(middle)) {
      most = middle;
    } else {
      low = middle + 1;
    }
  }
  return most;
}

/// Traces a lambda several times, as probes, and compares the recordings.
class Checker {
 public:
  Checker(Tape& tape, const Lambda& lambda, uintptr_t type, size_t kept_nodes)
      : tape_(tape),
        lambda_(lambda),
        type_(type),
        kept_nodes_(kept_nodes),
        comparer_(tape.new_memory),
        baseline_(trace({})) {}

  /// Throws KernelError if a check fails; else leaves a plain trace on the tape. The plain trace comes last, so that
  /// whatever the lambda leaves behind, such as an array that it allocated, belongs to the kernel that runs.
  void run(const Outcome& first) {
    require_no_difference({Alteration::Kind::repeat});
    if (const std::optional<Location> loop = find_endless_loop(baseline_.recording)) {
      fail<KernelError>(*loop,
                        "this ik::while_ can never end: its condition is a host value that holds, and no ik::break_if "
                        "or ik::return_if leaves it. Make the variables of the condition ik::Vals");
    }
    skip_bodies();
    if (first.skips) require_same(baseline_, first);
    // The first trace skipped all bodies or none. Doing the other here makes the lambda and its bodies run the same
    // number of times on every device.
    require_no_difference({first.skips ? Alteration::Kind::none : Alteration::Kind::skip});

    tape_.restart(kept_nodes_);
    tape_.fingerprint = type_;
    lambda_(tape_.handle(0));
    tape_.require_complete();
    const Outcome last{tape_.recording, {}};
    if (!baseline_.findings.omits_derivatives) require_same(baseline_, last);
    if (!first.skips) require_same(first, last);
  }

 private:
  Outcome trace(const Alteration& alteration) {
    tape_.restart(kept_nodes_);
    TraceAttempt attempt(tape_, &alteration);
    const bool completed = attempt.run(lambda_);
    return outcome_of(attempt, completed);
  }

  /// The position in `expected` of the first difference, or nothing if the traces agree.
  std::optional<uint32_t> compare(const Outcome& expected, const Outcome& found) {
    std::vector<uint32_t> skipped;
    for (const Body& body : found.findings.bodies) {
      if (found.skips) skipped.push_back(body.first_node);
    }
    const NodeRange all = whole(expected.recording);
    const std::optional<uint32_t> position = comparer_.first_difference(all, whole(found.recording), skipped);
    return position || (found.completed && !found.findings.unsteady_loop) ? position : all.end;
  }

  bool differs(const Outcome& found) { return compare(baseline_, found).has_value(); }

  /// Checks that skipping bodies changes nothing else. A body may affect the code after it, or any later body. So at
  /// each depth all bodies are skipped, and then, for each bit of their numbers, those with the bit clear and those
  /// with it set; that separates every two bodies. Inner bodies come first, so that an error names the innermost
  /// culprit.
  void skip_bodies() {
    std::vector<size_t> counts(max_nesting + 1);
    for (const Body& body : baseline_.findings.bodies) ++counts[body.depth];
    for (uint32_t depth = max_nesting; depth > 0; --depth) {
      if (counts[depth] > 0) require_no_difference({Alteration::Kind::skip, depth});
      for (size_t bit = 1; bit < counts[depth]; bit *= 2) {
        require_no_difference({Alteration::Kind::skip, depth, bit, 0});
        require_no_difference({Alteration::Kind::skip, depth, bit, bit});
      }
    }
  }

  void require_no_difference(Alteration alteration) {
    const Outcome altered = trace(alteration);
    if (!differs(altered)) return;
    const std::vector<Body>& bodies = altered.findings.bodies;
    if (bodies.empty() || differs(trace({Alteration::Kind::skip, 0, 0, 0, 0}))) refuse_lasting_change(altered);
    const auto shows_it = [&](size_t limit) {
      alteration.limit = limit;
      return differs(trace(alteration));
    };
    refuse(bodies[bisect(bodies.size(), shows_it) - 1]);
  }

  /// Throws the error for a variable that outlives the lambda, and so changes from trace to trace. The culprit, if any,
  /// is the body that must be skipped for two traces to agree.
  [[noreturn]] void refuse_lasting_change(const Outcome& altered) {
    if (altered.findings.unsteady_loop) refuse(*altered.findings.unsteady_loop);
    const auto is_steady = [&](size_t limit) {
      const Alteration alteration{Alteration::Kind::skip, 0, 0, 0, limit};
      const Outcome before = trace(alteration);
      return !compare(before, trace(alteration));
    };
    if (is_steady(0)) refuse_near(compare(baseline_, altered).value_or(0));
    const std::vector<Body> outermost = trace({Alteration::Kind::skip}).findings.bodies;
    if (outermost.empty() || !is_steady(SIZE_MAX)) refuse_near(0);
    refuse(outermost[bisect(outermost.size(), is_steady) - 1]);
  }

  void require_same(const Outcome& expected, const Outcome& found) {
    if (const std::optional<uint32_t> position = compare(expected, found)) refuse_near(*position);
  }

  /// Throws the error for a change that cannot be reproduced. It names the last body that begins before the difference.
  [[noreturn]] void refuse_near(uint32_t position) const {
    const std::vector<Body>& bodies = baseline_.findings.bodies;
    const auto after = std::ranges::upper_bound(bodies, position, {}, &Body::first_node);
    if (after == bodies.begin()) {
      fail<KernelError>(baseline_.recording.where,
                        "this kernel comes out differently when it is traced twice, so it changes a host variable that "
                        "it also depends on, as `seed++` does. A kernel must have no host side effects: change that "
                        "variable before the launch, or make it an ik::Val");
    }
    fail<KernelError>(after[-1].where,
                      "this {}, or code near it, changes a host variable that the kernel depends on: the kernel comes "
                      "out differently when it is traced twice. A body runs on the host whatever the condition or the "
                      "count, so make that variable an ik::Val, or change it before the launch",
                      user_name(after[-1].op));
  }

  Tape& tape_;
  const Lambda& lambda_;
  uintptr_t type_;
  size_t kept_nodes_;
  Comparer comparer_;
  Outcome baseline_;  // a probe with no alteration
};

/// Identifies the trace that the tape holds, on its device.
uint64_t full_fingerprint(const Tape& tape, const DeviceState* fallback) {
  const DeviceState* state = tape.device != nullptr ? tape.device : fallback;
  if (state == nullptr) state = &device(tape.recording.where).state();
  return mix(mix(tape.fingerprint, tape.position()), reinterpret_cast<uintptr_t>(state));
}

/// The slow path of trace_checked, for a first trace that is not known to pass.
__attribute__((noinline)) void check(TraceAttempt& attempt, bool completed, const Lambda& lambda, uintptr_t type,
                                     size_t kept_nodes, const DeviceState* device) {
  Tape& tape = attempt.tape;
  if (tape.probe == nullptr) tape.require_complete();
  const Outcome first = outcome_of(attempt, completed);
  attempt.end();
  Checker(tape, lambda, type, kept_nodes).run(first);
  passed.insert(attempt.opening);
  passed.insert(full_fingerprint(tape, device));
}

__attribute__((noinline)) void begin_probe(TraceAttempt& attempt, const Alteration& alteration) {
  attempt.probing = std::make_unique<Probing>(attempt.tape, alteration, attempt.stack_top);
  if (alteration.kind != Alteration::Kind::none) attempt.probing->guard.emplace(attempt.recovery);
  attempt.tape.probe = &attempt.probing->probe;
}

}  // namespace

void begin_control_flow(Tape& tape) {
  TraceAttempt& attempt = *tape.attempt;
  if (attempt.alteration != nullptr) return begin_probe(attempt, *attempt.alteration);
  // A variable from outside the lambda that a body sets, as in `found = true`, keeps its value from trace to trace. It
  // shows only if the bodies are skipped before they have ever run, so the first trace of a new lambda does that.
  attempt.opening = tape.fingerprint;
  if (!passed.contains(attempt.opening)) begin_probe(attempt, {Alteration::Kind::skip});
}

void trace_checked(Tape& tape, Lambda body, uintptr_t type, const DeviceState* device) {
  const size_t kept_nodes = tape.position();
  tape.fingerprint = type;
  TraceAttempt attempt(tape, nullptr);
  const bool completed = attempt.run(body);
  if (tape.has_control_flow && (tape.probe != nullptr || !passed.contains(full_fingerprint(tape, device))))
    check(attempt, completed, body, type, kept_nodes, device);
}

}  // namespace isokern::detail
