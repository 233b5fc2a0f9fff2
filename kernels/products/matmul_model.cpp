// The choice of a product's tiles. On a GPU, a model of the device estimates the time of each candidate.
#include <cmath>

#include "core/runtime/variants/matrix_units.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/products/matmul_tiles.hpp"

namespace isokern::detail {
namespace {

/// A group's stack of partial sums grows with the logarithm of its chains, and a GPU reserves it for every thread.
constexpr int64_t max_group_chains = 16;

/// The most chains that one group sums.
int64_t most_chains(int64_t depth) {
  return depth <= chain_length ? 1 : depth <= 4 * chain_length ? 4 : max_group_chains;
}

int64_t count_tiles(const TiledProduct& product, const MatmulTiles& tiles) {
  return product.batches * divide_up(product.operands[0].outer, tiles.sides[0].extent()) *
         divide_up(product.operands[1].outer, tiles.sides[1].extent());
}

MatmulTiles tiles_for_cpu(const TiledProduct& product, const Limits& limits) {
  const int64_t rows = product.operands[0].outer;
  const int64_t columns = product.operands[1].outer;
  const int size = ir::bytes(widened(product.operand_type));
  const int across = power_for(columns, 4, 16);
  const int down = power_for(rows, 4, std::clamp(limits.max_group_size / across, 1, 64 / across));
  MatmulTiles tiles{{TileSide{down, 1}, TileSide{across, 1}}, 8};
  if (std::min(rows, columns) >= 48 && limits.max_group_size >= 256) {
    // The sums stay in registers only for one panel, so panels are deep. An item has few rows, since a compiler
    // may broadcast all of the left operand's numbers before the first step, and spill them.
    const int side = limits.max_group_size >= 1024 && std::min(rows, columns) >= 256 ? 32 : 16;
    tiles = {.sides = {TileSide{side, 2}, TileSide{side, side / 8}},
             .depth = side == 32 && size <= 8 ? 32 : 8,
             .lanes = std::clamp(limits.vector_bytes / size, 4, side)};
  }
  // A CPU reads the left operand one number at a time, so need not transpose it.
  tiles.sides[0].keeps_k_last = product.operands[0].runs_along_k;
  tiles.span = most_chains(product.depth) * chain_length;
  while (tiles.span > chain_length &&
         count_tiles(product, tiles) * divide_up(product.depth, tiles.span) < 2 * limits.compute_units)
    tiles.span /= 2;
  return tiles;
}

/// A way to divide a tile: the owners along one side and what each has, and then the same for the other side.
using Division = std::array<int, 4>;

// clang-format off
constexpr std::array divisions_among_items = std::to_array<Division>({
    {8, 16, 16, 8}, {16, 8, 16, 8}, {8, 8, 16, 8}, {16, 8, 16, 4}, {16, 4, 16, 4}, {16, 8, 8, 4}, {16, 4, 8, 4},
    {8, 4, 8, 4}, {32, 4, 4, 4}, {16, 2, 16, 2}, {16, 2, 8, 2}, {8, 2, 8, 2}, {64, 2, 2, 4}, {128, 1, 1, 4},
    {16, 1, 16, 1}, {16, 1, 8, 1}, {8, 1, 8, 1}, {32, 1, 4, 1}, {16, 1, 2, 1}});
constexpr std::array divisions_among_units = std::to_array<Division>({
    {2, 64, 2, 64}, {4, 32, 2, 64}, {2, 32, 2, 64}, {2, 32, 2, 32}, {4, 32, 1, 32}, {2, 32, 2, 16}, {4, 32, 1, 16},
    {2, 16, 2, 16}, {4, 16, 1, 16}, {4, 16, 1, 8}, {2, 8, 1, 16}});
// clang-format on

/// One compute unit of a GPU, as the model sees it. Rates are for one cycle. Those that are not round numbers were
/// fitted to 40 shapes on an H100, where the model's choice was within 4% of the best on average.
struct ComputeUnit {
  static constexpr double schedulers = 4;
  static constexpr double max_warps = 64;
  static constexpr double max_groups = 32;
  static constexpr double warp_registers = 2048;
  static constexpr double shared_bytes = 224e3;
  static constexpr double fma_bytes = 440;    // of one operand: 110 floats
  static constexpr double unit_bytes = 1800;  // the same on a matrix unit
  static constexpr double unit_doubles = 132;
  static constexpr double read_bytes = 145;  // from shared memory, by all lanes
  static constexpr double load_bytes = 28;   // from the second-level cache
  static constexpr double store_bytes = 13;
  // In cycles.
  static constexpr double load_instruction = 2;  // with its address and its store to shared memory
  static constexpr double fma_latency = 5;
  static constexpr double panel_latency = 320;
  static constexpr double group_latency = 1300;
  static constexpr double second_launch = 6200;
};

/// About the greatest of some times that overlap, and a little more where they are close.
double overlapped(double a, double b, double c = 0) { return std::cbrt(a * a * a + b * b * b + c * c * c); }

class GpuTiler {
 public:
  GpuTiler(const TiledProduct& product, const Limits& limits) : product_(product), limits_(limits) {}

