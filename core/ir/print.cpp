#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "core/ir/kernel.hpp"

namespace isokern::ir {
namespace {

std::string constant_text(const Instr& instr) {
  if (instr.type == Type::f32) return fmt::format("{:#x} ({})", instr.imm, std::bit_cast<float>(uint32_t(instr.imm)));
  if (instr.type == Type::f64) return fmt::format("{:#x} ({})", instr.imm, std::bit_cast<double>(instr.imm));
  return is_signed(instr.type) ? fmt::to_string(static_cast<int64_t>(instr.imm)) : fmt::to_string(instr.imm);
}

std::string immediate_text(const Kernel& kernel, const Instr& instr) {
  if (is_access(instr.op)) {
    return fmt::format("{} a{}{}", is_atomic(instr.op) ? fmt::format(".{}", name(instr.atomic)) : "", instr.imm,
                       is_element_access(instr.op) ? fmt::format(" @{}", instr.site) : "");
  }
  switch (instr.op) {
    case Op::constant: return " " + constant_text(instr);
    case Op::argument: return " " + kernel.arguments[instr.imm].name;
    case Op::if_: return is_rare(instr) ? " rarely" : "";
    case Op::range: return is_independent(instr) ? " independent" : "";
    case Op::barrier:
    case Op::uniform:
      return (is_internal(instr)          ? " internal"
              : instr.imm == warp_barrier ? " of the warp"
                                          : "") +
             (kernel.stage < Stage::addressed ? fmt::format(" @{}", instr.site) : "");
    case Op::print:
    case Op::check: return fmt::format(" @{}", instr.site);
    case Op::scalar:
    case Op::extent:
    case Op::local_coordinate:
    case Op::local_position:
    case Op::global_coordinate:
    case Op::reduce:
    case Op::scan:
    case Op::broadcast:
    case Op::shuffle:
    case Op::ballot:
    case Op::mma:
    case Op::parameter:
    case Op::parallel:
    case Op::member:
    case Op::coordinate:
    case Op::position:
    case Op::lane: return fmt::format(" #{}", instr.imm);
    case Op::unit_mma: return fmt::format(" {}", name(static_cast<Type>(instr.imm)));
    case Op::return_if: return is_failure_exit(instr) ? " failed" : "";
    case Op::loop: return is_retry_loop(instr) ? " retry" : "";
    case Op::address:
    case Op::local: return fmt::format(" a{}", instr.imm);
    default: return "";
  }
}

std::string array_text(const Kernel& kernel, const ArrayInfo& array) {
  // `reference` names the declared type in its reports.
  std::string type(name(kernel.stage < Stage::addressed ? array.declared : array.type));
  if (array.parts > 1) type += fmt::format(" pairs pitch {}", array.pitch);
  if (array.space != Space::device) {
    return fmt::format("{} {} ({}){}", array.space == Space::local ? "local" : "shared", type,
                       fmt::join(array.extents, ", "),
                       kernel.stage < Stage::addressed ? fmt::format(" @{}", array.site) : "");
  }
  const std::string access = fmt::format("{}{}", type, array.written ? " written" : "");
  if (kernel.stage < Stage::addressed) return fmt::format("{} rank {}", access, array.rank);
  return access + (array.aliased ? " aliased" : "") + (array.nontemporal ? " nontemporal" : "");
}

const char* name_of(Schedule::Kind kind) {
  switch (kind) {
    case Schedule::Kind::none: return "none";
    case Schedule::Kind::one_item: return "one_item";
    case Schedule::Kind::vectorized: return "vectorized";
    case Schedule::Kind::peeled: return "peeled";
    case Schedule::Kind::register_tiled: return "register_tiled";
    case Schedule::Kind::coarsened: return "coarsened";
    case Schedule::Kind::register_transpose: return "register_transpose";
    case Schedule::Kind::shared_transpose: return "shared_transpose";
    case Schedule::Kind::cached_transpose: return "cached_transpose";
    case Schedule::Kind::row_loops: return "row_loops";
    case Schedule::Kind::tile_loops: return "tile_loops";
    case Schedule::Kind::privatized: return "privatized";
    case Schedule::Kind::thread_groups: return "thread_groups";
    case Schedule::Kind::loop_fission: return "loop_fission";
  }
  return "";
}

}  // namespace

std::string to_string(const Schedule& schedule) {
  const GridMapping& grid = schedule.grid;
  std::string text = name_of(schedule.kind);
  const auto add = [&](const char* name, auto value, bool applies) {
    if (applies) text += fmt::format(", {} {}", name, value);
  };
  add("tile", fmt::format("({})", fmt::join(grid.tile, ", ")), !grid.tile.empty());
  add("threads", grid.threads, grid.threads > 1);
  add("tiles", grid.tiles, grid.tiles > 1);
  add("peel", grid.peel, grid.peel > 0);
  for (const auto& [outer, inner] : grid.fused) text += fmt::format(", fused axes {} and {}", outer, inner);
  add("vector width", schedule.vector_width, schedule.vector_width > 1);
  if (const auto& transpose = schedule.transpose) {
    text += fmt::format(", write axis {}, read axis {}", transpose->write_axis, transpose->read_axis);
    add("staged loads", transpose->staged_loads.size(), !transpose->staged_loads.empty());
  }
  add("unrolled row", schedule.unrolled_row, schedule.unrolled_row > 0);
  if (schedule.nontemporal) text += ", non-temporal stores";
  add("merge width", schedule.merge_width, schedule.merge_width > 0);
  return text;
}

std::string print(const Kernel& kernel) {
  std::string text = "kernel " + kernel.name;
  if (kernel.stage < Stage::addressed) text += fmt::format(" rank {}", kernel.rank);
  if (kernel.group_size > 0) text += fmt::format(" group ({})", fmt::join(kernel.group, ", "));
  if (kernel.schedule.vector_width > 1) text += fmt::format(" vector_width {}", kernel.schedule.vector_width);
  if (kernel.narrow) text += " narrow";
  if (!kernel.spilled.empty()) text += fmt::format(" spills {}", kernel.spilled.size());
  text += '\n';
  if (kernel.schedule.kind != Schedule::Kind::none) text += fmt::format("  schedule {}\n", to_string(kernel.schedule));
  for (size_t k = 0; k < kernel.arrays.size(); ++k) {
    const ArrayInfo& array = kernel.arrays[k];
    text += fmt::format("  array a{}: {}{}\n", k, array_text(kernel, array),
                        array.width > 0 ? fmt::format(" width {}", array.width) : "");
  }
  for (const Argument& argument : kernel.arguments) {
    text += fmt::format("  argument {}: {}\n", argument.name, name(argument.type));
  }

  size_t depth = 1;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    if (instr.op == Op::end || instr.op == Op::else_) --depth;
    text.append(2 * depth, ' ');
    if (instr.type != Type::none) text += fmt::format("%{}: {} = ", v, name(instr.type));
    text += fmt::format("{}{}", info(instr.op).name, immediate_text(kernel, instr));
    if (instr.part != 0) text += ".imag";
    if (instr.in_range) text += ".in_range";
    if (instr.lanes > 1) text += fmt::format(".x{}", instr.lanes);
    for (const Value arg : instr.args) text += fmt::format(" %{}", arg);
    if (is_vector_access(instr.op) && instr.line.number > 0 && !kernel.lines.empty())
      text +=
          fmt::format("  ; {}:{}", kernel.lines[instr.line.number - 1].file, kernel.lines[instr.line.number - 1].line);
    text += '\n';
    if (opens_region(instr.op) || instr.op == Op::else_) ++depth;
  }
  return text;
}

}  // namespace isokern::ir
