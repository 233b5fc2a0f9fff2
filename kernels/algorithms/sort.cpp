// A stable radix sort. Values become unsigned keys that have the same order, and the sorted axis becomes rows. A pass
// sorts by one byte, from the lowest: it counts each block's bytes, scans the counts, and moves the keys. Before it
// moves them, a group sorts its block in shared memory, half a byte at a time, so that its writes are contiguous runs.
// On a CPU, whose caches gather the writes, one item counts or moves a whole block. CUDA and HIP have quicker passes,
// in sort_votes.cpp.
#include "kernels/algorithms/sort.hpp"

#include <isokern/scan.hpp>
#include <numeric>
#include <optional>
#include <utility>

#include "core/device/device_state.hpp"
#include "core/expr/formula.hpp"
#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/reduce_pass.hpp"
#include "kernels/algorithms/scan.hpp"
#include "kernels/gradients/formulas.hpp"

namespace isokern::detail {
namespace {

constexpr int nibbles = 16;

/// Whether one item takes a whole block. A bundle's OpenCL kernels are made for GPUs, and a device that interprets is
/// there to check those.
bool sorts_serially(const Device& device) {
  const DeviceState& state = device.state();
  return is_cpu_backend(device) || (device.info().kind == DeviceKind::cpu && !state.is_interpreter() &&
                                    !state.is_simulator() && !deals_with_bundles(device));
}

template <class Key>
void sort_by_counting(LaunchList& launches, const Expr<Key>& lazy_keys, SortedStore<Key> store, Location where) {
  // Each key is read once for every key of its row, so they are computed first.
  const Array<Key> keys = empty<Key>(lazy_keys.shape(), {lazy_keys.device(), where});
  launches.launch(
      keys.shape(),
      [&](const Index& i) {
        keys[i] = lazy_keys({i[0], where}, i[1]);
      },
      {.name = "sort_keys"}, where);

  const auto length = param(keys.shape()[1]);
  const auto body = [&](const Index& i) {
    const Val<Key> key = keys[i];
    Val<int32_t> before = 0;
    for (const Int k : range(length)) {
      const Val<Key> other = keys(i[0], k);
      before += cast<int32_t>((other < key) | ((other == key) & (k < i[1])));
    }
    store(i[0] * length + before, key, i[1]);
  };
  launches.launch(keys.shape(), body, {.name = "sort_short", .checked = false}, where);
}

/// One pass of the radix sort, which sorts each row stably by one byte of its keys.
template <class Key>
class SortPass {
 public:
  /// If `origins` is empty, each key's origin is its present position in its row.
  SortPass(const Expr<Key>& keys, int byte, bool with_origins, const std::optional<Array<int64_t>>& origins,
           Location where)
      : keys_(keys),
        origins_(origins),
        with_origins_(with_origins),
        shift_(8 * byte),
        where_(where),
        length_(keys.shape()[1]) {
    const Device device = keys.device();
    if (sorts_serially(device)) {
      // Each block also clears and scans its counts, so it is no shorter than it must be to give each thread one.
      each_ =
          static_cast<int>(std::clamp<int64_t>(keys.size() / tiling_limits(device).compute_units, 1 << 11, 1 << 14));
      grid_ = {keys.shape()[0], divide_up(length_, each_)};
      return;
    }
    items_ = items_for(device);
    // The keys per item are odd, which avoids bank conflicts on a GPU, and below 16, so that a count fits half a byte.
    const int64_t room =
        std::min<int64_t>(tiling_limits(device).max_shared_bytes, 48 << 10) - (2 * nibbles + 8) * items_ - 8 * bins;
    each_ = static_cast<int>(std::clamp<int64_t>(room / items_ / int{sizeof(Key) + 2} - 1, 0, 14) | 1);
    grid_ = {keys.shape()[0], divide_up(length_, items_ * each_)};
  }

