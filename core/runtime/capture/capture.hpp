// One launch with its inputs, apart from any device or process: what an .ikr file holds.
#pragma once

#include <isokern/launch.hpp>
#include <string>
#include <vector>

#include "core/device/device_state.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

/// The byte that fills memory which nothing has written.
inline constexpr uint8_t poison_byte = 0xa5;

struct CapturedArray {
  Type type = Type::none;
  uint32_t buffer = 0;  // arrays that overlap share a buffer
  int64_t offset = 0;   // bytes from the buffer's start to the first element
  Shape shape = {};
  std::vector<int64_t> strides = {};  // in bytes
  std::string bytes = {};             // the elements in row-major order, with each axis of stride 0 left out

  /// The shape of what `bytes` holds.
  [[nodiscard]] Shape stored_shape() const;
  /// The elements lie in the bytes [low, high) of the buffer.
  [[nodiscard]] int64_t low() const;
  [[nodiscard]] int64_t high() const;
};

struct Capture {
  struct Site {
    std::string file;
    uint32_t line;
  };

  std::string device;  // the device that the capture was taken on, for people to read
  std::string name;
  Math math = Math::exact;
  Specialize specialize = Specialize::automatic;
  bool checked = false;
  Shape shape;
  ir::Kernel kernel;  // traced; its first arrays are `arrays`
  std::vector<CapturedArray> arrays;
  std::vector<uint64_t> scalars;
  std::vector<Binding> bindings;
  std::vector<Site> sites;
  std::vector<Message> messages;
};

/// For each buffer, whether the kernel reads it.
std::vector<bool> read_buffers(const Capture& capture);

/// A launch that has been traced and not yet submitted.
struct PendingLaunch {
  const Recording& recording;
  const Shape& shape;
  LaunchOptions options;
  const DeviceState& device;
};

/// Captures a launch: waits for the writers of its arrays, and reads them. Arrays that the launch only writes are saved
/// as poison.
Capture capture(const PendingLaunch& launch);

/// The capture sink for ISOKERN_CAPTURE: saves the launch in that folder, unless a launch of its kernel has been saved.
/// Throws FileError.
void save_if_first(const PendingLaunch& launch);

/// While this lives, the device's launches are shown to `sink`, in place of the device's own. No thread may launch on
/// the device while one is made or destroyed.
class CaptureScope {
 public:
  CaptureScope(DeviceState& device, CaptureSink sink)
      : device_(device), outer_(device.exchange_capture_sink(std::move(sink))) {}
  CaptureScope(const CaptureScope&) = delete;
  CaptureScope& operator=(const CaptureScope&) = delete;
  ~CaptureScope() { device_.exchange_capture_sink(std::move(outer_)); }

 private:
  DeviceState& device_;
  CaptureSink outer_;
};

/// Throws FileError, with the reason alone, unless the capture can be replayed.
void validate(const Capture& capture);

// The contents of an .ikr file for the capture. docs/replay.md has the format.
std::string to_ikr(const Capture& capture);
/// Parses and validates the contents of an .ikr file. Throws FileError, without a file's name.
Capture from_ikr(std::string_view file);
Capture read_ikr(const std::string& path);

}  // namespace isokern::detail
