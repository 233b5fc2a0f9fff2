// Inserts bounds checks. A checked read is clamped or predicated, and a checked write is predicated. The item notes a
// failure in registers, goes on, and reports the failure when it ends. On a CPU, whose branches cost nothing unless
// they are taken, an item that has no group reports at once and ends.
//
// A read out of range is a failure only if its value is used, so values carry poison, which propagates as it does on
// `reference`. Most of the propagation is done at compile time: a value's poison is a set of sources, and device code
// is needed only where a select or a variable chooses between two sets.
#include <algorithm>
#include <map>
#include <set>

#include "core/compiler/expand/checked_loops.hpp"
#include "core/compiler/expand/expand.hpp"
#include "core/ir/log_format.hpp"

namespace isokern::ir {
namespace {

/// A set of more sources is merged into one, so that the work stays linear in the kernel's length.
constexpr size_t max_sources = 8;
/// The maximum number of HighMarks, since each takes a register for the whole kernel.
constexpr size_t max_high_marks = 8;

/// A subscript that may be out of range.
struct Source {
  Value is_outside;
  Value stray;  // a packed log::Stray
  Value index;
  bool is_read = true;
};

/// The sources that may poison a value. The key is a number that all guards with the same leader share.
using Poison = std::map<uint32_t, Source>;

/// One subscript of an access of the source kernel.
struct Subscript {
  Value access;
  uint32_t axis;
};

/// The greatest unsigned value that a narrow subscript has had. Keeping that takes one instruction in a loop, where
/// noting each failure would take five.
struct HighMark {
  Subscript of;
  Value variable;
};

bool passes_poison_on(const Instr& instr) {
  return info(instr.op).pure || is_element_load(instr.op) || instr.op == Op::read || instr.op == Op::variable ||
         instr.op == Op::write;
}

class Checker {
 public:
  Checker(const Kernel& source, Guards guards, const Target& target)
      : source_(source),
        predicts_(target.model == Target::Model::loops),
        ends_at_once_(predicts_ && source.group_size == 0),
        guards_(std::move(guards)),
        failures_(source),
        demanded_(find_demanded_values(source)),
        poisons_(source.size()),
        next_number_(static_cast<uint32_t>(guards_.size())),
        b_(source, source.stage) {
    uint32_t scalar = source.reports->first_scalar + 1;
    for (const ArrayInfo& array : source.arrays) {
      first_scalars_.push_back(scalar);
      scalar += 1 + static_cast<uint32_t>(array.rank);
    }
    list_subscripts();
    hoist_checks();
    find_tainted();
  }

  Kernel run() {
    stray_ = b_.variable(word(0));
    index_ = b_.variable(b_.integer(Type::i64, 0));
    check_failed_ = b_.variable(b_.bits(Type::boolean, 0));
    if (!ends_at_once_) choose_high_marks();
    LoopLimits limits(b_, source_, failures_, first_after_failure(),
                      {[&] { return has_failed(); }, [&] { report(b_.bits(Type::boolean, 1)); }});
    rewrite(source_, [&](const Instr& instr, Value old) -> Value {
      if (!passes_poison_on(instr)) note_operands(old);
      follow_regions(instr.op);
      if (hoisted_.contains(old)) return open_clamped(instr, old);
      if (is_loop(instr.op)) return limits.open(instr, old);
      if (instr.op != Op::end) return rewritten(instr, old);
      limits.close(old);
      return 0;
    });
    report(b_.bits(Type::boolean, 1));
    return b_.finish();
  }

 private:
  struct Region {
    size_t noted;
    bool in_loop;
  };

  Value word(uint32_t value) { return b_.integer(Type::u32, value); }
  Value likely(Value condition, Value yes, Value no) {
    return b_.emit({Op::select, b_.type(yes), predicts_ ? 1U : 0U, {condition, yes, no}});
  }

  [[nodiscard]] std::span<const Guard> guards_of(Value old) const {
    const auto first = first_guards_.find(old);
    if (first == first_guards_.end()) return {};
    return std::span(guards_).subspan(first->second, subscripts(source_[old]).size());
  }
  [[nodiscard]] bool is_checked(Value old) const { return std::ranges::any_of(guards_of(old), &Guard::checks); }