  void add_to(LaunchList& launches, SortedStore<Key> store) const {
    const Array<uint32_t> counts = count(launches);
    const Array<uint64_t> ends = running_sums(launches, counts.reshape(counts.size()), where_).reshape(counts.shape());
    // All positions that the sort computes are in range, although no launch's arguments can prove that.
    const LaunchOptions options{.name = "sort", .checked = may_fail({Access::formula(keys_)})};
    const auto body = [&](const Group& g) {
      items_ == 1 ? move_serially(g.index(), counts, ends, store) : move(g, counts, ends, store);
    };
    launches.launch_groups(grid_, items_, body, options, where_);
  }

 private:
  [[nodiscard]] Int first(const Group& g) const { return g.index()[1] * constant(items_ * each_); }
  [[nodiscard]] Val<uint32_t> digit(const Val<Key>& key) const { return bits_from(key, param(shift_)) & constant(255); }

  /// The positions in its row of the first key of the item's block, and of the one after its last.
  [[nodiscard]] std::array<Int, 2> block_of(const Index& i) const {
    const Int first = i[1] * param(each_);
    return {first, min(first + param(each_), param(length_))};
  }

  // A count must be stored before it can be loaded again, which is slow where many keys have one digit, as the high
  // bytes of small integers do. So neighbouring keys use different counts, and a block of one digit is just copied.

  void count_serially(const Index& i, const Array<uint32_t>& counts) const {
    constexpr int copies = 4;
    const auto own = local<uint32_t>({bins, copies});
    const auto [first, end] = block_of(i);
    for (const Int k : range(first, end)) own(digit(keys_({i[0], where_}, k)), k & constant(copies - 1)) += constant(1);
    for (const Int bin : range(constant(bins))) {
      Val<uint32_t> total;
      for (int k = 0; k < copies; ++k) total += own(bin, constant(k));
      counts(i[0], bin, i[1]) = total;
    }
  }

  void move_serially(const Index& i, const Array<uint32_t>& counts, const Array<uint64_t>& ends,
                     SortedStore<Key> store) const {
    const std::array block = block_of(i);
    const auto start_of = [&](const Int& bin) {
      return cast<int64_t>(ends(i[0], bin, i[1])) - counts(i[0], bin, i[1]);
    };
    const auto move_each = [&](const auto& place) {
      for (const Int k : range(block[0], block[1])) {
        const Val<Key> key = keys_({i[0], where_}, k);
        store(place(k, digit(key)), key, origins_ ? Int((*origins_)(i[0], k)) : with_origins_ ? k : Int());
      }
    };
    const Int first_digit = digit(keys_({i[0], where_}, block[0]));
    const auto copy = [&] {
      const Int distance = start_of(first_digit) - block[0];
      move_each([&](const Int& k, const Int& /*bin*/) { return k + distance; });
    };
    if_(counts(i[0], first_digit, i[1]) == block[1] - block[0], copy, [&] {
      const auto next = local<int64_t>(bins);
      for (const Int bin : range(constant(bins))) next[bin] = start_of(bin);
      move_each([&](const Int& /*k*/, const Int& bin) {
        Int position = next[bin];
        next[bin] = position + constant(1);
        return position;
      });
    });
  }

  /// Calls `visit(position in the block)` for the item's share of the block's keys, which are a group's size apart.
  template <class Visit>
  void for_each_key(const Group& g, const Visit& visit) const {
    const Int left = param(length_) - first(g);
    const auto whole = [&] {
      for (int k = 0; k < each_; ++k) visit(g.local() + constant(k * items_));
    };
    if_(left >= constant(items_ * each_), whole, [&] {
      for (const Int k : range(g.local(), left, constant(items_))) visit(k);
    });
  }

  /// Calls `visit(bin)` for the item's share of the bins, which are neighbours.
  template <class Visit>
  void for_each_bin(const Group& g, const Visit& visit) const {
    for (int k = 0; k < bins / items_; ++k) visit(g.local() * constant(bins / items_) + constant(k));
  }

