// Whether a device runs one launch as `reference` does, and if not, what is wrong.
#pragma once

#include <functional>
#include <isokern/device.hpp>

#include "conformance/verdict.hpp"
#include "core/runtime/capture/image.hpp"

namespace isokern::conformance {

/// `skipped` if `reference` cannot run it, with no symptom if the launch itself has a mistake. Otherwise it calls
/// `defined`, and then the device runs. The detail lists the elements that differ, in hex.
Verdict judge(const detail::Capture& launch, const Device& device, const std::function<void()>& defined);

/// A number in memory: an element, or a part of a complex one.
struct Cell {
  size_t array;
  int64_t element;  // row-major
  detail::Type type;
  uint32_t buffer;
  int64_t offset;

  [[nodiscard]] uint64_t in(const detail::Image& image) const;
};

/// Those of the arrays that the launch writes.
std::vector<Cell> written_cells(const detail::Capture& launch);

}  // namespace isokern::conformance