  void list_subscripts() {
    for (Value v = 0; v < source_.size() && !guards_.empty(); ++v) {
      if (!is_element_access(source_[v].op) || source_.arrays[source_[v].imm].internal) continue;
      first_guards_[v] = subscripts_.size();
      for (uint32_t axis = 0; axis < subscripts(source_[v]).size(); ++axis) subscripts_.push_back({v, axis});
    }
  }

  void hoist_checks() {
    const std::vector<Value> match = match_regions(source_);
    for (uint32_t k = 0; k < guards_.size(); ++k) {
      const auto [access, axis] = subscripts_[k];
      const bool is_used = demanded_[access] || !is_element_load(source_[access].op);
      if (!guards_[k].checks() || !is_used || !is_counted(source_, match, access, axis)) continue;
      hoisted_[source_[access].args[axis]].try_emplace(guards_[k].leader, subscripts_[k]);
      guards_[k] = {};
    }
  }

  [[nodiscard]] Value first_after_failure() const {
    for (Value v = 0; v < source_.size() && !ends_at_once_; ++v) {
      if (is_checked(v) || hoisted_.contains(v) || (source_[v].op == Op::check && !failures_.can_end(source_, v)))
        return failures_.earliest_after(v);
    }
    return source_.size();
  }

  void find_tainted() {
    tainted_.resize(source_.size());
    for (bool changed = true; changed;) {
      changed = false;
      for (Value v = 0; v < source_.size(); ++v) {
        const Instr& instr = source_[v];
        const Value target = instr.op == Op::write ? instr.args[0] : v;
        if (tainted_[target] || demanded_[v] || !passes_poison_on(instr)) continue;
        tainted_[target] = is_checked(v) || std::ranges::any_of(instr.args, [&](Value arg) { return tainted_[arg]; });
        changed = changed || tainted_[target];
      }
    }
  }

  /// Gives HighMarks to the subscripts that are nested in the most loops. A read outside all loops is a candidate too
  /// if its value may be used in a loop.
  void choose_high_marks() {
    std::vector<int> loops(source_.size() + 1);
    const std::vector<Value> match = match_regions(source_);
    for (Value v = 0; v < source_.size(); ++v)
      loops[v + 1] = loops[v] + (is_loop(source_[v].op)                                      ? 1
                                 : source_[v].op == Op::end && is_loop(source_[match[v]].op) ? -1
                                                                                             : 0);
    const bool has_loops = std::ranges::max(loops) > 0;
    std::multimap<int, uint32_t, std::greater<>> candidates;
    for (uint32_t k = 0; k < guards_.size(); ++k) {
      const Value access = subscripts_[k].access;
      if (guards_[k] == Guard{Guard::Kind::narrow, k} && (loops[access] > 0 || (has_loops && tainted_[access])))
        candidates.emplace(loops[access], k);
    }
    for (auto next = candidates.begin(); next != candidates.end() && marks_.size() < max_high_marks; ++next)
      marks_[next->second] = {subscripts_[next->second], b_.variable(word(0))};
  }

  void follow_regions(Op op) {
    if (op == Op::else_ || op == Op::end) {
      for (; noted_order_.size() > open_.back().noted; noted_order_.pop_back()) noted_.erase(noted_order_.back());
    }
    if (op == Op::end) open_.pop_back();
    if (opens_region(op)) open_.push_back({noted_order_.size(), is_loop(op) || open_.back().in_loop});
  }

  Value rewritten(const Instr& instr, Value old) {
    if (instr.op == Op::return_if) report(instr.args[0]);
    if (instr.op == Op::check) {
      const Value fails = b_.op(Op::bit_not, instr.args[0]);
      report(fails);  // first, since the check may only have failed on a value from out of range
      b_.write(check_failed_, failures_.can_end(source_, old) ? b_.read(check_failed_)
                                                              : b_.op(Op::bit_or, b_.read(check_failed_), fails));
    }
    if (instr.op == Op::print) {
      b_.when(b_.op(Op::bit_not, has_strayed()), [&] { b_.append(instr); });
      return 0;
    }
    if (passes_poison_on(instr)) propagate_poison(instr, old);
    const Value value = first_guards_.contains(old) ? access(instr, old) : b_.append(instr);
    if (demanded_[old]) note(std::exchange(poisons_[old], {}));
    return value;
  }

