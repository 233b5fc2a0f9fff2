// Large products under Math::fast, by the vendor's BLAS if it is installed.
#include "core/runtime/queues/failure_router.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/runtime/variants/matrix_units.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "kernels/products/matmul_tiles.hpp"

namespace isokern::detail {
namespace {

/// With less work, or a shorter side, isokern's own kernel is as quick, and needs less time on the host.
constexpr double min_blas_steps = 0x1p31;
constexpr int64_t min_blas_extent = 192;

/// What cuBLAS asks for, for its fastest kernels.
constexpr size_t workspace_bytes = size_t{32} << 20;

/// The array behind an operand, if it is one whose lines are aligned to 16 bytes.
ViewPtr aligned_array(const FormulaPtr& operand, Location where) {
  if (operand->kind != Formula::Kind::array || operand->view->unit != operand->view->item_size) return nullptr;
  const int width = TiledOperand::of(*operand, operand->type, where).vector_width;
  return width * ir::bytes(operand->type) == ir::wide_bytes ? operand->view : nullptr;
}

/// The layout of an array that is (batch, outer, k), unless its lines overlap or run backwards.
std::optional<BlasProduct::Operand> blas_operand(const View& view) {
  const bool along_k = view.strides[2] == 1;
  const int64_t pitch = view.strides[along_k ? 1 : 2];
  if (pitch < view.shape[along_k ? 2 : 1] || pitch > INT32_MAX || view.strides[0] < 0) return std::nullopt;
  return BlasProduct::Operand{along_k, pitch, view.strides[0]};
}

}  // namespace

ViewPtr multiply_by_blas(const FormulaPtr& left, const FormulaPtr& right, Type result, Location where) {
  const Type type = left->type;
  const Shape extents{left->shape[0], left->shape[1], right->shape[1], left->shape[2]};
  DeviceState& device = *left->device;
  if (current_math() != Math::fast || (device.target().matrix_units.approximate & ir::MatrixUnits::bit(type)) == 0 ||
      static_cast<double>(extents.size()) < min_blas_steps || std::ranges::max(extents) > INT32_MAX ||
      std::min({extents[1], extents[2], extents[3]}) < min_blas_extent || device.capture_sink())
    return nullptr;
  static const bool is_allowed = at_line(where, "matmul", [] { return is_switched_on("ISOKERN_BLAS", true); });
  const std::array views{aligned_array(left, where), aligned_array(right, where)};
  if (!is_allowed || views[0] == nullptr || views[1] == nullptr || extents[2] * ir::bytes(result) % ir::wide_bytes != 0)
    return nullptr;
  const std::array operands{blas_operand(*views[0]), blas_operand(*views[1])};
  if (!operands[0] || !operands[1]) return nullptr;

  return at_line(where, "matmul", [&]() -> ViewPtr {
    const auto call = device.backend().blas_product(
        {type, result, extents[0], extents[1], extents[2], extents[3], *operands[0], *operands[1], workspace_bytes});
    if (call == nullptr) return nullptr;
    const profile::Span span(profile::Kind::kernel, "blas", where);
    profile::note_device(device);
    ViewPtr sums = allocate({extents[0], 1, extents[1], extents[2]}, ir::bytes(result), Device(device), where);
    const std::array arrays{ArrayUse{views[0], type}, ArrayUse{views[1], type}, ArrayUse{sums, result, true},
                            ArrayUse{allocate(workspace_bytes, 1, Device(device), where), Type::u8, true}};
    const proof::Footprint read{.reads = true};
    const proof::Footprint filled{.last = INT64_MAX, .fills = true};
    const std::array footprints{read, read, filled, filled};
    std::array<uint64_t, arrays.size()> words{};
    std::ranges::transform(arrays, words.begin(), [](const ArrayUse& array) {
      return reinterpret_cast<uintptr_t>(array.view->memory.get()) + static_cast<uint64_t>(array.view->offset);
    });
    const Recording no_recording;
    submit(device, {arrays, footprints}, [&] {
      Submission(device, arrays).run(call, *call, {1, words, sums->shape, no_recording, "blas"});
    });
    return sums;
  });
}

}  // namespace isokern::detail