  /// Adds the launch that counts each block's digits. The counts are ordered by row, digit and block, so that their
  /// running sum gives positions in the whole array.
  [[nodiscard]] Array<uint32_t> count(LaunchList& launches) const {
    Array<uint32_t> counts = empty<uint32_t>({grid_[0], bins, grid_[1]}, {keys_.device(), where_});
    const auto body = [&](const Group& g) {
      if (items_ == 1) return count_serially(g.index(), counts);
      const Shared<uint32_t> own = g.shared<uint32_t>(bins);
      for_each_bin(g, [&](const Int& bin) { own[bin] = constant(0); });
      g.barrier();
      for_each_key(g, [&](const Int& k) {
        atomic_add(own[digit(keys_({g.index()[0], where_}, first(g) + k))], constant(1));
      });
      g.barrier();
      for_each_bin(g, [&](const Int& bin) { counts(g.index()[0], bin, g.index()[1]) = own[bin]; });
    };
    launches.launch_groups(grid_, items_, body, {.name = "sort_count"}, where_);
    return counts;
  }

  /// Sorts the block in shared memory by one nibble. Each item takes neighbouring keys, and counts their nibbles in one
  /// word. The scan of all counts, by nibble and then by item, tells where each item's keys of each nibble go.
  void sort_block(const Group& g, const Shared<Key>& block, const Shared<uint16_t>& sources,
                  const Shared<uint16_t>& starts, int half) const {
    const auto own = [&](int k) { return g.local() * constant(each_) + constant(k); };
    const auto keys = several(each_, [&](int k) { return block[own(k)]; });
    const auto from = several(each_, [&](int k) {
      return half == 0 || !with_origins_ ? cast<uint16_t>(own(k)) : Val<uint16_t>(sources[own(k)]);
    });
    const auto nibble = [&](size_t k) { return bits_from(keys[k], param(shift_ + 4 * half)) & constant(15); };
    Val<uint64_t> counts;
    const auto ranks = several(each_, [&](int nth) {
      const auto k = static_cast<size_t>(nth);
      const Val<uint32_t> before = cast<uint32_t>(counts >> nibble(k) * constant(4)) & constant(15);
      counts += Val<uint64_t>(constant(1)) << nibble(k) * constant(4);
      return before;
    });
    for (int n = 0; n < nibbles; ++n)
      starts(constant(n), g.local()) = cast<uint16_t>(counts >> constant(4 * n)) & constant(15);
    g.barrier();

    const auto start_of = [&](int k) -> Val<uint16_t>& { return starts[g.local() * constant(nibbles) + constant(k)]; };
    Val<uint32_t> total;
    const auto before = several(nibbles, [&](int k) { return std::exchange(total, total + start_of(k)); });
    total = g.scan(total, Sum{}) - total;
    for (int k = 0; k < nibbles; ++k) start_of(k) = cast<uint16_t>(total + before[static_cast<size_t>(k)]);
    g.barrier();

    for (size_t k = 0; k < keys.size(); ++k) {
      const Val<uint32_t> position = starts(nibble(k), g.local()) + ranks[k];
      block[position] = keys[k];
      if (with_origins_) sources[position] = from[k];
    }
    g.barrier();
  }