  // Failures.

  Value extent(Subscript subscript, Type type) {
    const Instr& access = source_[subscript.access];
    const ArrayInfo& array = source_.arrays[access.imm];
    const bool linear = is_linear_access(access.op);
    if (array.space != Space::device)
      return b_.integer(type, linear ? array.local_size() : array.extents[subscript.axis]);
    return b_.cast(type,
                   b_.emit({Op::scalar, Type::i64, first_scalars_[access.imm] + (linear ? 0 : 1 + subscript.axis)}));
  }

  Value label(Subscript subscript) {
    const Instr& access = source_[subscript.access];
    return word(log::Stray{access.site, subscript.axis, !is_element_load(access.op)}.packed());
  }

  Source first_of(const Source& a, const Source& b) {
    return {b_.op(Op::bit_or, a.is_outside, b.is_outside), b_.select(a.is_outside, a.stray, b.stray),
            b_.select(a.is_outside, a.index, b.index)};
  }

  Source stored(Value stray, Value index) {
    const Value packed = b_.read(stray);
    return {b_.op(Op::ne, packed, word(0)), packed, b_.read(index)};
  }
  Value packed(const Source& source) { return b_.select(source.is_outside, source.stray, word(0)); }

  /// The item's failure so far.
  Source failure() {
    Source result = stored(stray_, index_);
    for (const auto& [number, mark] : marks_) {
      const Value highest = b_.read(mark.variable);
      result = first_of(result, {b_.op(Op::le, extent(mark.of, Type::u32), highest), label(mark.of),
                                 b_.cast(Type::i64, b_.cast(Type::i32, highest))});
    }
    return result;
  }
  Value has_strayed() { return failure().is_outside; }
  Value has_failed() { return b_.op(Op::bit_or, has_strayed(), b_.read(check_failed_)); }

  void report(Value condition) {
    if (guards_.empty() || ends_at_once_) return;
    const Source found = failure();
    const Value passes = b_.op(Op::bit_not, b_.op(Op::bit_and, found.is_outside, condition));
    b_.append({Op::check, Type::none, 0, {passes, found.stray, found.index}, log::out_of_range});
  }

  /// Emits the code that records a failure of any of these sources, unless an enclosing region already has such code.
  void note(const Poison& poison) {
    for (const auto& [number, source] : poison) {
      if (!noted_.insert(number).second) continue;
      noted_order_.push_back(number);
      const auto mark = marks_.find(number);
      if (open_.back().in_loop && mark != marks_.end() &&
          source.is_read == is_element_load(source_[mark->second.of.access].op)) {
        const Value variable = mark->second.variable;
        const Value highest = b_.read(variable);
        const Value raised = b_.op(Op::max, highest, b_.cast(Type::u32, source.index));
        b_.write(variable, predicts_ ? likely(b_.op(Op::bit_not, source.is_outside), highest, raised) : raised);
      } else {
        keep_if_first(source);
      }
    }
  }

  void keep_if_first(const Source& source) {
    if (ends_at_once_) {
      const Value passes = b_.op(Op::bit_not, source.is_outside);
      b_.append({Op::check, Type::none, 0, {passes, source.stray, source.index}, log::out_of_range});
      b_.append({Op::return_if, Type::none, 1, {source.is_outside}});
      return;
    }
    const Source earlier = stored(stray_, index_);
    const Value is_first = b_.op(Op::bit_and, source.is_outside, b_.op(Op::bit_not, earlier.is_outside));
    b_.write(stray_, b_.select(is_first, source.stray, earlier.stray));
    b_.write(index_, b_.select(is_first, source.index, earlier.index));
  }

