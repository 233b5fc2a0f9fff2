#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/device/memory_pool.hpp"

namespace isokern::conformance {

/// While this lives, each array that the calling thread makes on the device is filled with poison and lies between two
/// guard zones. So a kernel that writes nothing cannot pass on what the memory held before, and one that writes beside
/// its array is seen. The arrays' memory is held until this is destroyed.
class GuardZones final : detail::AllocationScope {
 public:
  explicit GuardZones(detail::DeviceState& device) : device_(device) {}

  /// Waits for the arrays' writers, and describes the first guard zone that has changed.
  [[nodiscard]] std::optional<std::string> breach() const;

 private:
  struct Guarded {
    detail::ViewPtr whole;  // the array with both zones, as bytes
    Shape shape;
  };

  detail::ViewPtr provide(const detail::Geometry& wanted) override;

  detail::DeviceState& device_;
  std::vector<Guarded> arrays_;
};

}  // namespace isokern::conformance
