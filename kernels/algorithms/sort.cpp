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
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/reduce_pass.hpp"
#include "kernels/algorithms/scan.hpp"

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

/// Sorts each row of `keys` by its low `bytes`, stably. Without `with_origins`, every origin is 0. Key is u32 or u64.
template <class Key>
void sort_rows(const Expr<Key>& keys, int bytes, bool with_origins, SortedStore<Key> store, Location where) {
  const bool by_votes = suits_votes(keys.device(), keys.shape()[1]) && !may_fail({Access::formula(keys)});
  // In a short row, counting each key's lesser keys is less work than a radix sort.
  const bool is_short = keys.shape()[1] <= (by_votes ? 20 * bytes : 512);
  LaunchList::run(keys.device(), std::nullopt, [&](LaunchList& launches) {
    if (!is_short && !by_votes) return sort_by_bytes(launches, keys, bytes, with_origins, store, where);
    launches.with_best_tiling([&](LaunchList& list, Tiling tiling) {
      if (tiling == Tiling::general) {
        sort_by_bytes(list, keys, bytes, with_origins, store, where);
      } else {
        is_short ? sort_by_counting(list, keys, store, where)
                 : sort_by_votes(list, keys, bytes, with_origins, store, where);
      }
      return true;
    });
  });
}

/// Converts between values of T and unsigned keys that have the same order. Every NaN gets the greatest key.
template <class T>
struct Keys {
  using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  using Bits = std::conditional_t<sizeof(T) == 1, uint8_t, std::conditional_t<sizeof(T) == 2, uint16_t, Key>>;
  static constexpr Bits ones = static_cast<Bits>(~Bits{0});
  static constexpr Bits sign = ones - (ones >> 1);

  static Val<Key> of(const Val<T>& x) {
    if constexpr (Real<T>) {
      const Val<Bits> bits = bit_cast<Bits>(x);
      return select(isnan(x), constant(ones), select(bits >= constant(sign), ~bits, bits | constant(sign)));
    } else {
      return cast<Bits>(x) ^ constant(std::is_signed_v<T> ? sign : Bits{0});
    }
  }

  static Val<T> value(const Val<Key>& key) {
    const Val<Bits> bits = cast<Bits>(key);
    if constexpr (Real<T>) {
      return bit_cast<T>(select(bits >= constant(sign), bits ^ constant(sign), ~bits));
    } else {
      return cast<T>(bits ^ constant(std::is_signed_v<T> ? sign : Bits{0}));
    }
  }
};

template <class T, bool GivesIndices>
ViewPtr sorted(const Expr<T>& values, int axis, Location where) {
  using Key = typename Keys<T>::Key;
  const Shape& shape = values.shape();
  const auto result = empty<std::conditional_t<GivesIndices, int64_t, T>>(shape, {values.device(), where});
  if (shape.size() == 0) return view_of(result);

  std::vector<int64_t> order(static_cast<size_t>(shape.rank()));
  std::iota(order.begin(), order.end(), 0);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const auto rows = result.permute(order);
  const auto store = [&](const Int& position, [[maybe_unused]] const Val<Key>& key,
                         [[maybe_unused]] const Int& origin) {
    if constexpr (GivesIndices) {
      rows[position] = origin;
    } else {
      rows[position] = Keys<T>::value(key);
    }
  };
  const Expr<Key> keys =
      lift("sort", where, Keys<T>::of, values.permute(order).reshape({shape.size() / shape[axis], shape[axis]}));
  sort_rows<Key>(keys, sizeof(T), GivesIndices, store, where);
  return view_of(result);
}

}  // namespace

ViewPtr sort_axis(const FormulaPtr& input, int64_t axis, bool places, Location where) {
  const int along = resolve_axis(places ? "argsort" : "sort", axis, shape_of(*input).rank(), where);
  if (!places) refuse_tracked(*input, "sort", where);
  // Several kernels compute each key, and must agree on it.
  const UseMath exact(Math::exact);
  ArrayCall call(places ? "argsort" : "sort", where, static_cast<uint64_t>(along));
  call.add(*input);
  return call.make([&] {
    return for_type(input->type, [&]<class T>(T) -> ViewPtr {
      if constexpr (Complex<T>) {
        return nullptr;  // the public template rejects complex numbers at compile time
      } else {
        const Expr<T> values(as_constant(input));
        return places ? sorted<T, true>(values, along, where) : sorted<T, false>(values, along, where);
      }
    });
  });
}

}  // namespace isokern::detail