  void note_operands(Value old) {
    // The values of a check's message matter only once it has failed anyway.
    const Instr& instr = source_[old];
    for (const Value arg : std::span(instr.args).first(instr.op == Op::check ? 1 : instr.args.size()))
      note(poisons_[arg]);
  }

  // Poison.

  [[nodiscard]] Poison of(Value old) const {
    Poison poison = poisons_[old];
    std::erase_if(poison, [&](const auto& entry) { return noted_.contains(entry.first); });
    return poison;
  }

  Source merged(const Poison& poison) {
    std::optional<Source> result;
    for (const auto& [number, source] : poison) result = result ? first_of(*result, source) : source;
    return result ? *result : Source{b_.bits(Type::boolean, 0), word(0), b_.integer(Type::i64, 0)};
  }

  Poison selected(Value condition, Poison yes, Poison no) {
    Poison both;
    std::erase_if(yes, [&](const auto& entry) { return no.erase(entry.first) > 0 && both.insert(entry).second; });
    if (yes.empty() && no.empty()) return both;
    const Source a = merged(yes);
    const Source b = merged(no);
    const auto choose = [&](Value x, Value y) { return no.empty() ? x : yes.empty() ? y : b_.select(condition, x, y); };
    both[next_number_++] = {b_.select(condition, a.is_outside, b.is_outside), choose(a.stray, b.stray),
                            choose(a.index, b.index)};
    return both;
  }

  void propagate_poison(const Instr& instr, Value old) {
    const std::vector<Value>& operands = source_[old].args;
    Poison& poison = poisons_[old];
    if (instr.op == Op::variable || instr.op == Op::write) {
      if (!tainted_[instr.op == Op::write ? operands[0] : old]) return;
      const Source value = merged(of(operands.back()));
      if (instr.op == Op::variable) {
        shadows_[old] = {b_.variable(packed(value)), b_.variable(value.index)};
      } else {
        b_.write(shadows_.at(operands[0]).first, packed(value));
        b_.write(shadows_.at(operands[0]).second, value.index);
      }
    } else if (instr.op == Op::read) {
      if (const auto shadow = shadows_.find(operands[0]); shadow != shadows_.end())
        poison[next_number_++] = stored(shadow->second.first, shadow->second.second);
    } else if (instr.op == Op::select) {
      poison = of(operands[0]);
      std::array sides{of(operands[1]), of(operands[2])};
      for (Poison& side : sides) std::erase_if(side, [&](const auto& entry) { return poison.contains(entry.first); });
      poison.merge(selected(instr.args[0], sides[0], sides[1]));
    } else {
      for (const Value operand : operands) poison.merge(of(operand));
    }
    if (poison.size() > max_sources) poison = {{next_number_++, merged(poison)}};
  }

  // Accesses.

  /// Opens a range whose stop is clamped to the extents that its counter indexes. Those bound the loop, so it needs
  /// nothing from LoopLimits.
  Value open_clamped(Instr range, Value old) {
    for (const auto& entry : hoisted_.at(old)) {
      range.args[1] = clamp_range(b_, range, extent(subscripts_[entry.first], Type::i64), [&](Value is_cut, Value at) {
        keep_if_first({is_cut, label(entry.second), at});
      });
    }
    return b_.append(range);
  }

