#pragma once

#include <cstdint>
#include <isokern/detail/export.hpp>
#include <isokern/detail/type.hpp>
#include <isokern/location.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace isokern {
namespace detail {
class DeviceState;
}

/// The most items in a group, on any device.
inline constexpr int max_group_size = 1024;

enum class DeviceKind : uint8_t { cpu, gpu, other };

struct DeviceInfo {
  std::string backend;  ///< "reference", "cpu", "cuda", "hip" or "opencl"
  std::string name;
  std::string driver;  ///< the driver or compiler, and its version
  DeviceKind kind = DeviceKind::other;
  int compute_units = 1;  ///< threads or multiprocessors
  int vector_bytes = 16;  ///< the width of a CPU's vector registers
  int64_t memory_bytes = 0;
  int64_t max_allocation_bytes = 0;
  int max_group_size = isokern::max_group_size;
  int64_t max_shared_bytes = 0;  ///< for a group's shared arrays and its collectives together
  bool fp64 = true;
  bool atomics64 = true;  ///< atomics on 64-bit elements
  bool exact = true;      ///< false where the driver cannot keep subnormals
};

/// Counted at submission, since the process began.
struct DeviceStats {
  int64_t launches = 0;
  int64_t compilations = 0;
  int64_t loads = 0;            ///< kernels that came compiled, from a bundle or the disk cache
  int64_t cache_hits = 0;       ///< launches that needed no compilation
  int64_t bytes_allocated = 0;  ///< the total ever asked for, whether or not the pool had it
  int64_t bytes_in_use = 0;     ///< held by arrays now
  int64_t bytes_pooled = 0;     ///< held by the pool now, for reuse
};

/// The driver's objects: a CUcontext and a CUstream, null and a hipStream_t, or a cl_context and a cl_command_queue.
/// Null on the host.
struct NativeDevice {
  void* context = nullptr;
  void* queue = nullptr;
};

/// A cheap handle to a device, valid for the life of the process and from any thread.
class ISOKERN_API Device {
 public:
  explicit Device(detail::DeviceState& state) : state_(&state) {}

  /// As ik::device takes it: "cpu", "cuda:0".
  [[nodiscard]] const std::string& id() const;
  [[nodiscard]] const std::string& name() const { return info().name; }
  [[nodiscard]] const DeviceInfo& info() const;
  [[nodiscard]] DeviceStats stats() const;
  [[nodiscard]] NativeDevice native(Location where = Location::here()) const;

  /// Whether kernels on this device can compute with T.
  template <Element T>
  [[nodiscard]] bool supports() const {
    return !std::is_same_v<detail::PartOf<T>, double> || info().fp64;
  }

  /// Waits for everything submitted so far, on all of its queues.
  void synchronize(Location where = Location::here()) const;
  /// Gives the pool's unused memory back to the driver.
  void trim(Location where = Location::here()) const;

  [[nodiscard]] detail::DeviceState& state() const { return *state_; }
  friend bool operator==(const Device&, const Device&) = default;

 private:
  detail::DeviceState* state_;
};

/// The default device: that of a UseDevice in scope, else $ISOKERN_DEVICE, else the fastest exact one.
ISOKERN_API Device device(Location where = Location::here());

/// "reference", "cpu", "cuda[:n]", "hip[:n]" or "opencl[:n]". Throws DeviceError rather than give another.
ISOKERN_API Device device(std::string_view id, Location where = Location::here());

/// Every device present, `reference` first.
ISOKERN_API std::vector<Device> devices();

struct BackendStatus {
  std::string name;
  std::vector<Device> devices;
  std::string problem;  ///< why there is no device, or why some are left out; empty if all is well
};

/// Every backend, whether or not it works here.
ISOKERN_API std::vector<BackendStatus> backends();

/// Makes a device the calling thread's default until the end of the scope.
class ISOKERN_API UseDevice {
 public:
  explicit UseDevice(const Device& device);
  UseDevice(const UseDevice&) = delete;
  UseDevice& operator=(const UseDevice&) = delete;
  ~UseDevice();

 private:
  detail::DeviceState* previous_;
};

}  // namespace isokern
