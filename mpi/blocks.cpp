#include "mpi/blocks.hpp"

#include <fmt/format.h>

#include <map>

namespace isokern::detail {
namespace {

using Axis = Blocks::Axis;

/// The relative cost of a cut across the last axis, whose faces take only one element from each cache line.
constexpr double last_axis_cost = 4;

/// Whether the axis can be cut into `parts` blocks. Ghost cells must come from the adjacent block alone, and no block
/// may be empty.
bool allows(const Axis& axis, int64_t parts) {
  if (axis.parts != 0 && axis.parts != parts) return false;
  return parts > 1 ? axis.extent / parts >= std::max<int64_t>(axis.halo, 1)
                   : !axis.is_periodic || axis.extent >= axis.halo;
}

/// The grid that has the least area between blocks, with earlier axes cut first in a tie.
std::optional<std::vector<int64_t>> choose_grid(const std::vector<Axis>& axes, int ranks) {
  struct Choice {
    double cost = 0;
    std::vector<int64_t> parts;
  };
  std::map<int, Choice> best{{1, {}}};  // the best choice for the axes so far, by the product of their parts
  for (const Axis& axis : axes) {
    const double weight = static_cast<double>(axis.halo + 1) * (&axis == &axes.back() ? last_axis_cost : 1);
    std::map<int, Choice> next;
    for (const auto& [product, choice] : best) {
      for (int parts = 1; parts <= ranks / product; ++parts) {
        if (ranks / product % parts != 0 || !allows(axis, parts)) continue;
        Choice longer = choice;
        longer.cost += parts > 1 ? weight * (parts - 1) / static_cast<double>(axis.extent) : 0;
        longer.parts.push_back(parts);
        const auto known = next.find(product * parts);
        if (known == next.end() || longer.cost <= known->second.cost) next[product * parts] = std::move(longer);
      }
    }
    best = std::move(next);
  }
  return best.contains(ranks) ? std::optional(best[ranks].parts) : std::nullopt;
}

void set_position(std::vector<Axis>& axes, int64_t rank) {
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    axis->part = rank % axis->parts;
    rank /= axis->parts;
  }
}

template <class T>
std::string listed(const std::vector<Axis>& axes, T Axis::*member) {
  std::string text;
  for (const Axis& axis : axes) text += fmt::format("{}{}", text.empty() ? "" : ", ", axis.*member);
  return "(" + text + ")";
}

}  // namespace

Box box_of(const std::vector<Run>& runs) {
  std::vector<int64_t> offset;
  std::vector<int64_t> extents;
  for (const Run& run : runs) {
    offset.push_back(run.first);
    extents.push_back(run.extent);
  }
  return {offset, extents};
}

Blocks::Blocks(const Shape& shape, const mpi::DecompositionOptions& options, int rank, int ranks, const Call& call)
    : has_corners_(options.corners) {
  const std::vector<int64_t> halo = per_axis(options.halo, "halo", shape, call);
  const std::vector<bool> periodic = per_axis(options.periodic, "periodic", shape, call);
  const std::vector<int64_t> grid = per_axis(options.grid, "grid", shape, call);
  std::vector<int64_t> padded;
  for (size_t d = 0; d < halo.size(); ++d) {
    const Axis& axis = axes_.emplace_back(Axis{shape[d], halo[d], periodic[d], grid[d]});
    if (axis.halo < 0 || axis.halo > (INT64_MAX - axis.extent) / 2 || axis.parts < 0) {
      call.fail<ShapeError>("axis {} cannot have a halo of {} and {} blocks", d, axis.halo, axis.parts);
    }
    padded.push_back(axis.extent + 2 * axis.halo);
  }
  static_cast<void>(Shape(padded, call.where));  // throws if it is too large

  const std::optional parts = choose_grid(axes_, ranks);
  if (!parts) {
    call.fail<ShapeError>(
        "cannot cut {} into {} blocks; the grid's product must be the number of ranks, and a block must be at least as "
        "wide as the halo that it fills, and not empty",
        description(), ranks);
  }
  for (size_t d = 0; d < axes_.size(); ++d) axes_[d].parts = (*parts)[d];
  set_position(axes_, rank);
}

Box Blocks::box(Run (Axis::*run)() const) const {
  std::vector<Run> runs(axes_.size());
  std::ranges::transform(axes_, runs.begin(), run);
  return box_of(runs);
}

Shape Blocks::shape(int64_t Axis::*extent) const {
  std::vector<int64_t> extents(axes_.size());
  std::ranges::transform(axes_, extents.begin(), extent);
  return extents;
}

Box Blocks::block_of(int rank) const {
  Blocks other = *this;
  set_position(other.axes_, rank);
  return other.box(&Axis::block);
}

int Blocks::rank_at(const std::vector<int>& steps) const {
  int64_t rank = 0;
  for (size_t d = 0; d < axes_.size(); ++d) {
    rank = rank * axes_[d].parts + (axes_[d].part + steps[d] + axes_[d].parts) % axes_[d].parts;
  }
  return static_cast<int>(rank);
}

std::string Blocks::description() const {
  return fmt::format("shape {} with halo {}, periodic {}, grid {} and {}", listed(axes_, &Axis::extent),
                     listed(axes_, &Axis::halo), listed(axes_, &Axis::is_periodic), listed(axes_, &Axis::parts),
                     has_corners_ ? "corners" : "no corners");
}

}  // namespace isokern::detail
