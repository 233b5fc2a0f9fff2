// The scan for `cpu`, of sums and extremes: an item walks along a tile, and keeps its carries in registers.
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/scan.hpp"
#include "kernels/algorithms/scan_carries.hpp"

namespace isokern::detail {
namespace {

class RunningScan {
 public:
  RunningScan(const Formula& lines, const Combiner& combiner, const ScanRequest& request, const MemberArrays& output)
      : lines_(lines),
        combiner_(combiner),
        request_(request),
        output_(output),
        length_(lines.shape[1]),
        is_ordered_(!combiner.is_order_free()) {
    // Neighbouring lines share cache lines, which must last until the next vector of items comes for them.
    const int64_t largest = lines.shape[2] >= 8 ? 256 : is_ordered_ ? 4096 : 16384;
    while (size_ < std::min(length_, largest)) size_ *= is_ordered_ ? scan_radix : largest / scan_radix;
  }

  void add_to(LaunchList& launches) const {
    const Shape grid{lines_.shape[0], divide_up(length_, size_), lines_.shape[2]};
    const Location where = request_.where;
    std::optional<StoredCarries> above;
    if (grid[1] > 1) {
      above.emplace(combiner_, grid, device_of(lines_), where);
      const auto totals = [&](const Index& i) {
        const ScanPlace at{i[0], i[1], i[2]};
        above->store_total(at, walk(at, start(at), constant(size_), [](const Int&, const Members&) {}));
      };
      launches.launch({grid[0], grid[1] - 1, grid[2]}, totals, {.name = "scan_totals"}, where);
      above->add_folds(launches);
    }
    launches.launch(
        grid,
        [&](const Index& i) {
          scan_tile({i[0], i[1], i[2]}, above);
        },
        {.name = "scan"}, where);
  }

 private:
  using Give = Callback<void(const Int& position, const Members& result)>;

  [[nodiscard]] Int first_of(const ScanPlace& at) const {
    return length_ > size_ ? at.tile * constant(size_) : Int(constant(0));
  }

  [[nodiscard]] Members load(const ScanPlace& at, const Int& position) const {
    Members value;
    read_element(lines_, {at.outer, position, at.inner}, request_.where, value, true);
    return value;
  }

  /// New variables with a value that changes no result: -0 for a sum, and for an extreme the tile's first value.
  [[nodiscard]] Members start(const ScanPlace& at) const {
    return read_members(combiner_.op == Op::add ? Members{call(Op::neg, zero_members(combiner_.types)[0])}
                                                : load(at, first_of(at)));
  }

  /// Folds one value into `total`. An extreme of floats takes several steps and seldom changes, so a line that runs by
  /// itself does not wait for the last one.
  void take(const Members& total, const Members& value) const {
    const auto combine = [&] { write_members(total, combiner_.apply(total, value)); };
    if (combiner_.op == Op::add || !ir::is_float(total[0].type()) || lines_.shape[2] > 1) return combine();
    if_(!holds(combiner_.op == Op::max ? value[0] < total[0] : value[0] > total[0]), combine);
  }

  /// Folds the tile's first `count` values into `total`, and gives each result.
  Members walk(const ScanPlace& at, Members total, const Int& count, Give give) const {
    const Int first = first_of(at);
    walk_block(at, is_ordered_ ? size_ : scan_radix, first, first + count, total, give);
    return total;
  }

  void walk_block(const ScanPlace& at, int64_t size, const Int& first, const Int& end, const Members& total,
                  Give give) const {
    if (size == scan_radix) {
      for (const Int k : range(first, end)) {
        take(total, load(at, k));
        give(k, total);
      }
      return;
    }
    const int64_t part = size / scan_radix;
    for (const Int k : range((end - first + constant(part - 1)) >> constant(std::countr_zero(uint64_t(part))))) {
      const Members own = start(at);
      const Int from = first + k * constant(part);
      walk_block(at, part, from, min(from + constant(part), end), own,
                 [&](const Int& position, const Members& result) { give(position, combiner_.apply(total, result)); });
      write_members(total, combiner_.apply(total, own));
    }
  }

  void scan_tile(const ScanPlace& at, const std::optional<StoredCarries>& above) const {
    const int shift = request_.first ? 1 : 0;
    if (request_.first) {
      if_(at.tile == constant(0), [&] {
        output_.store({at.outer, constant(0), at.inner}, members_from((*request_.first)()));
      });
    }
    const auto result = [&](const Int& position) {
      return output_.at({at.outer, position + constant(shift), at.inner});
    };
    const Int first = first_of(at);
    const Int count = min(param(length_ - shift) - first, constant(size_));
    Members total = start(at);
    if (above && !is_ordered_)
      above->for_each(at, [&](const Members& carry) { write_members(total, combiner_.apply(carry, total)); });
    walk(at, std::move(total), count,
         [&](const Int& position, const Members& value) { write_members(result(position), value); });
    if (!above || !is_ordered_) return;
    above->for_each(at, [&](const Members& carry) {
      for (const Int k : range(first, first + count)) write_members(result(k), combiner_.apply(carry, result(k)));
    });
  }

  const Formula& lines_;
  const Combiner& combiner_;
  const ScanRequest& request_;
  const MemberArrays& output_;
  int64_t length_;
  bool is_ordered_;            // whether the bits depend on the order of operations
  int64_t size_ = scan_radix;  // of a tile
};

}  // namespace

bool suits_running_scan(const Combiner& combiner) { return combiner.op != Op::function && combiner.op != Op::mul; }

void scan_running(LaunchList& launches, const Formula& lines, const Combiner& combiner, const ScanRequest& request,
                  const MemberArrays& output) {
  RunningScan(lines, combiner, request, output).add_to(launches);
}

}  // namespace isokern::detail
