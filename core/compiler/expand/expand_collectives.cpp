// Every implementation of a collective combines values in the same tree, so all give the same bits. At level s = 1, 2,
// 4, ..., each aligned run of s items is combined with the run after it. A reduction does that once for the two runs; a
// scan does it for each item of the second run (Sklansky, 1960).
#include <bit>
#include <functional>

#include "core/compiler/emit/exchange.hpp"
#include "core/compiler/expand/expand.hpp"

namespace isokern::ir {
namespace {

struct Combiner {
  std::function<Tuple(const Tuple&, const Tuple&)> apply;
  bool pure;  // the function has no effects, so it may be applied to values that the tree does not pair
};

/// Collectives through shared memory, for any device. The active items are always the first ones of the group, so a CPU
/// loops over those alone.
class InMemory {
 public:
  InMemory(Builder& b, Exchange& exchange) : b_(b), x_(exchange), size_(b.kernel().group_size) {}

  Tuple reduce(const Tuple& value, int64_t width, const Combiner& combine) {
    share(value, size_ + (size_ + 1) / 2);
    int64_t from = 0;
    for (int64_t run = 1, count = size_; run < width; run *= 2, count = (count + 1) / 2) {
      const int64_t to = from == 0 ? size_ : 0;
      for_first(count / 2, [&] {
        const Value pair = x_.plus(b_.op(Op::mul, x_.item(), x_.integer(2)), from);
        const Tuple left = x_.get(pair);
        x_.put(x_.plus(x_.item(), to), combine.apply(left, x_.get(x_.plus(pair, 1))));
      });
      if (count % 2 != 0)
        for_first(1, [&] { x_.put(x_.integer(to + count / 2), x_.get(x_.integer(from + count - 1))); });
      x_.barrier();
      from = to;
    }
    return take(x_.plus(width == size_ ? x_.integer(0) : b_.op(Op::div, x_.item(), x_.integer(width)), from));
  }

  Tuple scan(const Tuple& value, int64_t width, const Combiner& combine) {
    share(value, size_);
    for (int64_t run = 1; run < width; run *= 2) {
      for_first(size_ / (2 * run) * run + std::max<int64_t>(size_ % (2 * run) - run, 0), [&] {
        const Value second = x_.plus(b_.op(Op::mul, x_.masked(x_.item(), -run), x_.integer(2)), run);
        const Value slot = b_.op(Op::add, second, x_.masked(x_.item(), run - 1));
        const Tuple left = x_.get(x_.plus(second, -1));
        x_.put(slot, combine.apply(left, x_.get(slot)));
      });
      x_.barrier();
    }
    return take(x_.item());
  }

  Tuple shuffle(const Tuple& value, Value from, int64_t width) {
    share(value, size_);
    const Value first = width == size_ ? x_.integer(0) : x_.masked(x_.item(), -width);
    return take(b_.op(Op::add, first, wrapped(from, width)));
  }

  Tuple broadcast(const Tuple& value, Value from) {
    x_.reserve(value, 1);
    b_.when(b_.op(Op::eq, x_.item(), wrapped(from, size_)), [&] { x_.put(x_.integer(0), value); });
    x_.barrier();
    return take(x_.integer(0));
  }

  Value ballot(Value condition, int64_t width) {
    const Value bit = b_.op(Op::shl, b_.cast(Type::u32, condition), x_.masked(x_.item(), width - 1));
    const auto either = [&](const Tuple& low, const Tuple& high) { return Tuple{b_.op(Op::bit_or, low[0], high[0])}; };
    return reduce({bit}, width, {either, true})[0];
  }

 private:
  void share(const Tuple& value, int64_t room) {
    x_.reserve(value, room);
    x_.put(x_.item(), value);
    x_.barrier();
  }

  Tuple take(Value slot) {
    Tuple result = x_.get(slot);
    x_.barrier();
    return result;
  }

  template <class Body>
  void for_first(int64_t count, Body&& body) {
    b_.when(b_.op(Op::lt, x_.item(), x_.integer(count)), body);
  }

