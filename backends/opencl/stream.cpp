#include "backends/opencl/stream.hpp"

#include <algorithm>
#include <chrono>
#include <future>

namespace isokern::opencl {
namespace {

size_t offset(detail::DevicePointer pointer) { return static_cast<size_t>(pointer.offset); }

class OpenClEvent final : public detail::StreamEvent {
 public:
  OpenClEvent(cl_command_queue queue, bool takes_host_time) {
    cl_event event = nullptr;
    check(api().clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event), "recording an event");
    event_.reset(event);
    if (takes_host_time) take_host_time();
    check(api().clFlush(queue), "recording an event");  // or another queue could wait for it for ever
  }

  [[nodiscard]] cl_event event() const { return event_.get(); }

  void wait() override {
    auto* const own = event();
    check(api().clWaitForEvents(1, &own), "waiting for an event");
  }

  bool is_reached() override {
    const auto status = query<cl_int>(api().clGetEventInfo, event(), cl_uint{CL_EVENT_COMMAND_EXECUTION_STATUS});
    if (status < 0) fail_call(status, "the work before an event");
    return status == CL_COMPLETE;
  }

  double seconds_since(StreamEvent& start) override {
    return static_cast<double>(nanoseconds() - static_cast<OpenClEvent&>(start).nanoseconds()) * 1e-9;
  }

 private:
  /// Has the driver call back when the event is complete, which notes the host's time.
  void take_host_time() {
    using Promise = std::promise<int64_t>;
    auto promise = std::make_unique<Promise>();
    host_time_ = promise->get_future();
    const auto note = [](cl_event /*event*/, cl_int /*status*/, void* data) {
      const std::chrono::nanoseconds now = std::chrono::steady_clock::now().time_since_epoch();
      std::unique_ptr<Promise>(static_cast<Promise*>(data))->set_value(now.count());
    };
    check(api().clSetEventCallback(event(), CL_COMPLETE, note, promise.get()), "recording an event");
    std::ignore = promise.release();
  }

  [[nodiscard]] int64_t nanoseconds() const {
    if (host_time_.valid()) return host_time_.get();
    int64_t time = 0;
    const cl_int status = api().clGetEventProfilingInfo(event(), CL_PROFILING_COMMAND_END, sizeof time, &time, nullptr);
    if (status == CL_PROFILING_INFO_NOT_AVAILABLE) {
      throw DeviceError("the event's queue keeps no times; create the adopted one with CL_QUEUE_PROFILING_ENABLE");
    }
    check(status, "timing events");
    return time;
  }

  Owned<cl_event> event_;
  std::shared_future<int64_t> host_time_;
};

}  // namespace

std::shared_ptr<void> PinnedMemory::allocate(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (queue_ == nullptr) queue_ = create("creating a queue", api().clCreateCommandQueue, context_, device_, 0U);
  cl_int status = CL_SUCCESS;
  Owned<cl_mem> owner(
      api().clCreateBuffer(context_, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, &status));
  void* const mapped = status != CL_SUCCESS
                           ? nullptr
                           : api().clEnqueueMapBuffer(queue_.get(), owner.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                                                      bytes, 0, nullptr, nullptr, &status);
  if (is_out_of_memory(status) || status == CL_INVALID_BUFFER_SIZE) return nullptr;
  check(status, "pinning memory");
  ends_.emplace(static_cast<char*>(mapped) + bytes, static_cast<char*>(mapped));
  return {mapped, [this, bytes, memory = owner.release()](void* start) {
            const Owned<cl_mem> last(memory);
            const std::scoped_lock releasing(mutex_);
            ends_.erase(static_cast<char*>(start) + bytes);
            api().clEnqueueUnmapMemObject(queue_.get(), memory, start, 0, nullptr, nullptr);
            api().clFinish(queue_.get());
          }};
}

bool PinnedMemory::holds(const void* address) const {
  const std::scoped_lock lock(mutex_);
  const auto next = ends_.upper_bound(static_cast<const char*>(address));
  return next != ends_.end() && std::less_equal<>()(next->second, static_cast<const char*>(address));
}

