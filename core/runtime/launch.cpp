// Where every launch starts: its trace, and the list of launches that it may belong to.
#include <isokern/launch.hpp>
#include <utility>

#include "core/device/device_state.hpp"
#include "core/profile/profile.hpp"
#include "core/runtime/launch_list.hpp"
#include "core/runtime/launcher.hpp"
#include "core/runtime/queues/command_graph.hpp"
#include "core/runtime/store/program_store.hpp"
#include "core/support/fail.hpp"
#include "core/support/process.hpp"
#include "core/trace/host_variables.hpp"
#include "core/trace/tape.hpp"

namespace isokern {
namespace {

__attribute__((tls_model("initial-exec"))) thread_local Math scoped_math = Math::exact;

Math resolved(Math math) { return math == Math::scoped ? scoped_math : math; }

}  // namespace

UseMath::UseMath(Math math) : previous_(std::exchange(scoped_math, resolved(math))) {}

UseMath::~UseMath() { scoped_math = previous_; }

}  // namespace isokern

namespace isokern::detail {

Math current_math() { return scoped_math; }

/// Everything that a launch needs and that the thread's next launch can reuse.
struct Workspace {
  Tape tape;
  Launcher launcher;
};

Trace::Trace(const Shape& shape, const LaunchOptions& options, Location where)
    : shape_(shape), options_(options), workspace_(&per_thread<Workspace>()) {
  require_host("a launch", where);
  options_.math = resolved(options.math);
  options_.checked = is_checked(options, where);
  workspace_->tape.start(where);
  workspace_->tape.push({.op = Op::item, .type = Type::i64, .a = static_cast<uint32_t>(shape.rank())});
  if (profile::is_on) [[unlikely]]
    span_ = profile::begin(profile::Kind::kernel, options.name, where);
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
  if (span_ != 0) [[unlikely]]
    profile::end(span_);
  workspace_->tape.release_arrays();
}

void Trace::give_items_tiles() {
  constexpr int threads_per_group = 128;
  Tape& tape = workspace_->tape;
  const std::vector<Node>& nodes = tape.recording.nodes;
  const bool has_groups = nodes[1].kind == Node::Kind::group;
  if (has_groups || tape.device == nullptr || shape_.size() > INT64_MAX / threads_per_group) return;
  // `reference` has tiles too, so that it finds the races between iterations.
  const bool has_shuffles = tape.device->target().has_shuffles || tape.device->target().proxies_shuffles;
  if (!has_shuffles && !tape.device->is_interpreter()) return;

  for (int axis = 0; axis < std::max(shape_.rank(), 1); ++axis)
    apply(Op::spread, Type::i64, handle_as<int64_t>(param(shape_.rank() > 0 ? shape_[axis] : 1)));
  const int group = has_shuffles ? threads_per_group : tape.parallel_lanes;
  std::vector<int64_t> grid(static_cast<size_t>(shape_.rank()), 1);
  if (!grid.empty()) grid.back() = (shape_.size() * tape.parallel_lanes + group - 1) / group;
  shape_ = grid;
  form_groups(group);
}

void Trace::submit(LaunchList* list) {
  Tape& tape = workspace_->tape;
  if (tape.parallel_lanes > 1 && shape_.size() > 0) [[unlikely]]
    give_items_tiles();
  Tape::stop();
  tape.finish();
  if (shape_.size() == 0) return;

  const Location where = tape.scopes[0].where;
  DeviceState& state = tape.device != nullptr ? *tape.device : device(where).state();
  if (span_ != 0) [[unlikely]]
    profile::note_device(state);
  // A graph will repeat the launch, so it is worth a variant of its own.
  if (CommandGraph::recording != nullptr && options_.specialize == Specialize::automatic)
    options_.specialize = Specialize::always;
  if (list != nullptr) return list->add(tape.recording, shape_, options_);
  at_line(where, "launch", [&] { workspace_->launcher.run(state, tape.recording, shape_, options_); });
}

Limits tiling_limits(const Device& device) { return device.state().programs().limits(); }

bool deals_with_bundles(const Device& device) {
  return device.state().collector() || device.state().programs().count_sections() > 0;
}

bool LaunchList::is_precompiling() const { return static_cast<bool>(device_.collector()); }

bool LaunchList::has_bundle() const { return device_.programs().count_sections() > 0; }

void LaunchList::add(Recording& recording, const Shape& shape, const LaunchOptions& options) {
  const bool may_run_now = purpose_ == Purpose::run && CommandGraph::recording == nullptr && held_.empty();
  if (!may_run_now && purpose_ != Purpose::bundle) return held_.push_back({recording, shape, options});
  at_line(recording.where, "launch", [&] {
    Launcher& launcher = per_thread<Workspace>().launcher;
    if (purpose_ == Purpose::bundle) {
      LaunchOptions general = options;
      general.specialize = Specialize::never;
      device_.collector()(recording, shape, general);
    } else if (device_.capture_sink()) {
      // A launch is captured before its kernel is compiled, so that one which crashes the compiler is saved.
      launcher.run(device_, recording, shape, options);
    } else if (!launcher.run_if_compiled(device_, recording, shape, options)) {
      held_.push_back({recording, shape, options, true});
    }
  });
}

void LaunchList::append(LaunchList& candidate) {
  for (Held& launch : candidate.held_) add(launch.recording, launch.shape, launch.options);
}

bool LaunchList::needs_compiler() {
  // A small kernel that is missing holds up as much work as the largest array has elements.
  int64_t largest = 0;
  for (const Held& launch : held_) {
    for (const ArrayUse& array : launch.recording.arrays) largest = std::max(largest, array.view->shape.size());
  }
  Launcher& launcher = per_thread<Workspace>().launcher;
  const auto is_missing = [&](Held& launch) {
    return at_line(launch.recording.where, "launch", [&] {
      return launcher.look_ahead(
                 device_, {launch.recording, launch.shape, launch.options, Intent::probe, false, largest}) == nullptr;
    });
  };
  return std::ranges::count_if(held_, is_missing) > 0;
}

void LaunchList::finish() {
  if (held_.empty()) return;
  Launcher& launcher = per_thread<Workspace>().launcher;
  std::vector<Held> held = std::exchange(held_, {});
  for (Held& launch : held) {
    const profile::Span span(profile::Kind::kernel, launch.options.name, launch.recording.where);
    profile::note_device(device_);
    at_line(launch.recording.where, "launch", [&] {
      const std::shared_ptr<const Variant> variant = launcher.look_ahead(
          device_, {launch.recording, launch.shape, launch.options, Intent::prepare, launch.is_counted});
      // This thread compiles the first kernel itself.
      if (&launch != &held.front()) device_.compiler().start(variant->program);
    });
  }
  for (Held& launch : held) {
    const profile::Span span(profile::Kind::kernel, launch.options.name, launch.recording.where);
    profile::note_device(device_);
    at_line(launch.recording.where, "launch",
            [&] { launcher.run(device_, launch.recording, launch.shape, launch.options, true); });
  }
}

}  // namespace isokern::detail
