// Random race-free kernels without groups. They aim at a CPU's vectoriser: edge conditions, divergent branches and
// loops with every kind of exit, and accesses of every shape and size under masks.
#include <array>
#include <optional>

#include "conformance/fuzz/fuzz.hpp"

namespace isokern::conformance {
namespace {

struct LaneArrays {
  Array<int32_t> words;  // as the launch, with a last axis of 4
  Array<uint8_t> bytes;
  Array<float> floats;
  Array<int32_t> word_results;  // with a last axis of 3
  Array<uint8_t> byte_results;
  Array<int64_t> long_results;
  Array<int32_t> tallies;
};

class LaneWriter {
 public:
  LaneWriter(uint64_t seed, const Index& i, const LaneArrays& arrays)
      : random_(seed),
        arrays_(arrays),
        y_(i[0]),
        x_(i[1]),
        columns_(arrays.bytes.shape()[1]),
        is_plain_(seed / 10 % 3 == 0) {
    for (Val<int32_t>& x : own_) x = arrays.words(y_, x_, pick(4));
    common_ = cast<int32_t>(y_) + pick(3);
  }

  /// Traces a few random statements. Exits from a loop are allowed `in_loop`.
  void block(int depth, bool in_loop) {
    // No C++ loop makes them, since an exit in one is refused.
    if (pick(3) > 0) statement(depth, in_loop);
    if (in_loop && pick(3) == 0) continue_if(condition());
    statement(depth, in_loop);
    if (in_loop && pick(3) == 0) break_if(condition());
    statement(depth, in_loop);
    if (pick(2) == 0) statement(depth, in_loop);
  }

  void store_results() {
    for (int k = 0; k < 3; ++k) arrays_.word_results(y_, x_, k) = own_.at(static_cast<size_t>(k)) + common_;
    arrays_.long_results(y_, columns_ - 1 - x_) = x_ * own_[0] + (kept_ ? (*kept_)[1] : Val<int32_t>(0));
  }

 private:
  int pick(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }
  Val<int32_t>& own() { return own_.at(static_cast<size_t>(pick(3))); }

  Val<bool> condition() {
    const int64_t bound = pick(2) == 0 ? pick(4) : columns_ - pick(4);
    const int shift = pick(5) - 2;
    switch (pick(9)) {
      case 0: return x_ + shift == bound;
      case 1: return cast<int32_t>(x_) + shift < bound;
      case 2: return cast<uint32_t>(x_ + shift) >= static_cast<uint32_t>(bound);
      case 3: return x_ > param(bound) || y_ == 0;
      case 4: return y_ + shift <= 1;
      case 5: return (common_ & 1) == 0;
      default: return (own() & (3 + 4 * (shift & 1))) != 1;
    }
  }

  Val<int32_t> loaded() {
    const int shift = pick(5) - 2;
    const Int near = x_ + shift;
    switch (pick(8)) {
      case 0: return select(near >= 0 && near < columns_, cast<int32_t>(arrays_.bytes(y_, near)), 7);
      case 1: return cast<int32_t>(arrays_.floats(y_, clamp(near, 0, columns_ - 1)));
      case 2: return cast<int32_t>(arrays_.floats(y_, mod(near, param(columns_))));
      case 3: return cast<int32_t>(arrays_.floats(y_, columns_ - 1 - x_));
      case 4: return arrays_.words(y_, mod(common_, columns_), shift & 3);
      case 5: return arrays_.words[mod(x_ * 3 + shift, arrays_.words.size())];
      default: {
        const Int far = mod(own(), columns_);
        return arrays_.words(y_, far, 0) - arrays_.words(y_, far, 1 + (shift & 1));
      }
    }
  }

