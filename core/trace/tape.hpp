// The state of one trace. A tape is reused from launch to launch, so that tracing allocates nothing.
#pragma once

#include <array>
#include <cstdint>
#include <isokern/detail/callback.hpp>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/device/view.hpp"
#include "core/trace/local_copies.hpp"
#include "core/trace/misfits.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

class DeviceState;
class Probe;
struct TraceAttempt;

inline constexpr uint32_t max_nodes = 1 << 20;
inline constexpr uint32_t max_nesting = 100;
inline constexpr int64_t max_local_bytes = int64_t{32} * 1024;

/// Numbers the arrays of a recording. Equal views get one number, however many handles they come through.
class ArrayTable {
 public:
  void clear() { buckets_.clear(); }

  /// Returns the position of `view` in `arrays`, and appends it if it is new.
  uint32_t number(std::vector<ArrayUse>& arrays, const ViewPtr& view, Type type);

 private:
  uint32_t indexed_number(std::vector<ArrayUse>& arrays, const ViewPtr& view, Type type);
  uint32_t& bucket(const std::vector<ArrayUse>& arrays, const View& view, Type type);

  std::vector<uint32_t> buckets_;  // open addressing: a position plus one, or 0
};

/// The launch (depth 0), or an open branch side, loop body or function.
struct Scope {
  uint64_t id = 0;  // unique in the process; its low byte is the depth
  Op op = Op::block;
  Location where = {};
  uint32_t first_node = 0;       // the position after the node that opens it
  uint32_t first_else_node = 0;  // the position after a branch's else_, or 0 until that is recorded
};

/// Where the numbers of a struct, an enum, a Vec or a Mat are: see places.cpp.
struct Place {
  enum class Kind : uint8_t {
    leaves,   // `count` place nodes from `first` on are its variables or elements
    element,  // of the struct array `source`; `count` place nodes from `first` on are its subscripts
    choice,   // of `count` parts of the place `source`, which are `stride` bytes apart; the node `first` is the index
  };

  Kind kind = Kind::leaves;
  bool linear = false;     // as in Subscripts
  Type type = Type::none;  // if it is one number that no single node holds
  uint32_t offset = 0;     // the bytes from the start of the whole to that of this part
  uint32_t first = 0;
  uint32_t count = 0;
  uint32_t source = 0;
  uint32_t stride = 0;
  Location where = {};
};

struct PlaceNode {
  uint32_t offset;
  uint32_t node;
};

class Tape {
 public:
  /// While it lives the thread has no active tape, and may use another.
  class Suspension {
   public:
    Suspension() : suspended_(std::exchange(active_, nullptr)) {}
    Suspension(const Suspension&) = delete;
    Suspension& operator=(const Suspension&) = delete;
    ~Suspension() { active_ = suspended_; }

    /// The latest known line of the user's code.
    [[nodiscard]] Location near() const { return suspended_ != nullptr ? suspended_->near : Location::here(); }

   private:
    Tape* suspended_;
  };

  /// Set in Handle::scope for a reference: a number whose handle names a place, and which each use computes or updates.
  /// A component that a device value chooses is one. No depth has this bit, so a reference is never in_scope.
  static constexpr uint64_t reference_bit = 0x80;
  static bool is_reference(const Handle& handle) { return (handle.scope & reference_bit) != 0; }

  /// The tape that the calling thread is writing to, if any.
  static Tape* active() { return active_; }

  /// Clears the tape and makes it the active one.
  void start(Location launch);
  /// Clears all but the first `nodes` nodes, to trace the same lambda again.
  void restart(size_t nodes);
  /// Makes the calling thread's tape inactive, and leaves its recording as it is.
  static void stop() { active_ = nullptr; }
  /// Throws KernelError if an error has been deferred (see defer), or if a scope is still open.
  void require_complete() const;
  /// Calls require_complete, and then ends the recording with a node for each array.
  void finish();
  /// Drops all references to arrays. The tape must be inactive, since that may run the application's code.
  void release_arrays();

  /// How much had been recorded at some point, for truncate and rewind.
  struct Checkpoint {
    size_t nodes, scalars, sites, messages, slots, places, place_nodes;
    uint64_t next_serial, end_serial;
  };
  [[nodiscard]] Checkpoint checkpoint() const;
  /// Discards what has been recorded since the checkpoint, apart from arrays.
  void truncate(const Checkpoint& to);
  /// Truncates to the checkpoint, and also reuses the scope ids given out since, so that handles repeat too.
  void rewind(const Checkpoint& to);

  [[nodiscard]] uint32_t position() const { return static_cast<uint32_t>(recording.nodes.size()); }

  // push is inlined and takes the node by value, so that it goes from registers to the tape. If it were written to the
  // stack field by field and then copied whole, the store-forwarding stall would take longer than all the rest.
  __attribute__((always_inline)) Handle push(Node node) {
    std::vector<Node>& nodes = recording.nodes;
    const size_t position = nodes.size();
    if (position == nodes.capacity()) [[unlikely]]
      grow();
    nodes.emplace_back() = node;
    return handle(static_cast<uint32_t>(position));
  }
  [[nodiscard]] Handle handle(uint32_t node) const { return {scopes[depth].id, near.file, near.line, node}; }

