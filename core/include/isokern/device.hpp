// Devices: finding and choosing one, what it reports, and loading precompiled kernels.
#pragma once

#include <cstddef>
#include <cstdint>
#include <isokern/detail/export.hpp>
#include <isokern/detail/parameters.hpp>
#include <isokern/detail/type.hpp>
#include <isokern/location.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace isokern {
namespace detail {
class DeviceState;
}

/// @addtogroup api_devices
/// @{

/// The maximum number of items in a group on any device. DeviceInfo has each device's own limit.
inline constexpr int max_group_size = 1024;

/// The kind of hardware behind a device.
enum class DeviceKind : uint8_t {
  cpu,   ///< a general-purpose processor
  gpu,   ///< a graphics or compute card
  other  ///< anything else
};

/// The fixed properties of a device, from Device::info().
struct DeviceInfo {
  std::string backend;                           ///< the backend: "reference", "cpu", "cuda", "hip" or "opencl"
  std::string name;                              ///< the hardware's name
  std::string driver;                            ///< the driver or compiler, and its version
  DeviceKind kind = DeviceKind::other;           ///< the kind of hardware
  int compute_units = 1;                         ///< the number of CPU threads or GPU multiprocessors
  int vector_bytes = 16;                         ///< the width of a CPU's vector registers, in bytes
  int64_t memory_bytes = 0;                      ///< the size of the device's memory
  int64_t max_allocation_bytes = 0;              ///< the size of the largest single allocation
  int max_group_size = isokern::max_group_size;  ///< the maximum number of items in a group
  int64_t max_shared_bytes = 0;                  ///< the room for a group's shared arrays and collectives together
  bool fp64 = true;                              ///< whether kernels can compute with `double`
  bool atomics64 = true;                         ///< whether atomics work on 64-bit elements
  bool exact = true;  ///< whether results have the same bits as on other devices; false if the driver lacks subnormals
  std::string pci_address = {};  ///< the address of a `cuda` or `hip` GPU on its machine, such as "0000:3b:00.0"
};

/// A device's counters, from Device::stats(). Work is counted when it is submitted, since the process began.
struct DeviceStats {
  int64_t launches = 0;         ///< the number of kernels launched
  int64_t compilations = 0;     ///< the number of kernels that the device's compiler has built
  int64_t loads = 0;            ///< the number of kernels that came compiled, from a bundle or the disk cache
  int64_t cache_hits = 0;       ///< the number of launches that needed no compilation
  int64_t bytes_allocated = 0;  ///< the bytes ever requested, whether or not the pool had them
  int64_t bytes_in_use = 0;     ///< the bytes that arrays hold now
  int64_t bytes_pooled = 0;     ///< the bytes that the pool holds now, for reuse
};

/// The driver's objects behind a device, from Device::native(). Both are null on `cpu` and `reference`.
struct NativeDevice {
  void* context = nullptr;  ///< the primary `CUcontext` or the `cl_context`; null on HIP
  void* queue = nullptr;    ///< the device's own `CUstream`, `hipStream_t` or `cl_command_queue`
};

/// A cheap handle to a device, valid for the life of the process and from any thread.
class ISOKERN_API Device {
 public:
  /// @private Wraps the library's state of a device.
  explicit Device(detail::DeviceState& state) : state_(&state) {}

  /// The string that isokern::device() takes for this device, such as "cpu" or "cuda:0".
  [[nodiscard]] const std::string& id() const;
  /// The hardware's name.
  [[nodiscard]] const std::string& name() const { return info().name; }
  /// The device's properties and limits.
  [[nodiscard]] const DeviceInfo& info() const;
  /// The device's counts of launches, compilations and memory, as they are now.
  [[nodiscard]] DeviceStats stats() const;
  /// The driver's context and queue, for use with your own CUDA, HIP or OpenCL code.
  [[nodiscard]] NativeDevice native(Location where = Location::here()) const;

  /// Whether kernels on this device can compute with `T`. `double` and its complex type need DeviceInfo::fp64.
  template <Element T>
  [[nodiscard]] bool supports() const {
    return !std::is_same_v<detail::PartOf<T>, double> || info().fp64;
  }

  /// Waits for everything submitted so far, on all of the device's queues. Throws KernelError if a kernel that this
  /// thread launched has failed since its last wait.
  void synchronize(Location where = Location::here()) const;
  /// Gives the pool's unused memory back to the driver.
  void trim(Location where = Location::here()) const;

  /// @private The library's state of the device.
  [[nodiscard]] detail::DeviceState& state() const { return *state_; }
  /// Whether two handles name the same device.
  friend bool operator==(const Device&, const Device&) = default;

 private:
  detail::DeviceState* state_;
};

/// The default device: that of a UseDevice in scope, else the one that `ISOKERN_DEVICE` names, else the first exact
/// GPU, else `cpu`. Throws DeviceError if the variable names a device that is absent.
ISOKERN_API Device device(Location where = Location::here());

/// The device that `id` names: "reference", "cpu", "cuda[:n]", "hip[:n]" or "opencl[:n]". Throws DeviceError if it is
/// absent, and never gives another.
ISOKERN_API Device device(std::string_view id, Location where = Location::here());

/// Every device present, `reference` first.
ISOKERN_API std::vector<Device> devices();

/// What one backend found on this machine, from backends().
struct BackendStatus {
  std::string name;             ///< the backend's name, such as "cuda"
  std::vector<Device> devices;  ///< the backend's usable devices
  std::string problem;          ///< why there is no device, or why some are left out; empty if all is well
};

/// The status of every backend, whether or not it works on this machine.
ISOKERN_API std::vector<BackendStatus> backends();

/// Makes a device the calling thread's default until the end of the scope.
class ISOKERN_API UseDevice {
 public:
  /// Makes `device` the calling thread's default.
  explicit UseDevice(const Device& device);
  UseDevice(const UseDevice&) = delete;
  UseDevice& operator=(const UseDevice&) = delete;
  /// Restores the previous default device.
  ~UseDevice();

 private:
  detail::DeviceState* previous_;
};

/// Offers the kernels of a bundle, a file from `isokern precompile`, to all later launches. Those of earlier bundles
/// and of `ISOKERN_BUNDLE` stay available. A bundle of another release is passed over with a line on stderr. Throws
/// FileError if the file cannot be read, or is damaged.
///
/// A bundle is code: trust it as you would a shared library.
ISOKERN_API void load_bundle(const detail::Path& path, Location where = Location::here());

/// Offers the kernels of a bundle in memory to all later launches. The bytes are copied. A bundle of another release is
/// passed over with a line on stderr, and a damaged one throws FileError.
ISOKERN_API void load_bundle(std::span<const std::byte> bytes, Location where = Location::here());

/// @}

}  // namespace isokern
