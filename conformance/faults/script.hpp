// Records the backend calls that a launch makes, instead of running them, so that a reproducer can repeat them.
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

  /// Decodes a launch argument that is a pointer into its buffer and offset.
  static DevicePointer pointer_of(uint64_t word);

  ir::Kernel kernel;          // as the backend gets it, after lowering
  std::vector<size_t> sizes;  // the buffers' sizes: first the capture's, then the runtime's own
  std::vector<Step> steps;
};

/// Records the launch as it would run on the device. The device is only asked for its limits, so a faulty driver cannot
/// get in the way.
Script script_of(const detail::Capture& launch, const Device& device);

}  // namespace isokern::conformance
