// Makes the items that exchange values run together, although their tiles part: a warp where there are shuffles, and
// else the whole group. This is if-conversion. A branch around a collective runs both sides under masks, a loop repeats
// while any item is still in it, and an exit only clears a mask. Code with no collective stays as it is.
#include <algorithm>

#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/expand/expand.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

class Converger {
 public:
  /// `width` is that of a warp, or whole_group.
  Converger(const Kernel& source, int width)
      : source_(source),
        width_(width),
        uniformity_(find_uniformity(source, width)),
        match_(match_regions(source)),
        values_(source.size()),
        b_(source, source.stage) {}

  Kernel run() {
    Value end = 0;  // of the last statement that has a collective which only some items reach
    for (Value v = 0; v < source_.size(); v = end_of(source_, match_, v) + 1) {
      if (has_parted_collective(v)) end = end_of(source_, match_, v) + 1;
    }
    if (end == 0) return source_;
    alive_ = b_.variable(truth(true));
    const Value active = convert(0, end, truth(true), true);
    b_.control(Op::return_if, {b_.op(Op::bit_not, mask(active))});
    copy(end, source_.size());
    return b_.finish();
  }

 private:
  /// The variables of a loop that is being converted.
  struct Loop {
    Value stays;   // the item has not left the loop
    Value active;  // nor this iteration
  };

  Value truth(bool holds) { return b_.bits(Type::boolean, holds ? 1 : 0); }
  Value zero(Type type) { return b_.append({Op::constant, type}); }
  /// `condition` is looked at only where `first` holds, since elsewhere it may come from a read out of range.
  Value both(Value first, Value condition) {
    return b_.known(first) == 1 ? condition : b_.select(first, condition, truth(false));
  }
  Value masked(Value active, Value value) { return b_.select(active, value, zero(b_.type(value))); }

  /// The items that are active in code for which the enclosing branches give `branches`.
  Value mask(Value branches) {
    if (!loops_.empty()) return both(b_.read(loops_.back().active), branches);
    return has_returned_ ? both(b_.read(alive_), branches) : branches;
  }

  void copy(Value first, Value end) {
    for (Value v = first; v < end; ++v) values_[v] = b_.append(with_operands(source_[v], values_));
  }

  [[nodiscard]] bool has_parted_collective(Value first) const {
    for (Value v = first; v <= end_of(source_, match_, first); ++v) {
      if (is_collective(source_[v].op) && uniformity_.divider[v]) return true;
    }
    return false;
  }

  /// Whether only some items may leave the statement by an exit.
  [[nodiscard]] bool has_parting_exit(Value first) const {
    Value loop_end = 0;
    for (Value v = first; v <= end_of(source_, match_, first); ++v) {
      const Op op = source_[v].op;
      if (is_loop(op)) loop_end = std::max(loop_end, match_[v]);
      if (is_exit(op) && uniformity_.varying[v] && (op == Op::return_if || v > loop_end)) return true;
    }
    return false;
  }

  /// Converts the statements in [first, end). At the top level, a return narrows `branches`, which is returned: unlike
  /// a variable, that still tells the proofs of bounds which items go on.
  Value convert(Value first, Value end, Value branches, bool is_top = false) {
    for (Value v = first; v < end; v = end_of(source_, match_, v) + 1) {
      const Op op = source_[v].op;
      const Value next = end_of(source_, match_, v) + 1;
      if (op == Op::return_if && is_top && uniformity_.varying[v]) {
        branches = both(branches, b_.op(Op::bit_not, both(mask(branches), values_[source_[v].args[0]])));
      } else if (is_exit(op) && uniformity_.varying[v]) {
        convert_exit(v, mask(branches));
      } else if (op == Op::if_ && (has_parted_collective(v) || has_parting_exit(v))) {
        convert_branch(v, branches);
      } else if (is_loop(op) && (has_parted_collective(v) || has_parting_exit(v))) {
        convert_loop(v, mask(branches));
      } else if (!uniformity_.divider[v]) {
        copy(v, next);
      } else if (op == Op::function) {
        convert_function(v);
      } else if (opens_region(op)) {
        b_.when(mask(branches), [&] { copy(v, next); });
      } else {
        values_[v] = convert_instruction(v, branches);
      }
    }
    return branches;
  }

  void convert_exit(Value v, Value active) {
    const Op op = source_[v].op;
    const Value stays = b_.op(Op::bit_not, both(active, values_[source_[v].args[0]]));
    const auto narrow = [&](Value variable) { b_.write(variable, b_.op(Op::bit_and, b_.read(variable), stays)); };
    if (op == Op::return_if) narrow(alive_);
    has_returned_ = has_returned_ || op == Op::return_if;
    for (const Loop& loop : op == Op::return_if ? std::span(loops_) : std::span(loops_).last(1)) {
      narrow(loop.active);
      if (op != Op::continue_if) narrow(loop.stays);
    }
  }

  void convert_branch(Value v, Value branches) {
    const Value condition = values_[source_[v].args[0]];
    const Value middle = match_[v];
    const bool has_else = source_[middle].op == Op::else_;
    if (!uniformity_.varying[v]) {
      b_.when(condition, [&] {
        convert(v + 1, middle, branches);
        if (!has_else) return;
        b_.control(Op::else_);
        convert(middle + 1, match_[middle], branches);
      });
      return;
    }
    const Value active = mask(branches);
    convert(v + 1, middle, both(active, condition));
    if (has_else) convert(middle + 1, match_[middle], both(active, b_.op(Op::bit_not, condition)));
  }

