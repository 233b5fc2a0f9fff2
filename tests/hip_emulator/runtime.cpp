// The emulator's libamdhip64, with the ABI of HIP 6.3 and the sticky errors of HIP 7. HIP_EMULATOR_GPUS lists the
// architecture of each GPU, with spaces between them. The rules are those of AMD's documentation, and of the source of
// its runtime, ROCm/clr.
#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <fstream>
#include <iterator>
#include <list>
#include <map>
#include <mutex>
#include <sstream>
#include <thread>

#include "backends/hip/abi.hpp"
#include "tests/hip_emulator/memory.hpp"
#include "tests/hip_emulator/streams.hpp"
#include "tests/hip_emulator/waves.hpp"

namespace hip_emulator {
namespace {

enum Status : int {  // NOLINT(performance-enum-size): it is hipError_t
  success = 0,
  invalid_value = 1,
  out_of_memory = 2,
  invalid_configuration = 9,
  invalid_device = 101,
  invalid_image = 200,
  no_binary_for_gpu = 209,
  invalid_handle = 400,
  not_found = 500,
  not_ready = 600,
  peer_access_already_enabled = 704,
};

/// The error of a thread's latest failed call stays until hipGetLastError reads it.
struct LastError {
  LastError() = default;
  LastError(const LastError&) = delete;
  LastError& operator=(const LastError&) = delete;
  ~LastError() {
    if (status != success) stop("a thread ends with the error {} left behind", int{status});
  }

  Status status = success;
};

thread_local LastError last_error;
thread_local int current_gpu = 0;

Status failed(Status status) { return last_error.status = status; }

template <class T>
Status give(T* target, T value) {
  *target = value;
  return success;
}

const std::vector<std::string>& gpus = *[] {
  const char* const names = std::getenv("HIP_EMULATOR_GPUS");
  std::istringstream list(names != nullptr ? names : "");
  return new std::vector<std::string>(std::istream_iterator<std::string>(list), {});
}();

/// The objects of one kind that the application holds. A handle that is not among them stops the process.
template <class T>
class Handles {
 public:
  explicit Handles(const char* kind) : kind_(kind) {}

  Status add(T** handle, std::shared_ptr<T> object) {
    const std::scoped_lock lock(mutex_);
    *handle = object.get();
    live_.emplace(*handle, std::move(object));
    return success;
  }

  std::shared_ptr<T> operator[](T* handle) {
    const std::scoped_lock lock(mutex_);
    const auto entry = live_.find(handle);
    if (entry == live_.end()) stop("{} is used, but it is destroyed or was never made", kind_);
    return entry->second;
  }

  Status remove(T* handle) {
    const std::shared_ptr<T> last = (*this)[handle];
    const std::scoped_lock lock(mutex_);
    live_.erase(handle);
    return success;
  }

 private:
  const char* kind_;
  std::mutex mutex_;
  std::map<T*, std::shared_ptr<T>> live_;
};

struct Event {
  bool is_timed = true;
  std::shared_ptr<Stream> stream = {};
  TaskPtr task = {};  // null unless it has been recorded outside a capture
};

/// A loaded code object. HIP does not copy its image.
struct Module {
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module() {
    if (library != nullptr) dlclose(library);
  }

