// The passes for ik::parallel_for and ik::parallel_reduce. Each is traced as a plain loop, which starts with the mark
// `parallel`, and a reduction keeps its partial results in local arrays. That is how a CPU runs them. A GPU gives each
// item a tile instead, whose lanes share out the iterations and hold one partial result each.
#include <algorithm>
#include <map>

#include "core/compiler/emit/division.hpp"
#include "core/compiler/expand/expand.hpp"
#include "core/ir/builder.hpp"
#include "core/ir/diagnostics.hpp"
#include "core/support/fail.hpp"

namespace isokern::ir {
namespace {

bool is_parallel(const Kernel& kernel, Value v) {
  return kernel[v].op == Op::range && kernel[v + 1].op == Op::parallel;
}

/// Whether the instruction accesses a local array that is declared before `loop`.
bool uses_outer_local(const Kernel& kernel, const Instr& instr, Value loop) {
  const auto declares = [&](const Instr& each) { return each.op == Op::local && each.imm == instr.imm; };
  return is_access(instr.op) && kernel.arrays[instr.imm].space == Space::local &&
         std::any_of(&kernel[0], &kernel[loop], declares);
}

/// What the instruction does that an iteration of the parallel loop may not; null if nothing.
const char* offence_of(const Kernel& kernel, const Instr& instr, Value loop, bool is_in_inner_loop) {
  if (instr.op == Op::return_if || (instr.op == Op::break_if && !is_in_inner_loop))
    return "leaves the loop or the item; use ik::continue_if, or a loop with ik::range";
  if (is_collective(instr.op)) return "has a barrier or a collective; use a loop with ik::range";
  // Only the library's partial results are marked as in range.
  if ((instr.op == Op::write && instr.args[0] < loop) ||
      (is_element_store(instr.op) && !instr.in_range && uses_outer_local(kernel, instr, loop)))
    return "assigns to a Val or a local array from outside it; return the term from ik::parallel_reduce instead";
  return nullptr;
}

class Spreader {
 public:
  Spreader(const Kernel& source, const Target& target)
      : source_(source), match_(match_regions(source)), has_warps_(target.has_shuffles), b_(source, source.stage) {
    for (Value v = 0; v < source.size(); v = is_parallel(source, v) ? match_[v] : v + 1) {
      if (source[v].op == Op::spread) extents_.push_back(source[source[v].args[0]]);
      if (!is_parallel(source, v)) continue;
      for (const Instr& instr : std::span(&source[v], &source[match_[v]])) {
        if (is_element_store(instr.op) && uses_outer_local(source, instr, v)) partials_[instr.imm] = 0;
      }
    }
    b_.kernel().lanes_per_item = lanes_ = detail::count_lanes_per_item(source);
  }

  Kernel run() {
    const Value thread = b_.emit({Op::local_item, Type::i64});
    lane_ = b_.op(Op::bit_and, thread, integer(lanes_ - 1));
    const Value first = b_.op(Op::mul, b_.emit({Op::item, Type::i64}), integer(source_.group_size / lanes_));
    item_ = first;
    if (source_.group_size > lanes_) {
      item_ = b_.op(Op::add, first, b_.op(Op::div, thread, integer(lanes_)));
      b_.control(Op::return_if, {b_.op(Op::le, count_items(), item_)});
    }
    rewrite(source_, [&](const Instr& instr, Value old) { return spread(instr, old); });
    return b_.finish();
  }

 private:
  Value integer(int64_t value) { return b_.integer(Type::i64, value); }

  Value count_items() {
    Value product = integer(1);
    for (const Instr& extent : extents_) product = b_.op(Op::mul, product, b_.emit(extent));
    return product;
  }

  /// The coordinate of a row-major position in the shape that the user has launched.
  Value coordinate(Value index, size_t axis) {
    std::vector<Value> extents;
    extents.reserve(extents_.size());
    for (const Instr& extent : extents_) extents.push_back(b_.emit(extent));
    return coordinate_of(b_, index, extents, axis);
  }

  void wait_for_tile(uint32_t site) { b_.append({Op::barrier, Type::none, has_warps_ ? warp_barrier : 0, {}, site}); }

  Value from_lane(Value value, Value lane, uint32_t site) {
    return b_.append({.op = Op::shuffle,
                      .type = b_.type(value),
                      .imm = static_cast<uint64_t>(lanes_),
                      .args = {value, lane},
                      .site = site,
                      .in_range = true});
  }