  Value access(Instr instr, Value old) {
    const bool reads = is_element_load(instr.op);
    const std::span<const Guard> guards = guards_of(old);
    // A read whose value may go unused gets a predicate when its address is resolved, unless it is marked in range.
    // One that shares the check of a clamped read is clamped too: members of a struct then have one address.
    const auto follows_clamped = [&](const Guard& guard) {
      if (!guard.checks()) return guard.kind == Guard::Kind::none;
      const Value leader = subscripts_[guard.leader].access;
      return is_element_load(source_[leader].op) && demanded_[leader];
    };
    const bool is_clamped = reads && (demanded_[old] || std::ranges::all_of(guards, follows_clamped));
    instr.in_range = reads && std::ranges::all_of(guards, [&](const Guard& guard) {
                       return guard.kind == Guard::Kind::none || (is_clamped && guard.checks());
                     });
    instr.may_stray = reads && !instr.in_range;
    Poison own;
    std::vector<std::tuple<uint32_t, Value, Value, Value>> clamps;
    Value inside = b_.bits(Type::boolean, 1);
    for (uint32_t axis = 0; axis < guards.size(); ++axis) {
      if (!guards[axis].checks()) continue;
      const Subscript leader = subscripts_[guards[axis].leader];
      const Type type = guards[axis].kind == Guard::Kind::narrow ? Type::u32 : Type::u64;
      const Value index = b_.cast(type, instr.args[axis]);
      const Value limit = extent(leader, type);
      const Value is_inside = b_.op(Op::lt, index, limit);
      inside = b_.op(Op::bit_and, inside, is_inside);
      own.try_emplace(guards[axis].leader,
                      Source{b_.op(Op::bit_not, is_inside), label({old, axis}), instr.args[axis], reads});
      if (is_clamped) clamps.push_back({axis, index, limit, is_inside});
    }
    if (reads) poisons_[old].merge(own);
    // A clamp after the item's end is one that a compiler removes.
    if (ends_at_once_ && reads && demanded_[old]) note(poisons_[old]);
    for (const auto& [axis, index, limit, is_inside] : clamps) {
      // An array with no elements is given memory that may be read at offset 0.
      const bool by_min = b_.type(index) == Type::u32 && !predicts_;
      instr.args[axis] = b_.cast(Type::i64, by_min ? b_.op(Op::min, index, b_.op(Op::sub, limit, word(1)))
                                                   : likely(is_inside, index, b_.like(index, 0)));
    }
    if (reads || own.empty()) return b_.append(instr);

    note(own);
    if (instr.type == Type::none) {
      b_.when(inside, [&] { b_.append(instr); });
      return 0;
    }
    const Value result = b_.variable(b_.append({Op::constant, instr.type}));
    b_.when(inside, [&] { b_.write(result, b_.append(instr)); });
    return b_.read(result);
  }

  const Kernel& source_;
  bool predicts_;  // whether a branch that is never taken costs less than a min and a max
  bool ends_at_once_;
  Guards guards_;  // without those that are hoisted
  Failures failures_;
  std::vector<bool> demanded_;
  std::vector<bool> tainted_;  // by instruction: it may carry poison
  std::vector<Poison> poisons_;
  /// For each tainted variable, the two variables that hold its poison: the packed log::Stray, and the index.
  std::map<Value, std::pair<Value, Value>> shadows_;
  uint32_t next_number_;  // the next key for a source that merges others

  std::vector<Subscript> subscripts_;     // by guard
  std::map<Value, size_t> first_guards_;  // by access
  std::vector<uint32_t> first_scalars_;   // by device array: the host number that is its size

  /// For a loop, the subscripts that are checked before it, by their guards' leaders.
  std::map<Value, std::map<uint32_t, Subscript>> hoisted_;

  std::set<uint32_t> noted_;
  std::vector<uint32_t> noted_order_;
  std::vector<Region> open_{{0, false}};

  Builder b_;
  // Three variables of the kernel: the item's first packed log::Stray, or 0; the index that was out of range; and
  // whether the item has gone on after a failed check.
  Value stray_ = 0;
  Value index_ = 0;
  Value check_failed_ = 0;
  std::map<uint32_t, HighMark> marks_;  // by guard
};

}  // namespace

Kernel mark_proven_axes(Kernel kernel, const Guards& guards) {
  auto guard = guards.begin();
  for (Instr& instr : kernel.code) {
    if (!is_element_access(instr.op) || kernel.arrays[instr.imm].internal) continue;
    for (size_t axis = 0; axis < subscripts(instr).size(); ++axis, ++guard) {
      if (instr.may_stray && guard->kind == Guard::Kind::none && axis < 32) instr.proven_axes |= 1U << axis;
    }
  }
  return kernel;
}

Kernel check_bounds(const Kernel& kernel, const Guards& guards, const Target& target) {
  return Checker(kernel, has_checks(guards) ? guards : Guards(), target).run();
}

}  // namespace isokern::ir
