#include "core/runtime/submission.hpp"

#include <isokern/error.hpp>

#include "core/array/view.hpp"

namespace isokern::detail {

Submission::~Submission() {
  try {
    if (sequence_ == nullptr) timeline_.commit(lane_, arrays_);
  } catch (const Error&) {
    // A failed device runs nothing any more, and its next use reports the failure.
  }
}

void Submission::copy(Place target, Place source, size_t bytes) {
  if (sequence_ == nullptr) return lane_.stream->copy(target, source, bytes);
  sequence_->transcript().add_copy(arrays_);
  sequence_->add([=](Stream& stream) { stream.copy(target, source, bytes); });
}

void Submission::upload(Place target, const void* source, size_t bytes) {
  if (sequence_ == nullptr) return lane_.stream->upload(target, source, bytes);
  sequence_->require_unwritten({static_cast<const char*>(source), bytes});
  // The values are frozen in device memory of the graph's own, which also lets a driver's graph do the copy.
  const ViewPtr frozen = allocate_bytes(bytes, device_);
  write_now(frozen, 0, source, bytes);
  sequence_->touch(device_, std::array{ArrayUse{frozen}});
  sequence_->transcript().add_copy(arrays_, {static_cast<const char*>(source), bytes});
  sequence_->add([target, bytes, from = frozen->memory.get()](Stream& stream) {
    stream.copy(target, {from, 0}, bytes);
  });
}

void Submission::download(void* target, Place source, size_t bytes) {
  if (sequence_ == nullptr) return lane_.stream->download(target, source, bytes);
  sequence_->add([=](Stream& stream) { stream.download(target, source, bytes); });
  sequence_->transcript().add_copy(arrays_, {}, target);
  sequence_->writes_host({static_cast<const char*>(target), bytes});
}

Event submitted_so_far(DeviceState& device, const View* read) {
  if (Sequence::recording != nullptr) return {};
  Timeline& timeline = device.timeline();
  Lane& lane = timeline.current();
  Progress progress = device.failures().progress(lane.number, read);
  return Event(std::make_shared<EventState>(EventState{device, timeline.mark(lane), std::move(progress)}));
}

void read_now(const ViewPtr& view, int64_t offset, void* target, size_t bytes) {
  Timeline& timeline = view->device->timeline();
  Lane& lane = timeline.current();
  timeline.order(lane, std::array{ArrayUse{view}}, true);
  lane.stream->download(target, {view->memory.get(), offset}, bytes);
  lane.stream->synchronize();
}

void write_now(const ViewPtr& view, int64_t offset, const void* source, size_t bytes) {
  Timeline& timeline = view->device->timeline();
  Lane& lane = timeline.current();
  timeline.order(lane, std::array{ArrayUse{view, Type::none, true}}, true);
  lane.stream->upload({view->memory.get(), offset}, source, bytes);
  lane.stream->synchronize();
}

}  // namespace isokern::detail
