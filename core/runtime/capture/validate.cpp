// Checks that a launch from a file or from the shrinker has the properties that tracing guarantees.
#include <algorithm>
#include <bit>
#include <utility>

#include "core/ir/matrix_layout.hpp"
#include "core/runtime/capture/capture.hpp"
#include "core/support/fail.hpp"
#include "core/support/integers.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

constexpr int64_t max_reach = int64_t{1} << 42;

void require(bool holds, const char* complaint) {
  if (!holds) throw FileError(complaint);
}

void check_array(const CapturedArray& array, const ir::ArrayInfo& info, size_t count) {
  require(info.space == ir::Space::device && info.type == array.type && info.rank == array.shape.rank() &&
              std::ssize(array.strides) == info.rank,
          "an array does not have the type or the rank that the kernel gives it");
  const int part = ir::bytes(ir::part_of(array.type));
  Int128 reach = 0;
  for (size_t axis = 0; axis < array.strides.size(); ++axis) {
    const int64_t stride = array.strides[axis];
    require(stride > -max_reach && stride < max_reach && stride % part == 0, "an array has an impossible stride");
    reach += Int128{std::abs(stride)} * array.shape[axis];
  }
  require(array.buffer < count && reach < max_reach && array.offset >= 0 && array.offset < max_reach &&
              array.offset % part == 0 && array.low() >= 0,
          "an array lies outside its buffer");
  require(Int128{array.stored_shape().size()} * ir::bytes(array.type) == array.bytes.size(),
          "an array's data does not fit its shape");
}

void check_message(const Capture& capture, const ir::Instr& instr) {
  const auto message = std::ranges::find(capture.messages, instr.site, &Message::site);
  require(message != capture.messages.end() && message->is_check == (instr.op == Op::check),
          "a print or a check has no text");
  size_t next = message->is_check ? 1 : 0;
  for (const Message::Field& field : message->fields) {
    require(!field.symbolic || (next < instr.args.size() && capture.kernel[instr.args[next++]].type == field.type),
            "a print or a check does not suit its text");
  }
  require(next == instr.args.size(), "a print or a check does not suit its text");
}

/// The types of the members of a pack, or of any other value alone.
std::vector<Type> member_types(const ir::Kernel& kernel, ir::Value value) {
  std::vector<Type> types;
  for (const ir::Value member : ir::members_of_pack(kernel, value)) types.push_back(kernel[member].type);
  return types;
}

void check_product(const ir::Kernel& kernel, const ir::Instr& instr) {
  const auto layout = ir::MatrixLayout::of(instr.imm);
  const std::vector<Type> given = member_types(kernel, instr.args[0]);
  require(layout.immediate() == instr.imm && layout.is_valid(given.back()) && kernel.group_size % layout.width == 0,
          "a product of fragments has an impossible layout");
  std::vector<Type> needed(static_cast<size_t>(layout.sums()), ir::sum_type(given.back()));
  needed.resize(needed.size() + size_t(layout.rows + layout.columns) * layout.depth, given.back());
  require(given == needed, "a product of fragments has other operands than its layout");
}

/// Each combiner is a region of two parameters and a result, of the types of the collective that follows.
void check_combiners(const ir::Kernel& kernel) {
  const std::vector<ir::Value> match = ir::match_regions(kernel);
  std::vector<Type> latest;
  ir::Value start = 0;
  ir::Value end = 0;
  for (ir::Value v = 0; v < kernel.size(); ++v) {
    const ir::Instr& instr = kernel[v];
    const auto is_combined = [](Op op) { return op == Op::reduce || op == Op::scan; };
    if (instr.op == Op::function) {
      require(v >= end && kernel[match[v] - 1].op == Op::yield, "a combiner has no result");
      start = v;
      end = match[v];
      latest = member_types(kernel, kernel[end - 1].args[0]);
    }
    require(instr.op != Op::yield || v + 1 == end, "a result is outside a combiner");
    require(instr.op != Op::parameter || (v < end && instr.imm < 2 && instr.type == latest[0]),
            "a parameter is outside a combiner");
    require(!is_combined(instr.op) || (v > end && member_types(kernel, instr.args[0]) == latest),
            "a collective has no combiner");
    require(instr.op != Op::pack || kernel.group_size > 0, "a tuple is in a launch without groups");
    if (instr.op != Op::member) continue;
    if (const ir::Instr& product = kernel[instr.args[0]]; product.op == Op::mma) {
      require(instr.type == product.type && std::cmp_less(instr.imm, ir::MatrixLayout::of(product.imm).sums()),
              "a tuple has no such member");
      continue;
    }
    const Op source = kernel[instr.args[0]].op;
    require((source == Op::parameter || is_combined(source)) && instr.args[0] > start && instr.imm < latest.size() &&
                instr.type == latest[instr.imm],
            "a tuple has no such member");
  }
}

