#include "kernels/products/matmul_tiles.hpp"

#include <numeric>

#include "core/math/matrix_fragments.hpp"
#include "kernels/algorithms/common.hpp"

namespace isokern::detail {
namespace {

constexpr MatmulTiles general_tiles{
    .sides = {TileSide{16, 2}, TileSide{16, 2}}, .depth = 8, .span = int64_t{chain_length} << 32, .is_general = true};

/// Values of the left operand, and of the right one.
using Factors = std::array<Members, 2>;

void write_factors(const Factors& variables, const Factors& values) {
  for (size_t k = 0; k < 2; ++k) write_members(variables[k], values[k]);
}

/// The steps of k that a group takes, in its matrix of the batch.
struct GroupSteps {
  Int batch;
  Int first;
  Int count;
  bool is_split;  // whether other groups take other steps
};

/// The part of one operand that a group needs for some steps of k. Rows or columns past the end repeat earlier ones,
/// and reach no result.
class Panel {
 public:
  /// `side` is 0 for the left operand, and 1 for the right one.
  Panel(const Group& g, const GroupSteps& steps, const TiledProduct& product, const MatmulTiles& tiles, size_t side)
      : g_(g),
        steps_(steps),
        source_(product.operands[side]),
        side_(tiles.sides[side]),
        tiles_(tiles),
        type_(tiles.unit_width > 0 ? product.operand_type : widened(product.operand_type)),
        padded_(side == 0 ? -0.0 : 0.0),
        first_(g.index()[int64_t(side) + 1] * constant(side_.extent())),
        along_k_(!tiles.is_general && source_.runs_along_k),
        width_(tiles.is_general ? 1 : std::min(source_.vector_width, along_k_ ? tiles.depth : side_.extent())),
        buffer_(MemberArrays::declared(Op::shared, {&type_, 1},
                                       side_.keeps_k_last
                                           ? Shape{tiles.buffers, side_.extent(), tiles.depth + side_.padding}
                                           : Shape{tiles.buffers, tiles.depth, side_.extent() + side_.padding},
                                       product.where)
                    .unchecked()) {}

  /// Loads the item's share of the panel that starts at `first_k`. If the panel has only `rest` steps, the products of
  /// the others are -0, which changes no sum.
  [[nodiscard]] Members fetch(const Int& first_k, const Int* rest = nullptr) const {
    Members values = several(count_loads() * width_, [&](int) { return Term::of(type_, padded_); });
    for_each_load([&](int n, const Int& outer, const Int& k) {
      const auto read = [&] { load(outer, first_k, k, &values[size_t(n) * size_t(width_)]); };
      rest == nullptr ? read() : if_(k < *rest, read);
    });
    return values;
  }

  void put(const Members& values, const Int& buffer) const {
    for_each_load([&](int n, const Int& outer, const Int& k) {
      for (int j = 0; j < width_; ++j)
        (*this)(buffer, k + step(j, true), outer + step(j, false)).write(values[size_t(n * width_) + size_t(j)]);
    });
  }

  [[nodiscard]] Type type() const { return type_; }

  Term operator()(const Int& buffer, const Int& k, const Int& outer) const {
    return (side_.keeps_k_last ? buffer_.at({buffer, outer, k}) : buffer_.at({buffer, k, outer}))[0];
  }

 private:
  [[nodiscard]] int outer_width() const { return along_k_ ? 1 : width_; }
  [[nodiscard]] Bound<int32_t> step(int j, bool of_k) const { return constant(of_k == along_k_ ? j : 0); }

  /// The row or column of the tile that a line of the panel holds. A unit's subgroup reads neighbouring lines of a
  /// panel that keeps k last, so those are dealt out in a way that still gives each item runs of the result.
  [[nodiscard]] Int outer_in(const Int& line) const {
    if (tiles_.unit_width == 0 || !side_.keeps_k_last || side_.together == 1) return line;
    const int owners = tiles_.unit_width / ir::quarters;
    const Int within = line % constant(owners * side_.together);
    return line - within + within % constant(owners) * constant(side_.together) + within / constant(owners);
  }

  void load(const Int& line, const Int& first_k, const Int& k, const Term* values) const {
    Int outer = first_ + outer_in(line);
    if (tiles_.is_general || source_.outer % side_.extent() != 0)
      outer = min(outer / constant(outer_width()), last_) * constant(outer_width());
    const Members loaded = several(width_, [&](int j) {
      return read_(steps_.batch, outer + step(j, false), steps_.first + first_k, k + step(j, true)).read().as(type_);
    });
    write_members({values, loaded.size()}, loaded);
  }

