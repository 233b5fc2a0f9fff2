// Random kernels whose tiles part, and random kernels with vectors, parallel loops and exact sums. All devices share
// the passes that rewrite those, so each kernel is also written without them, and the two must agree.
#include <array>
#include <isokern/accumulator.hpp>
#include <isokern/parallel.hpp>

#include "conformance/fuzz/fuzz.hpp"

namespace isokern::conformance {
namespace {

/// Draws the choices of a kernel, whose branches and loops have streams of their own.
class Chooser {
 protected:
  explicit Chooser(uint64_t seed) : random_(seed) {}

  int pick(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }
  template <class Body>
  auto body(Body statements) {
    return with_own_choices(random_, statements);
  }
  template <class Body>
  void loop(const detail::Range& iterations, Body statements) {
    const auto iteration = body(statements);
    for (const Int k : iterations) iteration(cast<int32_t>(k));
  }

 private:
  std::mt19937_64 random_;
};

/// Writes the code of one `Team`, which is a Tile, or a Group of the same size.
template <class Team>
class TeamWriter : Chooser {
 public:
  TeamWriter(uint64_t seed, const Team& team, const Int& number, const Array<int32_t>& table, Val<int32_t>& out)
      : Chooser(seed), team_(team), table_(table), out_(out) {
    for (Val<int32_t>& x : own_) x = cast<int32_t>(Int(team.local()) * constant(pick(9)) + number);
    for (Val<int32_t>& x : common_) x = cast<int32_t>(number * constant(1 + pick(3)));
  }

  void block(int depth) {
    for (int count = 2 + pick(2); count > 0; --count) statement(depth);
    out_ = out_ * 31 + own_[0] + 3 * own_[1] + 5 * common_[0] + 7 * common_[1];
  }

 private:
  void statement(int depth) {
    Val<int32_t>& target = own_.at(static_cast<size_t>(pick(2)));
    Val<int32_t>& u = common_.at(static_cast<size_t>(pick(2)));
    const Val<int32_t> x = own_.at(static_cast<size_t>(pick(2)));
    // It reads out of range for an operand that no item has.
    const auto by_table = [&](const Val<int32_t>& a, const Val<int32_t>& b) {
      return max(a, b) + table_[a - 1] - table_[a - 1];
    };
    switch (pick(depth > 0 ? 12 : 7)) {
      case 0: u = u * 5 + table_[u & 7]; break;
      case 1: u += team_.reduce(x, Sum{}); break;
      case 2: target ^= team_.scan(x, Max{}); break;
      case 3: target += team_.shuffle(x, target) + team_.broadcast(x, u); break;
      case 4: u ^= team_.reduce((x & 7) + 1, by_table) + cast<int32_t>(team_.any((x & 15) == 0)); break;
      case 5: return if_((x & 1) == 0, [&] { target += table_[x & 7]; });
      case 6: return return_if((u & 31) == constant(pick(32)));
      case 7: {
        const auto first = body([&] { block(depth - 1); });
        return if_((u & 2) == 0, first, body([&] { block(depth - 1); }));
      }
      case 8: return if_((u & 7) < 6, body([&] { target += table_[(u & 7) + 2], block(depth - 1); }));
      case 9: return loop(range(u & 3), [&](const auto& k) { block(depth - 1), break_if(k == (u & 3)), target += k; });
      case 10: return loop(range(u & 7, 1, -2), [&](const auto& k) { continue_if(k == (u & 3)), block(depth - 1); });
      default: loop(range(2), [&](const auto& k) { block(depth - 1), continue_if((target & 1) == k), target += 9; });
    }
  }

  const Team& team_;
  const Array<int32_t>& table_;
  Val<int32_t>& out_;
  std::array<Val<int32_t>, 2> own_;
  std::array<Val<int32_t>, 2> common_;  // the same in all items of the team
};

/// Writes an item that works on six numbers and a row of memory: with a Mat, parallel loops and an Accumulator, or if
/// it is `plain` with a local array, ranges and integer atomics.
class ItemWriter : Chooser {
 public:
  struct Memory {
    Array<int32_t> rows;
    Array<int32_t> counts;
    Accumulator<float> sums;
  };
  static constexpr int row_length = 40;

  ItemWriter(uint64_t seed, bool plain, const Int& item, const Memory& memory)
      : Chooser(seed), plain_(plain), item_(item), memory_(memory) {
    for (int k = 0; k < 6; ++k) number(k / 3, k % 3) = cast<int32_t>(item * constant(pick(9)) + constant(k));
  }

