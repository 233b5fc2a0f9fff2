#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/array/view.hpp"

namespace isokern::detail {

/// The byte that fills memory which nothing has written.
inline constexpr uint8_t poison_byte = 0xa5;

/// While this lives, each new array of the device is poisoned and lies between two guard zones. So a kernel that writes
/// nothing cannot pass on what the memory held before, and one that writes beside its array is seen.
class Fences {
 public:
  explicit Fences(DeviceState& device);
  Fences(const Fences&) = delete;
  Fences& operator=(const Fences&) = delete;
  ~Fences();

  /// Gives `array`, which is contiguous, its memory. That is held until the fences go.
  void place(Geometry& array);

  /// Waits for the arrays' writers, and describes the first guard zone that has changed.
  std::optional<std::string> breach();

 private:
  struct Fenced {
    ViewPtr whole;
    Shape shape;
  };

  DeviceState& device_;
  Fences* outer_;
  std::mutex mutex_;
  std::vector<Fenced> arrays_;
};

}  // namespace isokern::detail
