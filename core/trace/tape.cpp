#include "core/trace/tape.hpp"

#include <algorithm>
#include <atomic>

#include "core/support/fail.hpp"
#include "core/trace/probe.hpp"

namespace isokern::detail {

namespace {

/// Up to this many arrays are searched one by one, which is faster than clearing a table.
constexpr size_t max_unindexed = 8;

bool is_use_of(const ArrayUse& known, const View& view, Type type) {
  return known.view->hash == view.hash && known.type == type &&
         (known.view.get() == &view || same_elements(*known.view, view));
}

}  // namespace

uint32_t& ArrayTable::bucket(const std::vector<ArrayUse>& arrays, const View& view, Type type) {
  for (uint64_t k = view.hash;; ++k) {
    uint32_t& entry = buckets_[k & (buckets_.size() - 1)];
    if (entry == 0 || is_use_of(arrays[entry - 1], view, type)) return entry;
  }
}

uint32_t ArrayTable::number(std::vector<ArrayUse>& arrays, const ViewPtr& view, Type type) {
  if (arrays.size() >= max_unindexed) return indexed_number(arrays, view, type);
  uint32_t k = 0;
  for (const ArrayUse& known : arrays) {
    if (is_use_of(known, *view, type)) return k;
    ++k;
  }
  arrays.push_back({view, type});
  return k;
}

uint32_t ArrayTable::indexed_number(std::vector<ArrayUse>& arrays, const ViewPtr& view, Type type) {
  if (2 * arrays.size() >= buckets_.size()) {
    buckets_.assign(std::max(4 * max_unindexed, 2 * buckets_.size()), 0);
    for (uint32_t k = 0; k < arrays.size(); ++k) bucket(arrays, *arrays[k].view, arrays[k].type) = k + 1;
  }
  uint32_t& entry = bucket(arrays, *view, type);
  if (entry == 0) {
    arrays.push_back({view, type});
    entry = static_cast<uint32_t>(arrays.size());
  }
  return entry - 1;
}

namespace {

Location origin(const Handle& handle) { return {handle.file, handle.line}; }

/// Releases the arrays one at a time, since releasing wrapped memory runs the application's code, which may launch.
template <class Array>
void drop(std::vector<Array>& arrays) {
  while (!arrays.empty()) {
    const Array last = std::move(arrays.back());
    arrays.pop_back();
  }
}

}  // namespace

void Tape::start(Location launch) {
  recording.nodes.clear();
  new_memory.clear();
  reset(launch);
}

void Tape::restart(size_t nodes) {
  earlier_arrays_.insert(earlier_arrays_.end(), recording.arrays.begin(), recording.arrays.end());
  recording.nodes.resize(nodes);
  next_serial_ = end_serial_;  // a new block, so that no loop which is traced repeatedly straddles two
  reset(recording.where);
}

inline void Tape::reset(Location launch) {
  recording.scalars.clear();
  recording.where = launch;
  recording.sites.clear();
  recording.arrays.clear();
  recording.messages.clear();
  recording.moves_bytes = false;
  array_table.clear();
  recording.sources.clear();
  deferred_.clear();
  device = nullptr;
  near = launch;
  local_bytes = 0;
  parallel_lanes = 0;
  slots_used_ = 0;
  effects_end = 0;
  local_copies.clear();
  misfits.clear();
  places.clear();
  place_nodes.clear();
  has_control_flow = false;
  depth = 0;
  scopes[0].where = launch;
  renew_scope();
  active_ = this;
}

void Tape::require_complete() const {
  if (!deferred_.empty()) throw KernelError(deferred_);
  if (depth != 0)
    fail(scopes[depth].where, "this device loop is still open when the kernel ends; use it in a range-based for");
}

void Tape::finish() {
  require_complete();
  for (const ArrayUse& array : recording.arrays) {
    push({.kind = Node::Kind::array,
          .type = array.type,
          .a = static_cast<uint32_t>(array.view->shape.rank()),
          .b = array.view->unit != array.view->item_size ? 1U : 0U});
  }
}

void Tape::release_arrays() {
  drop(recording.arrays);
  if (!earlier_arrays_.empty()) drop(earlier_arrays_);
  if (!struct_arrays.empty()) drop(struct_arrays);
}

Tape::Checkpoint Tape::checkpoint() const {
  return {recording.nodes.size(),
          recording.scalars.size(),
          recording.sites.size(),
          recording.messages.size(),
          slots_used_,
          places.size(),
          place_nodes.size(),
          next_serial_,
          end_serial_};
}

void Tape::truncate(const Checkpoint& to) {
  recording.nodes.resize(to.nodes);
  recording.scalars.resize(to.scalars);
  recording.sites.resize(to.sites);
  recording.messages.resize(to.messages);
  std::erase_if(recording.sources, [&](const Recording::Source& source) { return source.first >= to.scalars; });
  slots_used_ = to.slots;
  places.resize(to.places);
  place_nodes.resize(to.place_nodes);
}

void Tape::rewind(const Checkpoint& to) {
  truncate(to);
  next_serial_ = to.next_serial;
  end_serial_ = to.end_serial;
}

void Tape::mark_written(uint32_t target) {
  mark_effect();
  const Node& element = recording.nodes[target];
  if (element.kind == Node::Kind::declared_element && !local_copies.empty()) local_copies.write(*this, target);
  if (element.kind != Node::Kind::element) return;
  ArrayUse& array = recording.arrays[element.a];
  if (const char* reason = array.view->read_only) {
    fail(recording.sites[element.c],
         fmt::format("write to a read-only array: it is {}; write to a copy() of it instead", reason));
  }
  array.written = true;
}

uint32_t Tape::open_scope(Op op, Location where) {
  if (depth == max_nesting) {
    fail(where, fmt::format("branches and loops are nested more than {} deep; use ik::select, or a device loop "
                            "in place of recursion",
                            max_nesting));
  }
  Scope& scope = scopes[++depth];
  scope.op = op;
  scope.where = where;
  scope.first_node = position();
  scope.first_else_node = 0;
  renew_scope();
  return depth;
}

void Tape::renew_scope() {
  // Threads take serial numbers in blocks, so that no two share a number and they seldom touch the counter.
  if (next_serial_ == end_serial_) {
    constexpr uint64_t block = 1 << 16;
    static std::atomic<uint64_t> next_block{1};
    next_serial_ = next_block.fetch_add(block);
    end_serial_ = next_serial_ + block;
  }
  scopes[depth].id = next_serial_++ << 8 | depth;
}

void Tape::add_slots() { slots_.push_back(std::make_unique<std::array<Handle, slots_per_block>>()); }

void Tape::defer(Location where, const std::string& message) {
  if (deferred_.empty()) deferred_ = to_string(where) + ": " + message;
}

void Tape::fail(Location where, const std::string& message) const {
  if (!deferred_.empty()) throw KernelError(deferred_);
  detail::fail<KernelError>(where, "{}", message);
}

void Tape::grow() {
  std::vector<Node>& nodes = recording.nodes;
  if (nodes.size() < max_nodes) return nodes.reserve(std::clamp<size_t>(2 * nodes.size(), 256, max_nodes));
  fail(near, fmt::format("the kernel launched at {} records more than {} operations; a C++ loop is unrolled while "
                         "tracing, so use ik::range for long loops",
                         to_string(scopes[0].where), max_nodes));
}

void Tape::fail_escaped(const Handle& handle) const {
  if (probe != nullptr) probe->distrust_handles();
  if (handle.scope == 0) {
    fail(near, fmt::format("a Val made outside any kernel, at {}, is used in one; declare it inside the lambda, and "
                           "write results to an Array",
                           to_string(origin(handle))));
  }
  if (depth_of(handle) == 0) {
    fail(near, fmt::format("a Val is used outside the launch that made it, near {}; pass values between launches in "
                           "an Array",
                           to_string(origin(handle))));
  }
  fail(near, fmt::format("a Val is used outside the branch, loop or launch that made it, near {}; declare it before "
                         "the branch or loop, and assign to it inside",
                         to_string(origin(handle))));
}

const char* user_name(Op op) {
  switch (op) {
    case Op::if_: return "ik::if_";
    case Op::range: return "ik::range";
    case Op::loop: return "ik::while_";
    case Op::function: return "collective";
    case Op::break_if: return "ik::break_if";
    case Op::continue_if: return "ik::continue_if";
    default: return "ik::return_if";
  }
}

void fail_outside_kernel(const Handle& handle) {
  fail<KernelError>(origin(handle),
                    "a Val made near here is used outside a kernel; it has a value only inside the lambda of "
                    "ik::launch, so write results to an Array");
}

Tape& tape_at(const char* operation, Location where) {
  Tape* tape = Tape::active();
  if (tape == nullptr) [[unlikely]] {
    fail<KernelError>(where,
                      "{} outside a kernel; it works only inside the lambda of ik::launch. On the host, read arrays "
                      "with to_vector() or item()",
                      operation);
  }
  tape->near = where;
  return *tape;
}

void visit(const char* operation, Location where) { tape_at(operation, where); }

void require_host(const char* operation, Location where) {
  if (const Tape* tape = Tape::active()) {
    tape->fail(where, fmt::format("{} inside the kernel launched at {}; it is a host operation, so call it before or "
                                  "after the launch. In a kernel, read an element with a[k]",
                                  operation, to_string(tape->scopes[0].where)));
  }
}

}  // namespace isokern::detail