  /// Shared memory stores two lines of 64 bytes at once, but only if they start 64 bytes apart, modulo 128. So
  /// neighbouring items take such lines of a panel that keeps k last.
  [[nodiscard]] Int staggered(const Int& number) const {
    const int size = ir::bytes(type_);
    if (!side_.keeps_k_last || tiles_.unit_width == 0 || tiles_.depth * size != 64) return number;
    const int distance = 64 / (side_.padding * size);
    const Int within = number % constant(2 * distance);
    return number - within + within % constant(2) * constant(distance) + within / constant(2);
  }

  [[nodiscard]] int count_loads() const {
    return static_cast<int>(divide_up(side_.extent() * tiles_.depth / width_, g_.size()));
  }

  /// Calls `visit(n, line, k)` for each of the item's loads. Neighbouring items load neighbouring elements.
  template <class Visit>
  void for_each_load(const Visit& visit) const {
    const int across = (along_k_ ? tiles_.depth : side_.extent()) / width_;
    const int down = along_k_ ? side_.extent() : tiles_.depth;
    // Where possible the lane is kept out of the division, so that a CPU's compiler vectorises the loads.
    const int64_t lanes = g_.shape()[2];
    const bool by_lanes = across % lanes == 0;
    const Int first =
        by_lanes ? (g_.local()[0] * constant(g_.shape()[1]) + g_.local()[1]) * constant(lanes) : Int(g_.local());
    const Int lane = by_lanes ? g_.local()[2] : Int(constant(0));
    for (int n = 0; n < count_loads(); ++n) {
      const bool whole_lines = g_.size() % across == 0;
      const Int number = whole_lines ? first : first + constant(n * g_.size());
      const Int fast = (number % constant(across) + lane) * constant(width_);
      const Int slow = number / constant(across) + constant(whole_lines ? n * g_.size() / across : 0);
      const auto one = [&] { visit(n, along_k_ ? staggered(slow) : fast, along_k_ ? fast : slow); };
      const int left = across * down - n * g_.size();
      left >= g_.size() ? one() : if_(g_.local() < constant(left), one);
    }
  }

  const Group& g_;
  const GroupSteps& steps_;
  const TiledOperand& source_;
  const TileSide& side_;
  const MatmulTiles& tiles_;
  Type type_;
  double padded_;
  Int first_;
  bool along_k_;
  int width_;
  MemberArrays buffer_;
  TiledOperand::Reader read_ = source_.open();
  Int last_ = param(source_.outer / outer_width() - 1);  // the last load along the outer axis
};

/// One item's sums, and the steps that add to them: its own, or those of its subgroup on a matrix unit.
class ItemSums {
 public:
  ItemSums(const Group& g, const TiledProduct& product, const MatmulTiles& tiles) : product_(product) {
    tiles.unit_width > 0 ? place_for_unit(g, tiles) : place(g, tiles);
    const Type type = unit_ ? ir::sum_type(product.operand_type) : widened(product.operand_type);
    sums_ = zero_members(std::vector(rows_.size() * columns_.size(), type));
  }

  [[nodiscard]] const Members& sums() const { return sums_; }
  /// The steps of k that `read` and `add` take.
  [[nodiscard]] int steps() const { return steps_; }

  /// Reads the item's operands for some steps: the left ones and the right ones, each by line and then by step.
  [[nodiscard]] Factors read(const std::array<Panel, 2>& panels, const Int& buffer, const Int& first_k) const {
    const std::vector<Int> ks =
        unit_ ? unit_->inner(product_.operand_type) : several(steps_, [](int k) { return Int(constant(k)); });
    const auto of_side = [&](size_t side) {
      Members values;
      for (const Int& line : lines_[side]) {
        for (const Int& k : ks) values.push_back(panels[side](buffer, first_k + k, line).read());
      }
      return values;
    };
    return {of_side(0), of_side(1)};
  }

  void add(const Factors& factors) const {
    const auto& [as, bs] = factors;
    if (unit_)
      return unit_->multiply_add(member_handles(sums_), member_handles(as), member_handles(bs), product_.where);
    const auto steps = static_cast<size_t>(steps_);
    for (size_t k = 0; k < steps; ++k) {
      for (size_t j = 0; j < sums_.size(); ++j) {
        const Term& a = as[j / columns_.size() * steps + k];
        sums_[j].write(multiply_add(a, bs[j % columns_.size() * steps + k], sums_[j], product_.skips_zeros));
      }
    }
  }