  int gpu = current_gpu;
  const char* image = nullptr;
  std::string bytes;  // what the image held when it was loaded
  void* library = nullptr;
  std::mutex running;
};

struct Function {
  Module* module;
  Kernel kernel;
};

using Graph = std::vector<Work>;

/// Whether one GPU may reach another's memory, by the two ordinals.
std::array<std::array<std::atomic<bool>, 8>, 8> reaches{};
std::atomic<int> direct_copies = 0;

auto& streams = *new Handles<Stream>("a stream");
auto& events = *new Handles<Event>("an event");
auto& modules = *new Handles<Module>("a module");
auto& functions = *new Handles<Function>("a function");
auto& graphs = *new Handles<Graph>("a graph");

/// The streams that are being captured, each with the thread that began it.
struct Captures {
  std::mutex mutex;
  std::map<Stream*, std::thread::id> threads;
};
Captures& captures = *new Captures;

constexpr int global_capture = 0;
constexpr int relaxed_capture = 2;

/// Stops the process if `forbids(stream, is_own)` holds for a stream that this or another thread is capturing.
template <class Predicate>
void refuse_during_capture(const char* call, Predicate forbids) {
  const std::scoped_lock lock(captures.mutex);
  for (const auto& [stream, thread] : captures.threads) {
    if (forbids(*stream, thread == std::this_thread::get_id())) stop("{} is illegal during a capture", call);
  }
}

/// For a call that only the relaxed mode of capture allows.
void check_unsafe_call(const char* call) {
  refuse_during_capture(call, [](const Stream& stream, bool is_own) {
    return stream.capture_mode == global_capture || (is_own && stream.capture_mode != relaxed_capture);
  });
}

/// For a call that no capture in any thread allows.
void check_synchronous_call(const char* call) {
  refuse_during_capture(call, [](const Stream& /*stream*/, bool /*is_own*/) { return true; });
}

std::shared_ptr<Stream> stream_of(Stream* handle) {
  if (handle != nullptr) return streams[handle];
  refuse_during_capture("the null stream", [](const Stream& stream, bool /*is_own*/) { return stream.is_blocking; });
  static const auto& null_streams = *[] {
    auto* const all = new std::vector<std::shared_ptr<Stream>>;
    while (all->size() < gpus.size()) all->push_back(open_stream({.gpu = int(all->size()), .is_null = true}));
    return all;
  }();
  return null_streams[size_t(current_gpu)];
}

/// Submits or captures the work. Returns its task, which is null if it is captured.
TaskPtr enqueue(Stream& stream, Work work, const TaskPtr& awaited = nullptr) {
  if (!stream.captured) return submit(stream, std::move(work), awaited);
  stream.captured->push_back(std::move(work));
  return nullptr;
}

/// Returns the task of an event, which is null if it has not been recorded. AMD's runtime reads the event's stream.
TaskPtr task_of(Event* handle, const char* call) {
  const std::shared_ptr<Event> event = events[handle];
  if (event->stream == nullptr) return nullptr;
  if (event->stream->is_destroyed) stop("{} is given an event whose stream is destroyed", call);
  if (event->stream->captured || event->task == nullptr) stop("{} is illegal during a capture", call);
  return event->task;
}

Status allocate_for(const char* call, uint64_t* address, size_t bytes, bool is_on_host) {
  check_unsafe_call(call);
  *address = bytes == 0 ? 0 : allocate({bytes, current_gpu, is_on_host});
  return *address == 0 && bytes > 0 ? failed(out_of_memory) : success;
}

Status release_for(const char* call, uint64_t address) {
  check_unsafe_call(call);
  if (address == 0) return success;
  wait_for_all_streams();
  release(address);
  return success;
}

/// Copies between two ranges, of which those that are `on_gpu` must be known to the runtime. A copy to or from any
/// other memory is done when it returns.
Status copy(std::array<uint64_t, 2> target_and_source, std::array<bool, 2> on_gpu, size_t bytes, Stream* handle) {
  const std::shared_ptr<Stream> stream = stream_of(handle);
  std::array<char*, 2> pointers{};
  bool is_pageable = false;
  for (size_t k = 0; k < 2; ++k) {
    const uint64_t address = target_and_source[k];
    const bool is_known = allocation_at(address, bytes).has_value();
    if (!is_known && (on_gpu[k] || allocation_at(address))) return failed(invalid_value);
    pointers[k] = is_known ? mirror_of(address) : mirror_of(address ^ mirror_bit);
    is_pageable |= !is_known;
  }
  const TaskPtr task = enqueue(*stream, [=] { std::memcpy(pointers[0], pointers[1], bytes); });
  if (is_pageable && task != nullptr) wait_for(task);
  return success;
}

void check_image(const Module& module) {
  if (std::memcmp(module.image, module.bytes.data(), module.bytes.size()) != 0)
    stop("the image of a loaded module has been freed or changed");
}

/// Returns a kernel's arguments in one buffer, from either of the two forms that a launch may give them in.
std::string packed(const Description& description, void* const* each, void* const* extra) {
  std::string buffer;
  for (size_t k = 0; k < description.argument_sizes.size(); ++k) {
    const size_t size = description.argument_sizes[k];
    buffer.resize((buffer.size() + size - 1) / size * size + size);
    if (each != nullptr) std::memcpy(&buffer[buffer.size() - size], each[k], size);
  }
  if (each != nullptr || buffer.empty()) return buffer;
  const auto marker = [&](size_t k) { return reinterpret_cast<uintptr_t>(extra[k]); };
  if (extra == nullptr || marker(0) != 1 || marker(2) != 2 || marker(4) != isokern::hip::launch_end)
    stop("a launch has no arguments, or their markers are not in HIP's order");
  if (const size_t given = *static_cast<size_t*>(extra[3]); given != buffer.size())
    stop("a launch has {} bytes of arguments, and its kernel takes {}", given, buffer.size());
  return {static_cast<const char*>(extra[1]), buffer.size()};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// What tests ask of the emulator itself.

int hipEmulatorDirectCopies() { return direct_copies; }
int hipEmulatorWaits() { return waits; }

// Errors and devices.

Status hipGetLastError() { return std::exchange(last_error.status, success); }
const char* hipGetErrorName(Status status) { return status == out_of_memory ? "hipErrorOutOfMemory" : "hipError"; }
Status hipRuntimeGetVersion(int* version) { return give(version, 60300000); }
Status hipGetDeviceCount(int* count) { return give(count, int(gpus.size())); }
Status hipDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
Status hipDeviceTotalMem(size_t* bytes, int /*gpu*/) { return give(bytes, memory_bytes); }
Status hipGetDevice(int* gpu) { return give(gpu, current_gpu); }
Status hipSetDevice(int gpu) { return size_t(gpu) < gpus.size() ? give(&current_gpu, gpu) : failed(invalid_device); }

Status hipDeviceGetName(char* name, int size, int gpu) {
  std::snprintf(name, size_t(size), "Emulated %s", gpus.at(size_t(gpu)).c_str());
  return success;
}

Status hipGetDevicePropertiesR0600(char* properties, int gpu) {
  constexpr isokern::hip::PropertiesLayout layout = isokern::hip::properties_layout(6);
  constexpr int compute_units = 4;
  std::memset(properties, 0, layout.bytes);
  std::memcpy(properties + layout.multiprocessors, &compute_units, sizeof compute_units);
  (gpus.at(size_t(gpu)) + ":xnack-").copy(properties + layout.architecture, isokern::hip::architecture_bytes);
  return success;
}

Status hipDeviceGetPCIBusId(char* address, int size, int gpu) {
  std::snprintf(address, size_t(size), "0000:%02x:00.0", gpu + 1);
  return success;
}

/// GPUs of one architecture are linked.
Status hipDeviceCanAccessPeer(int* can, int gpu, int peer) {
  return give(can, int{gpu != peer && gpus.at(size_t(gpu)) == gpus.at(size_t(peer))});
}

Status hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  int can = 0;
  hipDeviceCanAccessPeer(&can, current_gpu, peer);
  if (can == 0 || flags != 0) return failed(invalid_device);
  return reaches.at(size_t(current_gpu)).at(size_t(peer)).exchange(true) ? failed(peer_access_already_enabled)
                                                                         : success;
}

// Memory.

Status hipMalloc(uint64_t* address, size_t bytes) { return allocate_for(__func__, address, bytes, false); }
Status hipHostMalloc(uint64_t* address, size_t bytes) { return allocate_for(__func__, address, bytes, true); }
Status hipFree(uint64_t address) { return release_for(__func__, address); }
Status hipHostFree(uint64_t address) { return release_for(__func__, address); }

/// As on AMD's runtime, the memory of one GPU has a device pointer on the others, whether or not they can reach it.
Status hipPointerGetAttribute(void* value, int attribute, uint64_t address) {
  const std::optional<Allocation> allocation = allocation_at(address);
  if (!allocation && attribute == 2) stop("AMD's runtime takes an unknown pointer for a hipArray, and reads it");
  if (!allocation) return failed(invalid_value);
  switch (attribute) {
    case 2: return give(static_cast<int*>(value), allocation->is_on_host ? 1 : isokern::hip::device_memory_type(6));
    case 3: return give(static_cast<uint64_t*>(value), address);
    case 4: return allocation->is_on_host ? give(static_cast<uint64_t*>(value), address) : failed(invalid_value);
    case 9: return give(static_cast<int*>(value), allocation->gpu);
    default: stop("the attribute {} of a pointer is not emulated", attribute);
  }
}

Status hipMemcpyHtoDAsync(uint64_t target, uint64_t source, size_t bytes, Stream* stream) {
  return copy({target, source}, {true, false}, bytes, stream);
}

Status hipMemcpyDtoHAsync(uint64_t target, uint64_t source, size_t bytes, Stream* stream) {
  return copy({target, source}, {false, true}, bytes, stream);
}

Status hipMemcpyDtoDAsync(uint64_t target, uint64_t source, size_t bytes, Stream* stream) {
  if (target < source + bytes && source < target + bytes) stop("the two ranges of a copy overlap");
  return copy({target, source}, {true, true}, bytes, stream);
}

Status hipMemcpyPeerAsync(uint64_t target, int to, uint64_t source, int from, size_t bytes, Stream* stream) {
  for (const auto& [address, gpu] : {std::pair{target, to}, {source, from}}) {
    const std::optional<Allocation> allocation = allocation_at(address);
    if (allocation && !allocation->is_on_host && allocation->gpu != gpu) stop("a peer copy names the wrong GPU");
  }
  if (reaches.at(size_t(to)).at(size_t(from))) ++direct_copies;
  return copy({target, source}, {true, true}, bytes, stream);
}

Status hipMemcpy(uint64_t target, uint64_t source, size_t bytes) {
  check_synchronous_call(__func__);
  const Status status = copy({target, source}, {false, false}, bytes, nullptr);
  wait_for(submit(*stream_of(nullptr), [] {}));
  return status;
}

// Streams and events.

Status hipStreamCreateWithFlags(Stream** stream, unsigned flags) {
  return streams.add(stream, open_stream({.gpu = current_gpu, .is_blocking = flags == 0}));
}

Status hipStreamDestroy(Stream* stream) {
  if (streams[stream]->captured) stop("{} is illegal during a capture", __func__);
  close_stream(*stream);
  return streams.remove(stream);
}

Status hipStreamSynchronize(Stream* handle) {
  const std::shared_ptr<Stream> stream = stream_of(handle);
  if (stream->captured) stop("{} is illegal during a capture", __func__);
  wait_for(submit(*stream, [] {}));
  return success;
}

Status hipEventCreateWithFlags(Event** event, unsigned flags) {
  return events.add(event, std::make_shared<Event>(Event{.is_timed = (flags & 2) == 0}));
}

Status hipEventDestroy(Event* event) { return events.remove(event); }

Status hipEventRecord(Event* handle, Stream* stream) {
  const std::shared_ptr<Event> event = events[handle];
  event->stream = stream_of(stream);
  event->task = enqueue(*event->stream, [] {});
  return success;
}

Status hipEventQuery(Event* event) {
  const TaskPtr task = task_of(event, __func__);
  return task == nullptr || end_of(*task) ? success : not_ready;
}

Status hipEventSynchronize(Event* event) {
  if (const TaskPtr task = task_of(event, __func__)) wait_for(task);
  return success;
}

Status hipStreamWaitEvent(Stream* handle, Event* event) {
  const std::shared_ptr<Stream> stream = stream_of(handle);
  if (stream->captured) stop("{} is illegal during a capture", __func__);
  submit(
      *stream, [] {}, task_of(event, __func__));
  return success;
}

Status hipEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  const std::array tasks{task_of(start, __func__), task_of(end, __func__)};
  if (tasks[0] == nullptr || tasks[1] == nullptr || !start->is_timed || !end->is_timed) return failed(invalid_handle);
  const std::array times{end_of(*tasks[0]), end_of(*tasks[1])};
  if (!times[0] || !times[1]) return not_ready;
  return give(milliseconds, std::chrono::duration<float, std::milli>(*times[1] - *times[0]).count());
}

// Graphs.

Status hipStreamBeginCapture(Stream* stream, int mode) {
  streams[stream]->captured.emplace();
  stream->capture_mode = mode;
  const std::scoped_lock lock(captures.mutex);
  captures.threads[stream] = std::this_thread::get_id();
  return success;
}

Status hipStreamIsCapturing(Stream* stream, int* status) {
  return give(status, int{streams[stream]->captured.has_value()});
}

Status hipStreamEndCapture(Stream* stream, Graph** graph) {
  const std::scoped_lock lock(captures.mutex);
  if (captures.threads.erase(stream) == 0) return failed(invalid_value);
  return graphs.add(graph, std::make_shared<Graph>(*std::exchange(stream->captured, std::nullopt)));
}

Status hipGraphInstantiateWithFlags(Graph** runnable, Graph* graph) {
  return graphs.add(runnable, std::make_shared<Graph>(*graphs[graph]));
}

Status hipGraphDestroy(Graph* graph) { return graphs.remove(graph); }
Status hipGraphExecDestroy(Graph* runnable) { return graphs.remove(runnable); }

Status hipGraphLaunch(Graph* runnable, Stream* stream) {
  const std::shared_ptr<Graph> graph = graphs[runnable];
  for (const Work& work : *graph) enqueue(*stream_of(stream), work);
  return success;
}

// Modules and launches.

Status hipModuleLoadData(Module** handle, const char* image) {
  if (std::strncmp(image, ELFMAG, SELFMAG) != 0) return failed(invalid_image);
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof header);
  auto module = std::make_shared<Module>();
  module->image = image;
  module->bytes.assign(image, header.e_shoff + size_t{header.e_shnum} * header.e_shentsize);

