// The edits that `shrink` tries on a launch: to its kernel's code, and to its shapes.
#include <algorithm>

#include "conformance/faults/shrink.hpp"
#include "core/compiler/lower/lower.hpp"
#include "core/device/view.hpp"
#include "core/ir/builder.hpp"
#include "core/runtime/capture/image.hpp"

namespace isokern::conformance {
namespace {

using detail::Capture;
using detail::CapturedArray;
using ir::Op;
using ir::Value;

/// The kernel without the instructions that `goes` marks. No instruction that stays may use one that goes.
ir::Kernel without(const ir::Kernel& kernel, const std::vector<bool>& goes) {
  ir::Builder b(kernel, kernel.stage);
  ir::rewrite(kernel, [&](ir::Instr instr, Value old) { return goes[old] ? 0 : b.append(std::move(instr)); });
  return b.finish();
}

/// Removes the combiners that have no collective after them, and the declarations of local arrays that are not used.
ir::Kernel without_orphans(const ir::Kernel& kernel) {
  const std::vector<Value> match = ir::match_regions(kernel);
  std::vector<bool> goes(kernel.size());
  std::vector<bool> is_used(kernel.arrays.size());
  bool needs_combiner = false;
  for (Value v = kernel.size(); v-- > 0;) {
    const ir::Instr& instr = kernel[v];
    if (instr.op == Op::reduce || instr.op == Op::scan) needs_combiner = true;
    if (instr.op == Op::function && !std::exchange(needs_combiner, false))
      std::fill(goes.begin() + v, goes.begin() + match[v] + 1, true);
    if (ir::is_access(instr.op)) is_used[instr.imm] = true;
    if (instr.op == Op::local) goes[v] = !is_used[instr.imm];
  }
  return without(kernel, goes);
}

void drop_unused_arrays(Capture& launch) {
  ir::Kernel& kernel = launch.kernel;
  const auto names_array = [](const ir::Instr& instr) { return ir::is_access(instr.op) || instr.op == Op::local; };
  for (size_t k = kernel.arrays.size(); k-- > 0;) {
    bool is_used = false;
    kernel.arrays[k].written = false;
    for (const ir::Instr& instr : kernel.code) {
      if (!names_array(instr) || instr.imm != k) continue;
      is_used = true;
      kernel.arrays[k].written |= ir::is_element_store(instr.op) || ir::is_atomic(instr.op);
    }
    if (is_used) continue;
    for (ir::Instr& instr : kernel.code) instr.imm -= names_array(instr) && instr.imm > k ? 1U : 0U;
    kernel.arrays.erase(kernel.arrays.begin() + static_cast<ptrdiff_t>(k));
    if (k < launch.arrays.size()) launch.arrays.erase(launch.arrays.begin() + static_cast<ptrdiff_t>(k));
  }
  settle_buffers(launch);
}

Capture with_kernel(Capture launch, const ir::Kernel& kernel) {
  launch.kernel = ir::remove_dead_code(without_orphans(ir::remove_dead_code(kernel)));
  drop_unused_arrays(launch);
  return launch;
}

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

  int64_t step = ir::bytes(array.type);  // the stride along the axis within array.bytes
  for (int axis = cut.axis + 1; axis < stored.rank(); ++axis) step *= stored[axis];
  std::string kept;
  for (int64_t line = 0; line < std::ssize(array.bytes); line += step * stored[cut.axis])
    kept.append(array.bytes, static_cast<size_t>(line + cut.first * step), static_cast<size_t>(cut.extent * step));
  array.bytes = std::move(kept);
  array.offset += cut.first * stride;
}

}  // namespace

std::vector<Value> statements_of(const ir::Kernel& kernel) {
  std::vector<bool> is_used(kernel.size());
  for (const ir::Instr& instr : kernel.code) {
    for (const Value arg : instr.args) is_used[arg] = true;
  }
  std::vector<Value> statements;
  std::vector<Op> open;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Op op = kernel[v].op;
    const bool is_structure =
        op == Op::else_ || op == Op::end || op == Op::function || op == Op::yield || op == Op::local;
    // A loop would never end without its break_if.
    const bool ends_loop = op == Op::break_if && open.back() == Op::loop;
    if (ir::has_effect(kernel[v]) && !is_structure && !ends_loop && !(ir::is_atomic(op) && is_used[v]))
      statements.push_back(v);
    if (ir::opens_region(op)) open.push_back(op);
    if (op == Op::end) open.pop_back();
  }
  return statements;
}

Capture without_statements(Capture launch, std::span<const Value> statements) {
  const std::vector<Value> match = ir::match_regions(launch.kernel);
  std::vector<bool> goes(launch.kernel.size());
  for (const Value v : statements)
    std::fill(goes.begin() + v, goes.begin() + ir::end_of(launch.kernel, match, v) + 1, true);
  const ir::Kernel kernel = without(launch.kernel, goes);
  return with_kernel(std::move(launch), kernel);
}

Capture without_branch(Capture launch, Value branch) {
  const std::vector<Value> match = ir::match_regions(launch.kernel);
  std::vector<bool> goes(launch.kernel.size());
  goes[branch] = true;
  std::fill(goes.begin() + match[branch], goes.begin() + ir::end_of(launch.kernel, match, branch) + 1, true);
  const ir::Kernel kernel = without(launch.kernel, goes);
  return with_kernel(std::move(launch), kernel);
}

Capture bypassing(Capture launch, Value value, Value operand) {
  ir::Kernel kernel = launch.kernel;
  for (ir::Instr& instr : kernel.code) std::ranges::replace(instr.args, value, operand);
  return with_kernel(std::move(launch), kernel);
}

bool ends_with(const Shape& shape, const Shape& last) {
  return shape.rank() >= last.rank() && std::equal(last.begin(), last.end(), shape.end() - last.rank());
}

Capture with_fewer_items(Capture launch, Cut cut, bool with_arrays) {
  for (CapturedArray& array : launch.arrays) {
    if (with_arrays && ends_with(array.shape, launch.shape))
      slice(array, {cut.axis + array.shape.rank() - launch.shape.rank(), cut.first, cut.extent});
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