  Value open_loop(Instr range, int lanes) {
    const Value start = range.args[0];
    const Value stop = range.args[1];
    const Value count =
        b_.cast(Type::u64, b_.select(b_.op(Op::lt, start, stop), b_.op(Op::sub, stop, start), integer(0)));
    const Value used = b_.op(Op::min, count, b_.like(count, lanes));
    range.args[0] = b_.select(b_.op(Op::lt, b_.cast(Type::u64, lane_), used), b_.op(Op::add, start, lane_), stop);
    range.args[2] = integer(lanes);
    return b_.append(range);
  }

  /// An access to partial results. In its loop a lane has only its own; outside, all lanes name the same one.
  Value access_partial(const Instr& instr, Value variable, bool is_in_loop) {
    if (is_element_load(instr.op)) {
      const Value own = b_.read(variable);
      if (is_in_loop) return own;
      return from_lane(own, instr.args[0], instr.site);
    }
    const Value value = instr.args.back();
    b_.write(variable, is_in_loop ? value : b_.select(b_.op(Op::eq, instr.args[0], lane_), value, b_.read(variable)));
    return 0;
  }

  /// An effect outside the parallel loops, which the first lane has for all.
  Value in_first_lane(const Instr& instr) {
    const Value result = instr.type != Type::none ? b_.variable(b_.append({Op::constant, instr.type})) : 0;
    if (is_access(instr.op)) wait_for_tile(instr.site);
    b_.when(b_.op(Op::eq, lane_, integer(0)), [&] {
      const Value value = b_.append(instr);
      if (instr.type != Type::none) b_.write(result, value);
    });
    if (is_access(instr.op)) wait_for_tile(instr.site);
    return instr.type != Type::none ? from_lane(b_.read(result), integer(0), instr.site) : 0;
  }

  Value spread(const Instr& instr, Value old) {
    const bool is_in_loop = old <= loop_end_ && loop_end_ > 0;
    if (instr.op == Op::item) return item_;
    if (instr.op == Op::coordinate) return coordinate(instr.args[0], instr.imm);
    if (instr.op == Op::spread || instr.op == Op::parallel) return 0;
    if (instr.op == Op::local && partials_.contains(instr.imm))
      return partials_[instr.imm] = b_.variable(b_.append({Op::constant, source_.arrays[instr.imm].type}));
    if (is_access(instr.op) && partials_.contains(instr.imm))
      return access_partial(instr, partials_[instr.imm], is_in_loop);

    const auto writes_memory = [&](const Instr& each) {
      return is_access(each.op) && !is_element_load(each.op) && source_.arrays[each.imm].space == Space::device;
    };
    if (!is_in_loop && is_parallel(source_, old)) {
      loop_end_ = match_[old];
      loop_writes_ = std::any_of(&source_[old], &source_[loop_end_], writes_memory);
      if (loop_writes_) wait_for_tile(instr.site);
      return open_loop(instr, std::min(static_cast<int>(source_[old + 1].imm), lanes_));
    }
    if (!is_in_loop && (writes_memory(instr) || instr.op == Op::print)) return in_first_lane(instr);
    const Value value = b_.append(instr);
    if (is_in_loop && old == loop_end_ && loop_writes_) wait_for_tile(source_[match_[old]].site);
    return value;
  }

  const Kernel& source_;
  std::vector<Value> match_;
  bool has_warps_;
  Builder b_;
  std::vector<Instr> extents_;          // the host numbers that make up the user's shape
  std::map<uint64_t, Value> partials_;  // for each local array of partial results, the lane's variable
  int lanes_ = 1;
  Value lane_ = 0;
  Value item_ = 0;
  Value loop_end_ = 0;  // of the latest parallel loop that is in no other
  bool loop_writes_ = false;
};

}  // namespace

void check_parallel_loops(const Kernel& kernel, std::span<const Location> sites) {
  const std::vector<Value> match = match_regions(kernel);
  for (Value loop = 0; loop < kernel.size(); ++loop) {
    if (!is_parallel(kernel, loop)) continue;
    Value inner_end = 0;
    for (Value v = loop + 1; v < match[loop]; ++v) {
      if (is_loop(kernel[v].op)) inner_end = std::max(inner_end, match[v]);
      if (const char* const offence = offence_of(kernel, kernel[v], loop, v < inner_end)) {
        detail::fail<KernelError>(sites[kernel[loop].site],
                                  "the iterations of this parallel loop may run at once, but its body {}", offence);
      }
    }
  }
}

Kernel expand_parallel_loops(const Kernel& kernel, const Target& target) {
  if (uses(kernel, Op::spread)) return Spreader(kernel, target).run();
  Builder b(kernel, kernel.stage);
  rewrite(kernel, [&](Instr instr, Value) { return instr.op == Op::parallel ? 0 : b.append(std::move(instr)); });
  return b.finish();
}

}  // namespace isokern::ir
