// The radix sort of CUDA and HIP. A subgroup finds which of its keys have the same digit by a vote on each bit. A row
// that fits shared memory is sorted there, in one launch. For a longer one, a first pass counts all digits. Then each
// digit takes one pass over memory, in which a group learns where its keys go by a look-back at the groups before it
// (Onesweep: Adinets and Merrill, 2022).
#include <isokern/integer.hpp>

#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/mailbox.hpp"
#include "kernels/algorithms/sort.hpp"

namespace isokern::detail {
namespace {

using Count = Val<uint32_t>;
using Payload = std::optional<Expr<uint32_t>>;

// A block's status word for a digit is 0, or else one of these flags and a count.
constexpr uint32_t counts_own = 1U << 30;
constexpr uint32_t counts_all_so_far = 1U << 31;

/// The keys of one group: `each` for each of its items.
struct SortBlock {
  int items;
  int each;

  [[nodiscard]] int size() const { return items * each; }
};

/// One group's keys, which it sorts by one digit at a time, from its registers into shared memory.
template <class Key>
class BlockSorter {
 public:
  BlockSorter(const Group& g, SortBlock block, bool with_origins)
      : g_(g),
        tile_(g.tile(ir::max_subgroup)),
        block_(block),
        with_origins_(with_origins),
        keys_(size_t(block.each)),
        origins_(with_origins ? size_t(block.each) : 0),
        counters_(g.shared<uint32_t>({block.items / tile_.size(), bins})),
        sorted_keys_(g.shared<Key>(block.size())),
        sorted_origins_(g.shared<uint32_t>(with_origins ? block.size() : 1)) {}

  /// Takes `count` keys and their origins, by their positions in the block. The greatest key fills a short block, and
  /// stays last.
  template <class KeyAt, class OriginAt>
  void load(const Int& count, const KeyAt& key_at, const OriginAt& origin_at) {
    const auto take = [&](size_t k) {
      keys_[k] = key_at(own(k));
      if (with_origins_) origins_[k] = origin_at(own(k));
    };
    const auto whole = [&] {
      for (size_t k = 0; k < keys_.size(); ++k) take(k);
    };
    if_(count >= constant(block_.size()), whole, [&] {
      for (size_t k = 0; k < keys_.size(); ++k) {
        keys_[k] = constant(~Key{0});
        if_(own(k) < count, [&] { take(k); });
      }
    });
  }

  /// Takes the sorted keys back into the registers.
  void reload() {
    for (size_t k = 0; k < keys_.size(); ++k) {
      keys_[k] = sorted_keys_[own(k)];
      if (with_origins_) origins_[k] = sorted_origins_[own(k)];
    }
  }

  /// Calls `visit(n, digit)` for the digits that are the item's own.
  template <class Visit>
  void for_each_bin(const Visit& visit) const {
    const auto all = [&] {
      for (int n = 0; n < own_bins(); ++n) visit(size_t(n), g_.local() * constant(own_bins()) + constant(n));
    };
    block_.items > bins ? if_(g_.local() < constant(bins), all) : all();
  }

  /// Ranks the keys by the digit at bit `shift`, and returns how many have each of the item's own digits.
  std::vector<Count> count(const Int& shift) {
    for (int k = 0; k < bins / tile_.size(); ++k) counters_[g_.local() + constant(k * block_.items)] = constant(0U);
    g_.barrier();
    ranks_ = several(block_.each, [&](int k) { return rank(digit(keys_[size_t(k)], shift)); });
    g_.barrier();
    std::vector<Count> counts(static_cast<size_t>(own_bins()));
    for_each_bin([&](size_t n, const Int& bin) {
      for (int64_t tile = 0; tile < counters_.shape()[0]; ++tile) counts[n] += counters_(constant(tile), bin);
    });
    return counts;
  }

  /// For each of the item's own digits, the sum of `counts` over all lesser digits.
  [[nodiscard]] std::vector<Count> starts_of(const std::vector<Count>& counts) const {
    Count total;
    for (const Count& count : counts) total += count;
    total = g_.scan(total, Sum{}) - total;
    return several(own_bins(), [&](int n) { return std::exchange(total, total + counts[size_t(n)]); });
  }

