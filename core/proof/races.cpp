// Static race detection. Where the addresses of two accesses are linear in the free symbols, making them equal is a
// bounded linear Diophantine equation. A short search proposes solutions, and two witnesses confirm each. An address
// that is not linear, such as that of `a[(i + 1) % n]`, takes part with its values at a few items.

#include <algorithm>
#include <map>
#include <numeric>

#include "core/device/view.hpp"
#include "core/ir/diagnostics.hpp"
#include "core/proof/witness.hpp"
#include "core/support/fail.hpp"

namespace isokern::proof {
namespace {

constexpr int steps_per_pair = 200;
constexpr int steps_per_access = 64;
constexpr int spare_steps = 4096;

/// An access with its address as a linear expression: either for all items, or for one sampled item.
struct Touch {
  const Access* access;
  uint32_t condition;  // the condition under which the access counts
  Linear address;      // in bytes
  int size;
  /// The free symbols that identify the item or occur in the address, with their ranges under `condition`.
  std::vector<std::pair<const FreeSymbol*, Interval>> ranges;
};

/// The byte offset of element `index` of a view, in row-major order.
std::optional<Linear> linear_offset(const Symbolic& symbolic, const detail::View& view, Linear index) {
  std::optional<Linear> offset = 0;
  for (size_t d = view.flat.size(); offset && d-- > 1;) {
    const auto parts = symbolic.split(index, view.flat[d].extent);
    if (!parts) return std::nullopt;
    offset = combine(*offset, 1, parts->second, Int128{view.flat[d].stride} * view.unit);
    index = parts->first;
  }
  return offset ? combine(*offset, 1, index, Int128{view.flat[0].stride} * view.unit) : std::nullopt;
}

/// The byte address of an access, or nothing if it is not linear. `index(d)` gives subscript d as a Linear.
template <class Subscript>
std::optional<Linear> address_of(const Launch& launch, const ir::Instr& instr, const Subscript& index) {
  const ir::ArrayInfo& array = launch.outline.kernel.arrays[instr.imm];
  const size_t rank = ir::subscripts(instr).size();
  std::optional<Linear> address = 0;
  if (array.space == ir::Space::shared) {
    for (size_t d = 0; address && d < rank; ++d)
      address = combine(*address, launch.extent(instr, d), index(d), ir::bytes(array.type));
    return address;
  }
  const detail::View& view = *launch.recording.arrays[instr.imm].view;
  if (view.shape.size() == 0) return std::nullopt;
  if (ir::is_linear_access(instr.op)) {
    address = linear_offset(launch.symbolic, view, index(0));
  } else {
    for (size_t d = 0; address && d < rank; ++d)
      address = combine(*address, 1, index(d), Int128{view.strides[d]} * view.unit);
  }
  if (address) address->constant += Int128{reinterpret_cast<uintptr_t>(view.memory.get())} + view.offset;
  return address;
}

/// Samples an access whose address is not linear: adds a Touch for the first item, for its neighbour along each axis,
/// and for the last item.
void add_samples(const Launch& launch, const Touch& all, std::vector<Touch>& touches) {
  const ir::Instr& instr = launch.outline.kernel[all.access->at];
  const size_t axes = all.ranges.size();
  for (size_t sample = 0; sample < axes + 2; ++sample) {
    Touch one = all;
    Witness item(launch);
    for (size_t k = 0; k < axes; ++k) {
      auto& [symbol, range] = one.ranges[k];
      range.low = range.high = sample > axes ? range.high : std::min(range.low + (k + 1 == sample ? 1 : 0), range.high);
      item[*symbol] = static_cast<int64_t>(range.low);
    }
    const std::optional<std::vector<int64_t>> subscripts = item.subscripts(instr);
    if (!subscripts) return;  // the subscripts depend on the values in an array
    if (const auto address = address_of(launch, instr, [&](size_t d) { return Linear((*subscripts)[d]); })) {
      one.address = *address;
      touches.push_back(std::move(one));
    }
  }
}

void add_touches(const Launch& launch, const Access& access, std::vector<Touch>& touches) {
  const ir::Instr& instr = launch.outline.kernel[access.at];
  const uint32_t condition = launch.outline.use_condition[access.at];
  if (condition == Outline::never) return;
  Symbolic& symbolic = launch.symbolic;
  symbolic.enter(condition);
  if (symbolic.constraints.is_contradictory()) return;

  Touch touch{&access, condition, 0, ir::bytes(launch.outline.kernel.arrays[instr.imm].type), {}};
  const auto add = [&](const FreeSymbol& symbol) {
    touch.ranges.emplace_back(&symbol, symbolic.constraints.range(symbol.symbol));
  };
  for (auto symbol = symbolic.free.begin();
       symbol != symbolic.free.end() && symbol->kind != FreeSymbol::Kind::iteration; ++symbol)
    add(*symbol);
  const auto address = address_of(launch, instr, [&](size_t d) { return symbolic.expr_of(instr.args[d]); });
  const auto is_free = [&](const Linear::Term& term) { return symbolic.find_free(term.symbol) != nullptr; };
  if (!address || !std::ranges::all_of(address->terms(), is_free)) return add_samples(launch, touch, touches);
  for (const Linear::Term& term : address->terms()) {
    if (const FreeSymbol& symbol = *symbolic.find_free(term.symbol); symbol.kind == FreeSymbol::Kind::iteration)
      add(symbol);
  }
  touch.address = *address;
  touches.push_back(std::move(touch));
}

struct Race {
  /// The later item, its access, and the earlier item. The race with the least order is the one that the `reference`
  /// device meets first.
  std::tuple<int64_t, int64_t, Value, int64_t, int64_t> order;
  std::string message;
};

/// The search for two items of which one makes the access `a` and the other `b`, at one address.
class RaceSearch {
 public:
  RaceSearch(const Launch& launch, const Touch& a, const Touch& b, std::optional<Race>& first)
      : launch_(launch), a_(a), b_(b), first_(first) {
    auto other = b.ranges.begin();
    for (const auto& [symbol, range] : a.ranges) {
      for (; other != b.ranges.end() && other->first < symbol; ++other) add_unknown(other->first, {}, other->second);
      if (other == b.ranges.end() || other->first != symbol) {
        add_unknown(symbol, range, {});
      } else if (a.address.factor_of(symbol->symbol) == b.address.factor_of(symbol->symbol)) {
        add_unknown(symbol, range, other++->second);
      } else {
        add_unknown(symbol, range, {});
        add_unknown(symbol, {}, other++->second);
      }
    }
    for (; other != b.ranges.end(); ++other) add_unknown(other->first, {}, other->second);
    // Elements of two sizes also overlap if one starts inside the other.
    if (a.size != b.size) unknowns_.push_back({.factor = 1, .range = {1 - b.size, a.size - 1}});
    std::ranges::stable_sort(unknowns_, std::greater(), [](const Unknown& x) { return std::abs(x.factor); });
  }