  Value wrapped(Value index, int64_t count) {
    if (std::has_single_bit(static_cast<uint64_t>(count))) return x_.masked(index, count - 1);
    const Value rest = b_.op(Op::rem, index, x_.integer(count));
    return b_.select(b_.op(Op::lt, rest, x_.integer(0)), x_.plus(rest, count), rest);
  }

  Builder& b_;
  Exchange& x_;
  int64_t size_;
};

/// Collectives by shuffles, for a width that is a subgroup's or a multiple of max_subgroup. Only the totals of the
/// subgroups go through shared memory.
class ByShuffles {
 public:
  ByShuffles(Builder& b, Exchange& exchange) : b_(b), x_(exchange) {}

  static bool is_subgroup(int64_t width) {
    return width <= max_subgroup && std::has_single_bit(static_cast<uint64_t>(width));
  }
  static bool suits(int64_t width) { return is_subgroup(width) || width % max_subgroup == 0; }

  Tuple reduce(Tuple value, int64_t width, const Combiner& combine) {
    const int64_t subgroup = std::min<int64_t>(width, max_subgroup);
    value = into_first(value, subgroup, subgroup, combine);
    if (width > subgroup) value = into_first(totals(value, 0, width / subgroup), width / subgroup, subgroup, combine);
    return x_.shuffle(value, x_.integer(0), subgroup);
  }

  Tuple scan(Tuple value, int64_t width, const Combiner& combine) {
    const int64_t subgroup = std::min<int64_t>(width, max_subgroup);
    const Value lane = x_.masked(x_.item(), subgroup - 1);
    // The item at `position` takes in the total of the run before its own, if its own run is the second of a pair.
    const auto step = [&](const Tuple& own, const Tuple& runs, Value position, int64_t run, Value wanted) {
      const Tuple left = x_.shuffle(runs, x_.plus(x_.masked(position, -run), -1), subgroup);
      const Value second = b_.op(Op::ne, x_.masked(position, run), x_.integer(0));
      return combine_if(b_.op(Op::bit_and, second, wanted), own, left, own, combine);
    };
    const Value always = b_.bits(Type::boolean, 1);
    for (int64_t run = 1; run < subgroup; run *= 2) value = step(value, value, lane, run, always);
    if (width == subgroup) return value;

    const int64_t subgroups = width / subgroup;
    Tuple runs = totals(value, subgroup - 1, subgroups);
    for (int64_t run = 1; run < subgroups; run *= 2) {
      value = step(value, runs, own_subgroup(), run, always);
      if (2 * run < subgroups) runs = step(runs, runs, lane, run, b_.op(Op::lt, lane, x_.integer(subgroups)));
    }
    return value;
  }

 private:
  Value own_subgroup() { return b_.op(Op::div, x_.item(), x_.integer(max_subgroup)); }

  Tuple combine_if(Value condition, Tuple otherwise, const Tuple& left, const Tuple& right, const Combiner& combine) {
    for (Value& member : otherwise) member = b_.variable(member);
    b_.when(condition, [&] {
      const Tuple result = combine.apply(left, right);
      for (size_t k = 0; k < result.size(); ++k) b_.write(otherwise[k], result[k]);
    });
    for (Value& member : otherwise) member = b_.read(member);
    return otherwise;
  }

  /// Reduces the first `count` values of each subgroup, and leaves the total in its first item.
  Tuple into_first(Tuple value, int64_t count, int64_t subgroup, const Combiner& combine) {
    const Value lane = x_.masked(x_.item(), subgroup - 1);
    for (int64_t run = 1; run < count; run *= 2) {
      const Tuple right = x_.shuffle(value, x_.plus(lane, run), subgroup);
      if (combine.pure && count % (2 * run) == 0) {
        value = combine.apply(value, right);
      } else {
        const Value first = b_.op(Op::eq, x_.masked(lane, 2 * run - 1), x_.integer(0));
        const Value paired = b_.op(Op::lt, lane, x_.integer(count - run));
        value = combine_if(b_.op(Op::bit_and, first, paired), value, value, right, combine);
      }
    }
    return value;
  }

