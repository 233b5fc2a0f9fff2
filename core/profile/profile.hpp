// What the runtime tells the profiler: spans of the host's time, and the work that each gives to a device. With no
// profiler, each call tests one flag.
#pragma once

#include <isokern/detail/callback.hpp>
#include <isokern/location.hpp>
#include <string_view>

#include "core/device/backend.hpp"

namespace isokern::detail {
struct QueueSlot;
}

namespace isokern::profile {

enum class Kind : uint8_t { region, call, kernel, copy, allocation, wait, compilation };

// The names of the spans of copies.
inline constexpr const char* copy_to_device = "copy to device";
inline constexpr const char* copy_to_host = "copy to host";
inline constexpr const char* copy_on_device = "copy on device";
inline constexpr const char* copy_between_devices = "copy between devices";

// `start` sets these, before any device is found.
inline bool is_recording = false;  // ISOKERN_PROFILE asks for a table or a trace
inline bool is_on = false;         // it does, or a vendor's profiler is attached

/// Reads ISOKERN_PROFILE and looks for vendors' profilers, at the first call. Throws DeviceError for a bad setting.
void start();
/// Has the report made at exit, before the handlers of the drivers that have been started so far.
void report_at_exit();

/// Opens a span of the calling thread, inside its open ones, and returns a number for `end`. The name is copied. A call
/// inside another call is a part of that, and gets no span; the result is then 0.
uint64_t begin(Kind kind, std::string_view name, Location where, int64_t bytes = 0);
/// Closes a span, and any that are open inside it.
void end(uint64_t span);

/// A span that lasts as long as the object.
class Span {
 public:
  Span(Kind kind, std::string_view name, Location where, int64_t bytes = 0) {
    if (is_on) [[unlikely]]
      span_ = begin(kind, name, where, bytes);
  }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
  ~Span() {
    if (span_ != 0) [[unlikely]]
      end(span_);
  }

 private:
  uint64_t span_ = 0;
};

/// A span of the kind `compilation`. Its time counts as compiling, and not as the host's, for the span around it.
struct Compiling : Span {
  explicit Compiling(std::string_view name) : Span(Kind::compilation, name, {}) {}
};

// The rest concerns the calling thread's innermost span, and does nothing unless is_recording.

/// Names the device of a kernel. Call it before anything else is noted.
void note_device(detail::DeviceState& device);
void count_compilation();

/// What a launch or a copy gives to a device.
struct Work {
  int64_t bytes;
  const detail::Program* program = nullptr;  // null for a copy
};

/// Calls `submit`, which gives one kernel or copy to the queue's stream, and times that on the device.
void time_on_device(detail::DeviceState& device, const detail::QueueSlot& queue, const Work& work,
                    detail::Callback<void()> submit);

/// As time_on_device, but only if is_recording.
template <class Submit>
void on_device(detail::DeviceState& device, const detail::QueueSlot& queue, const Work& work, const Submit& submit) {
  is_recording ? time_on_device(device, queue, work, submit) : submit();
}

}  // namespace isokern::profile