  /// Calls `visit(row, column, run)` for runs of neighbouring sums, whose length divides `multiple`.
  template <class Visit>
  void for_each_run(int64_t multiple, const Visit& visit) const {
    const auto length = static_cast<size_t>(std::gcd(multiple, adjacent_));
    for (size_t row = 0; row < rows_.size(); ++row) {
      for (size_t first = 0; first < columns_.size(); first += length) {
        const Members run =
            several(int(length), [&](int j) { return sums_[row * columns_.size() + in_order_[first + size_t(j)]]; });
        visit(rows_[row], columns_[in_order_[first]], run);
      }
    }
  }

 private:
  void place(const Group& g, const MatmulTiles& tiles) {
    const std::array items{g.local()[1], g.local()[0] * constant(tiles.lanes) + g.local()[2]};
    for (size_t k = 0; k < 2; ++k) {
      const TileSide& side = tiles.sides[k];
      lines_[k] = dealt(items[k], side.owners, side.each, side.together);
    }
    rows_ = std::vector(lines_[0]);
    columns_ = std::vector(lines_[1]);
    in_order_ = several(tiles.sides[1].each, [](int k) { return size_t(k); });
    adjacent_ = tiles.sides[1].together;
    // A panel that keeps k last is read in vectors along k. But no padding gives both parts of a complex product -0.
    const bool has_vectors = tiles.sides[0].keeps_k_last || tiles.sides[1].keeps_k_last;
    steps_ = has_vectors && !ir::is_complex(product_.operand_type) ? 4 : 1;
  }

  void place_for_unit(const Group& g, const MatmulTiles& tiles) {
    const auto& [down, across] = tiles.sides;
    const Type type = product_.operand_type;
    const int owners = tiles.unit_width / ir::quarters;
    ir::MatrixLayout layout{uint8_t(tiles.unit_width), uint8_t(down.each / owners), uint8_t(across.each / owners), 0};
    layout.depth = uint8_t(layout.unit_words(type) * ir::per_word(type));
    unit_.emplace(g.local()[2], layout);
    const auto in_tile = [&](int side, std::vector<Int> positions) {
      for (Int& position : positions) position += g.local()[side] * constant(tiles.sides[size_t(side)].each);
      return positions;
    };
    lines_[0] = in_tile(0, unit_->outer(layout.rows, down.keeps_k_last ? 1 : down.together));
    lines_[1] = in_tile(1, unit_->outer(layout.columns, across.keeps_k_last ? 1 : across.together));
    rows_ = in_tile(0, unit_->outer(layout.rows, down.together));
    columns_ = in_tile(1, unit_->sum_columns(ir::sum_type(type), across.together));
    const int run = across.together;
    const int spread = layout.spread();
    in_order_ = several(int(columns_.size()), [&](int k) {
      const int column = k / (run * spread) * run + k % run;
      return size_t(column) * size_t(spread) + size_t(k / run % spread);
    });
    adjacent_ = layout.spread_steps(ir::sum_type(type))[1] == 1 ? run * spread : run;
    steps_ = layout.depth * ir::quarters;
  }

  const TiledProduct& product_;
  std::optional<FragmentItem> unit_;
  std::array<std::vector<Int>, 2> lines_;  // of the panels, which the item reads
  // The item's rows and columns of the tile.
  std::vector<Int> rows_;
  std::vector<Int> columns_;
  std::vector<size_t> in_order_;  // the indices of `columns_`, from left to right
  int adjacent_ = 1;              // how many of those are neighbours
  int steps_ = 1;
  Members sums_;
};

/// One group's tile of the result, while its kernel is traced.
class TileProduct {
 public:
  TileProduct(const Group& g, const TiledProduct& product, const MatmulTiles& tiles, int64_t parts)
      : g_(g),
        product_(product),
        tiles_(tiles),
        steps_(steps_of(g, parts)),
        panels_{Panel(g, steps_, product, tiles, 0), Panel(g, steps_, product, tiles, 1)},
        own_(g, product, tiles) {}