  [[nodiscard]] MatmulTiles best() {
    for (const Division& division : divisions_among_items) try_both_ways(division, 0);
    DeviceState& device = product_.device.state();
    if (!product_.skips_zeros && has_matrix_unit(device, product_.operand_type, current_math())) {
      for (const Division& division : divisions_among_units)
        try_both_ways(division, device.target().matrix_units.width);
    }
    return best_;
  }

 private:
  /// The bytes of an element of a panel.
  [[nodiscard]] int size(const MatmulTiles& tiles) const {
    return ir::bytes(tiles.unit_width > 0 ? product_.operand_type : widened(product_.operand_type));
  }
  [[nodiscard]] int sum_registers(const MatmulTiles& tiles) const {
    return tiles.sides[0].extent() * tiles.sides[1].extent() / tiles.items() * std::max(size(tiles) / 4, 1);
  }
  /// The registers that hold an item's share of the next panels.
  [[nodiscard]] double staging_registers(const MatmulTiles& tiles) const {
    double registers = 0;
    for (size_t k = 0; k < 2; ++k) {
      const double element = std::max(size(tiles) / 4.0, 1.0 / product_.operands[k].vector_width);
      registers += element * tiles.sides[k].extent() * tiles.depth / tiles.items();
    }
    return registers;
  }
  [[nodiscard]] int64_t shared_bytes(const MatmulTiles& tiles) const {
    int64_t elements = 0;
    for (const TileSide& side : tiles.sides)
      elements += side.extent() * tiles.depth + side.padding * (side.keeps_k_last ? side.extent() : tiles.depth);
    return elements * tiles.buffers * size(tiles);
  }

  void try_both_ways(const Division& division, int unit_width) {
    const TileSide one{division[0], division[1]};
    const TileSide other{division[2], division[3]};
    try_sides({.sides = {one, other}, .depth = 0, .unit_width = unit_width});
    try_sides({.sides = {other, one}, .depth = 0, .unit_width = unit_width});
  }

  /// Tries the deepest panels that fit, with each way to split k among groups.
  void try_sides(MatmulTiles tiles) {
    const bool has_unit = tiles.unit_width > 0;
    if (tiles.items() > limits_.max_group_size || sum_registers(tiles) > (has_unit || size(tiles) == 4 ? 128 : 64))
      return;
    if (has_unit && (tiles.sides[0].each % 16 != 0 || tiles.sides[1].each % (tiles.unit_width / 4) != 0)) return;
    const auto fits = [&](int depth) {
      tiles.depth = depth;
      tiles.buffers = product_.depth >= 2 * depth ? 2 : 1;
      for (size_t k = 0; k < 2; ++k) lay_out_panel(tiles, k);
      return product_.panel_multiple % depth == 0 && shared_bytes(tiles) <= limits_.max_shared_bytes &&
             staging_registers(tiles) <= (sum_registers(tiles) == 64 && !has_unit ? 24 : 32);
    };
    const int least = has_unit ? 32 / size(tiles) : 4;
    int depth = std::max(least, power_for(product_.depth, 2, 128));
    while (depth >= least && !fits(depth)) depth /= 2;
    if (depth < least) return;
    const bool is_rounded = ir::is_float(ir::part_of(product_.operand_type));
    const auto exact = product_.device.state().target().matrix_units.exact;
    tiles.has_chains = is_rounded && (!has_unit || (exact & ir::MatrixUnits::bit(product_.operand_type)) != 0);
    if (tiles.has_chains) {
      for (tiles.span = most_chains(product_.depth) * chain_length; tiles.span >= chain_length; tiles.span /= 2)
        offer(tiles);
      return;
    }
    for (int64_t parts = 1; parts == 1 || product_.depth / parts >= 4 * depth; parts *= 2) {
      tiles.span = divide_up(product_.depth, parts * depth) * depth;
      offer(tiles);
    }
  }

  void offer(const MatmulTiles& tiles) {
    const double time = cycles(tiles);
    if (time >= least_cycles_) return;
    least_cycles_ = time;
    best_ = tiles;
  }