  [[nodiscard]] bool in_scope(const Handle& handle) const {
    const uint32_t made_at = depth_of(handle);
    return made_at <= depth && scopes[made_at].id == handle.scope;
  }
  static uint32_t depth_of(const Handle& handle) { return handle.scope & 0xff; }

  /// The node of `handle`, which for a reference is recorded now. Throws KernelError if the handle is out of scope.
  [[nodiscard]] uint32_t use(const Handle& handle) {
    if (in_scope(handle)) [[likely]]
      return handle.node;
    if (!is_reference(handle)) fail_escaped(handle);
    return read_reference(handle);
  }
  void write_reference(const Handle& reference, const Handle& value);
  /// Records an atomic `operation` on whichever element the reference stands for, and gives its result.
  Handle change_reference(const Handle& reference, Callback<Handle(const Handle&)> operation);

  /// Adds a line to the recording's sites, for the node that is pushed next.
  uint32_t add_site(Location where) {
    recording.sites.push_back(where);
    return static_cast<uint32_t>(recording.sites.size() - 1);
  }
  /// Notes that the next node writes to the variable or element `target`. Throws if that cannot be written.
  void mark_written(uint32_t target);
  /// Notes that the next node has an effect: a write, a message or an exit.
  void mark_effect() { effects_end = position() + 1; }

  /// Opens a scope and returns its depth. Throws KernelError if scopes nest more than max_nesting deep.
  uint32_t open_scope(Op op, Location where);
  /// Gives the innermost scope a new identity, which ends the life of the Vals made in it.
  void renew_scope();

  /// Storage for one Val, valid until the next start().
  void* slot() {
    if (slots_used_ / slots_per_block == slots_.size()) [[unlikely]]
      add_slots();
    const size_t k = slots_used_++;
    return &(*slots_[k / slots_per_block])[k % slots_per_block];
  }

  /// Notes an error from code that cannot throw, such as a destructor. It is thrown in place of the next error, or by
  /// finish().
  void defer(Location where, const std::string& message);
  [[noreturn]] void fail(Location where, const std::string& message) const;

  Recording recording;
  ArrayTable array_table;
  DeviceState* device = nullptr;  // the device of the arrays touched so far
  Location near = {};             // the latest known line of the user's code
  int64_t local_bytes = 0;
  int parallel_lanes = 0;  // the most that any parallel loop asks for
  uint32_t depth = 0;
  uint32_t effects_end = 0;  // no node from here on has an effect
  LocalCopies local_copies;
  std::vector<Misfit> misfits;  // among the operands of the next operation
  std::vector<Place> places;
  std::vector<PlaceNode> place_nodes;
  std::vector<ViewPtr> struct_arrays;

  // For the checks of host variables: see host_variables.hpp.
  bool has_control_flow = false;
  uint64_t fingerprint = 0;             // a hash of the lambda's type and of where its branches and loops are
  TraceAttempt* attempt = nullptr;      // set while a trace may become a probe
  Probe* probe = nullptr;               // set from the first branch or loop of a probe on
  std::vector<const void*> new_memory;  // what the lambda has allocated, in any trace since start()

  std::array<Scope, max_nesting + 1> scopes;

 private:
  void reset(Location launch);
  void grow();
  void add_slots();
  uint32_t read_reference(const Handle& reference);
  [[noreturn]] void fail_escaped(const Handle& handle) const;

  // Every traced operation reads this variable, and initial-exec saves a call into the dynamic linker.
  __attribute__((tls_model("initial-exec"))) static inline thread_local Tape* active_ = nullptr;

  std::vector<ArrayUse> earlier_arrays_;  // the arrays of the traces before a restart()
  std::string deferred_;
  static constexpr size_t slots_per_block = 32;
  std::vector<std::unique_ptr<std::array<Handle, slots_per_block>>> slots_;
  size_t slots_used_ = 0;
  uint64_t next_serial_ = 0;
  uint64_t end_serial_ = 0;
};

/// The name, for error messages, of a branch, a loop, an exit or a combiner's function.
const char* user_name(Op op);

[[noreturn]] void fail_outside_kernel(const Handle& handle);

/// The active tape, for an operation on `handle`. Throws KernelError if there is none.
inline Tape& tape_for(const Handle& handle) {
  if (Tape::active() == nullptr) [[unlikely]]
    fail_outside_kernel(handle);
  return *Tape::active();
}

/// The active tape, with `where` noted as its latest line. Throws a KernelError that names `operation` if there is
/// none.
Tape& tape_at(const char* operation, Location where);

/// Tells the active tape, if any, of memory that its lambda has allocated.
inline void note_allocation(const void* memory) {
  if (Tape* const tape = Tape::active()) tape->new_memory.push_back(memory);
}

/// Throws ShapeError unless `at` is linear or has a coordinate for each axis.
void require_subscripts(const Shape& shape, const Subscripts& at);

/// Throws KernelError if a kernel is being traced. Host operations that launch or wait call it first.
void require_host(const char* operation, Location where);

}  // namespace isokern::detail