  void multiply() const {
    const int64_t chains = tiles_.has_chains ? tiles_.span / chain_length : 1;
    const ChainTree tree(own_.sums(), chains, product_.where);
    const Int whole = steps_.count / constant(tiles_.depth);
    if (chains > 1) {
      // The tree stays out of the loop over the panels, which has no register to spare.
      const auto each = constant(chain_length / tiles_.depth);
      for (const Int first : range(constant(0), whole, each)) {
        const Int end = min(first + each, whole);
        take_panels(first, end);
        tree.after_terms(end * constant(tiles_.depth), steps_.count);
      }
    } else if (steps_.is_split) {
      if_(whole > constant(0), [&] { take_panels(constant(0), whole); });
    } else if (product_.depth >= tiles_.depth) {
      take_panels(constant(0), whole);
    }
    if (product_.depth % tiles_.depth != 0 || tiles_.is_general) {
      const Int rest = steps_.count - whole * constant(tiles_.depth);
      if_(rest > constant(0), [&] {
        share(whole, &rest);
        for (const Int block : range((rest + constant(own_.steps() - 1)) / constant(own_.steps())))
          own_.add(own_.read(panels_, constant(0), block * constant(own_.steps())));
      });
    }
    tree.after_all_terms(steps_.count);
  }

  /// `result` is (batch * parts, rows, columns).
  void store(const MemberArrays& result, const Epilogue& epilogue) const {
    const auto& [left, right] = product_.operands;
    const int64_t multiple = tiles_.is_general ? 1 : right.outer;
    const Int rows = param(left.outer);
    const Int columns = param(right.outer);
    own_.for_each_run(multiple, [&](const Int& row, const Int& column, const Members& run) {
      const Int y = g_.index()[1] * constant(tiles_.sides[0].extent()) + row;
      const Int x = g_.index()[2] * constant(tiles_.sides[1].extent()) + column;
      if_((y < rows) & (x < columns), [&] {
        const Members values =
            several(int(run.size()), [&](int k) { return epilogue(run[size_t(k)], steps_.batch, y, x + constant(k)); });
        for (int k = 0; k < std::ssize(run); ++k)
          result.store({g_.index()[0], y, x + constant(k)}, {&values[size_t(k)], 1});
      });
    });
  }

 private:
  [[nodiscard]] GroupSteps steps_of(const Group& g, int64_t parts) const {
    if (parts == 1) return {g.index()[0], constant(0), param(product_.depth), false};
    const Int batch = g.index()[0] / param(parts);
    const Int first =
        (g.index()[0] - batch * param(parts)) * param(tiles_.span / tiles_.depth) * constant(tiles_.depth);
    return {batch, first, min(param(product_.depth) - first, param(tiles_.span)), true};
  }

  /// Loads a panel of each operand to the first buffer.
  void share(const Int& panel, const Int* rest = nullptr) const {
    const Int first_k = panel * constant(tiles_.depth);
    put({panels_[0].fetch(first_k, rest), panels_[1].fetch(first_k, rest)}, constant(0));
    g_.barrier();
  }

  /// Takes the steps of the panels from `first`, which is even, up to `end`, which is greater.
  void take_panels(const Int& first, const Int& end) const {
    if (tiles_.buffers == 1) {
      for (const Int panel : range(first, end)) {
        share(panel);
        take_steps(constant(0));
        g_.barrier();
      }
    } else if (ir::bytes(panels_[0].type()) >= 4) {
      take_with_early_loads(first, end);
    } else {
      // Narrow values that lived around the loop would be unpacked and packed again.
      share(first);
      for (const Int panel : range(first, end)) {
        const Factors next = fetch(panel + constant(1), end);
        take_steps(panel);
        put(next, panel + constant(1));
        g_.barrier();
      }
    }
  }

  /// Each panel's loads start a whole iteration before they are stored.
  void take_with_early_loads(const Int& first, const Int& end) const {
    const Factors now = fetch(first, end);
    const Factors held = fetch(first + constant(1), end);
    put(now, first);
    g_.barrier();
    // A unit would idle after each barrier, so there the last steps of a panel wait until the next reads have started.
    const bool reads_ahead = tiles_.unit_width > 0;
    const Factors ahead = reads_ahead ? read(first, 0) : Factors();
    for (const Int panel : range(first, end)) {
      put(held, panel + constant(1));
      write_factors(held, fetch(panel + constant(2), end));
      if (!reads_ahead) {
        take_steps(panel);
        g_.barrier();
        continue;
      }
      Factors factors{read_members(ahead[0]), read_members(ahead[1])};
      for (int k = own_.steps(); k < tiles_.depth; k += own_.steps()) own_.add(std::exchange(factors, read(panel, k)));
      g_.barrier();
      const Factors next = read(panel + constant(1), 0);
      own_.add(factors);
      write_factors(ahead, next);
    }
    if (reads_ahead) g_.barrier();
  }