  /// Gives lane k of every subgroup the value that lane `holder` of subgroup k has.
  Tuple totals(const Tuple& value, int64_t holder, int64_t subgroups) {
    const Value lane = x_.masked(x_.item(), max_subgroup - 1);
    x_.reserve(value, subgroups);
    b_.when(b_.op(Op::eq, lane, x_.integer(holder)), [&] { x_.put(own_subgroup(), value); });
    x_.barrier();
    Tuple result = x_.get(b_.op(Op::min, lane, x_.integer(subgroups - 1)));
    x_.barrier();
    return result;
  }

  Builder& b_;
  Exchange& x_;
};

class CollectiveExpander {
 public:
  CollectiveExpander(const Kernel& source, const Target& target)
      : source_(source), target_(target), b_(source, source.stage), values_(source.size()), tuples_(source.size()) {}

  Kernel run() {
    const std::vector<Value> match = match_regions(source_);
    for (Value v = 0; v < source_.size(); ++v) {
      if (source_[v].op == Op::function) {
        combiner_ = function(v + 1, match[v] - 1);
        v = match[v];
      } else {
        expand(v);
      }
    }
    return b_.finish();
  }

 private:
  [[nodiscard]] Tuple tuple_of(Value old) const {
    Tuple members = members_of_pack(source_, old);
    for (Value& member : members) member = values_[member];
    return members;
  }

  void define(Value old, Tuple members) {
    values_[old] = members[0];
    tuples_[old] = std::move(members);
  }

  Combiner function(Value first, Value yield) {
    const auto apply = [this, first, yield](const Tuple& left, const Tuple& right) {
      for (Value v = first; v < yield; ++v)
        source_[v].op != Op::parameter ? expand(v) : define(v, source_[v].imm == 0 ? left : right);
      return tuple_of(source_[yield].args[0]);
    };
    return {apply, std::all_of(&source_[first], &source_[yield],
                               [](const Instr& instr) { return info(instr.op).pure || instr.op == Op::parameter; })};
  }

  void expand(Value old) {
    const Instr& instr = source_[old];
    if (instr.op == Op::pack) {
      values_[old] = values_[instr.args[0]];
    } else if (instr.op == Op::member && source_[instr.args[0]].op != Op::unit_mma) {
      values_[old] = tuples_[instr.args[0]].at(instr.imm);
    } else if (is_collective(instr.op) && instr.op != Op::barrier && instr.op != Op::uniform &&
               instr.op != Op::unit_mma) {
      define(old, collective(with_operands(instr, values_), tuple_of(instr.args[0])));
    } else {
      values_[old] = b_.append(with_operands(instr, values_));
    }
  }

  Tuple collective(const Instr& instr, const Tuple& value) {
    const bool whole = instr.imm == detail::whole_group;
    const int64_t width = whole ? source_.group_size : static_cast<int64_t>(instr.imm);
    const bool by_shuffles = target_.has_shuffles && ByShuffles::suits(width);
    switch (instr.op) {
      case Op::reduce: {
        if (!by_shuffles) return in_memory_.reduce(value, width, combiner_);
        Tuple total = by_shuffles_.reduce(value, width, combiner_);
        for (Value& member : total) member = whole ? b_.append({Op::uniform, b_.type(member), 0, {member}}) : member;
        return total;
      }
      case Op::scan:
        return by_shuffles ? by_shuffles_.scan(value, width, combiner_) : in_memory_.scan(value, width, combiner_);
      case Op::broadcast: return in_memory_.broadcast(value, instr.args[1]);
      case Op::ballot: return {by_shuffles ? b_.append(instr) : in_memory_.ballot(value[0], width)};
      default:
        return by_shuffles && ByShuffles::is_subgroup(width) ? exchange_.shuffle(value, instr.args[1], width)
                                                             : in_memory_.shuffle(value, instr.args[1], width);
    }
  }

  const Kernel& source_;
  const Target& target_;
  Builder b_;
  std::vector<Value> values_;
  std::vector<Tuple> tuples_;  // all members of each parameter and collective
  Exchange exchange_{b_};
  InMemory in_memory_{b_, exchange_};
  ByShuffles by_shuffles_{b_, exchange_};
  Combiner combiner_;
};

}  // namespace

Kernel expand_collectives(const Kernel& kernel, const Target& target) {
  return CollectiveExpander(kernel, target).run();
}

}  // namespace isokern::ir