  /// Puts the ranked keys in order. They can be read after a barrier.
  void place(const Int& shift, const std::vector<Count>& starts) {
    for_each_bin([&](size_t n, const Int& bin) {
      Count start = starts[n];
      for (int64_t tile = 0; tile < counters_.shape()[0]; ++tile) {
        const Count count = counters_(constant(tile), bin);
        counters_(constant(tile), bin) = start;
        start += count;
      }
    });
    g_.barrier();
    for (size_t k = 0; k < keys_.size(); ++k) {
      const Count position = counters_(tile_.index(), digit(keys_[k], shift)) + ranks_[k];
      sorted_keys_[position] = keys_[k];
      if (with_origins_) sorted_origins_[position] = origins_[k];
    }
    ranks_.clear();
  }

  /// Calls `visit(position, key, origin)` for the item's share of the first `count` sorted keys.
  template <class Visit>
  void for_each_sorted(const Int& count, const Visit& visit) const {
    const auto one = [&](const Int& k) {
      visit(k, Val<Key>(sorted_keys_[k]), with_origins_ ? Int(sorted_origins_[k]) : Int());
    };
    const auto whole = [&] {
      for (int k = 0; k < block_.each; ++k) one(g_.local() + constant(k * block_.items));
    };
    if_(count >= constant(block_.size()), whole, [&] {
      for (const Int k : range(g_.local(), count, constant(block_.items))) one(k);
    });
  }

  static Count digit(const Val<Key>& key, const Int& shift) { return bits_from(key, shift) & constant(bins - 1); }

 private:
  [[nodiscard]] int own_bins() const { return std::max(bins / block_.items, 1); }

  /// The position in the block of the item's k-th key. A subgroup has a run of the block, which it ranks in order.
  [[nodiscard]] Int own(size_t k) const {
    return tile_.index() * constant(tile_.size() * block_.each) + tile_.local() + constant(int(k) * tile_.size());
  }

  /// How many earlier keys of the subgroup have this digit. The last item that has it counts for all.
  [[nodiscard]] Count rank(const Count& digit) const {
    Count peers = constant(~0U);
    for (const Count& bit : bits_) {
      const Val<bool> is_set = (digit & bit) != constant(0U);
      peers &= tile_.ballot(is_set) ^ select(is_set, constant(0U), Count(constant(~0U)));
    }
    const Count lane = cast<uint32_t>(tile_.local());
    const Count below = cast<uint32_t>(popcount(peers & ((Count(constant(1U)) << lane) - constant(1U))));
    const Count last = constant(31U) - cast<uint32_t>(clz(peers));
    Count before;
    if_(lane == last, [&] { before = atomic_add(counters_(tile_.index(), digit), below + constant(1U)); });
    return tile_.shuffle(before, last) + below;
  }

  const Group& g_;
  Tile tile_;
  SortBlock block_;
  bool with_origins_;
  std::vector<Val<Key>> keys_;
  std::vector<Count> origins_;
  std::vector<Count> ranks_;
  /// NVIDIA's compiler tests a bit that it knows with three instructions, and one that is an argument with one.
  std::vector<Count> bits_ = several(8, [](int k) { return Count(param(1U << k)); });
  Shared<uint32_t> counters_;  // for each subgroup and digit: first its count, and then where its keys go
  Shared<Key> sorted_keys_;
  Shared<uint32_t> sorted_origins_;
};

template <class Key>
class VoteSort {
 public:
  VoteSort(LaunchList& launches, const Expr<Key>& keys, int bytes, bool with_origins, const Payload& payload,
           Location where)
      : launches_(launches),
        keys_(keys),
        bytes_(bytes),
        with_origins_(with_origins),
        payload_(payload),
        where_(where),
        rows_(keys.shape()[0]),
        length_(keys.shape()[1]),
        limits_(tiling_limits(keys.device())) {}

  void add(SortedStore<Key> store) const {
    // Few rows are quickest with many items each, and many rows with few.
    const int64_t wanted_each = rows_ >= 4 * limits_.compute_units ? 16 : 4;
    for (int items = ir::max_subgroup; items <= 512; items *= 2) {
      const int each = power_for(divide_up(length_, items), 2, 32);
      if (each <= std::min<int64_t>(most_each(items), items >= 256 ? 16 : wanted_each))
        return add_in_shared_memory({items, each}, store);
    }
    add_sweeps(store);
  }

 private:
  [[nodiscard]] Count first_origin(const Int& row, const Int& k) const {
    return payload_ ? (*payload_)({row, where_}, k) : cast<uint32_t>(k);
  }

  /// The most keys that shared memory has room for, for each of `items` items.
  [[nodiscard]] int most_each(int items) const {
    const int64_t room = limits_.max_shared_bytes - int64_t{items / ir::max_subgroup + 2} * bins * 4;
    return static_cast<int>(room / items / (int{sizeof(Key)} + (with_origins_ ? 4 : 0)));
  }

