// What a backend provides. It only allocates, copies, compiles, launches and waits; core does the rest.
// Every function may be called from any thread, and reports failure as
// DeviceError or OutOfMemory, without a source line.
#pragma once

#include <functional>
#include <isokern/detail/callback.hpp>
#include <isokern/device.hpp>
#include <isokern/error.hpp>
#include <isokern/launch.hpp>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "core/device/view.hpp"
#include "core/ir/kernel.hpp"
#include "core/ir/target.hpp"

namespace isokern::detail {

struct Recording;

/// A byte of device memory: what `allocate` returned, or the application's pointer, and an offset from it.
struct DevicePointer {
  void* memory;
  int64_t offset;
};

/// One call of a program.
struct Launch {
  /// The number of groups, if the kernel has them. Else it counts tiles for Model::loops, and threads for
  /// Model::threads.
  int64_t count;
  /// One word for each of the kernel's `parameters`. A narrower value is in the low bytes.
  std::span<const uint64_t> words;
  /// The launch's shape and recording, which Model::interpreter works from instead of `words`.
  const Shape& shape;
  const Recording& recording;
  // For the profiler: the kernel's name as the user gave it, and the bytes that it moves.
  std::string_view name = {};
  int64_t bytes = 0;
};

/// The base of the classes that a backend implements: polymorphic, and not copyable.
struct Interface {
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

/// A point in a stream.
class StreamEvent : Interface {
 public:
  virtual void wait() = 0;
  virtual bool is_reached() = 0;
  /// The time since `start`. Both events must be reached, timed, and of one backend.
  virtual double seconds_since(StreamEvent& start) = 0;
};

/// Work that runs in the order of submission.
class Stream : Interface {
 public:
  // Unless the host's memory is pinned, `upload` and `download` are done with it when they return.
  virtual void upload(DevicePointer target, const void* source, size_t bytes) = 0;
  virtual void download(void* target, DevicePointer source, size_t bytes) = 0;
  /// Copies between two ranges of device memory that do not overlap.
  virtual void copy(DevicePointer target, DevicePointer source, size_t bytes) = 0;
  /// Copies from the memory of a device that Backend::connect has accepted, in the order of both this stream and
  /// `peer`, which is that device's. The host does not wait.
  virtual void copy_from_peer(DevicePointer /*target*/, Stream& /*peer*/, DevicePointer /*source*/, size_t /*bytes*/) {
    throw DeviceError("it has no peers");
  }

  /// Records an event after the work so far.
  virtual std::unique_ptr<StreamEvent> mark(bool timed) = 0;
  /// Makes later work wait for an event of another stream of this backend.
  virtual void await(StreamEvent& event) = 0;
  virtual void synchronize() = 0;
  virtual void* native() = 0;
  /// Whether the application is recording the stream's work in a graph of the driver's.
  virtual bool is_captured() { return false; }
};

/// What a vendor's compiler is given.
struct Source {
  std::string suffix = {};  // of a file that holds it: ".cl", ".spv"
  std::string code = {};
  std::vector<std::string> options = {};
  /// For a kernel without groups, the threads that a launch puts in one block. A driver may allow fewer.
  size_t block_size = 0;
};

/// Times work for the profiler.
class WorkTimer : Interface {
 public:
  /// When a piece of work ran, in nanoseconds of the host's steady clock.
  struct Interval {
    uint64_t id;
    int64_t start;
    int64_t duration;
  };

  /// Calls `submit`, which gives one kernel or copy to `stream`. `id` is not 0.
  virtual void time(Stream& stream, uint64_t id, Callback<void()> submit) = 0;
  /// Some of the intervals that have not been collected yet; or `all`, once the device has been waited for.
  virtual std::vector<Interval> collect(bool all) = 0;
};

/// What one thread of a kernel takes; -1 where the driver does not say.
struct Resources {
  int registers = -1;
  int64_t local_bytes = -1;  // of spilled registers and local arrays
  std::string vectors = {};  // on a CPU: see ir::describe_vectors
};

/// A compiled kernel.
class Program : Interface {
 public:
  virtual void run(Stream& stream, const Launch& launch) = 0;
  [[nodiscard]] virtual Resources resources() const { return {}; }
  /// What the compiler said, although it succeeded.
  [[nodiscard]] virtual std::string build_log() const { return {}; }
  /// The compiled code, as Backend::load takes it; empty if it cannot be saved. Called at most once, and only on a
  /// program from Backend::compile.
  virtual std::string take_code() { return std::move(code); }

  std::string code;  // set by a `compile` that has it at hand
};

/// A batch of matrix products for a vendor's BLAS. The result is contiguous. The words of its launch are the addresses
/// of the left operand, the right one, the result and the workspace.
struct BlasProduct {
  /// Its strides are in elements.
  struct Operand {
    bool runs_along_k;
    int64_t pitch;
    int64_t batch_stride;
  };

  Type type;  // of the operands: a 16-bit float, or a float that may be rounded to TF32
  Type result;
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Operand left;
  Operand right;
  size_t workspace_bytes;
};

/// One open device.
class Backend : Interface {
 public:
  using Work = std::function<void(Stream&)>;

