#include "core/runtime/queues/command_graph.hpp"

#include "core/device/view.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"

namespace isokern {
namespace detail {
namespace {

/// Records what one call of `work` submits.
std::shared_ptr<CommandGraph> record_call(const std::function<void()>& work, Location where) {
  struct Restore {
    CommandGraph* outer;
    ~Restore() { CommandGraph::recording = outer; }
  };
  auto graph = std::make_shared<CommandGraph>(where);
  const Restore restore{std::exchange(CommandGraph::recording, graph.get())};
  work();
  return graph;
}

std::shared_ptr<CommandGraph> record_second_call(const std::function<void()>& work, Location where) {
  try {
    return record_call(work, where);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    // After `u = stencil(u)`, for one, the second call reads and writes one array, which is a race.
    fail_unrepeatable(where, fmt::format("it throws \"{}\"; if it rebinds a handle that it reads, write in place "
                                         "instead, as in u.assign(u + 1)",
                                         error.what()));
  }
}

}  // namespace

void CommandGraph::touch(DeviceState& device, std::span<const ArrayUse> arrays) {
  if (device_ == nullptr) device_ = &device;
  if (device_ != &device) {
    fail<DeviceError>("this work is on {}, but the graph begun at {} is on {}; record a graph for each device",
                      device.id(), to_string(where_), device_->id());
  }
  for (const ArrayUse& array : arrays) {
    const auto [entry, is_new] = positions_.try_emplace(array.view.get(), arrays_.size());
    if (is_new) arrays_.push_back(array);
    arrays_[entry->second].written |= array.written;
  }
}

void CommandGraph::add(const std::shared_ptr<Program>& program, const Launch& launch) {
  struct Frozen {
    int64_t count;
    std::vector<uint64_t> words;
    Shape shape;
    Recording recording;
    std::string name;
    Location where;
    int64_t bytes;
  };
  auto frozen = std::make_shared<Frozen>(Frozen{launch.count,
                                                {launch.words.begin(), launch.words.end()},
                                                launch.shape,
                                                {},
                                                std::string(launch.name),
                                                launch.recording.where,
                                                launch.bytes});
  if (device_->is_interpreter()) frozen->recording = launch.recording;
  add([program, frozen, &device = *device_](Stream& stream) {
    const profile::Span span(profile::Kind::kernel, frozen->name, frozen->where);
    profile::on_device(device, device.timeline().current(), {frozen->bytes, program.get()}, [&] {
      program->run(stream, {frozen->count, frozen->words, frozen->shape, frozen->recording});
    });
  });
}

void CommandGraph::add(const Effects& effects) {
  const auto& [arrays, footprints] =
      listed_.emplace_back(std::vector(effects.arrays.begin(), effects.arrays.end()),
                           std::vector(effects.footprints.begin(), effects.footprints.end()));
  effects_.push_back({arrays, footprints, effects.note, effects.downloads});
}

void CommandGraph::require_unwritten(std::span<const char> bytes) const {
  for (const std::span<const char> target : host_targets_) {
    if (!std::less()(bytes.data(), std::to_address(target.end())) ||
        !std::less()(target.data(), std::to_address(bytes.end())))
      continue;
    fail<DeviceError>(
        "the graph begun at {} writes this host memory at each replay, but would read it only now; copy from the array "
        "instead",
        to_string(where_));
  }
}

void CommandGraph::finish() {
  // The profiler times each command by itself.
  if (commands_.empty() || !host_targets_.empty() || profile::is_recording) return;
  native_ = device_->backend().capture([&](Stream& stream) {
    for (const Command& command : commands_) command(stream);
  });
}

void CommandGraph::append_to(CommandGraph& outer) const {
  outer.touch(*device_, arrays_);
  outer.commands_.insert(outer.commands_.end(), commands_.begin(), commands_.end());
  for (const Effects& effects : effects_) outer.add(effects);
  outer.transcript_.append(transcript_);
  outer.launches_ += launches_;
  outer.host_targets_.insert(outer.host_targets_.end(), host_targets_.begin(), host_targets_.end());
}

void CommandGraph::replay() const {
  if (commands_.empty()) return;
  if (recording != nullptr) return append_to(*recording);
  FailureRouter& failures = device_->failures();
  failures.submit(effects_, [&] {
    const Submission submission(*device_, arrays_);
    device_->count_replayed(launches_);
    if (native_) return native_(*submission.stream());
    for (const Command& command : commands_) command(*submission.stream());
  });
  // Unless the host's memory is pinned, the caller may read it as soon as this returns.
  if (host_targets_.empty() || failures.is_idle()) return;
  QueueSlot& queue = device_->timeline().current();
  const Progress progress = failures.progress(queue.number);
  queue.stream->synchronize();
  failures.conclude(progress);
}

void require_waitable(const char* operation, Location where) {
  require_host(operation, where);
  if (CommandGraph::recording == nullptr) return;
  fail<Error>(
      where,
      "{} inside the ik::record at {}, which runs nothing, so there is nothing to wait for; call it after a replay()",
      operation, to_string(CommandGraph::recording->where()));
}

Graph record_graph(const std::function<void()>& work, Location where) {
  require_host("ik::record", where);
  const profile::Span span(profile::Kind::region, "record", where);
  RepeatedAllocations allocations;
  const std::shared_ptr<CommandGraph> graph = record_call(work, where);
  allocations.rewind();
  graph->transcript().require_same(record_second_call(work, where)->transcript(), where);
  at_line(where, "record", [&] { graph->finish(); });
  return Graph(graph);
}

}  // namespace detail

void Graph::replay(Location where) const {
  detail::require_host("replay()", where);
  const profile::Span span(profile::Kind::call, "replay", where);
  if (graph_ != nullptr) detail::at_line(where, "replay", [&] { graph_->replay(); });
}

}  // namespace isokern
