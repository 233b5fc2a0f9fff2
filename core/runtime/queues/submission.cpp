#include "core/runtime/queues/submission.hpp"

#include <isokern/error.hpp>

#include "core/device/view.hpp"

namespace isokern::detail {

Submission::~Submission() {
  try {
    if (graph_ == nullptr) timeline_.commit(queue_, arrays_);
  } catch (const Error&) {
    // A failed device runs nothing any more, and its next use reports the failure.
  }
}

void Submission::copy(DevicePointer target, DevicePointer source, size_t bytes) {
  if (graph_ == nullptr) return queue_.stream->copy(target, source, bytes);
  graph_->transcript().add_copy(arrays_);
  graph_->add([=](Stream& stream) { stream.copy(target, source, bytes); });
}

void Submission::upload(DevicePointer target, const void* source, size_t bytes) {
  if (graph_ == nullptr) return queue_.stream->upload(target, source, bytes);
  graph_->require_unwritten({static_cast<const char*>(source), bytes});
  // The values are frozen in device memory of the graph's own, which also lets a driver's graph do the copy.
  const ViewPtr frozen = allocate_bytes(bytes, device_);
  write_now(frozen, 0, source, bytes);
  graph_->touch(device_, std::array{ArrayUse{frozen}});
  graph_->transcript().add_copy(arrays_, {static_cast<const char*>(source), bytes});
  graph_->add([target, bytes, from = frozen->memory.get()](Stream& stream) { stream.copy(target, {from, 0}, bytes); });
}

void Submission::download(void* target, DevicePointer source, size_t bytes) {
  if (graph_ == nullptr) return queue_.stream->download(target, source, bytes);
  graph_->add([=](Stream& stream) { stream.download(target, source, bytes); });
  graph_->transcript().add_copy(arrays_, {}, target);
  graph_->writes_host({static_cast<const char*>(target), bytes});
}

Event submitted_so_far(DeviceState& device, const View* read) {
  if (CommandGraph::recording != nullptr) return {};
  Timeline& timeline = device.timeline();
  QueueSlot& queue = timeline.current();
  Progress progress = device.failures().progress(queue.number, read);
  return Event(std::make_shared<EventState>(EventState{device, timeline.mark(queue), std::move(progress)}));
}

void read_now(const ViewPtr& view, int64_t offset, void* target, size_t bytes) {
  Timeline& timeline = view->device->timeline();
  QueueSlot& queue = timeline.current();
  timeline.order(queue, std::array{ArrayUse{view}}, true);
  queue.stream->download(target, {view->memory.get(), offset}, bytes);
  queue.stream->synchronize();
}

void write_now(const ViewPtr& view, int64_t offset, const void* source, size_t bytes) {
  Timeline& timeline = view->device->timeline();
  QueueSlot& queue = timeline.current();
  timeline.order(queue, std::array{ArrayUse{view, Type::none, true}}, true);
  queue.stream->upload({view->memory.get(), offset}, source, bytes);
  queue.stream->synchronize();
}

}  // namespace isokern::detail
