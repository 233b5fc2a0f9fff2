#include "conformance/faults/edits.hpp"
#include "core/device/view.hpp"
#include "core/runtime/capture/image.hpp"

namespace isokern::conformance {
namespace {

using detail::Capture;
using detail::CapturedArray;
using ir::Op;

Shape with_extent(const Shape& shape, const Cut& cut) {
  std::vector<int64_t> extents(shape.begin(), shape.end());
  extents[static_cast<size_t>(cut.axis)] = cut.extent;
  return extents;
}

Shape shape_without(const Shape& shape, int axis) {
  std::vector<int64_t> extents(shape.begin(), shape.end());
  extents.erase(extents.begin() + axis);
  return extents;
}

void slice(CapturedArray& array, const Cut& cut) {
  const Shape stored = array.stored_shape();
  const int64_t stride = array.strides[static_cast<size_t>(cut.axis)];
  array.shape = with_extent(array.shape, cut);
  if (stride == 0 || stored.size() == 0) return;

  int64_t step = ir::bytes(array.type);  // in `bytes`, along the axis
  for (int axis = cut.axis + 1; axis < stored.rank(); ++axis) step *= stored[axis];
  std::string kept;
  for (int64_t line = 0; line < std::ssize(array.bytes); line += step * stored[cut.axis])
    kept.append(array.bytes, static_cast<size_t>(line + cut.first * step), static_cast<size_t>(cut.extent * step));
  array.bytes = std::move(kept);
  array.offset += cut.first * stride;
}

}  // namespace

Capture with_fewer_items(Capture launch, Cut cut, bool with_arrays) {
  for (CapturedArray& array : launch.arrays) {
    if (with_arrays && array.shape == launch.shape) slice(array, cut);
  }
  launch.shape = with_extent(launch.shape, cut);
  settle_buffers(launch);
  return launch;
}

Capture with_smaller_array(Capture launch, size_t array, Cut cut) {
  slice(launch.arrays[array], cut);
  settle_buffers(launch);
  return launch;
}

Capture with_smaller_group(Capture launch, Cut cut) {
  launch.kernel.group[static_cast<size_t>(cut.axis)] = cut.extent;
  launch.kernel.group_size = static_cast<int>(Shape(launch.kernel.group).size());
  return launch;
}

Capture without_axis(Capture launch, int axis) {
  ir::Kernel& kernel = launch.kernel;
  for (ir::Instr& instr : kernel.code) {
    if (instr.op == Op::coordinate && instr.imm == static_cast<uint64_t>(axis)) instr = {Op::constant, instr.type};
    if (instr.op == Op::coordinate && instr.imm > static_cast<uint64_t>(axis)) --instr.imm;
    if (ir::is_coordinate_access(instr.op) && instr.imm < launch.arrays.size() &&
        launch.arrays[instr.imm].shape == launch.shape)
      instr.args.erase(instr.args.begin() + axis);
  }
  for (size_t k = 0; k < launch.arrays.size(); ++k) {
    CapturedArray& array = launch.arrays[k];
    if (array.shape != launch.shape) continue;
    array.shape = shape_without(array.shape, axis);
    array.strides.erase(array.strides.begin() + axis);
    --kernel.arrays[k].rank;
  }
  launch.shape = shape_without(launch.shape, axis);
  --kernel.rank;
  return launch;
}

Capture with_packed_array(Capture launch, size_t array) {
  CapturedArray& packed = launch.arrays[array];
  const Shape stored = packed.stored_shape();
  packed.strides = detail::row_major_strides(stored);
  for (size_t axis = 0; axis < packed.strides.size(); ++axis)
    packed.strides[axis] *= stored[axis] > 1 ? ir::bytes(packed.type) : 0;
  packed.buffer = UINT32_MAX;
  packed.offset = 0;
  settle_buffers(launch);
  return launch;
}

}  // namespace isokern::conformance
