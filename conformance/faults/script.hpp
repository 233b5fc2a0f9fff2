// The calls that a launch comes to, written down instead of made.
#pragma once

#include <isokern/device.hpp>

#include "core/runtime/capture/capture.hpp"

namespace isokern::conformance {

struct Script {
  /// A byte of one of the buffers.
  struct DevicePointer {
    size_t buffer;
    int64_t offset;
  };

  struct Step {
    enum class Kind : uint8_t { upload, copy, launch };

    Kind kind;
    DevicePointer target = {};
    DevicePointer source = {};  // of a copy
    int64_t count = 0;          // the bytes of a copy; for a launch, as in detail::Launch
    std::string bytes = {};
    std::vector<uint64_t> words = {};  // one for each of the kernel's parameters
  };

  /// What a word that is a pointer points to.
  static DevicePointer place_of(uint64_t word);

  ir::Kernel kernel;          // lowered
  std::vector<size_t> sizes;  // of the buffers: first the capture's, then the runtime's own
  std::vector<Step> steps;
};

/// It only asks the device for its limits, so a faulty driver cannot get in the way.
Script script_of(const detail::Capture& launch, const Device& device);

}  // namespace isokern::conformance