void OpenClStream::upload(detail::DevicePointer target, const void* source, size_t bytes) {
  check(api().clEnqueueWriteBuffer(queue_.get(), buffer(target), pinned_.holds(source) ? CL_FALSE : CL_TRUE,
                                   offset(target), bytes, source, 0, nullptr, nullptr),
        "copying to the device");
}

void OpenClStream::download(void* target, detail::DevicePointer source, size_t bytes) {
  check(api().clEnqueueReadBuffer(queue_.get(), buffer(source), pinned_.holds(target) ? CL_FALSE : CL_TRUE,
                                  offset(source), bytes, target, 0, nullptr, nullptr),
        "copying to the host");
}

void OpenClStream::copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) {
  check(api().clEnqueueCopyBuffer(queue_.get(), buffer(source), buffer(target), offset(source), offset(target), bytes,
                                  0, nullptr, nullptr),
        "copying");
}

void OpenClStream::await_foreign(cl_event event) {
  const char* const action = "ordering two devices";
  const Owned<cl_event> own =
      create(action, api().clCreateUserEvent,
             query<cl_context>(api().clGetCommandQueueInfo, queue_.get(), cl_uint{CL_QUEUE_CONTEXT}));
  const auto pass_on = [](cl_event /*event*/, cl_int status, void* data) {
    const Owned<cl_event> waiting(static_cast<cl_event>(data));
    api().clSetUserEventStatus(waiting.get(), std::min(status, CL_COMPLETE));
  };
  auto* const awaited = own.get();
  check(api().clRetainEvent(awaited), action);  // for the callback
  check(api().clSetEventCallback(event, CL_COMPLETE, pass_on, awaited), action);
  check(api().clEnqueueBarrierWithWaitList(queue_.get(), 1, &awaited, nullptr), action);
}

void OpenClStream::copy_from_peer(detail::DevicePointer target, Stream& peer, detail::DevicePointer source,
                                  size_t bytes) {
  const char* const action = "copying between devices";
  auto& from = static_cast<OpenClStream&>(peer);
  const std::scoped_lock lock(from.outbox_.mutex);
  for (size_t done = 0; done < bytes; done += Outbox::piece_bytes) {
    const size_t count = std::min(Outbox::piece_bytes, bytes - done);
    Outbox::Slot& slot = from.outbox_.slots[from.outbox_.pieces++ % from.outbox_.slots.size()];
    if (slot.memory == nullptr) slot.memory = from.pinned_.allocate(Outbox::piece_bytes);
    if (slot.memory == nullptr) throw OutOfMemory("there is no room to pin the memory that the copy passes through");
    if (slot.emptied != nullptr) from.await_foreign(slot.emptied.get());

    cl_event event = nullptr;
    check(api().clEnqueueReadBuffer(from.queue_.get(), buffer(source), CL_FALSE, offset(source) + done, count,
                                    slot.memory.get(), 0, nullptr, &event),
          action);
    const Owned<cl_event> filled(event);
    check(api().clFlush(from.queue_.get()), action);
    await_foreign(filled.get());
    check(api().clEnqueueWriteBuffer(queue_.get(), buffer(target), CL_FALSE, offset(target) + done, count,
                                     slot.memory.get(), 0, nullptr, &event),
          action);
    slot.emptied.reset(event);
    check(api().clFlush(queue_.get()), action);
  }
}

std::unique_ptr<detail::StreamEvent> OpenClStream::mark(bool timed) {
  return std::make_unique<OpenClEvent>(queue_.get(), timed && workarounds_.has(ir::Workaround::event_times));
}

void OpenClStream::await(detail::StreamEvent& event) {
  auto* const awaited = static_cast<OpenClEvent&>(event).event();
  check(api().clEnqueueBarrierWithWaitList(queue_.get(), 1, &awaited, nullptr), "ordering two queues");
}

void OpenClStream::synchronize() {
  if (workarounds_.has(ir::Workaround::early_finish)) return mark(false)->wait();
  check(api().clFinish(queue_.get()), "waiting for the device");
}

}  // namespace isokern::opencl
