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

template <class Copy>
void Submission::add_copy(const char* name, size_t bytes, const Copy& copy) {
  const profile::Work work{static_cast<int64_t>(bytes)};
  if (graph_ == nullptr) return profile::on_device(device_, queue_, work, [&] { copy(*queue_.stream); });
  graph_->add([=, &device = device_](Stream& stream) {
    const profile::Span span(profile::Kind::copy, name, {});
    profile::on_device(device, device.timeline().current(), work, [&] { copy(stream); });
  });
}

void Submission::copy(DevicePointer target, DevicePointer source, size_t bytes) {
  if (graph_ != nullptr) graph_->transcript().add_copy(arrays_);
  add_copy(profile::copy_on_device, 2 * bytes, [=](Stream& stream) { stream.copy(target, source, bytes); });
}

void Submission::upload(DevicePointer target, const void* source, size_t bytes) {
  if (graph_ == nullptr)
    return add_copy(profile::copy_to_device, bytes, [=](Stream& stream) { stream.upload(target, source, bytes); });
  graph_->require_unwritten({static_cast<const char*>(source), bytes});
  // The values are frozen in device memory of the graph's own, which also lets a driver's graph do the copy.
  const ViewPtr frozen = allocate_bytes(bytes, device_);
  write_now(frozen, 0, source, bytes);
  graph_->touch(device_, std::array{ArrayUse{frozen}});
  graph_->transcript().add_copy(arrays_, {static_cast<const char*>(source), bytes});
  add_copy(profile::copy_on_device, 2 * bytes, [target, bytes, from = frozen->memory.get()](Stream& stream) {
    stream.copy(target, {from, 0}, bytes);
  });
}

void Submission::download(void* target, DevicePointer source, size_t bytes) {
  add_copy(profile::copy_to_host, bytes, [=](Stream& stream) { stream.download(target, source, bytes); });
  if (graph_ == nullptr) return;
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

ViewPtr scratch_of_queue(DeviceState& device) {
  // An application's stream may stand for one stream in each thread, or be captured in a graph of its own.
  QueueSlot& queue = device.timeline().current();
  if (CommandGraph::recording != nullptr || queue.adopted || device.backend().is_synchronous()) return nullptr;
  return device.timeline().scratch(queue, [&]() -> ViewPtr {
    // It does not come from the pool, whose statistics count only the user's arrays.
    constexpr size_t bytes = scratch_words * sizeof(uint64_t);
    Backend& backend = device.backend();
    void* const memory = backend.allocate(bytes);
    if (memory == nullptr) return nullptr;
    ViewPtr words = make_view({.device = &device,
                               .memory = {memory, [&backend](void* block) { backend.release(block); }},
                               .is_scratch = true,
                               .item_size = sizeof(uint64_t),
                               .shape = scratch_words,
                               .strides = {1}});
    queue.stream->upload({memory, 0}, std::vector<char>(bytes).data(), bytes);
    return words;
  });
}

void read_now(const ViewPtr& view, int64_t offset, void* target, size_t bytes) {
  Timeline& timeline = view->device->timeline();
  QueueSlot& queue = timeline.current();
  timeline.order(queue, std::array{ArrayUse{view}}, true);
  ++Submission::count;
  profile::on_device(*view->device, queue, {static_cast<int64_t>(bytes)}, [&] {
    queue.stream->download(target, {view->memory.get(), offset}, bytes);
  });
  queue.stream->synchronize();
}

void write_now(const ViewPtr& view, int64_t offset, const void* source, size_t bytes) {
  Timeline& timeline = view->device->timeline();
  QueueSlot& queue = timeline.current();
  timeline.order(queue, std::array{ArrayUse{view, Type::none, true}}, true);
  ++Submission::count;
  queue.stream->upload({view->memory.get(), offset}, source, bytes);
  queue.stream->synchronize();
}

}  // namespace isokern::detail