  void add_in_shared_memory(SortBlock block, SortedStore<Key> store) const {
    const auto body = [&](const Group& g) {
      BlockSorter<Key> sorter(g, block, with_origins_);
      sorter.load(
          param(length_),
          [&](const Int& k) {
            return keys_({g.index(), where_}, k);
          },
          [&](const Int& k) { return first_origin(g.index(), k); });
      for (const Int byte : range(param(bytes_))) {
        const Int shift = byte * constant(8);
        sorter.place(shift, sorter.starts_of(sorter.count(shift)));
        g.barrier();
        sorter.reload();
      }
      sorter.for_each_sorted(param(length_), [&](const Int& k, const Val<Key>& key, const Int& origin) {
        store(g.index() * param(length_) + k, key, origin);
      });
    };
    launches_.launch_groups(rows_, block.items, body, {.name = "sort_block", .checked = false}, where_);
  }

  /// The words that one pass needs, all of which start as zeros.
  struct PassWords {
    Array<uint32_t> totals;  // (byte, row, digit)
    Array<uint32_t> status;  // (byte, block of any row, digit)
    Array<uint32_t> tickets;
  };

  void add_sweeps(SortedStore<Key> store) const {
    // Long blocks write long runs, but there must be enough of them to fill the device.
    const int64_t filling = divide_up(rows_ * length_, int64_t{2} * bins * limits_.compute_units);
    const int wanted = filling > 64 && length_ >= 64 * bins ? 32 : filling > 4 ? 12 : 4;
    const SortBlock block{bins, std::min(wanted, most_each(bins))};
    const int64_t blocks = rows_ * divide_up(length_, block.size());
    const Device device = keys_.device();
    const int64_t counters = bytes_ * rows_ * bins;
    const int64_t flags = bytes_ * blocks * bins;
    const Array<uint32_t> all = empty<uint32_t>(counters + flags + 8, {device, where_});
    launches_.launch(
        all.shape(), [&](const Index& i) { all[i] = constant(0U); }, {.name = "sort_clear"}, where_);
    const PassWords words{all.slice(0, 0, counters).reshape({bytes_, rows_, bins}),
                          all.slice(0, counters, counters + flags).reshape({bytes_, blocks, bins}),
                          all.slice(0, counters + flags, all.size())};
    add_totals(words.totals);

    // The passes alternate between two buffers.
    const int buffers = std::min(bytes_ - 1, 2);
    const auto keys = several(buffers, [&](int) { return empty<Key>(keys_.shape(), {device, where_}); });
    const auto origins = several(with_origins_ ? buffers : 0, [&](int) {
      return empty<uint32_t>(keys_.shape(), {device, where_});
    });
    for (int byte = 0; byte < bytes_; ++byte) {
      const auto to = static_cast<size_t>(byte % 2);
      const auto keep = [&](const Int& position, const Val<Key>& key, const Int& origin) {
        keys[to][position] = key;
        if (with_origins_) origins[to][position] = cast<uint32_t>(origin);
      };
      add_pass(block, byte, words, byte == 0 ? keys_ : Expr<Key>(keys[1 - to]),
               byte > 0 && with_origins_ ? &origins[1 - to] : nullptr,
               byte + 1 < bytes_ ? SortedStore<Key>(keep) : store);
    }
  }

  void add_totals(const Array<uint32_t>& totals) const {
    constexpr int unroll = 8;
    const int64_t groups = std::min(divide_up(length_, unroll * bins), divide_up(8 * limits_.compute_units, rows_));
    const auto body = [&](const Group& g) {
      const Shared<uint32_t> own = g.shared<uint32_t>({bytes_, bins});
      for (int byte = 0; byte < bytes_; ++byte) own(constant(byte), g.local()) = constant(0U);
      g.barrier();
      const Int start = g.index()[1] * constant(unroll * bins) + g.local();
      for (const Int first : range(start, param(length_), param(groups * unroll * bins))) {
        const auto keys = several(unroll, [&](int k) {
          return keys_({g.index()[0], where_}, min(first + constant(k * bins), param(length_ - 1)));
        });
        for (int k = 0; k < unroll; ++k) {
          if_(first + constant(k * bins) < param(length_), [&] {
            for (int byte = 0; byte < bytes_; ++byte)
              atomic_add(own(constant(byte), BlockSorter<Key>::digit(keys[size_t(k)], constant(8 * byte))),
                         constant(1U));
          });
        }
      }
      g.barrier();
      for (int byte = 0; byte < bytes_; ++byte)
        atomic_add(totals(constant(byte), g.index()[0], g.local()), own(constant(byte), g.local()));
    };
    launches_.launch_groups({rows_, groups}, bins, body, {.name = "sort_count", .checked = false}, where_);
  }