void check_instruction(const Capture& capture, const ir::Instr& instr) {
  const ir::Kernel& kernel = capture.kernel;
  require(instr.site < std::max<size_t>(capture.sites.size(), 1), "an instruction names no such line");
  require(!capture.sites.empty() || !(ir::is_access(instr.op) || has_site({.op = instr.op})),
          "an instruction names no such line");
  require(kernel.group_size > 0 || !ir::is_group_index(instr.op), "an index of a group is in a launch without groups");
  switch (instr.op) {
    case Op::constant:
    case Op::parameter:
    case Op::member:
    case Op::local:
    case Op::coordinate: return;
    case Op::scalar: return require(instr.imm < capture.scalars.size(), "an instruction names no such host number");
    case Op::local_coordinate: return require(instr.imm < kernel.group.size(), "an index has no such axis");
    case Op::global_coordinate:
      return require(instr.imm < std::max(kernel.group.size(), static_cast<size_t>(kernel.rank)),
                     "an index has no such axis");
    case Op::reduce:
    case Op::scan:
    case Op::shuffle:
    case Op::ballot:
      return require(instr.imm == whole_group || (std::has_single_bit(instr.imm) && instr.imm <= ir::max_subgroup &&
                                                  kernel.group_size % static_cast<int>(instr.imm) == 0),
                     "a tile does not divide its group");
    case Op::parallel:
      return require(std::has_single_bit(instr.imm) && instr.imm <= ir::max_subgroup, "a loop has impossible lanes");
    case Op::spread:
      return require(kernel[instr.args[0]].op == Op::scalar && instr.type == Type::i64 &&
                         std::has_single_bit(static_cast<unsigned>(kernel.group_size)) &&
                         std::ranges::count(kernel.code, Op::spread, &ir::Instr::op) == std::max(kernel.rank, 1),
                     "the tiles of its parallel loops do not suit the launch");
    case Op::mma: return check_product(kernel, instr);
    case Op::unit_mma:
    case Op::extent:
    case Op::local_position:
    case Op::shared: throw FileError("an operation is one that no launch records");
    case Op::print:
    case Op::check: check_message(capture, instr); [[fallthrough]];
    default: require(instr.imm == 0 || ir::is_access(instr.op), "an instruction has a needless immediate");
  }
}

}  // namespace

void validate(const Capture& capture) {
  const ir::Kernel& kernel = capture.kernel;
  require(kernel.rank == capture.shape.rank() && capture.bindings.size() == capture.scalars.size() &&
              capture.arrays.size() <= kernel.arrays.size() && kernel.size() <= max_nodes,
          "its parts do not agree in size");
  for (size_t k = 0; k < kernel.arrays.size(); ++k) {
    const ir::ArrayInfo& info = kernel.arrays[k];
    require(info.type != Type::none && info.site < capture.sites.size(), "an array has no type, or no line");
    if (k < capture.arrays.size()) {
      check_array(capture.arrays[k], info, capture.arrays.size());
    } else {
      require(info.space != ir::Space::device && (info.space == ir::Space::local || kernel.group_size > 0),
              "a local or shared array is out of place");
    }
  }
  try {
    ir::verify(kernel);
  } catch (const InternalError&) {
    throw FileError("its kernel is not well formed");
  }
  check_combiners(kernel);
  for (const ir::Instr& instr : kernel.code) check_instruction(capture, instr);
}

}  // namespace isokern::detail
