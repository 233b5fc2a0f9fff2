// Random race-free kernels with groups, against `reference`. They aim at the CPU's phases: what is uniform, what lives
// across a barrier, and where loops and exits stand.
#include <array>
#include <random>
#include <utility>

#include "tests/support.hpp"

namespace {

class Writer {
 public:
  Writer(unsigned seed, const ik::Group& g) : random_(seed), g_(g), cells_(g.shared<int32_t>(g.size())) {
    for (ik::Val<int32_t>& x : own_) x = ik::cast<int32_t>(g.global() * ik::constant(pick(9)) + 1);
    for (ik::Val<int32_t>& x : common_) x = ik::cast<int32_t>(g.index() + ik::constant(pick(3)));
  }

  /// `together`: all items are here.
  void block(int depth, bool together) {
    for (int count = 2 + pick(3); count > 0; --count)
      together&& pick(3) > 0 ? group_statement(depth) : item_statement(depth);
  }

  ik::Val<int32_t> result() {
    return own_[0] + 3 * own_[1] + 5 * own_[2] + 7 * common_[0] + 11 * common_[1] + kept_[0] + 13 * kept_[1];
  }

 private:
  int pick(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }
  ik::Val<int32_t>& own() { return own_.at(static_cast<size_t>(pick(3))); }
  ik::Val<int32_t>& common() { return common_.at(static_cast<size_t>(pick(2))); }
  ik::Int place() { return pick(2) == 0 ? ik::Int(g_.local()) : g_.local()[pick(g_.shape().rank())]; }

  /// Tracing may go through a body twice, and must make the same choices both times.
  template <class Body>
  void loop(const ik::Range& rounds, Body&& body) {
    const std::mt19937_64 before = random_;
    for (const ik::Int k : rounds) {
      random_ = before;
      body(ik::cast<int32_t>(k));
    }
  }

  void item_statement(int depth) {
    ik::Val<int32_t>& target = own();
    const ik::Val<int32_t> x = own();
    const ik::Val<int32_t> u = common();
    switch (pick(depth > 0 ? 7 : 3)) {
      case 0: target = target * 3 + x - u; break;
      case 1: target ^= ik::cast<int32_t>(place()) + u; break;
      case 2: target += std::exchange(kept_[x & 1], target); break;
      case 3: return ik::if_(place() < (u & 7), [&] { block(depth - 1, false); });
      case 4: return ik::if_((x & 2) == 0, [&] { block(depth - 1, false); }, [&] { target += 1; });
      case 5:
        return loop(ik::range(g_.local(), u & 63, g_.size()),
                    [&](const auto& k) { target += k, block(depth - 1, false); });
      default: loop(ik::range(x & 3), [&](const auto& k) { block(depth - 1, false), ik::break_if(k == (u & 1)); });
    }
  }

  void group_statement(int depth) {
    ik::Val<int32_t>& target = own();
    ik::Val<int32_t>& u = common();
    const ik::Val<int32_t> x = own();
    switch (pick(depth > 0 ? 9 : 5)) {
      case 0: u = u * 5 + 1; break;
      case 1: u = g_.reduce(x, ik::Sum{}); break;
      case 2: target = pick(2) == 0 ? g_.scan(x, ik::Max{}) : g_.tile(2).shuffle(x, target); break;
      case 3:
      case 4:
        cells_[g_.local()] = x;
        g_.barrier();
        target += cells_[(g_.local() + ik::constant(pick(5))) % g_.size()];
        u += cells_[ik::mod(u, g_.size())];
        return g_.barrier();
      case 5: return ik::if_((u & 1) == 0, [&] { block(depth - 1, true); }, [&] { block(depth - 1, true); });
      case 6:
        return loop(ik::range(u & 3),
                    [&](const auto& k) { block(depth - 1, true), ik::break_if(k == (common() & 3)), u += k; });
      case 7: return loop(ik::range(3), [&](const auto& k) { ik::continue_if(k == (u & 3)), block(depth - 1, true); });
      default:
        loop(ik::range(2), [&](const auto& k) {
          ik::if_(k != (u & 3), [&] { block(depth - 1, true), ik::continue_if((target & 1) == k); });
          block(0, false);
        });
    }
  }

  std::mt19937_64 random_;
  const ik::Group& g_;
  ik::Shared<int32_t> cells_;
  ik::Local<int32_t> kept_ = ik::local<int32_t>(2);
  std::array<ik::Val<int32_t>, 3> own_;
  std::array<ik::Val<int32_t>, 2> common_;  // the same in all items
};

std::vector<int32_t> run(unsigned seed, const ik::Device& device) {
  const ik::Shape group = std::array<ik::Shape, 6>{{2, 4, {2, 3}, 32, {4, 8}, 64}}.at(seed % 6);
  const auto out = ik::empty<int32_t>({3, group.size()}, device);
  const auto body = [&](const ik::Group& g) {
    Writer writer(seed, g);
    writer.block(2, true);
    writer.block(1, true);
    out(g.index(), g.local()) = writer.result();
  };
  ik::launch_groups(3, group, body, {.checked = seed % 7 == 6});
  return out.to_vector();
}

void check_seeds(unsigned first, unsigned end) {
  const ik::Device reference = ik::device("reference");
  for (unsigned seed = first; seed < end; ++seed) {
    const std::vector<int32_t> expected = run(seed, reference);
    for (const ik::Device& device : ik::devices()) {
      INFO("seed " << seed << " on " << device.id());
      if (device != reference) CHECK((run(seed, device) == expected));
    }
  }
}

}  // namespace

TEST_CASE("random kernels with groups agree with reference") { check_seeds(0, 14); }

TEST_CASE("many more random kernels with groups agree with reference", "[.slow]") { check_seeds(14, 500); }