  void move(const Group& g, const Array<uint32_t>& counts, const Array<uint64_t>& ends, SortedStore<Key> store) const {
    const Int row = g.index()[0];
    const Shared<Key> block = g.shared<Key>(items_ * each_);
    const Shared<uint16_t> sources = g.shared<uint16_t>(with_origins_ ? items_ * each_ : 1);
    const Shared<uint16_t> starts = g.shared<uint16_t>({nibbles, items_});
    const Shared<int64_t> shifts = g.shared<int64_t>(bins);  // from a position in the sorted block to one in the array

    // The greatest key fills a short block, and stays last.
    if_(first(g) + constant(items_ * each_) > param(length_), [&] {
      for (int k = 0; k < each_; ++k) block[g.local() + constant(k * items_)] = constant(~Key{0});
    });
    for_each_key(g, [&](const Int& k) { block[k] = keys_({row, where_}, first(g) + k); });

    Val<uint32_t> total;
    for_each_bin(g, [&](const Int& bin) { total += counts(row, bin, g.index()[1]); });
    total = g.scan(total, Sum{}) - total;
    for_each_bin(g, [&](const Int& bin) {
      total += counts(row, bin, g.index()[1]);
      shifts[bin] = cast<int64_t>(ends(row, bin, g.index()[1])) - total;
    });
    g.barrier();

    for (const int half : {0, 1}) sort_block(g, block, sources, starts, half);
    for_each_key(g, [&](const Int& k) {
      const Val<Key> key = block[k];
      Int origin = with_origins_ ? first(g) + sources[k] : Int();
      if (origins_) origin = (*origins_)(row, origin);
      store(shifts[digit(key)] + k, key, origin);
    });
  }

  Expr<Key> keys_;
  std::optional<Array<int64_t>> origins_;
  bool with_origins_;
  int shift_;
  Location where_;
  int64_t length_;
  int items_ = 1;
  int each_;  // the keys of one item
  Shape grid_;
};

template <class Key>
void sort_by_bytes(LaunchList& launches, const Expr<Key>& keys, int bytes, bool with_origins, SortedStore<Key> store,
                   Location where) {
  // The passes alternate between two buffers.
  struct Buffer {
    Array<Key> keys;
    std::optional<Array<int64_t>> origins;
  };
  std::vector<Buffer> buffers;
  Expr<Key> present = keys;
  std::optional<Array<int64_t>> origins;
  for (int byte = 0; byte + 1 < bytes; ++byte) {
    if (byte < 2) {
      buffers.push_back({empty<Key>(keys.shape(), {keys.device(), where}), std::nullopt});
      if (with_origins) buffers.back().origins = empty<int64_t>(keys.shape(), {keys.device(), where});
    }
    const Buffer& next = buffers[static_cast<size_t>(byte % 2)];
    SortPass<Key>(present, byte, with_origins, origins, where)
        .add_to(launches, [&](const Int& position, const Val<Key>& key, const Int& origin) {
          next.keys[position] = key;
          if (next.origins) (*next.origins)[position] = origin;
        });
    present = next.keys;
    origins = next.origins;
  }
  SortPass<Key>(present, bytes - 1, with_origins, origins, where).add_to(launches, store);
}

/// The unsigned integer with the size of `type`.
Type bits_type(Type type) {
  return std::array{Type::u8, Type::u16, Type::u32, Type::u64}[std::bit_width(unsigned(ir::bytes(type))) - 1];
}

Term bits_of(const Term& x) {
  return ir::is_float(x.type()) ? reinterpreted(x, bits_type(x.type())) : x.as(bits_type(x.type()));
}
Term from_bits(const Term& bits, Type type) {
  return ir::is_float(type) ? reinterpreted(bits.as(bits_type(type)), type) : bits.as(type);
}

/// Converts between values and unsigned keys that ascend where the values are in order. Every NaN gets the greatest
/// key.
struct Keys {
  Type type;
  Order order;

  [[nodiscard]] Type key_type() const { return ir::bytes(type) == 8 ? Type::u64 : Type::u32; }

  [[nodiscard]] Term of(const Term& x) const {
    const Term bits = bits_of(x);
    if (!ir::is_float(type))
      return oriented(ir::is_signed(type) ? call(Op::bit_xor, bits, sign()) : bits).as(key_type());
    const Term key = oriented(choose(bits >= sign(), call(Op::bit_not, bits), bits | sign()));
    return choose(is_nan(x), call(Op::bit_not, bits.like(0)), key).as(key_type());
  }

