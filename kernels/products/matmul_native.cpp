// Large products under Math::fast, by code that is no kernel of isokern's: the vendor's BLAS if it is installed, and
// the loop for a CPU's matrix unit.
#include "core/platform/matrix_unit.hpp"
#include "core/runtime/queues/failure_router.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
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

bool allows_native_products(Location where) {
  static const bool is_allowed = at_line(where, "matmul", [] { return is_switched_on("ISOKERN_BLAS", true); });
  return is_allowed;
}

/// Submits a program that no kernel was traced for. Its words are the addresses of the arrays, and then `numbers`. It
/// fills each array that it writes, and the third is its result.
void run_native(const char* name, const std::shared_ptr<Program>& program, std::span<const ArrayUse> arrays,
                std::initializer_list<uint64_t> numbers, int64_t count, Location where) {
  DeviceState& device = *arrays[0].view->device;
  std::vector<proof::Footprint> footprints;
  std::vector<uint64_t> words;
  for (const ArrayUse& array : arrays) {
    footprints.push_back(array.written ? proof::Footprint{.last = INT64_MAX, .fills = true}
                                       : proof::Footprint{.reads = true});
    words.push_back(reinterpret_cast<uintptr_t>(array.view->memory.get()) + static_cast<uint64_t>(array.view->offset));
  }
  words.insert(words.end(), numbers);
  at_line(where, "matmul", [&] {
    const profile::Span span(profile::Kind::kernel, name, where);
    profile::note_device(device);
    const Recording no_recording;
    submit(device, {arrays, footprints}, [&] {
      Submission(device, arrays).run(program, *program, {count, words, arrays[2].view->shape, no_recording, name});
    });
  });
}

/// Copies an operand to the panels of a platform::PanelProduct, with zeros past its edges. An item takes one line of a
/// panel. In a whole one its accesses are at constant distances, so they become vectors however the operand lies.
ViewPtr panels_of(const Formula& operand, bool is_left, Location where) {
  using platform::PanelProduct;
  const Shape grid{{operand.shape[0], where},
                   2 * divide_up(operand.shape[1], PanelProduct::side),
                   divide_up(operand.shape[2], PanelProduct::depth)};
  constexpr int size = PanelProduct::lines * PanelProduct::depth;
  const MemberArrays panels =
      MemberArrays::on_device({&operand.type, 1}, grid.size() * size, device_of(operand), where).unchecked();
  const auto body = [&](const Group& g) {
    const Int first_line = g.index()[1] * constant(PanelProduct::lines);
    const Int first_term = g.index()[2] * constant(PanelProduct::depth);
    const Int line = first_line + g.local();
    const Int start = Int(g.index()) * constant(size) + g.local() * constant(is_left ? PanelProduct::depth : 2);
    const auto store = [&](const Int& k, MemberSpan value) {
      panels.store({start + (is_left ? k : k / constant(2) * constant(2 * PanelProduct::lines) + k % constant(2))},
                   value);
    };
    const auto copy = [&](const Int& k) {
      Members value;
      read_element(operand, {g.index()[0], line, first_term + k}, where, value, true);
      store(k, value);
    };
    const Int terms = min(param(operand.shape[2]) - first_term, constant(PanelProduct::depth));
    const auto whole = [&] {
      for (int k = 0; k < PanelProduct::depth; ++k) copy(constant(k));
    };
    if_((first_line + constant(PanelProduct::lines) <= param(operand.shape[1])) &
            (terms == constant(PanelProduct::depth)),
        whole, [&] {
          for (int k = 0; k < PanelProduct::depth; ++k) store(constant(k), zero_members({&operand.type, 1}));
          if_(line < param(operand.shape[1]), [&] {
            for (const Int k : range(terms)) copy(k);
          });
        });
  };
  launch_groups(grid, PanelProduct::lines, body, {.name = "matmul_pack"}, where);
  return panels.views()[0];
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
  const std::array views{aligned_array(left, where), aligned_array(right, where)};
  if (!allows_native_products(where) || views[0] == nullptr || views[1] == nullptr ||
      extents[2] * ir::bytes(result) % ir::wide_bytes != 0)
    return nullptr;
  const std::array operands{blas_operand(*views[0]), blas_operand(*views[1])};
  if (!operands[0] || !operands[1]) return nullptr;

  const std::shared_ptr<Program> call = at_line(where, "matmul", [&] {
    return device.backend().blas_product(
        {type, result, extents[0], extents[1], extents[2], extents[3], *operands[0], *operands[1], workspace_bytes});
  });
  if (call == nullptr) return nullptr;
  ViewPtr sums = allocate({extents[0], 1, extents[1], extents[2]}, ir::bytes(result), Device(device), where);
  const std::array arrays{ArrayUse{views[0], type}, ArrayUse{views[1], type}, ArrayUse{sums, result, true},
                          ArrayUse{allocate(workspace_bytes, 1, Device(device), where), Type::u8, true}};
  run_native("blas", call, arrays, {}, 1, where);
  return sums;
}

ViewPtr multiply_by_panels(const FormulaPtr& left, const FormulaPtr& right, Location where) {
  using platform::PanelProduct;
  constexpr double min_steps = 0x1p27;  // with less, moving the panels between cores takes longer than fma does
  constexpr int64_t min_extent = 24;
  const Device device = device_of(*left);
  const int64_t batches = left->shape[0];
  const int64_t down = divide_up(left->shape[1], PanelProduct::side);
  const int64_t across = divide_up(right->shape[1], PanelProduct::side);
  const int64_t steps = divide_up(left->shape[2], PanelProduct::depth);
  if (current_math() != Math::fast || left->type != Type::bf16 || !is_cpu_backend(device) ||
      double(left->shape.size()) * double(right->shape[1]) < min_steps ||
      std::min({left->shape[1], right->shape[1], left->shape[2]}) < min_extent ||
      4 * batches * down * across < tiling_limits(device).compute_units || device.state().capture_sink() ||
      deals_with_bundles(device) || !allows_native_products(where))
    return nullptr;
  const std::shared_ptr<Program> call = device.state().backend().panel_product();
  if (call == nullptr) return nullptr;

  const Shape shape{{batches, where}, 1, down * PanelProduct::side, across * PanelProduct::side};
  const ViewPtr sums = allocate(shape, sizeof(float), device, where);
  const std::array arrays{ArrayUse{panels_of(*left, true, where), Type::bf16},
                          ArrayUse{panels_of(*right, false, where), Type::bf16}, ArrayUse{sums, Type::f32, true}};
  run_native("matmul", call, arrays, {uint64_t(down), uint64_t(across), uint64_t(steps)}, batches * down * across,
             where);
  return slice(*slice(*sums, 2, 0, left->shape[1], 1, where), 3, 0, right->shape[1], 1, where);
}

}  // namespace isokern::detail
