#include "backends/cuda_hip/stream.hpp"

namespace isokern::cuda_hip {
namespace {

class ModuleEvent final : public detail::StreamEvent {
 public:
  ModuleEvent(const Gpu& gpu, void* stream, bool timed) : gpu_(gpu) {
    const Gpu::Use use(gpu);
    void* event = nullptr;
    gpu.api.check(gpu.api.create_event(&event, timed ? 0 : event_without_timing), "creating an event");
    event_ = gpu.own(event, gpu.api.destroy_event);
    gpu.api.check(gpu.api.record_event(event, stream), "recording an event");
  }

  [[nodiscard]] void* event() const { return event_.get(); }

  void wait() override {
    const Gpu::Use use(gpu_);
    gpu_.api.check(gpu_.api.wait_for_event(event()), "waiting for an event");
  }

  bool is_reached() override {
    const Gpu::Use use(gpu_);
    const int status = gpu_.api.query_event(event());
    if (status != not_ready) gpu_.api.check(status, "querying an event");
    return status != not_ready;
  }

  double seconds_since(StreamEvent& start) override {
    const Gpu::Use use(gpu_);
    float milliseconds = 0;
    gpu_.api.check(gpu_.api.time_between(&milliseconds, static_cast<ModuleEvent&>(start).event(), event()),
                   "timing events");
    return milliseconds * 1e-3;
  }

 private:
  const Gpu& gpu_;
  std::shared_ptr<void> event_;
};

}  // namespace

ModuleStream::ModuleStream(const Gpu& gpu, unsigned flags) : gpu_(gpu), api_(gpu.api) {
  const Gpu::Use use(gpu);
  api_.check(api_.create_stream(&stream_, flags), "creating a stream");
  owner_ = gpu.own(stream_, api_.destroy_stream);
}

void ModuleStream::upload(detail::DevicePointer target, const void* source, size_t bytes) {
  const Gpu::Use use(gpu_);
  api_.check(api_.upload(address(target), source, bytes, stream_), "copying to the device");
}

void ModuleStream::download(void* target, detail::DevicePointer source, size_t bytes) {
  const Gpu::Use use(gpu_);
  api_.check(api_.download(target, address(source), bytes, stream_), "copying to the host");
}

void ModuleStream::copy(detail::DevicePointer target, detail::DevicePointer source, size_t bytes) {
  const Gpu::Use use(gpu_);
  api_.check(api_.copy(address(target), address(source), bytes, stream_), "copying");
}

std::unique_ptr<detail::StreamEvent> ModuleStream::mark(bool timed) {
  return std::make_unique<ModuleEvent>(gpu_, stream_, timed);
}

void ModuleStream::await(detail::StreamEvent& event) {
  const Gpu::Use use(gpu_);
  api_.check(api_.await_event(stream_, static_cast<ModuleEvent&>(event).event(), 0), "ordering two streams");
}

void ModuleStream::synchronize() {
  const Gpu::Use use(gpu_);
  api_.check(api_.wait_for_stream(stream_), "waiting for the device");
}

/// Records `work` as a graph of the driver's: see Backend::capture.
detail::Backend::Work capture(const Gpu& gpu, const detail::Backend::Work& work) {
  const Api& api = gpu.api;
  if (!api.has_graphs) return {};
  const char* const action = "making a graph";
  // The capture uses a stream that is not ordered with the default one, in the mode that forbids nothing to other
  // threads.
  ModuleStream stream(gpu, non_blocking_stream);
  const Gpu::Use use(gpu);
  api.check(api.begin_capture(stream.native(), relaxed_capture), action);
  void* graph = nullptr;
  try {
    work(stream);
  } catch (...) {
    if (api.end_capture(stream.native(), &graph) == success) api.destroy_graph(graph);
    throw;
  }
  api.check(api.end_capture(stream.native(), &graph), action);
  const Owned description(graph, api.destroy_graph);
  void* runnable = nullptr;
  api.check(api.instantiate(&runnable, graph, 0), action);
  return [&gpu, owner = gpu.own(runnable, api.destroy_runnable)](detail::Stream& target) {
    const Gpu::Use current(gpu);
    gpu.api.check(gpu.api.launch_graph(owner.get(), target.native()), "launching a graph");
  };
}

}  // namespace isokern::cuda_hip