  /// Searches, and leaves in `first` the earliest race so far. Returns the number of steps taken.
  int search() {
    solve(0, b_.address.constant - a_.address.constant);
    return steps_;
  }

 private:
  /// An unknown of the equation: a symbol of one of the two items or, if both addresses have the same factor for it,
  /// its value in a minus its value in b.
  struct Unknown {
    int64_t factor;
    Interval range;
    const FreeSymbol* symbol = nullptr;
    std::optional<Interval> in_a = {};
    std::optional<Interval> in_b = {};
    Int128 value = 0;
  };

  [[nodiscard]] const ir::Instr& instr(const Touch& touch) const { return launch_.outline.kernel[touch.access->at]; }

  void add_unknown(const FreeSymbol* symbol, std::optional<Interval> in_a, std::optional<Interval> in_b) {
    const int64_t factor = in_a ? a_.address.factor_of(symbol->symbol) : -b_.address.factor_of(symbol->symbol);
    Interval range = in_a && in_b ? Interval{in_a->low - in_b->high, in_a->high - in_b->low} : in_a ? *in_a : *in_b;
    const bool is_shared = launch_.outline.kernel.arrays[instr(a_).imm].space == ir::Space::shared;
    if (is_shared && symbol->kind == FreeSymbol::Kind::coordinate && in_a && in_b)
      range = {std::max<Int128>(range.low, 0), std::min<Int128>(range.high, 0)};  // each group has its own
    unknowns_.push_back({factor, range, symbol, in_a, in_b});
  }

