// One launch with its inputs, apart from any device or process: what an .ikr file holds.
#pragma once

#include <isokern/launch.hpp>
#include <string>
#include <vector>

#include "core/support/environment.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

class DeviceState;

struct CapturedArray {
  Type type = Type::none;
  uint32_t buffer = 0;  // arrays that overlap share one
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

  std::string device;  // that it was taken on, for people to read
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

/// A launch that has been traced and not yet submitted.
struct PendingLaunch {
  const Recording& recording;
  const Shape& shape;
  LaunchOptions options;
  const DeviceState& device;
};

/// Waits for the writers of its arrays, and reads them. Those that it only writes are saved as poison.
Capture capture(const PendingLaunch& launch);

/// Whether ISOKERN_CAPTURE is set.
inline bool saves_launches() {
  static const bool on = !path_setting("ISOKERN_CAPTURE").empty();
  return on;
}
/// Saves the launch in that folder, unless one of its kernel has been. Throws FileError.
void save_if_first(const PendingLaunch& launch);

/// Throws FileError, with the reason alone, unless the capture can be replayed.
void validate(const Capture& capture);

// The contents of an .ikr file. docs/replay.md has the format.
std::string to_ikr(const Capture& capture);
/// Throws FileError, without a file's name.
Capture from_ikr(std::string_view file);
Capture read_ikr(const std::string& path);

}  // namespace isokern::detail