  // The kernel's code calls this library's emulated intrinsics.
  static const void* const self = dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
  std::string path = "/tmp/hip-emulator-XXXXXX";
  if (self == nullptr || close(mkstemp(path.data())) != 0) stop("cannot make {}", path);
  std::ofstream(path) << module->bytes;
  module->library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  unlink(path.c_str());
  if (module->library == nullptr) stop("cannot load a module: {}", dlerror());
  return modules.add(handle, module);
}

Status hipModuleUnload(Module* module) {
  check_image(*modules[module]);
  return modules.remove(module);
}

/// Emulated code has no registers to count.
Status hipFuncGetAttribute(int* /*value*/, int /*which*/, Function* /*function*/) { return failed(invalid_value); }

Status hipModuleGetFunction(Function** function, Module* module, const char* name) {
  check_image(*modules[module]);
  const void* const json = dlsym(module->library, (std::string(name) + description_suffix).c_str());
  if (json == nullptr) return failed(not_found);
  const Kernel kernel{nlohmann::json::parse(static_cast<const char*>(json)).get<Description>(),
                      reinterpret_cast<void (*)(const char*)>(dlsym(module->library, name)),
                      reinterpret_cast<void (*)()>(dlsym(module->library, poison_shared))};
  if (kernel.description.architecture != gpus[size_t(module->gpu)]) return failed(no_binary_for_gpu);
  return functions.add(function, std::make_shared<Function>(Function{module, kernel}));
}

Status hipModuleLaunchKernel(Function* handle, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                             unsigned y, unsigned z, unsigned /*shared_bytes*/, Stream* queue, void** each,
                             void** extra) {
  const std::shared_ptr<Function> function = functions[handle];
  const std::shared_ptr<Module> module = modules[function->module];
  const std::shared_ptr<Stream> stream = stream_of(queue);
  check_image(*module);
  if (module->gpu != stream->gpu || module->gpu != current_gpu) stop("a launch is not on its module's GPU");
  const Extents grid{grid_x, grid_y, grid_z};
  const Extents group{x, y, z};
  for (size_t axis = 0; axis < grid.size(); ++axis) {
    const uint64_t threads = uint64_t{grid[axis]} * group[axis];
    if (threads == 0 || threads > UINT32_MAX) return failed(invalid_configuration);
  }
  if (uint64_t{x} * y * z > function->kernel.description.max_group_size) return failed(invalid_configuration);
  enqueue(*stream, [=, arguments = packed(function->kernel.description, each, extra)] {
    const std::scoped_lock lock(module->running);
    run(function->kernel, grid, group, arguments.data());
  });
  return success;
}
}
#pragma GCC visibility pop

}  // namespace hip_emulator
