// Decides whether a device runs one launch as `reference` does, and if not, what is wrong.
#pragma once

#include <functional>
#include <isokern/device.hpp>
#include <vector>

#include "conformance/verdict.hpp"
#include "core/runtime/capture/capture.hpp"
#include "core/runtime/capture/image.hpp"

namespace isokern::conformance {

/// Runs the launch on `reference`, calls `defined`, runs it on the device, and compares the memory. The verdict's
/// detail lists the elements that differ, in hex. The verdict is `skipped` if `reference` cannot run the launch, with
/// no symptom if the launch itself has a mistake.
Verdict judge(const detail::Capture& launch, const Device& device, const std::function<void()>& defined);

/// The location of one number in a launch's memory: an element, or one part of a complex element.
struct Slot {
  size_t array;
  int64_t element;  // its row-major index in the array
  detail::Type type;
  uint32_t buffer;
  int64_t offset;

  [[nodiscard]] uint64_t in(const detail::Image& image) const;
};

/// Every slot of the arrays that the launch writes.
std::vector<Slot> written_slots(const detail::Capture& launch);

/// For each array of the launch, whether it has leeway: two correct devices may leave different values in it, through
/// Math::fast or the order of atomics. In doubt, the answer is true.
std::vector<bool> find_leeway(const detail::Capture& launch);

}  // namespace isokern::conformance