  [[nodiscard]] Term value(const Term& key) const {
    const Term bits = oriented(key.as(bits_type(type)));
    if (!ir::is_float(type)) return from_bits(ir::is_signed(type) ? call(Op::bit_xor, bits, sign()) : bits, type);
    const Term plain = choose(bits >= sign(), call(Op::bit_xor, bits, sign()), call(Op::bit_not, bits));
    return from_bits(order == ascending ? plain : choose(bits == 0, call(Op::bit_not, sign()), plain), type);
  }

 private:
  [[nodiscard]] Term sign() const {
    return call(Op::shl, Term::of(bits_type(type), 1), Term::of(Type::i32, 8 * ir::bytes(type) - 1));
  }
  [[nodiscard]] Term oriented(const Term& bits) const { return order == ascending ? bits : call(Op::bit_not, bits); }
};

/// One sort along an axis, of which it makes the results that are asked for.
class Sort {
 public:
  /// `values` move with the keys, unless they are null. With `gives_places` it gives nothing but the keys' places.
  Sort(const FormulaPtr& keys, const FormulaPtr& values, bool gives_places, int axis, Order order, Location where)
      : keys_{keys->type, order}, gives_places_(gives_places), where_(where), length_(keys->shape[axis]) {
    const Shape& shape = keys->shape;
    std::vector<int64_t> axes(static_cast<size_t>(shape.rank()));
    std::iota(axes.begin(), axes.end(), 0);
    std::rotate(axes.begin() + axis, axes.begin() + axis + 1, axes.end());
    const auto add_result = [&](Type type) {
      results_.push_back(allocate(shape, ir::bytes(type), device_of(*keys), where));
      targets_.push_back(permute(*results_.back(), axes, where));
    };
    add_result(gives_places ? Type::i64 : keys->type);
    if (values != nullptr) add_result(values->type);
    if (shape.size() == 0) return;
    const auto as_rows = [&](const FormulaPtr& x) {
      return reshape(permuted(x, axes, where), {shape.size() / length_, length_}, where);
    };
    rows_ = sort_keys(as_rows(keys), order, where);
    if (values != nullptr) values_ = as_rows(values);
  }

  [[nodiscard]] std::vector<ViewPtr> run() const {
    if (rows_ != nullptr)
      rows_->type == Type::u64 ? sort_rows(Expr<uint64_t>(rows_)) : sort_rows(Expr<uint32_t>(rows_));
    return results_;
  }

 private:
  /// With `is_carried`, the origin is the bits of the key's value.
  void store(const Int& position, const Term& key, const Int& origin, bool is_carried) const {
    const auto target = [&](size_t k, Type type) {
      return Term(array_element(targets_[k], type, {{&position.handle(), 1}, true, where_}).handle);
    };
    if (gives_places_) return target(0, Type::i64).write(Term(origin));
    target(0, keys_.type).write(keys_.value(key));
    if (values_ == nullptr) return;
    const Int row = values_->shape[0] > 1 ? position / param(length_) : Int(constant(0));
    target(1, values_->type)
        .write(is_carried ? from_bits(Term(origin), values_->type) : value_at(*values_, {row, origin}, where_));
  }

  template <class Key>
  void sort_rows(const Expr<Key>& keys) const {
    const int bytes = ir::bytes(keys_.type);
    const bool with_origins = gives_places_ || values_ != nullptr;
    const bool by_votes =
        suits_votes(keys.device(), length_) && !may_fail({rows_}) && (values_ == nullptr || !may_fail({values_}));
    // In a short row, counting each key's lesser keys is less work than a radix sort.
    const bool is_short = length_ <= (by_votes ? 20 * bytes : 512);
    // Values as small as an origin move in its place, which saves gathering them at the end.
    std::optional<Expr<uint32_t>> payload;
    if (by_votes && !is_short && values_ != nullptr && ir::bytes(values_->type) <= 4)
      payload = Expr<uint32_t>(mapped(
          "sort", {values_}, [](MemberSpan x) { return bits_of(x[0]).as(Type::u32); }, where_));
    const auto storing = [&](bool is_carried) {
      return [this, is_carried](const Int& position, const Val<Key>& key, const Int& origin) {
        store(position, Term(key), origin, is_carried);
      };
    };
    LaunchList::run(keys.device(), std::nullopt, [&](LaunchList& launches) {
      if (!is_short && !by_votes)
        return sort_by_bytes<Key>(launches, keys, bytes, with_origins, storing(false), where_);
      launches.with_best_tiling([&](LaunchList& list, Tiling tiling) {
        if (tiling == Tiling::general) {
          sort_by_bytes<Key>(list, keys, bytes, with_origins, storing(false), where_);
        } else {
          is_short ? sort_by_counting<Key>(list, keys, storing(false), where_)
                   : sort_by_votes<Key>(list, keys, bytes, with_origins, payload, storing(payload.has_value()), where_);
        }
        return true;
      });
    });
  }