  // In the next four functions, a panel's number also tells its buffer.

  /// A panel past the end repeats the last, which costs less than a branch.
  [[nodiscard]] Factors fetch(const Int& panel, const Int& end) const {
    const Int first_k = min(panel, end - constant(1)) * constant(tiles_.depth);
    return {panels_[0].fetch(first_k), panels_[1].fetch(first_k)};
  }
  void put(const Factors& values, const Int& panel) const {
    for (size_t k = 0; k < 2; ++k) panels_[k].put(values[k], panel & constant(1));
  }
  [[nodiscard]] Factors read(const Int& panel, int k) const {
    return own_.read(panels_, panel & constant(1), constant(k));
  }
  void take_steps(const Int& panel) const {
    for (int k = 0; k < tiles_.depth; k += own_.steps()) own_.add(read(panel, k));
  }

  const Group& g_;
  const TiledProduct& product_;
  const MatmulTiles& tiles_;
  GroupSteps steps_;
  std::array<Panel, 2> panels_;
  ItemSums own_;
};

}  // namespace

TiledOperand TiledOperand::of(const Formula& formula, Type stored, Location where) {
  const bool along_k = detail::runs_along_k(formula);
  const size_t axis = along_k ? 2 : 1;
  int64_t width = std::gcd<int64_t>(std::max(ir::wide_bytes / ir::bytes(stored), 1), formula.shape[int(axis)]);
  visit_nodes(formula, [&](const Formula& node, bool in_place) {
    if (node.kind != Formula::Kind::array) return;
    const View& view = *node.view;
    if (!in_place || view.strides[axis] != 1) width = 1;
    for (size_t other = 0; other < view.strides.size(); ++other) {
      if (other != axis && view.shape[int(other)] > 1) width = std::gcd(width, view.strides[other]);
    }
    width = std::gcd(width, view.offset / view.item_size);
  });
  const auto read = [&formula, where](const Int& batch, const Int& outer, const Int& panel_start, const Int& k) {
    Members value;
    read_element(formula, {batch, outer, panel_start + k}, where, value, true);
    return value[0];
  };
  return {formula.shape[1], along_k, static_cast<int>(width), [read] { return read; }};
}

TiledProduct TiledProduct::of(const MatrixProduct& product) {
  const auto operand = [&](const FormulaPtr& x) { return TiledOperand::of(*x, product.operand_type, product.where); };
  return {.name = "matmul",
          .device = device_of(*product.left),
          .batches = product.batches(),
          .depth = product.depth(),
          .operand_type = product.operand_type,
          .operands = {operand(product.left), operand(product.right)},
          .skips_zeros = product.skips_zeros,
          .epilogue = product.epilogue,
          .where = product.where};
}

PartialProducts multiply_tiles(LaunchList& launches, const TiledProduct& product, Tiling tiling) {
  const MatmulTiles tiles = tiling == Tiling::general ? general_tiles : choose_tiles(product);
  const auto& [down, across] = tiles.sides;
  const int64_t parts = divide_up(product.depth, tiles.span);
  const Epilogue epilogue = parts == 1 ? product.epilogue : Epilogue{widened(product.operand_type)};
  const Shape shape{{product.batches * parts, product.where}, product.operands[0].outer, product.operands[1].outer};
  const MemberArrays sums = MemberArrays::on_device({&epilogue.type, 1}, shape, product.device, product.where);
  const auto body = [&](const Group& g) {
    const TileProduct tile(g, product, tiles, parts);
    tile.multiply();
    tile.store(sums.unchecked(), epilogue);
  };
  const Shape group = tiles.unit_width > 0 ? Shape{down.owners, across.owners, tiles.unit_width}
                                           : Shape{across.owners / tiles.lanes, down.owners, tiles.lanes};
  launches.launch_groups({shape[0], divide_up(shape[1], down.extent()), divide_up(shape[2], across.extent())}, group,
                         body, {.name = product.name}, product.where);
  return {reshape(sums.views()[0], {product.batches, parts, shape[1], shape[2]}, product.where), parts == 1};
}

}  // namespace isokern::detail