  void block(int depth) {
    for (int count = 2 + pick(3); count > 0; --count) statement(depth);
    const Val<int32_t> thrice = 3 * any_number();  // drawn apart, since compilers differ in the order of operands
    memory_.rows(item_, pick(row_length)) += any_number() + thrice;
  }

 private:
  Val<int32_t>& number(const auto& row, const auto& column) {
    return plain_ ? array_(row, column) : matrix_(row, column);
  }

  Val<int32_t>& any_number() {
    const int row = pick(2);
    const Val<int32_t> chooser = number(row, pick(3));
    return pick(2) == 0 ? number(row, pick(3)) : number(chooser & 1, (chooser >> 1 & 7) % 3);
  }

  void tally(const Val<int32_t>& x) const {
    plain_ ? static_cast<void>(atomic_add(memory_.counts[x & 7], x % 100))
           : memory_.sums.add(x & 7, cast<float>(x % 100));
  }

  void statement(int depth) {
    const Val<int32_t> x = any_number();
    Val<int32_t>& target = any_number();
    const Val<int32_t> start = x & 3;
    const Val<int32_t> stop = (x >> 2 & 255) % (row_length + 1);
    const Lanes width = lanes(1 << pick(6));
    const auto term = [&](const Int& k) { return memory_.rows(item_, k) ^ x; };
    const auto change = [&](const Int& k) {
      continue_if((k & 7) == (x & 15));
      memory_.rows(item_, k) += cast<int32_t>(k) * x;
      tally(term(k));
    };
    switch (pick(depth > 0 ? 9 : 6)) {
      case 0: target = target * 3 + x; break;
      case 1: target ^= plain_ ? (x & 3) * (x & 3) : table({0, 1, 4, 9})[x & 3]; break;
      case 2:
        if (!plain_) return parallel_for(start, stop, change, width);
        for (const Int& k : range(start, stop)) change(k);
        break;
      case 3:
        if (!plain_) target += parallel_reduce(start, stop, term, Sum{}, width);
        for (const Int& k : range(start, plain_ ? stop : start)) target += term(k);
        break;
      case 4: target += atomic_add(memory_.rows(item_, start), x); break;
      case 5: return tally(x), return_if((x & 63) == 5);
      case 6: return if_((x & 1) == 0, body([&] { block(depth - 1); }));
      default: loop(range(x & 3), [&](const auto& k) { block(depth - 1), break_if(k == (target & 3)); });
    }
  }

  bool plain_;
  Int item_;
  const Memory& memory_;
  Val<Mat<int32_t, 2, 3>> matrix_;
  Local<int32_t> array_ = local<int32_t>({2, 3});
};

}  // namespace

void fuzz_tiles(Probe& probe, uint64_t seed) {
  const auto [group, tile] =
      std::array<std::pair<int, int>, 7>{{{8, 2}, {12, 4}, {32, 8}, {64, 32}, {64, 4}, {64, 16}, {4, 1}}}.at(seed % 7);
  const int tiles = group / tile;
  const Array<int32_t> table = array<int32_t>({3, 1, 4, 1, 5, 9, 2, 6});
  const Array<int32_t> parted = Probe::filled<int32_t>(3 * group, 0);
  const Array<int32_t> alone = Probe::filled<int32_t>(3 * group, 0);
  probe.launch_groups(3, group, [&](const Group& g) {
    const Tile team = g.tile(tile);
    TeamWriter(seed, team, g.index() * tiles + team.index(), table, parted[g.global()]).block(2);
  });
  probe.launch_groups(3 * tiles, tile,
                      [&](const Group& g) { TeamWriter(seed, g, g.index(), table, alone[g.global()]).block(2); });
  probe.expect("the result", parted, alone.to_vector(), "a group for each tile");
  probe.record("the result", parted);
}

void fuzz_values(Probe& probe, uint64_t seed) {
  const Shape shape = seed % 3 == 0 ? Shape{3, 7} : Shape{37};
  const auto run = [&](bool plain) {
    ItemWriter::Memory memory{Probe::filled<int32_t>({shape.size(), ItemWriter::row_length}, 1),
                              Probe::filled<int32_t>(8, 0), Accumulator<float>(8)};
    probe.launch(shape, [&](const Index& i) {
      ItemWriter(seed, plain, shape.rank() == 1 ? Int(i) : i[1] * 3 + i[0], memory).block(2);
    });
    return memory;
  };
  const ItemWriter::Memory got = run(false);
  const ItemWriter::Memory expected = run(true);
  probe.expect("the rows", got.rows, expected.rows.to_vector(), "plain loops");
  probe.expect("the sums", cast<int32_t>(got.sums.result()).eval(), expected.counts.to_vector(), "integer atomics");
  probe.record("the rows", got.rows);
}

}  // namespace isokern::conformance
