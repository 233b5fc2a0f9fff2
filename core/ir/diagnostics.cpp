#include "core/ir/diagnostics.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/support/fail.hpp"

namespace isokern::detail {
namespace {

std::string coordinates_text(const Shape& shape, int64_t index) {
  if (shape.rank() <= 1) return std::to_string(index);
  std::vector<int64_t> coordinates(static_cast<size_t>(shape.rank()));
  for (size_t axis = coordinates.size(); axis-- > 0; index /= shape[axis]) coordinates[axis] = index % shape[axis];
  return fmt::format("({})", fmt::join(coordinates, ", "));
}

}  // namespace

std::string identifier(std::string_view name) {
  std::string result = name.empty() ? "ik_kernel" : "ik_";
  for (const char c : name.substr(0, 48)) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    result += plain ? c : '_';
  }
  return result;
}

std::string describe_array(const ir::ArrayInfo& array, const Shape& shape, Location origin) {
  if (array.is_never_written() && array.declared == Type::u8)
    return fmt::format("a vector or a table of {}", shape.size());
  const char* const kind = array.space == ir::Space::device   ? "an"
                           : array.space == ir::Space::shared ? "a shared"
                                                              : "a local";
  return fmt::format("{} array of {} with shape {}, made at {}", kind, ir::cpp_name(array.declared), to_string(shape),
                     to_string(origin));
}

int count_lanes_per_item(const ir::Kernel& traced) {
  if (!ir::uses(traced, ir::Op::spread)) return 0;
  int lanes = 1;
  for (const ir::Instr& instr : traced.code) {
    if (instr.op == ir::Op::parallel) lanes = std::max(lanes, static_cast<int>(instr.imm));
  }
  return std::min(lanes, traced.group_size);
}

std::string describe_item(const ir::Kernel& kernel, const Shape& shape, int64_t item, int64_t local_item) {
  if (kernel.group_size == 0) return fmt::format("item {}", item);
  if (const int lanes = kernel.lanes_per_item; lanes > 0) {
    const std::string lane = local_item % lanes > 0 ? fmt::format("lane {} of ", local_item % lanes) : "";
    return fmt::format("{}item {}", lane, item * (kernel.group_size / lanes) + local_item / lanes);
  }
  return fmt::format("item {} of group {}", coordinates_text(Shape(kernel.group), local_item),
                     coordinates_text(shape, item));
}

std::string describe_element(bool linear, std::span<const int64_t> subscripts) {
  return fmt::format("element {}{}{}", linear ? '[' : '(', fmt::join(subscripts, ", "), linear ? ']' : ')');
}

std::string describe_stray(bool writes, const std::string& item, const std::string& element) {
  return fmt::format("{0} out of range: {1} {0}s {2}; guard it with {3}, or launch over a smaller shape",
                     writes ? "write" : "read", item, element,
                     writes ? "ik::if_ or ik::return_if" : "ik::select or ik::if_");
}

const char* verb_of(const ir::Instr& access) {
  if (ir::is_element_store(access.op)) return "writes";
  return ir::is_element_load(access.op) || access.atomic == ir::Atomic::load ? "reads" : "atomically changes";
}

std::string describe_race(const RaceSide& later, const RaceSide& earlier, bool is_one_array, const ir::Kernel& kernel,
                          bool is_one_group) {
  const bool has_groups = kernel.group_size > 0 && kernel.lanes_per_item == 0;
  const char* const remedy =
      has_groups && is_one_group
          ? "no barrier stands between the two, and a collective is none; add g.barrier(), or use atomics for both"
      : has_groups ? "nothing orders groups, so use atomics for both, or two launches"
                   : "nothing orders items, so write to another array, use atomics for both, or make two launches";
  return fmt::format("{}: race: {} {} {}, while at {} {} {} {}; {}", to_string(later.line), later.item, later.verb,
                     later.element, to_string(earlier.line), earlier.item, earlier.verb,
                     is_one_array ? "it" : "the same memory as " + earlier.element, remedy);
}

}  // namespace isokern::detail
