// What a backend provides. It only allocates, copies, compiles, launches and waits; core does the rest.
// Work runs in the order of submission. Every function may be called from any thread, and reports failure as
// DeviceError or OutOfMemory, without a source line.
#pragma once

#include <functional>
#include <isokern/device.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/ir/kernel.hpp"
#include "core/passes/target.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

/// A byte of device memory: what `allocate` returned, or the application's pointer, and an offset from it.
struct Place {
  void* memory;
  int64_t offset;
};

struct Launch {
  /// The items for Model::loops, the threads for Model::threads.
  int64_t count;
  /// One for each of the kernel's `parameters`. A narrower value is in the low bytes.
  std::span<uint64_t> words;
  /// What Model::interpreter works from instead.
  const Shape& shape;
  const Recording& recording;
};

/// A compiled kernel.
class Program {
 public:
  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  virtual ~Program() = default;

  virtual void run(const Launch& launch) = 0;
};

/// One open device.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Memory aligned to at least ir::wide_bytes, or null if there is not enough.
  virtual void* allocate(size_t bytes) = 0;
  /// No work uses the memory any more.
  virtual void release(void* memory) noexcept = 0;
  /// Throws if it can tell that the bytes [low, high) from the application's pointer are not the device's to use.
  virtual void check_foreign(void* memory, int64_t low, int64_t high) = 0;

  /// `source` may be reused as soon as this returns.
  virtual void upload(Place target, const void* source, size_t bytes) = 0;
  /// Waits.
  virtual void download(void* target, Place source, size_t bytes) = 0;
  /// The two do not overlap.
  virtual void copy(Place target, Place source, size_t bytes) = 0;

  /// The kernel is `expanded` for Model::interpreter, else `lowered`.
  virtual std::unique_ptr<Program> compile(const ir::Kernel& kernel) = 0;
  virtual void synchronize() = 0;
  virtual NativeDevice native() = 0;
};

/// A device that was found. Opening it, which can be slow, waits until it is used.
struct DeviceDescription {
  DeviceInfo info;
  ir::Target target;
  std::function<std::unique_ptr<Backend>()> open;
};

struct Discovery {
  std::vector<DeviceDescription> devices = {};
  std::string problem = {};  // why there are none, or why some are left out
};

struct Driver {
  const char* name;
  bool numbered;  // its devices are called "name:n"
  /// Loads the driver. A DeviceError from it is the problem.
  Discovery (*discover)();
};

/// Defined by the registry in backends/. The earlier of two GPUs is the default.
std::span<const Driver> drivers();

}  // namespace isokern::detail
