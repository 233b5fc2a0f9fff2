// Random race-free kernels with groups. They aim at the CPU's loop fission into work-item loops: what is uniform, what
// lives across a barrier, and where loops and exits stand.
#include <array>
#include <random>
#include <utility>

#include "conformance/fuzz/fuzz.hpp"

namespace isokern::conformance {
namespace {

class GroupWriter {
 public:
  GroupWriter(uint64_t seed, const Group& g) : random_(seed), g_(g), slots_(g.shared<int32_t>(g.size())) {
    for (Val<int32_t>& x : own_) x = cast<int32_t>(g.global() * constant(pick(9)) + 1);
    for (Val<int32_t>& x : common_) x = cast<int32_t>(g.index() + constant(pick(3)));
  }

  /// Traces a few random statements. `together` says that all items of the group reach this point, so barriers are
  /// allowed.
  void block(int depth, bool together) {
    for (int count = 2 + pick(3); count > 0; --count) {
      if (together && pick(3) > 0) {
        group_statement(depth);
      } else {
        item_statement(depth);
      }
    }
  }

  Val<int32_t> result() {
    return own_[0] + 3 * own_[1] + 5 * own_[2] + 7 * common_[0] + 11 * common_[1] + kept_[0] + 13 * kept_[1];
  }

 private:
  int pick(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }
  Val<int32_t>& own() { return own_.at(static_cast<size_t>(pick(3))); }
  Val<int32_t>& common() { return common_.at(static_cast<size_t>(pick(2))); }
  Int position() { return pick(2) == 0 ? Int(g_.local()) : g_.local()[pick(g_.shape().rank())]; }

  template <class Body>
  void loop(const detail::Range& iterations, Body body) {
    const auto iteration = with_own_choices(random_, body);
    for (const Int k : iterations) iteration(cast<int32_t>(k));
  }

  template <class Then>
  void branch(const detail::Condition& condition, Then then) {
    if_(condition, with_own_choices(random_, then));
  }

  template <class Then, class Else>
  void branch(const detail::Condition& condition, Then then, Else otherwise) {
    const auto first = with_own_choices(random_, then);
    if_(condition, first, with_own_choices(random_, otherwise));
  }

  void item_statement(int depth) {
    Val<int32_t>& target = own();
    const Val<int32_t> x = own();
    const Val<int32_t> u = common();
    switch (pick(depth > 0 ? 7 : 3)) {
      case 0: target = target * 3 + x - u; break;
      case 1: target ^= cast<int32_t>(position()) + u; break;
      case 2: target += std::exchange(kept_[x & 1], target); break;
      case 3: return branch(position() < (u & 7), [&] { block(depth - 1, false); });
      case 4: return branch((x & 2) == 0, [&] { block(depth - 1, false); }, [&] { target += 1; });
      case 5:
        return loop(range(g_.local(), u & 63, g_.size()), [&](const auto& k) { target += k, block(depth - 1, false); });
      default: loop(range(x & 3), [&](const auto& k) { block(depth - 1, false), break_if(k == (u & 1)); });
    }
  }

  void group_statement(int depth) {
    Val<int32_t>& target = own();
    Val<int32_t>& u = common();
    const Val<int32_t> x = own();
    switch (pick(depth > 0 ? 9 : 5)) {
      case 0: u = u * 5 + 1; break;
      case 1: u = g_.reduce(x, Sum{}); break;
      case 2: target = pick(2) == 0 ? g_.scan(x, Max{}) : g_.tile(2).shuffle(x, target); break;
      case 3:
      case 4:
        slots_[g_.local()] = x;
        g_.barrier();
        target += slots_[(g_.local() + constant(pick(5))) % g_.size()];
        u += slots_[mod(u, g_.size())];
        return g_.barrier();
      case 5: return branch((u & 1) == 0, [&] { block(depth - 1, true); }, [&] { block(depth - 1, true); });
      case 6:
        return loop(range(u & 3),
                    [&](const auto& k) { block(depth - 1, true), break_if(k == (common() & 3)), u += k; });
      case 7: return loop(range(3), [&](const auto& k) { continue_if(k == (u & 3)), block(depth - 1, true); });
      default:
        loop(range(2), [&](const auto& k) {
          branch(k != (u & 3), [&] { block(depth - 1, true), continue_if((target & 1) == k); });
          block(0, false);
        });
    }
  }

  std::mt19937_64 random_;
  const Group& g_;
  Shared<int32_t> slots_;
  Local<int32_t> kept_ = local<int32_t>(2);
  std::array<Val<int32_t>, 3> own_;
  std::array<Val<int32_t>, 2> common_;  // the same in all items
};

}  // namespace

void fuzz_groups(Probe& probe, uint64_t seed) {
  const Shape group = std::array<Shape, 6>{{2, 4, {2, 3}, 32, {4, 8}, 64}}.at(seed % 6);
  const Array<int32_t> out = probe.output<int32_t>("the result", {3, group.size()});
  const auto body = [&](const Group& g) {
    GroupWriter writer(seed, g);
    writer.block(2, true);
    writer.block(1, true);
    out(g.index(), g.local()) = writer.result();
  };
  launch_groups(3, group, body, {.name = "conform", .checked = seed % 7 != 6});
}

}  // namespace isokern::conformance
