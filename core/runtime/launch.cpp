// The path of every launch: trace, look up, run.
#include <isokern/launch.hpp>
#include <utility>

#include "core/runtime/device_state.hpp"
#include "core/runtime/dispatch.hpp"
#include "core/runtime/recent_launches.hpp"
#include "core/support/fail.hpp"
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

}  // namespace

Trace::Trace(const Shape& shape, Location where) : shape_(shape), workspace_(&thread_workspace()) {
  require_host("a launch", where);
  workspace_->tape.start(where);
  item_ = workspace_->tape.push({.op = Op::item, .type = Type::i64, .a = static_cast<uint32_t>(shape.rank())});
}

Trace::~Trace() {
  Tape::stop();
  // One at a time, since dropping wrapped memory runs the application's code, which may launch.
  std::vector<ArrayUse>& arrays = workspace_->tape.recording.arrays;
  while (!arrays.empty()) {
    const ArrayUse last = std::move(arrays.back());
    arrays.pop_back();
  }
}

void Trace::submit(const LaunchOptions& options) {
  Tape& tape = workspace_->tape;
  Tape::stop();
  tape.finish();
  if (shape_.size() == 0) return;

  const Location where = tape.scopes[0].where;
  DeviceState& state = tape.device != nullptr ? *tape.device : device(where).state();
  at_line(where, "launch", [&] {
    if (workspace_->recent.repeat(tape.recording, shape_, options)) return;
    const KernelCache::Choice choice = state.kernels().choose(tape.recording, shape_, options, workspace_->plan);
    state.count_launch(choice.compiled);
    const std::optional<Launch> whole =
        dispatch(state, *choice.variant, shape_, tape.recording, workspace_->plan, workspace_->words);
    if (whole && !choice.provisional) workspace_->recent.remember(state, *choice.variant, *whole);
  });
}

}  // namespace isokern::detail