  Keys keys_;
  bool gives_places_;
  Location where_;
  int64_t length_;
  FormulaPtr rows_;    // the keys, as (rows, length); null if there are none
  FormulaPtr values_;  // likewise
  std::vector<ViewPtr> results_;
  std::vector<ViewPtr> targets_;  // the results, with the sorted axis last
};

/// Sorts `operands`: the keys, and perhaps values. Under grad each is taken at the keys' places.
std::vector<ViewPtr> sorted(const char* operation, std::vector<FormulaPtr> operands, SortAxis along, bool places,
                            Location where) {
  const int axis = resolve_axis(operation, along.axis, operands[0]->shape.rank(), where);
  if (!places && gradient_tape_of(operands, where) != nullptr) {
    const Array<int64_t> order(sort_axis(operands[0], along, true, where));
    return several(int(operands.size()), [&](int k) { return take_along(operands[size_t(k)], order, axis, where); });
  }
  // Several kernels compute each key, and must agree on it.
  const UseMath exact(Math::exact);
  ArrayCall call(operation, where, static_cast<uint64_t>(axis) << 1 | static_cast<uint64_t>(along.order));
  for (const FormulaPtr& operand : operands) call.add(*operand);
  return call.make_all([&] {
    std::vector<FormulaPtr> moved = operands;
    share_device(operation, moved, where);
    return Sort(as_constant(moved[0]), moved.size() > 1 ? moved[1] : nullptr, places, axis, along.order, where).run();
  });
}

}  // namespace

FormulaPtr sort_keys(const FormulaPtr& values, Order order, Location where) {
  return mapped(
      "sort", {values},
      [&](MemberSpan x) {
        return Keys{values->type, order}.of(x[0]);
      },
      where);
}

ViewPtr sort_axis(const FormulaPtr& input, SortAxis along, bool places, Location where) {
  return sorted(places ? "argsort" : "sort", {input}, along, places, where)[0];
}

std::vector<ViewPtr> sort_pairs(const FormulaPtr& keys, const FormulaPtr& values, SortAxis along, Location where) {
  return sorted("sort_by_key", {keys, values}, along, false, where);
}

// A radix sort already takes linear time, and its result does not depend on a choice of pivots.
ViewPtr partition_axis(const FormulaPtr& input, int64_t kth, int64_t axis, bool places, Location where) {
  const char* const operation = places ? "argpartition" : "partition";
  const int64_t length = input->shape[resolve_axis(operation, axis, input->shape.rank(), where)];
  if ((kth < -length || kth >= length) && input->shape.size() > 0)
    fail<ShapeError>(where, "{}: position {} is out of range for axis {} of {}", operation, kth, axis,
                     to_string(input->shape));
  return sorted(operation, {input}, axis, places, where)[0];
}

void require_value_for_each_key(const char* operation, const Shape& keys, const Shape& values, bool is_exact,
                                Location where) {
  if (is_exact ? keys == values : keys.rank() <= values.rank() && std::equal(keys.begin(), keys.end(), values.begin()))
    return;
  fail<ShapeError>(where, "{}: expected a value for each of the keys of {}, got {}", operation, to_string(keys),
                   to_string(values));
}

}  // namespace isokern::detail