  /// Lays a panel out so that a warp reads it in vectors, and without bank conflicts.
  void lay_out_panel(MatmulTiles& tiles, size_t k) const {
    TileSide& side = tiles.sides[k];
    const bool along_k = product_.operands[k].runs_along_k;
    const int vector = std::max(ir::wide_bytes / size(tiles), 1);
    const int own = tiles.unit_width > 0 ? side.each / (tiles.unit_width / 4) : side.each;
    // Runs of columns that cannot be stored as vectors spread a warp's stores, which matters in a short product.
    const bool spreads_stores = k == 1 && product_.operands[1].outer % 2 != 0 && product_.depth <= 256;
    side.keeps_k_last = along_k && (tiles.unit_width > 0 || tiles.depth > 16);
    const bool has_runs = !spreads_stores && (!side.keeps_k_last || (tiles.unit_width > 0 && k == 1));
    side.together = has_runs ? std::min({own, vector, 4}) : 1;
    // A unit's item has two runs side by side, which a short product should store as one vector.
    if (tiles.unit_width > 0 && k == 1 && product_.depth <= 256)
      side.together = std::min(side.together, std::max(8 / ir::bytes(product_.epilogue.type), 1));
    if (tiles.unit_width == 0) {
      side.padding = along_k ? vector : 0;
    } else {
      side.padding = size(tiles) == 8 || (size(tiles) == 4 && !along_k) ? 2 * vector : vector;
    }
  }

  /// The cycles for which one step of k of one group keeps a compute unit busy.
  [[nodiscard]] double step_cycles(const MatmulTiles& tiles) const {
    using Unit = ComputeUnit;
    const auto& [down, across] = tiles.sides;
    const double bytes = size(tiles);
    const double products = down.extent() * across.extent() * (ir::is_complex(product_.operand_type) ? 2 : 1);
    const double reads = tiles.items() / 32.0 * (down.each + across.each);  // of a warp
    const bool has_unit = tiles.unit_width > 0;
    double issue = !has_unit    ? products * std::max(bytes, 4.0) / Unit::fma_bytes + reads / 4 / Unit::schedulers
                   : bytes == 8 ? products / Unit::unit_doubles
                                : products * bytes / Unit::unit_bytes;
    for (size_t k = 0; k < 2; ++k) {
      const TiledOperand& operand = product_.operands[k];
      issue += tiles.sides[k].extent() / 32.0 / operand.vector_width * Unit::load_instruction *
               (operand.runs_along_k ? 2 : 1);
    }
    return overlapped(issue, reads * (has_unit ? bytes : 32 * std::max(bytes, 4.0)) / Unit::read_bytes,
                      (down.extent() + across.extent()) * bytes / Unit::load_bytes);
  }

  /// The cycles that the product takes. A group is bound by latencies unless enough others run beside it.
  [[nodiscard]] double cycles(const MatmulTiles& tiles) const {
    using Unit = ComputeUnit;
    const double warps = tiles.items() / 32.0;
    const double registers = std::min(sum_registers(tiles) * 1.25 + staging_registers(tiles) + 32, 255.0);
    const double resident =
        std::min({Unit::max_groups, Unit::max_warps / warps, Unit::warp_registers / warps / registers,
                  Unit::shared_bytes / double(shared_bytes(tiles) + 1024)});
    const int64_t parts = divide_up(product_.depth, tiles.span);
    const auto groups = double(divide_up(count_tiles(product_, tiles) * parts, limits_.compute_units));
    const double together = std::clamp(std::floor(resident), 1.0, groups);
    const auto steps = double(std::min(product_.depth, tiles.span));
    const double busy = step_cycles(tiles);
    const double stores = tiles.sides[0].extent() * tiles.sides[1].extent() * size(tiles) / Unit::store_bytes;
    const double step_alone = std::max(0.8 * busy * std::max(Unit::schedulers / warps, 1.0), Unit::fma_latency) +
                              Unit::panel_latency / tiles.depth;
    const double round =
        overlapped(Unit::group_latency + steps * step_alone + stores, together * (steps * busy + stores));
    return groups / together * round + (parts > 1 ? Unit::second_launch + groups * stores : 0);
  }

  const TiledProduct& product_;
  const Limits& limits_;
  MatmulTiles best_ = {};
  double least_cycles_ = HUGE_VAL;
};

}  // namespace

MatmulTiles choose_tiles(const TiledProduct& product) {
  const Limits limits = tiling_limits(product.device);
  return limits.is_gpu && limits.max_group_size >= 64 ? GpuTiler(product, limits).best()
                                                      : tiles_for_cpu(product, limits);
}

}  // namespace isokern::detail