  /// Tries the values of the unknowns from `k` on whose terms add up to `sum`, those nearest to 0 first.
  void solve(size_t k, Int128 sum) {
    if (k == unknowns_.size()) return sum == 0 ? confirm() : void();
    Interval rest{};
    int64_t divisor = 0;
    for (const Unknown& later : std::span(unknowns_).subspan(k + 1)) {
      const auto [low, high] = std::minmax({later.factor * later.range.low, later.factor * later.range.high});
      rest = {rest.low + low, rest.high + high};
      divisor = std::gcd(divisor, later.factor);
    }
    Unknown& unknown = unknowns_[k];
    divisor = std::gcd(divisor, unknown.factor);
    if (divisor == 0 ? sum != 0 : sum % divisor != 0) return;

    Interval range = unknown.range;
    if (unknown.factor != 0) {
      const Interval term =
          unknown.factor > 0 ? Interval{sum - rest.high, sum - rest.low} : Interval{rest.low - sum, rest.high - sum};
      range.low = std::max(range.low, -floor_divide(-term.low, std::abs(unknown.factor)));
      range.high = std::min(range.high, floor_divide(term.high, std::abs(unknown.factor)));
    }
    if (range.low > range.high) return;
    const Int128 middle = std::clamp<Int128>(0, range.low, range.high);
    const Int128 reach = unknown.factor == 0 ? 1 : std::max(range.high - middle, middle - range.low);
    for (Int128 attempt = 0; attempt <= 2 * reach && ++steps_ < steps_per_pair; ++attempt) {
      unknown.value = middle + (attempt % 2 == 0 ? -attempt / 2 : (attempt + 1) / 2);
      if (unknown.value >= range.low && unknown.value <= range.high) solve(k + 1, sum - unknown.factor * unknown.value);
    }
  }

  [[nodiscard]] bool tells_items_apart() const {
    return std::ranges::any_of(unknowns_, [](const Unknown& x) {
      return x.symbol != nullptr && x.symbol->kind != FreeSymbol::Kind::iteration &&
             (x.value != 0 || !x.in_a || !x.in_b);
    });
  }

  void confirm() {
    if (!tells_items_apart()) return;
    Witness a(launch_);
    Witness b(launch_);
    for (const Unknown& x : unknowns_) {
      const Int128 in_b = x.in_a && x.in_b ? std::max(x.in_b->low, x.in_a->low - x.value) : x.value;
      if (x.in_a) a[*x.symbol] = static_cast<int64_t>(x.in_b ? in_b + x.value : x.value);
      if (x.in_b) b[*x.symbol] = static_cast<int64_t>(in_b);
    }
    const bool is_shared = launch_.outline.kernel.arrays[instr(a_).imm].space == ir::Space::shared;
    const bool are_unordered = a.item() != b.item()
                                   ? !is_shared
                                   : a.local_item() != b.local_item() && a_.access->barriers == b_.access->barriers;
    if (!are_unordered || !makes(a, a_) || !makes(b, b_) || may_write_alike(a, b)) return;
    const bool a_is_later = std::pair(a.item(), a.local_item()) > std::pair(b.item(), b.local_item());
    a_is_later ? keep(a, a_, b, b_) : keep(b, b_, a, a_);
  }

  [[nodiscard]] bool makes(const Witness& item, const Touch& touch) const {
    const std::optional<std::vector<int64_t>> subscripts =
        item.reaches(touch.condition) ? item.subscripts(instr(touch)) : std::nullopt;
    for (size_t d = 0; subscripts && d < subscripts->size(); ++d) {
      if ((*subscripts)[d] < 0 || (*subscripts)[d] >= launch_.extent(instr(touch), d)) return false;
    }
    return subscripts.has_value();
  }

