#include "core/passes/routes.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace isokern::ir {
namespace {

Route describe(const Kernel& kernel, const Instr& access) {
  const std::span<const Value> indices = subscripts(access);
  Route route{.array = static_cast<uint32_t>(access.imm), .linear = is_linear_access(access.op)};
  if (route.linear) {
    route.direct = kernel[indices[0]].op == Op::item;
  } else if (std::ranges::all_of(indices, [&](Value index) { return is_own_coordinate(kernel, kernel[index]); })) {
    route.direct = true;
    for (const Value index : indices) route.axes.push_back(static_cast<int>(kernel[index].imm));
  }
  return route;
}

}  // namespace

Routes find_routes(const Kernel& kernel) {
  Routes routes{
      .all = {}, .of_access = std::vector<uint32_t>(kernel.size()), .speculative = find_speculative_loads(kernel)};
  std::map<std::tuple<uint32_t, bool, bool, std::vector<int>>, uint32_t> known;
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr& instr = kernel[v];
    size_t first_plain_use = 0;
    if (is_element_access(instr.op) && kernel.arrays[instr.imm].space == Space::device) {
      const Route route = describe(kernel, instr);
      const auto [entry, is_new] =
          known.try_emplace({route.array, route.linear, route.direct, route.axes}, routes.all.size());
      if (is_new) routes.all.push_back(route);
      routes.of_access[v] = entry->second;
      if (routes.speculative[v]) routes.all[entry->second].speculative = true;
      if (routes.first_stored < 0 && is_element_store(instr.op) && !kernel.arrays[instr.imm].internal)
        routes.first_stored = static_cast<int>(instr.imm);
      if (route.direct) first_plain_use = subscripts(instr).size();
    }
    for (const Value arg : std::span(instr.args).subspan(first_plain_use)) {
      if (is_own_coordinate(kernel, kernel[arg])) routes.needed_axes |= uint64_t{1} << kernel[arg].imm;
      if (kernel[arg].op == Op::item && instr.op != Op::coordinate) routes.needs_item = true;
    }
  }
  return routes;
}

}  // namespace isokern::ir
