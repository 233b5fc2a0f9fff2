// The path of every launch: trace, look up, run.
#include <isokern/launch.hpp>
#include <utility>

#include "core/capture/capture.hpp"
#include "core/runtime/device_state.hpp"
#include "core/runtime/dispatch.hpp"
#include "core/runtime/recent_launches.hpp"
#include "core/runtime/sequence.hpp"
#include "core/support/fail.hpp"
#include "core/support/switches.hpp"
#include "core/trace/host_variables.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {

/// Everything that a launch needs and that the thread's next launch can reuse.
struct Workspace {
  Tape tape;
  Plan plan;
  std::vector<uint64_t> words;
  RecentLaunches recent;
};

namespace {

Workspace& thread_workspace() {
  // A plain pointer stays valid after thread-local destructors have run, when static ones may still launch.
  static thread_local Workspace* workspace = nullptr;
  struct Owner {
    ~Owner() { delete std::exchange(workspace, nullptr); }
  };
  if (workspace == nullptr) {
    static thread_local const Owner owner;
    workspace = new Workspace;
  }
  return *workspace;
}

bool checks_everything(Location where) {
  static const bool on = at_line(where, "launch", [] { return is_switched_on("ISOKERN_CHECK", false); });
  return on;
}

void run(DeviceState& device, Workspace& workspace, const Shape& shape, const LaunchOptions& options) {
  const Recording& recording = workspace.tape.recording;
  if (workspace.recent.repeat(recording, shape, options)) return;
  const KernelCache::Choice choice = device.kernels().choose(recording, shape, options, workspace.plan);
  if (choice.variant == nullptr) return;
  device.count_launch(choice.compiled);
  const std::optional<Launch> whole =
      dispatch(device, *choice.variant, shape, recording, workspace.plan, workspace.words);
  if (whole && !choice.provisional) workspace.recent.remember(device, *choice.variant, *whole);
}

/// For a kernel that may print or fail.
void run_reporting(DeviceState& device, Workspace& workspace, const Shape& shape, const LaunchOptions& options,
                   bool checks_bounds) {
  Recording& recording = workspace.tape.recording;
  const std::shared_ptr<LaunchNote> note = device.log().attach(recording, shape, checks_bounds);
  const KernelCache::Choice choice = device.kernels().choose(recording, shape, options, workspace.plan);
  if (choice.variant == nullptr) return;
  note->nodes = &choice.variant->identity->nodes;
  device.count_launch(choice.compiled);
  const auto submit = [&] { dispatch(device, *choice.variant, shape, recording, workspace.plan, workspace.words); };
  if (Sequence::recording == nullptr)
    return device.log().submit(std::array<std::shared_ptr<const LaunchNote>, 1>{note}, submit);
  submit();
  Sequence::recording->add(note);
}

}  // namespace

Trace::Trace(const Shape& shape, const LaunchOptions& options, Location where)
    : shape_(shape), options_(options), workspace_(&thread_workspace()) {
  require_host("a launch", where);
  options_.checked = checks_everything(where) || options.checked;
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
      PendingLaunch pending{tape.recording, shape_, options_, state};
      state.observer ? state.observer(pending) : save_if_first(pending);
    }
    const bool checks_bounds = options_.checked && !state.checks();
    if (checks_bounds || !tape.recording.messages.empty()) {
      run_reporting(state, *workspace_, shape_, options_, checks_bounds);
    } else {
      run(state, *workspace_, shape_, options_);
    }
  });
}

}  // namespace isokern::detail
