#include <random>

#include "tests/mpi/world.hpp"

namespace decomposition_tests {

namespace {

using ik::mpi::Box;
using ik::mpi::Decomposition;
using Numbers = std::vector<int64_t>;

struct Layout {
  Numbers extents;
  Numbers halo;
  std::vector<bool> periodic;
  Numbers grid;
  bool corners;

  [[nodiscard]] Decomposition cut() const { return {test::world(), extents, {halo, periodic, grid, corners}}; }
};

/// The same on every rank.
Layout random_layout(std::mt19937& random, size_t rank) {
  Layout layout{{}, {}, {}, Numbers(rank, 1), random() % 3 != 0};
  for (int rest = test::world().size(), factor = 2; rest > 1; ++factor) {
    for (; rest % factor == 0; rest /= factor) layout.grid[random() % rank] *= factor;
  }
  for (const int64_t parts : layout.grid) {
    const auto halo = static_cast<int64_t>(random() % (rank > 3 ? 2 : 3));
    layout.halo.push_back(halo);
    layout.extents.push_back(parts * std::max<int64_t>(halo, 1) + static_cast<int64_t>(random() % (rank > 3 ? 2 : 7)));
    layout.periodic.push_back(random() % 2 == 0);
  }
  return layout;
}

constexpr int32_t stale = -1;

/// A padded array, computed on the host. A cell's value tells its place, also in the ghost cells past a wall, which
/// stand for a boundary condition. Cells that an exchange should fill are `stale` unless `is_exchanged`.
std::vector<int32_t> padded_values(const Layout& layout, const Box& block, const ik::Shape& padded, bool is_exchanged) {
  std::vector<int32_t> values;
  for (int64_t k = 0; k < padded.size(); ++k) {
    int64_t value = 0;
    int outside = 0;
    bool is_foreign = false;
    int64_t rest = k;
    for (size_t d = layout.extents.size(); d-- > 0; rest /= padded[d]) {
      const int64_t n = layout.extents[d];
      const int64_t local = rest % padded[d] - layout.halo[d];
      const int64_t global = layout.periodic[d] ? (block.offset[d] + local + n) % n : block.offset[d] + local;
      const bool is_ghost = local < 0 || local >= block.shape[d];
      outside += is_ghost ? 1 : 0;
      is_foreign = is_foreign || (is_ghost && global >= 0 && global < n);
      value = value * (n + 2 * layout.halo[d]) + global + layout.halo[d];
    }
    const bool is_filled = is_exchanged && (layout.corners || outside == 1);
    values.push_back(is_foreign && !is_filled ? stale : static_cast<int32_t>(value));
  }
  return values;
}

void check_exchange(const Layout& layout) {
  INFO("shape " << ik::Shape(layout.extents) << ", halo " << ik::Shape(layout.halo) << ", grid "
                << ik::Shape(layout.grid));
  const Decomposition blocks = layout.cut();
  const ik::Shape padded = blocks.padded_shape();
  const ik::Array<int32_t> u = ik::array(padded_values(layout, blocks.block(), padded, false), padded);
  blocks.exchange(u);
  CHECK(u.to_vector() == padded_values(layout, blocks.block(), padded, true));
}

/// The sum of the 5 by 5 cells around each, in a periodic plane.
ik::Array<int32_t> blurred(const Decomposition& blocks, const ik::Array<int32_t>& u) {
  ik::Array<int32_t> next = ik::zeros<int32_t>(blocks.padded_shape());
  blocks.exchange(u, [&](const Box& box) {
    const ik::Array<int32_t> in = box.grown(2).of(u);
    const ik::Array<int32_t> out = box.of(next);
    ik::launch(box.shape, [&](const ik::Index& i) {
      for (const ik::Int& k : ik::range(25)) out[i] += in(i[0] + k / 5, i[1] + k % 5);
    });
  });
  return next;
}

}  // namespace

TEST_CASE("an exchange fills exactly the ghost cells that belong to a block, at any rank", "[geometry]") {
  test::world();
  const ik::UseDevice use(ik::device("reference"));
  std::mt19937 random(1);
  for (size_t round = 0; round < 120; ++round) check_exchange(random_layout(random, 1 + round % 6));
}

TEST_CASE("it does so between devices") {
  ON_MIXED_DEVICES();
  std::mt19937 random(2);
  for (const size_t rank : {1u, 2u, 3u}) check_exchange(random_layout(random, rank));
}

TEST_CASE("axes that are not cut add no neighbours", "[geometry]") {
  const ik::UseDevice use(ik::device("reference"));
  Layout layout{Numbers(64, 1), Numbers(64, 0), std::vector<bool>(64, true), Numbers(64, 1), true};
  layout.extents[40] = layout.grid[40] = test::world().size();
  for (size_t d = 0; d < 64; d += 8) layout.halo[d] = 1;
  check_exchange(layout);
}

TEST_CASE("the blocks make up the whole, which gather puts together", "[geometry]") {
  const ik::mpi::Communicator& world = test::world();
  const ik::UseDevice use(ik::device("reference"));
  std::mt19937 random(3);
  for (int round = 0; round < 24; ++round) {
    const Decomposition blocks = random_layout(random, 1 + static_cast<size_t>(round) % 4).cut();
    const auto whole = ik::arange<int32_t>(0, blocks.shape().size()).reshape(blocks.shape());
    CHECK(blocks.to_global(blocks.owned()) == blocks.block());
    CHECK(world.all_reduce(blocks.block().shape.size(), ik::Sum{}) == whole.size());

    const auto padded = ik::empty<int32_t>(blocks.padded_shape());
    blocks.owned().of(padded).copy_from(blocks.block().of(whole));
    const int root = round % world.size();
    for (const auto& gathered : {blocks.gather(padded, root), blocks.gather(blocks.block().of(whole), root)}) {
      CHECK(gathered.has_value() == (world.rank() == root));
      if (gathered) CHECK((gathered->shape() == whole.shape() && gathered->to_vector() == whole.to_vector()));
    }
  }
}

TEST_CASE("the grid cuts the least area, and spares the last axis", "[geometry]") {
  const ik::mpi::Communicator& world = test::world();
  const int n = world.size();
  CHECK(Decomposition(world, {16, 4096, 16}).grid() == ik::Shape{1, n, 1});
  CHECK(Decomposition(world, {1, 1, 100}).grid() == ik::Shape{1, 1, n});
  CHECK(Decomposition(world, {16, 4096}, {.grid = {0, 1}}).grid() == ik::Shape{n, 1});
  const ik::Shape cube = n == 12 ? ik::Shape{4, 3, 1} : n == 4 ? ik::Shape{2, 2, 1} : ik::Shape{n, 1, 1};
  CHECK(Decomposition(world, {96, 96, 96}).grid() == cube);
}

TEST_CASE("one decomposition's grid and halo can be given to another", "[geometry]") {
  const ik::mpi::Communicator& world = test::world();
  const Decomposition fine(world, {48, 4096}, {.halo = {2, 0}, .grid = {0, 1}});
  const Decomposition coarse(world, {24, 2048}, {.halo = fine.halo(), .grid = fine.grid()});
  CHECK(coarse.grid() == ik::Shape{world.size(), 1});
  CHECK(coarse.halo() == ik::Shape{2, 0});
  CHECK(coarse.owned().grown(coarse.halo()) == Box{{0, 0}, coarse.padded_shape()});
}

TEST_CASE("work is given each owned cell once, and sees the neighbours' cells") {
  ON_MIXED_DEVICES();
  constexpr int64_t rows = 9;
  constexpr int64_t columns = 61;
  const Decomposition blocks(world, {rows, columns},
                             {.halo = 2, .periodic = true, .grid = {world.size() == 4 ? 2 : 0, 0}});
  const auto whole = ik::arange<int32_t>(0, rows * columns).reshape(blocks.shape());
  std::vector<int32_t> expected = whole.to_vector();
  ik::Array<int32_t> u = ik::empty<int32_t>(blocks.padded_shape());
  blocks.owned().of(u).copy_from(blocks.block().of(whole));

  // Each step is on another queue, and the last on one that the runtime does not order.
  for (const ik::Ordering ordering : {ik::Ordering::automatic, ik::Ordering::automatic, ik::Ordering::manual}) {
    device.synchronize();
    const ik::UseQueue use((ik::Queue(device, ordering)));
    u = blurred(blocks, u);
    const std::vector<int32_t> old = std::exchange(expected, std::vector<int32_t>(rows * columns));
    for (int64_t k = 0; k < rows * columns * 25; ++k) {
      const int64_t row = (k / 25 / columns + k % 25 / 5 - 2 + rows) % rows;
      const int64_t column = (k / 25 % columns + k % 5 - 2 + columns) % columns;
      expected[static_cast<size_t>(k / 25)] += old[static_cast<size_t>(row * columns + column)];
    }
  }
  if (const auto gathered = blocks.gather(u)) CHECK(gathered->to_vector() == expected);
  CHECK(blocks.owned().of(u).to_vector() == blocks.block().of(ik::array(expected, blocks.shape())).to_vector());
}

TEST_CASE("the interior is worked on before the ghost cells are filled") {
  ON_MIXED_DEVICES();
  const Decomposition blocks(world, 10 * world.size(), {.periodic = true});
  const auto u = ik::zeros<int32_t>(12);
  blocks.owned().of(u).fill(1);
  std::vector<std::array<int64_t, 3>> calls;
  blocks.exchange(u, [&](const Box& box) { calls.push_back({box.offset[0], box.shape[0], u.at(0, 0).item()}); });
  CHECK(calls == (world.size() == 1 ? decltype(calls){{1, 10, 1}} : decltype(calls){{2, 8, 0}, {1, 1, 1}, {10, 1, 1}}));
}

TEST_CASE("one exchange takes arrays of several types and strides") {
  ON_MIXED_DEVICES();
  using Triple = std::array<uint8_t, 3>;
  const Decomposition blocks(world, 2 * world.size(), {.periodic = true});
  const auto row = [&](auto value) {
    const int before = (world.rank() + world.size() - 1) % world.size();
    const int after = (world.rank() + 1) % world.size();
    return std::vector{value(before), value(world.rank()), value(world.rank()), value(after)};
  };
  const auto as_float = [](int rank) { return static_cast<float>(rank); };
  const auto as_int = [](int rank) { return -rank; };
  const auto as_triple = [](int rank) { return Triple{1, static_cast<uint8_t>(rank), 3}; };
  for (int round = 0; round < 2; ++round) {
    const auto a = ik::full(4, as_float(world.rank()));
    const auto b = ik::full({4, 3}, as_int(world.rank())).at(1, 1).flip(0);
    const auto c = ik::full(4, as_triple(world.rank()));
    blocks.exchange({a, b, c});
    CHECK(a.to_vector() == row(as_float));
    CHECK(b.to_vector() == row(as_int));
    CHECK(c.to_vector() == row(as_triple));
  }
}

TEST_CASE("ghost cells past a wall need never be written") {
  test::world();
  const ik::UseDevice use(ik::device("reference"));
  const Decomposition blocks(test::world(), {8, 4}, {.periodic = {true, false}, .grid = {0, 1}});
  const auto u = ik::empty<float>(blocks.padded_shape());
  blocks.owned().of(u).fill(2);
  blocks.exchange(u);
  CHECK(ik::all(u.slice(1, 1, -1) == 2).item());
}

TEST_CASE("a box grows, moves and stays inside its array") {
  test::world();
  const auto a = ik::arange<int32_t>(0, 12).reshape({3, 4});
  const Box cell{{1, 1}, {1, 1}};
  CHECK(cell.shifted(-1, 2).of(a).item() == 7);
  CHECK(cell.grown(1).of(a).to_vector() == std::vector<int32_t>{0, 1, 2, 4, 5, 6, 8, 9, 10});
  CHECK(cell.grown({0, 1}).of(a).to_vector() == std::vector<int32_t>{4, 5, 6});
  CHECK_FAILS(ik::ShapeError, cell.grown({1, 1, 1}), "2 axes, but `cells` lists 3");
  CHECK_FAILS(ik::ShapeError, cell.grown(2).of(a), "(5, 5) at (-1, -1)", "inside an array of shape (3, 4)");
  CHECK_FAILS(ik::ShapeError, cell.shifted(1, 3).of(a), "inside");
  CHECK_FAILS(ik::ShapeError, cell.of(a.at(0, 0)), "inside");
  CHECK_FAILS(ik::ShapeError, cell.shifted(2, 1), "axis");
  CHECK_FAILS(ik::ShapeError, cell.shifted(0, INT64_MAX), "does not fit");
  CHECK_FAILS(ik::ShapeError, (Box{{0}, {1, 1}}.of(a)), "needs an offset of 2");
}

}  // namespace decomposition_tests
