// A probe is a trace that is made only to be compared with another: some of its bodies are skipped, or its loops are
// traced for many iterations. A body is that of a device loop, or one side of a device branch.
#pragma once

#include <csetjmp>
#include <optional>
#include <unordered_set>
#include <vector>

#include "core/trace/compare.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {

/// What a probe does differently from a plain trace.
struct Alteration {
  enum class Kind : uint8_t { none, skip, repeat };

  Kind kind = Kind::none;
  // The bodies at each depth are numbered in order. A body is altered if it is at `depth` and (number & mask) == bits.
  uint32_t depth = 0;  // 0 for any depth
  size_t mask = 0;
  size_t bits = 0;
  size_t limit = SIZE_MAX;  // the maximum number of bodies that are altered
};

/// The body of a device loop, or one side of a device branch.
struct Body {
  Op op;
  Location where;
  uint32_t depth;
  uint32_t first_node;
};

/// What a probe has found, besides its recording.
struct Findings {
  /// The bodies that were skipped or repeated; with no alteration, all bodies.
  std::vector<Body> bodies;
  /// A loop whose iterations differ, or that the trace ended in while it was being repeated.
  std::optional<Body> unsteady_loop;
  bool omits_derivatives = false;
};

/// Finds a word on the stack that rises with every iteration, or falls: the sign of a host counter.
class CounterSearch {
 public:
  /// Samples the stack in [bottom, top). Call it at the end of each iteration.
  void observe(const void* bottom, const void* top);
  [[nodiscard]] bool found() const;

 private:
  struct Word {
    int32_t value;
    bool rises = true;
    bool falls = true;
  };
  std::vector<Word> words_;
};

/// Applies an Alteration to one trace. The tracer calls it at each body, at the end of each iteration and at each loop
/// exit.
class Probe {
 public:
  /// The frames of the lambda lie below `stack_top`.
  Probe(Tape& tape, const Alteration& alteration, const void* stack_top);

  /// Notes that a body has just begun in the innermost scope. Returns whether the body is to be traced.
  bool enter_body();
  /// Notes the end of an iteration of the innermost loop. Returns whether its body is to be traced again.
  bool repeat_loop(const void* stack_bottom);
  /// Whether this iteration of the loop at `depth` has already reached an exit with the present call stack, which means
  /// that the exit is inside a C++ loop.
  bool repeats_exit(uint32_t depth);
  void omit_derivative() { findings_.omits_derivatives = true; }
  /// Throws if bodies are skipped, since a handle that is out of scope may then be uninitialised.
  void distrust_handles() const;

  [[nodiscard]] bool skips() const { return alteration_.kind == Alteration::Kind::skip; }
  [[nodiscard]] const Findings& findings() const { return findings_; }

 private:
  /// The body that is open at one depth.
  struct Level {
    size_t bodies = 0;  // the number of bodies so far at this depth
    bool repeats = false;
    size_t first_message = 0;
    int64_t local_bytes = 0;
    std::unordered_set<uint64_t> exits;  // hashes of the call stacks of the exits so far
  };

  /// The state of the loop that is being repeated. Its first iteration stays on the tape. Loops inside it are traced
  /// once.
  struct Repetition {
    uint32_t depth;
    Tape::Checkpoint after_first;
    size_t allocations;  // the number that the lambda had made by the end of the first iteration
    size_t signs;        // the number of signs of a host cap on the iterations; it selects the budget
    size_t iterations = 1;
    size_t nodes = 0;  // recorded after the first iteration
    CounterSearch counters = {};
  };

  [[nodiscard]] Body innermost_body() const;
  bool begin_repetition();
  bool matches_first_iteration();
  bool has_budget_left();

  Tape& tape_;
  Alteration alteration_;
  const void* stack_top_;
  Findings findings_;
  std::vector<Level> levels_;
  std::optional<Repetition> repetition_;
  std::array<size_t, 3> nodes_spent_{};  // for each budget
  Comparer comparer_;
};

/// Recovers from a crash in a probe. A lambda that reads what a skipped body would have made, such as the first element
/// of an empty vector, has a mistake that must be reported. A correct lambda never crashes.
///
/// While a guard lives, an invalid access, an integer division by zero or a failed assertion on this thread jumps to
/// `recovery`, with no destructors run on the way. Signals on other threads go to the previous handlers, which are
/// restored when the last guard ends.
class FaultGuard {
 public:
  explicit FaultGuard(sigjmp_buf& recovery);
  FaultGuard(const FaultGuard&) = delete;
  FaultGuard& operator=(const FaultGuard&) = delete;
  ~FaultGuard();
};

}  // namespace isokern::detail