  /// Whether both accesses are stores that may write the same value, which is not a race.
  [[nodiscard]] bool may_write_alike(const Witness& a, const Witness& b) const {
    if (!ir::is_element_store(instr(a_).op) || !ir::is_element_store(instr(b_).op)) return false;
    const ir::Kernel& kernel = launch_.outline.kernel;
    const auto written = [&](const Witness& item, Value value) -> std::optional<uint64_t> {
      const ir::Instr& last = kernel[value];
      if (last.op != Op::cast || !ir::is_float(last.type)) return item.value(value);
      const std::optional<uint64_t> integer = item.value(last.args[0]);  // every float type holds up to 256 exactly
      return integer && *integer + 256 <= 512 && !(ir::is_unsigned(kernel[last.args[0]].type) && *integer > 256)
                 ? integer
                 : std::nullopt;
    };
    const Value x = instr(a_).args.back();
    const Value y = instr(b_).args.back();
    const std::optional<uint64_t> first = written(a, x);
    const std::optional<uint64_t> second = written(b, y);
    return kernel[x].type != kernel[y].type || !first || !second || *first == *second;
  }

  void keep(const Witness& later, const Touch& its, const Witness& earlier, const Touch& other) {
    steps_ += steps_per_pair / 4;  // a few solutions are enough to choose from
    const std::tuple order(later.item(), later.local_item(), its.access->at, earlier.item(), earlier.local_item());
    if (first_ && first_->order <= order) return;
    const auto side = [&](const Witness& item, const ir::Instr& access) {
      return detail::RaceSide{launch_.recording.sites[access.site], item.describe(), detail::verb_of(access),
                              launch_.describe(access, *item.subscripts(access))};
    };
    first_ = {order, detail::describe_race(side(later, instr(its)), side(earlier, instr(other)),
                                           instr(its).imm == instr(other).imm, launch_.outline.kernel,
                                           later.item() == earlier.item())};
  }

  const Launch& launch_;
  const Touch& a_;
  const Touch& b_;
  std::optional<Race>& first_;
  std::vector<Unknown> unknowns_;
  int steps_ = 0;
};

bool writes(const ir::Instr& instr) { return !ir::is_element_load(instr.op) && instr.atomic != ir::Atomic::load; }

/// Whether `write` races with `other` if they are unordered and at one address. If the kernel has a compare-and-swap, a
/// plain read does not race with an atomic: it may be the first guess of a compare-and-swap loop.
bool conflict(const ir::Instr& write, const ir::Instr& other, bool has_swaps) {
  if (!ir::is_atomic(write.op)) return true;
  return ir::is_element_load(other.op) && !has_swaps;
}

bool are_apart(const Touch& a, const Touch& b) {
  return a.address.known() && b.address.known() &&
         (a.address.constant + a.size <= b.address.constant || b.address.constant + b.size <= a.address.constant);
}

/// The accesses to each shared array, and to each written set of overlapping device arrays.
std::map<size_t, std::vector<Touch>> find_touches(const Launch& launch, const detail::Overlaps& overlaps) {
  const ir::Kernel& kernel = launch.outline.kernel;
  std::map<size_t, std::vector<Touch>> touches;
  for (const Access& access : launch.outline.accesses) {
    const uint64_t array = kernel[access.at].imm;
    const bool on_device = kernel.arrays[array].space == ir::Space::device;
    if (kernel.arrays[array].space == ir::Space::local) continue;
    if (on_device && !overlaps.groups()[overlaps.group_of(array)].written) continue;
    add_touches(launch, access, touches[on_device ? overlaps.group_of(array) : array]);
  }
  return touches;
}

}  // namespace

void refuse_races(const Launch& launch, const detail::Overlaps& overlaps) {
  const ir::Kernel& kernel = launch.outline.kernel;
  const bool has_swaps = std::ranges::any_of(
      launch.outline.accesses, [&](const Access& access) { return kernel[access.at].atomic == ir::Atomic::cas; });
  std::optional<Race> first;
  for (const auto& [memory, touches] : find_touches(launch, overlaps)) {
    int64_t steps_left = spare_steps + steps_per_access * std::ssize(touches);
    for (const Touch& a : touches) {
      const ir::Instr& write = kernel[a.access->at];
      for (auto b = touches.begin(); b != touches.end() && writes(write) && --steps_left > 0; ++b) {
        const ir::Instr& other = kernel[b->access->at];
        const bool is_ordered =
            kernel.arrays[write.imm].space == ir::Space::shared && a.access->barriers != b->access->barriers;
        if (!is_ordered && !are_apart(a, *b) && conflict(write, other, has_swaps))
          steps_left -= RaceSearch(launch, a, *b, first).search();
      }
    }
  }
  if (first) throw KernelError(first->message);
}

}  // namespace isokern::proof
