#include "mpi/exchange_plan.hpp"

#include <algorithm>

namespace isokern::detail {
namespace {

using Axis = Blocks::Axis;

/// The range of owned elements that the neighbour on a side needs for its ghost cells.
Run edge(const Axis& axis, int side) { return {side < 0 ? axis.halo : axis.block().extent, axis.halo}; }
Run ghosts(const Axis& axis, int side) { return {side < 0 ? 0 : axis.halo + axis.block().extent, axis.halo}; }

/// The range of this axis that a copy along another axis covers. With corners, it includes the ghost cells that no
/// message fills, so that a boundary condition reaches the corners as it does on one rank.
Run across(const Axis& axis, bool corners) {
  if (!corners) return axis.owned();
  const int64_t first = axis.has_neighbour(-1) ? axis.halo : 0;
  return {first, axis.padded().extent - first - (axis.has_neighbour(1) ? axis.halo : 0)};
}

std::vector<Run> across_all(const Blocks& blocks) {
  std::vector<Run> runs(blocks.axes().size());
  std::ranges::transform(blocks.axes(), runs.begin(),
                         [&](const Axis& axis) { return across(axis, blocks.has_corners()); });
  return runs;
}

std::vector<std::pair<Box, Box>> plan_wraps(const Blocks& blocks) {
  const std::vector<Axis>& axes = blocks.axes();
  std::vector<Run> filled = across_all(blocks);
  for (size_t d = 0; d < axes.size(); ++d) {
    if (axes[d].wraps()) filled[d] = axes[d].owned();
  }
  std::vector<std::pair<Box, Box>> wraps;
  for (size_t d = 0; d < axes.size(); ++d) {
    if (!axes[d].wraps()) continue;
    for (const int side : {-1, 1}) {
      std::vector<Run> to = filled;
      std::vector<Run> from = filled;
      to[d] = ghosts(axes[d], side);
      from[d] = edge(axes[d], -side);
      wraps.emplace_back(box_of(to), box_of(from));
    }
    filled[d] = across(axes[d], blocks.has_corners());
  }
  return wraps;
}

/// The offset in the grid of each neighbour, sorted so that negating all the offsets reverses their order.
std::vector<std::vector<int>> directions(const Blocks& blocks) {
  const std::vector<int> here(blocks.axes().size());
  std::vector<std::vector<int>> all{here};
  for (size_t d = 0; d < here.size(); ++d) {
    for (size_t k = 0, count = blocks.has_corners() ? all.size() : 1; k < count; ++k) {
      for (const int side : {-1, 1}) {
        if (!blocks.axes()[d].has_neighbour(side)) continue;
        std::vector<int> steps = all[k];
        steps[d] = side;
        all.push_back(std::move(steps));
      }
    }
  }
  std::erase(all, here);
  std::ranges::sort(all);
  return all;
}

Traffic plan_traffic(const Blocks& blocks, std::vector<std::vector<int>> directions,
                     Run (*range_of)(const Axis&, int)) {
  std::ranges::stable_sort(directions, {}, [&](const std::vector<int>& steps) { return blocks.rank_at(steps); });
  Traffic traffic;
  for (const std::vector<int>& steps : directions) {
    std::vector<Run> runs = across_all(blocks);
    for (size_t d = 0; d < runs.size(); ++d) {
      if (steps[d] != 0) runs[d] = range_of(blocks.axes()[d], steps[d]);
    }
    const Box box = box_of(runs);
    const int peer = blocks.rank_at(steps);
    if (traffic.messages.empty() || traffic.messages.back().peer != peer) {
      traffic.messages.push_back({peer, traffic.count, 0});
    }
    traffic.regions.push_back({box, traffic.count});
    traffic.messages.back().count += box.shape.size();
    traffic.count += box.shape.size();
  }
  return traffic;
}

}  // namespace

ExchangePlan::ExchangePlan(const Blocks& blocks) : wraps(plan_wraps(blocks)) {
  // One rank may lie in several directions. What it sends one way arrives from the opposite one.
  std::vector<std::vector<int>> steps = directions(blocks);
  sent = plan_traffic(blocks, steps, edge);
  std::ranges::reverse(steps);
  received = plan_traffic(blocks, steps, ghosts);
  for (const Message& message : sent.messages) neighbours.push_back(message.peer);

  std::vector<Run> rest(blocks.axes().size());
  std::ranges::transform(blocks.axes(), rest.begin(), &Axis::owned);
  for (size_t d = 0; d < rest.size(); ++d) {
    for (const int side : {-1, 1}) {
      if (!blocks.axes()[d].has_neighbour(side)) continue;
      const int64_t width = std::min(blocks.axes()[d].halo, rest[d].extent);
      std::vector<Run> slab = rest;
      slab[d] = {side < 0 ? rest[d].first : rest[d].first + rest[d].extent - width, width};
      rest[d] = {side < 0 ? rest[d].first + width : rest[d].first, rest[d].extent - width};
      if (const Box box = box_of(slab); box.shape.size() > 0) boundary.push_back(box);
    }
  }
  interior = box_of(rest);
}

}  // namespace isokern::detail