  void effect(const Val<int32_t>& value) {
    switch (pick(is_plain_ ? 1 : 4)) {
      case 0: arrays_.byte_results(y_, x_) = cast<uint8_t>(value); break;
      case 1: atomic_add(arrays_.tallies[value & 3], 1); break;
      case 2: atomic_max(arrays_.tallies[4], value); break;
      default: arrays_.word_results(y_, x_, value & 1) += value;
    }
  }

  void loop(const detail::Range& iterations, int depth) {
    const auto iteration = with_own_choices(random_, [&](const Int& k) {
      own() += cast<int32_t>(k);
      block(depth - 1, true);
    });
    for (const Int k : iterations) iteration(k);
  }

  void statement(int depth, bool in_loop) {
    Val<int32_t>& target = own();
    const Val<int32_t> x = own();
    const auto inner = [&] { return with_own_choices(random_, [&] { block(depth - 1, in_loop); }); };
    switch (pick(depth > 0 ? 16 : 10)) {
      case 0: target += loaded(); break;
      case 1: target = select(condition(), x, target + 1); break;
      case 2: common_ = common_ * 3 + 1; break;
      case 3: return effect(x);
      case 4: target ^= cast<int32_t>(100 * sin(cast<float>(x & 1023) * 70)); break;  // a few take its rare branch
      case 5:
        if (kept_) target += std::exchange((*kept_)[(pick(2) == 0 ? x : common_) & 3], target);
        break;
      case 6: target -= cast<int32_t>(x_ / (x & 3)); break;
      case 7:
        if (pick(3) == 0) return_if(!condition());
        break;
      case 8:
      case 9:
        // Enough arithmetic for vectors to pay.
        for (int k = 0; k < 8; ++k) target = (target * 5 + x) ^ (target >> 3);
        break;
      // A call has one argument that draws at most, since compilers differ in the order of arguments.
      case 10: {
        const auto body = inner();
        return if_(condition(), body);
      }
      case 11:
      case 12: {
        const auto first = inner();
        const auto second = inner();
        return if_(condition(), first, second);
      }
      case 13: return loop(range(common_ & 3), depth);
      case 14: return loop(range(pick(2) == 0 ? x & 1 : Val<int32_t>(0), target & 3), depth);
      default: {
        Val<int32_t> left = x & 3;
        while_([&] { return left > 0; }, with_own_choices(random_, [&] { left -= 1, block(depth - 1, true); }));
      }
    }
  }

  std::mt19937_64 random_;
  const LaneArrays& arrays_;
  Int y_;
  Int x_;
  int64_t columns_;
  bool is_plain_;  // it reads nothing that it writes, and has no atomic
  std::optional<Local<int32_t>> kept_ = pick(2) == 0 ? std::optional(local<int32_t>(4)) : std::nullopt;
  std::array<Val<int32_t>, 3> own_;
  Val<int32_t> common_;  // at first the same along a row
};

template <class T>
Array<T> scrambled(const Shape& shape) {
  std::vector<T> values(static_cast<size_t>(shape.size()));
  for (uint32_t state = 1; T & value : values) value = static_cast<T>((state = state * 1664525 + 1013904223) >> 24);
  return array(values, shape);
}

}  // namespace

void fuzz_lanes(Probe& probe, uint64_t seed) {
  const int64_t columns = std::array{5, 16, 23, 41, 64, 77, 150}.at(seed % 7);
  const Shape shape{4, columns};
  const LaneArrays arrays{scrambled<int32_t>({4, columns, 4}),
                          scrambled<uint8_t>(shape),
                          scrambled<float>(shape),
                          probe.output<int32_t>("the words", {4, columns, 3}),
                          probe.output<uint8_t>("the bytes", shape),
                          probe.output<int64_t>("the longs", shape),
                          probe.output<int32_t>("the tallies", 5)};
  probe.launch(shape, [&](const Index& i) {
    LaneWriter writer(seed, i, arrays);
    writer.block(static_cast<int>(seed / 30 % 4), false);
    writer.store_results();
  });
}

}  // namespace isokern::conformance