  void convert_loop(Value v, Value active) {
    const Instr opener = with_operands(source_[v], values_);
    const bool diverges = uniformity_.varying[v];
    const bool counts = diverges && opener.op == Op::range;
    // Whether a range goes from `from` to `to`.
    const auto advances = [&](Value from, Value to) {
      const Value step = opener.args[2];
      const Value goes_down = b_.op(Op::bit_and, b_.op(Op::lt, step, b_.like(step, 0)), b_.op(Op::lt, to, from));
      return b_.select(b_.op(Op::lt, b_.like(step, 0), step), b_.op(Op::lt, from, to), goes_down);
    };
    const Value counter = counts ? b_.variable(opener.args[0]) : 0;
    const Value stays = b_.variable(counts ? both(active, advances(opener.args[0], opener.args[1])) : active);

    values_[v] = diverges ? b_.append({Op::loop, Type::none, 0, {}, opener.site}) : b_.append(opener);
    if (diverges) b_.control(Op::break_if, {b_.op(Op::bit_not, in_any_item(b_.read(stays), opener.site))});
    if (counts) values_[v] = b_.read(counter);
    loops_.push_back({stays, b_.variable(b_.read(stays))});
    convert(v + 1, match_[v], truth(true));
    loops_.pop_back();
    if (counts) {
      const Value next = b_.op(Op::add, values_[v], opener.args[2]);
      const Value goes_on = b_.op(Op::bit_and, advances(values_[v], next), advances(next, opener.args[1]));
      b_.write(stays, both(b_.read(stays), goes_on));
      b_.write(counter, next);
    }
    b_.control(Op::end);
  }

  Value in_any_item(Value holds, uint32_t site) {
    if (width_ != detail::whole_group) {
      const Value votes = b_.append({Op::ballot, Type::u32, max_subgroup, {holds}, site});
      return b_.op(Op::ne, votes, b_.like(votes, 0));
    }
    b_.append({Op::function, Type::none, 0, {}, site});
    const Value left = b_.append({Op::parameter, Type::boolean, 0});
    const Value right = b_.append({Op::parameter, Type::boolean, 1});
    b_.append({Op::yield, Type::none, 0, {b_.op(Op::bit_or, left, right)}});
    b_.control(Op::end);
    return b_.append({Op::reduce, Type::boolean, detail::whole_group, {holds}, site});
  }

  Value packed(const std::vector<Value>& members) {
    Value rest = members.back();
    for (size_t k = members.size() - 1; k-- > 0;)
      rest = b_.append({Op::pack, b_.type(members[k]), 0, {members[k], rest}});
    return rest;
  }

  /// A function that reads memory or loops must not see the zeros of a tile that is not active. Its tuples get one more
  /// member, which tells whether to run it.
  void convert_function(Value v) {
    const Value yield = match_[v] - 1;
    takes_mask_ = !std::all_of(&source_[v + 1], &source_[yield],
                               [](const Instr& instr) { return info(instr.op).pure || instr.op == Op::parameter; });
    if (!takes_mask_) return copy(v, match_[v] + 1);
    copy(v, v + 1);
    const std::vector<Value> members = members_of_pack(source_, source_[yield].args[0]);
    const Value left = b_.append({Op::parameter, source_[members[0]].type, 0});
    const Value is_active = b_.append({Op::member, Type::boolean, members.size(), {left}});
    std::vector<Value> results;
    results.reserve(members.size() + 1);
    for (const Value member : members) results.push_back(b_.variable(zero(source_[member].type)));
    b_.when(is_active, [&] {
      copy(v + 1, yield);
      for (size_t k = 0; k < members.size(); ++k) b_.write(results[k], values_[members[k]]);
    });
    for (Value& result : results) result = b_.read(result);
    results.push_back(is_active);
    b_.append({Op::yield, Type::none, 0, {packed(results)}});
    b_.control(Op::end);
  }

  Value convert_instruction(Value v, Value branches) {
    Instr instr = with_operands(source_[v], values_);
    const Op op = instr.op;
    if (info(op).pure || op == Op::variable || op == Op::read || op == Op::local || op == Op::barrier)
      return b_.append(instr);
    // Without a mask its operands stay demanded, so the checks of the loads that they come from can leave their loop.
    if (op == Op::shuffle && instr.in_range) return b_.append(instr);
    const Value active = mask(branches);
    if (is_collective(op)) {
      std::vector<Value> members = members_of_pack(b_.kernel(), instr.args[0]);
      for (Value& member : members) member = masked(active, member);
      if ((op == Op::reduce || op == Op::scan) && takes_mask_) members.push_back(active);
      instr.args[0] = packed(members);
      if (instr.args.size() > 1) instr.args[1] = masked(active, instr.args[1]);
      return b_.append(instr);
    }
    if (is_element_load(op)) {
      instr.in_range = false;
      return masked(active, b_.append(instr));
    }
    if (op == Op::write) instr.args[1] = b_.select(active, instr.args[1], b_.read(instr.args[0]));
    if (op == Op::write) return b_.append(instr);
    if (instr.type == Type::none) {
      b_.when(active, [&] { b_.append(instr); });
      return 0;
    }
    const Value result = b_.variable(zero(instr.type));
    b_.when(active, [&] { b_.write(result, b_.append(instr)); });
    return b_.read(result);
  }

  const Kernel& source_;
  int width_;
  Uniformity uniformity_;
  std::vector<Value> match_;
  std::vector<Value> values_;
  Builder b_;
  Value alive_ = 0;  // a variable: the item has not returned from inside a branch or a loop
  bool has_returned_ = false;
  std::vector<Loop> loops_;
  bool takes_mask_ = false;  // whether the latest function does
};

}  // namespace

Kernel converge_tiles(const Kernel& kernel, const Target& target) {
  const bool has_warps = target.has_shuffles && kernel.group_size % max_subgroup == 0;
  return Converger(kernel, has_warps ? max_subgroup : detail::whole_group).run();
}

}  // namespace isokern::ir
