// Measures a launch for the choice of a schedule. This runs at every launch, so it only sorts extents, strides and
// addresses into a few classes; choose_schedule.cpp decides what to do about them, once for each variant.
#pragma once

#include <span>

#include "core/compiler/analysis/access_patterns.hpp"
#include "core/device/view.hpp"
#include "core/ir/layout_key.hpp"
#include "core/ir/target.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

/// One launch of an expanded kernel.
struct Request {
  const Shape& shape;
  const Recording& recording;
  const ir::Kernel& kernel;
  const ir::AccessPatterns& patterns;
  const ir::Target& target;

  [[nodiscard]] bool has_threads() const { return target.model == ir::Target::Model::threads; }
  /// The address of an array's first element. Where there are no addresses, a buffer counts as aligned.
  [[nodiscard]] uintptr_t address(size_t array) const {
    const View& view = *recording.arrays[array].view;
    return (target.has_addresses ? reinterpret_cast<uintptr_t>(view.memory.get()) : 0) +
           static_cast<uintptr_t>(view.offset);
  }
};

/// Whether the launch has no groups, and enough items to be worth a longer schedule.
bool is_large(const Request& request);

/// Sets LayoutKey::size and each array's `private_slots`; and for a large launch each array's `is_aligned_alike` and
/// `is_transposed`, and the shape argument `misalignment`.
void classify_size(const Request& request, std::span<int64_t> shape_args, ir::LayoutKey& layout);
/// The part of that which concerns the transpose of a large launch.
void classify_transpose(const Request& request, std::span<const int64_t> shape_args, ir::LayoutKey& layout);

}  // namespace isokern::detail
