// The path of every launch: trace, look up, run.
#include <isokern/launch.hpp>
#include <utility>

#include "core/capture/capture.hpp"
#include "core/runtime/device_state.hpp"
#include "core/runtime/launcher.hpp"
#include "core/runtime/sequence.hpp"
#include "core/support/fail.hpp"
#include "core/support/per_thread.hpp"
#include "core/trace/host_variables.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {

/// Everything that a launch needs and that the thread's next launch can reuse.
struct Workspace {
  Tape tape;
  Launcher launcher;
};

Trace::Trace(const Shape& shape, const LaunchOptions& options, Location where)
    : shape_(shape), options_(options), workspace_(&per_thread<Workspace>()) {
  require_host("a launch", where);
  options_.checked = is_checked(options, where);
  workspace_->tape.start(where);
  workspace_->tape.push({.op = Op::item, .type = Type::i64, .a = static_cast<uint32_t>(shape.rank())});
}

void Trace::form_groups(const Shape& group) {
  Tape& tape = workspace_->tape;
  const Location where = tape.scopes[0].where;
  if (group.size() == 0)
    fail<ShapeError>(where, "launch_groups: expected a group of at least one item, got {}", to_string(group));
  if (group.size() > max_group_size) {
    fail<DeviceError>(where,
                      "launch_groups: a group of {} has {} items, but no device runs more than {}; use smaller groups",
                      to_string(group), group.size(), max_group_size);
  }
  if (shape_.size() > INT64_MAX / group.size()) {
    fail<ShapeError>(where, "launch_groups: {} groups of {} are 2^63 items or more", to_string(shape_),
                     to_string(group));
  }
  tape.push({.kind = Node::Kind::group, .count = static_cast<uint8_t>(group.rank())});
  for (const int64_t extent : group) tape.push({.kind = Node::Kind::operand, .a = static_cast<uint32_t>(extent)});
}

void Trace::record(Callback<void(const Handle&)> body) { trace_checked(workspace_->tape, body, body.code(), nullptr); }

Trace::~Trace() {
  Tape::stop();
  workspace_->tape.release_arrays();
}

void Trace::submit() {
  Tape& tape = workspace_->tape;
  Tape::stop();
  tape.finish();
  if (shape_.size() == 0) return;

  const Location where = tape.scopes[0].where;
  DeviceState& state = tape.device != nullptr ? *tape.device : device(where).state();
  // A graph will repeat the launch, so it is worth a variant of its own.
  if (Sequence::recording != nullptr && options_.specialize == Specialize::automatic)
    options_.specialize = Specialize::always;
  at_line(where, "launch", [&] {
    if ((saves_launches() || state.observer) && Sequence::recording == nullptr) [[unlikely]] {
      const PendingLaunch pending{tape.recording, shape_, options_, state};
      state.observer ? state.observer(pending) : save_if_first(pending);
    }
    workspace_->launcher.run(state, tape.recording, shape_, options_);
  });
}

}  // namespace isokern::detail