  /// Waits for the blocks of the row from `before` back to `first`, and returns how many of their keys have the digit.
  static Count look_back(const Array<uint32_t>& status, int byte, const Int& first, Int before, const Int& bin) {
    Count sum;
    while_([&] { return before >= first; },
           [&] {
             const Count word = atomic_load(status(param(byte), before, bin));
             sum += word & constant(counts_own - 1);
             before = select(word >= constant(counts_all_so_far), constant(-1),
                             before - cast<int64_t>(word != constant(0U)));
           });
    return sum;
  }

  /// If `origins` is null, each key's origin is its present position in its row.
  void add_pass(SortBlock block, int byte, const PassWords& words, const Expr<Key>& keys,
                const Array<uint32_t>* origins, SortedStore<Key> store) const {
    const int64_t per_row = divide_up(length_, block.size());
    const auto body = [&](const Group& g) {
      // Blocks are taken in the order in which groups start, so a group waits only for others that are running.
      const Shared<uint32_t> ticket = g.shared<uint32_t>(1);
      if_(g.local() == constant(0),
          [&] { ticket[constant(0)] = atomic_add(words.tickets[param(byte)], constant(1U)); });
      g.barrier();
      const Int number = min(Int(ticket[constant(0)]), param(rows_ * per_row - 1));
      const Int row = rows_ > 1 ? number / param(per_row) : Int(constant(0));
      const Int first = (number - row * param(per_row)) * constant(block.size());
      const Int count = param(length_) - first;
      const Int shift = param(8 * byte);

      BlockSorter<Key> sorter(g, block, with_origins_);
      sorter.load(
          count,
          [&](const Int& k) {
            return keys({row, where_}, first + k);
          },
          [&](const Int& k) {
            return origins != nullptr ? Count((*origins)(row, first + k)) : first_origin(row, first + k);
          });
      const std::vector<Count> counts = sorter.count(shift);
      std::vector<Count> totals(1);
      sorter.for_each_bin([&](size_t n, const Int& bin) {
        atomic_exchange(words.status(param(byte), number, bin), counts[n] | constant(counts_own));
        totals[n] = words.totals(param(byte), row, bin);
      });
      const std::vector<Count> starts = sorter.starts_of(counts);
      const std::vector<Count> starts_in_row = sorter.starts_of(totals);
      sorter.place(shift, starts);

      const Shared<uint32_t> moves = g.shared<uint32_t>(bins);  // from a position in the block to one in the row
      sorter.for_each_bin([&](size_t n, const Int& bin) {
        const Count earlier = look_back(words.status, byte, row * param(per_row), number - constant(1), bin);
        atomic_exchange(words.status(param(byte), number, bin), (earlier + counts[n]) | constant(counts_all_so_far));
        moves[bin] = starts_in_row[n] + earlier - starts[n];
      });
      g.barrier();
      sorter.for_each_sorted(count, [&](const Int& k, const Val<Key>& key, const Int& origin) {
        store(row * param(length_) + (moves[sorter.digit(key, shift)] + cast<uint32_t>(k)), key, origin);
      });
    };
    launches_.launch_groups(rows_ * per_row, block.items, body, {.name = "sort", .checked = false}, where_);
  }

  LaunchList& launches_;
  const Expr<Key>& keys_;
  int bytes_;
  bool with_origins_;
  const Payload& payload_;
  Location where_;
  int64_t rows_;
  int64_t length_;
  Limits limits_;
};

}  // namespace

// A count, with the keys that fill a short block, must fit a status word.
bool suits_votes(const Device& device, int64_t length) {
  return can_groups_wait(device) && length < counts_own - (1 << 16);
}

template <class Key>
void sort_by_votes(LaunchList& launches, const Expr<Key>& keys, int bytes, bool with_origins, const Payload& payload,
                   SortedStore<Key> store, Location where) {
  VoteSort<Key>(launches, keys, bytes, with_origins, payload, where).add(store);
}

template void sort_by_votes(LaunchList&, const Expr<uint32_t>&, int, bool, const Payload&, SortedStore<uint32_t>,
                            Location);
template void sort_by_votes(LaunchList&, const Expr<uint64_t>&, int, bool, const Payload&, SortedStore<uint64_t>,
                            Location);

}  // namespace isokern::detail