  /// Allocates device memory that is aligned to at least ir::wide_bytes. Returns null if there is not enough.
  virtual void* allocate(size_t bytes) = 0;
  /// Frees memory from `allocate`, which no work uses any more.
  virtual void release(void* memory) noexcept = 0;
  /// Allocates pinned host memory. Returns null if there is not enough.
  virtual std::shared_ptr<void> allocate_pinned(size_t bytes) = 0;
  /// Throws if it can tell that the bytes [low, high) from the application's pointer are not the device's to use.
  /// Returns where they are.
  virtual Residence check_foreign(void* memory, int64_t low, int64_t high) = 0;
  // Two notices for a backend that tracks which bytes have been written. `forget` says that an allocation has a new
  // owner, and `expose` that the application has been given its address.
  virtual void forget(void* /*memory*/, size_t /*bytes*/) {}
  virtual void expose(void* /*memory*/) {}

  /// Whether work is done by the time that it is submitted.
  [[nodiscard]] virtual bool is_synchronous() const { return false; }
  virtual std::unique_ptr<Stream> create_stream() = 0;
  virtual std::unique_ptr<Stream> adopt_stream(void* native) = 0;
  /// Records the launches and copies of `work` as one graph of the driver's, without running them, and returns the work
  /// of replaying it. The result is empty if the driver has no graphs that are safe to use.
  virtual Work capture(const Work& /*work*/) { return {}; }
  /// Prepares for Stream::copy_from_peer from another device, and returns whether that can be used.
  virtual bool connect(Backend& /*source*/) { return false; }

  /// Compiles a kernel, whose stage is `expanded` for Model::interpreter, and else `lowered`. Once `stop` is requested,
  /// nobody wants the result: the compiler is stopped if it can be, and then this throws.
  virtual std::unique_ptr<Program> compile(const ir::Kernel& kernel, const std::stop_token& stop) = 0;
  /// Whether a compiler is present and is worth running on other threads, for several kernels at once.
  virtual bool compiles_in_background() { return false; }
  /// The source that `compile` would give the vendor's compiler; empty if there is none.
  virtual Source translate(const ir::Kernel& /*kernel*/) { return {}; }
  /// The kernel's program, from what Program::take_code or a Precompiler gave for one with the same ir::key.
  virtual std::unique_ptr<Program> load(const ir::Kernel& /*kernel*/, const std::string& /*code*/) {
    throw DeviceError("it loads no compiled code");
  }
  /// A text that identifies all that compiled code depends on, beside the kernel, the release and the DeviceInfo's name
  /// and driver. It is found without loading a compiler where that is possible. Empty if code is not to be kept on
  /// disk.
  virtual std::string toolchain() { return {}; }
  /// A program that calls the vendor's BLAS; null if there is none.
  virtual std::shared_ptr<Program> blas_product(const BlasProduct& /*product*/) { return nullptr; }
  /// A program that multiplies panels on a CPU's matrix unit, as platform::PanelProduct says; null if there is none.
  virtual std::shared_ptr<Program> panel_product() { return nullptr; }
  /// A timer that is more exact than events are; null if the driver has none.
  virtual std::unique_ptr<WorkTimer> make_timer() { return nullptr; }
  virtual void* native_context() = 0;
  /// Calls `work`, with this device as the thread's current one if the driver has such a thing.
  virtual void while_current(const std::function<void()>& work) { work(); }
};

/// A device that was found. Opening it, which can be slow, waits until it is used.
struct DeviceDescription {
  DeviceInfo info;
  ir::Target target;
  std::function<std::unique_ptr<Backend>()> open;
  /// The targets of the bundle sections whose code the device runs, the best first.
  std::vector<std::string> bundle_targets = {};
  /// Whether finding the device has started a driver, which a forked child cannot use.
  bool has_started_driver = false;
  /// Whether the driver interprets kernels, and so is thousands of times slower than one that compiles them.
  bool is_simulator = false;
  /// Set only on the proxy device of `isokern precompile`. It is called for each launch that repeats no recent one.
  std::function<void(const Recording&, const Shape&, const LaunchOptions&)> collect = {};
};

/// How to compile for a device that is not there.
struct Precompiler {
  DeviceInfo info;
  /// The targets to lower each kernel for: more than one if it is not known which driver will run the code.
  std::vector<ir::Target> lowerings;
  std::function<std::string(const ir::Kernel&)> translate;
  /// The bundle sections to make, each from the same sources.
  std::vector<std::string> sections;
  std::function<std::string(const std::string& source, const std::string& section)> compile;
  /// A source with no kernel, by which the compiler is tried.
  std::string trial_source = "typedef int nothing;\n";
};

struct Discovery {
  std::vector<DeviceDescription> devices = {};
  std::string problem = {};  // why there are none, or why some are left out
};

struct Driver {
  const char* name;
  bool numbered;  // its devices are called "name:n"
  /// Loads the driver and lists its devices. If it throws DeviceError, the message becomes Discovery::problem.
  Discovery (*discover)();
  /// The prefix of the driver's precompilation targets: "cuda" for "cuda:sm_90".
  std::string_view target_family = {};
  /// Makes the Precompiler for a target, without loading a driver. Throws DeviceError for a target that it cannot make.
  Precompiler (*precompiler)(const std::string& target) = nullptr;
};

/// All drivers, as the registry in backends/ lists them. Of two GPUs, that of the earlier driver is the default device.
std::span<const Driver> drivers();

/// A vendor's profiler: its functions that begin and end a named range of the calling thread.
struct Tool {
  int (*push)(const char* name);
  int (*pop)();
};

/// The profilers that the process runs under. They are found in backends/, without loading a driver.
std::vector<Tool> attached_tools();

/// What an id such as "cpu" or "opencl:1" names.
struct DeviceId {
  const Driver* driver;
  size_t number = 0;
};

/// Parses a device id, and gives nothing if `spelling` could name no device. It loads no driver to see if one is there.
std::optional<DeviceId> parse_device_id(std::string_view spelling);

}  // namespace isokern::detail
