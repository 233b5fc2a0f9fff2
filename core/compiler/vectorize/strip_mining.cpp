// A vectorised loop becomes two. The first runs the whole strips of the interior, and the second the others, at both
// ends, under a mask.
#include <algorithm>
#include <bit>

#include "core/compiler/vectorize/costs.hpp"
#include "core/compiler/vectorize/interior.hpp"
#include "core/compiler/vectorize/vectorize.hpp"

namespace isokern::ir {
namespace {

constexpr int cache_line_bytes = 64;

class StripMiner {
 public:
  StripMiner(const Kernel& source, const VectorUnit& unit)
      : source_(source),
        unit_(unit),
        facts_(source),
        plans_(plan_loops(facts_, unit)),
        b_(source, Stage::vectorized),
        values_(source.size()),
        follows_row_(source.size()) {
    for (Value v = 0; v < source.size(); ++v) {
      follows_row_[v] = source[v].op == Op::range ||
                        std::ranges::any_of(source[v].args, [&](Value arg) { return follows_row_[arg]; });
    }
  }

  Kernel run() {
    for (Value v = 0; v < source_.size(); ++v) {
      if (const auto plan = plans_.find(v); plan != plans_.end()) {
        cut(v, plan->second);
        v = facts_.match[v];
        continue;
      }
      Instr instr = with_operands(source_[v], values_);
      if (is_nontemporal(instr) && bytes(b_.type(instr.args[1])) >= 4) instr.op = Op::store_nontemporal;
      values_[v] = b_.emit(std::move(instr));
    }
    return b_.finish();
  }

 private:
  [[nodiscard]] bool is_nontemporal(const Instr& instr) const {
    return instr.op == Op::store && source_.arrays[instr.imm].nontemporal;
  }

  /// The loop's non-temporal store, if it has one whose lanes are consecutive and fill whole registers.
  [[nodiscard]] std::optional<Value> find_nontemporal_store(Value loop, int width) const {
    if (count_iterations(source_, loop)) return std::nullopt;  // a short row, which is not worth aligning
    for (Value v = loop; v < facts_.match[loop]; ++v) {
      if (!is_nontemporal(source_[v]) || width * bytes(source_.arrays[source_[v].imm].type) < wide_bytes) continue;
      if (LaneShapes(facts_, loop, width, false)[source_[v].args[0]].step == 1) return v;
    }
    return std::nullopt;
  }

  /// Emits the offset of the store for the item `x`, which follows from that alone.
  Value offset_at(Value loop, Value store, Value x) {
    const Value offset = source_[store].args[0];
    std::vector<bool> is_needed(offset + 1);
    is_needed[offset] = true;
    for (Value v = offset; v > loop; --v) {
      for (const Value arg : source_[v].args) is_needed[arg] = is_needed[arg] || is_needed[v];
    }
    values_[loop] = x;
    for (Value v = loop + 1; v <= offset; ++v) {
      if (is_needed[v]) values_[v] = b_.emit(with_operands(source_[v], values_));
    }
    return values_[offset];
  }

  void cut(Value loop, const LoopPlan& plan) {
    Builder& b = b_;
    const Value start = values_[source_[loop].args[0]];
    const Value stop = greater(b, values_[source_[loop].args[1]], start);
    const Value zero = b.like(start, 0);
    const Value width = b.like(start, plan.width);
    const Value log_width = b.like(start, std::countr_zero(static_cast<unsigned>(plan.width)));

    // Strips are counted from the origin, which is before the start if they are to be aligned in memory.
    Value origin = start;
    int strips_per_line = 1;  // a cache line that gets both kinds of store is written twice
    const std::optional<Value> streamed =
        plan.has_whole_strips ? find_nontemporal_store(loop, plan.width) : std::nullopt;
    if (streamed) {
      const uint64_t array = source_[*streamed].imm;
      const int element_bytes = bytes(source_.arrays[array].type);
      strips_per_line = std::max(cache_line_bytes / (plan.width * element_bytes), 1);
      const Value size = b.like(start, element_bytes);
      const Value first_element = b.op(Op::div, b.emit({Op::address, Type::i64, array}), size);
      const Value element = b.op(Op::add, first_element, offset_at(loop, *streamed, start));
      origin = b.op(Op::sub, start, b.op(Op::bit_and, element, b.like(start, plan.width * strips_per_line - 1)));
    }
    const auto strips_before = [&](Value x) { return b.op(Op::shr, b.op(Op::sub, x, origin), log_width); };
    const auto strips_begun = [&](Value x) { return strips_before(b.op(Op::add, x, b.like(x, plan.width - 1))); };
    const auto first_of = [&](Value strip) { return b.op(Op::add, origin, b.op(Op::mul, strip, width)); };

    // A group's loops are short, and its conditions are seldom about edges.
    const bool has_interior = plan.has_whole_strips && source_.group_size == 0;
    const Interior interior(source_, loop, has_interior ? facts_.match[loop] : loop, follows_row_);
    const auto [low, high] = interior.bounds(b, values_, start, stop);
    const Value strips = streamed ? b.select(b.op(Op::lt, start, stop), strips_begun(stop), zero) : strips_begun(stop);
    const auto line_start = [&](Value strip) { return b.op(Op::bit_and, strip, b.like(strip, -strips_per_line)); };
    const auto line_end = [&](Value strip) {
      return line_start(b.op(Op::add, strip, b.like(strip, strips_per_line - 1)));
    };
    const Value first_whole = low == origin ? zero
                              : streamed    ? lesser(b, line_end(strips_begun(low)), strips)
                                            : strips_begun(low);
    const Value end_of_wholes = plan.has_whole_strips ? greater(b, line_start(strips_before(high)), first_whole) : zero;
    const auto run_wholes = [&] {
      for_each_strip(first_whole, end_of_wholes, [&](Value strip) {
        const Value x = first_of(strip);
        copy_body(loop, Strip{plan.width, true}.opener(b, x, b.op(Op::add, x, width)), &interior, streamed);
      });
    };

    const bool is_scalar = plan.has_scalar_rest && plan.has_whole_strips && !interior.has_edges();
    // Masks are slow. So a strip at an edge is made whole by running some items again, unless the loop is too short.
    const bool overlaps = interior.has_edges() && !streamed && !unit_.has_mask_registers && may_repeat(loop);
    const auto run_rest = [&](Value first_strip, Value end_strip) {
      for_each_strip(first_strip, end_strip, [&](Value strip) {
        const Value x = first_of(strip);
        const Value end = lesser(b, b.op(Op::add, x, width), stop);
        const Value first = overlaps ? b.op(Op::sub, end, width) : streamed ? greater(b, x, start) : x;
        copy_body(loop, Strip{is_scalar ? 1 : plan.width, overlaps}.opener(b, first, end), nullptr, std::nullopt);
      });
    };

    if (overlaps) {
      b.control(Op::if_, {b.op(Op::lt, b.op(Op::sub, stop, start), width)});
      copy_body(loop, Strip{1, false}.opener(b, start, stop), nullptr, std::nullopt);
      b.control(Op::else_);
    }
    if (first_whole == zero) {
      run_wholes();
      run_rest(end_of_wholes, strips);
    } else {
      // Both ends share one copy of the body, and memory is still walked in order.
      const Value is_first = b.op(Op::eq, b.range(zero, b.like(zero, 2)), zero);
      b.when(b.op(Op::bit_not, is_first), run_wholes);
      run_rest(b.select(is_first, streamed ? strips_before(start) : zero, end_of_wholes),
               b.select(is_first, first_whole, strips));
      b.control(Op::end);
    }
    if (overlaps) b.control(Op::end);
  }

  /// Whether running an item twice does what running it once does.
  [[nodiscard]] bool may_repeat(Value loop) const {
    return source_.group_size == 0 &&
           std::none_of(&source_[loop], &source_[facts_.match[loop]], [&](const Instr& instr) {
             if (!is_access(instr.op) || source_.arrays[instr.imm].space == Space::local) return false;
             const ArrayInfo& array = source_.arrays[instr.imm];
             return is_atomic(instr.op) || (is_load(instr) && (array.written || array.aliased));
           });
  }

  template <class Body>
  void for_each_strip(Value first, Value end, const Body& body) {
    const std::optional<uint64_t> count = b_.known(b_.op(Op::sub, end, first));
    if (count == 0U) return;
    if (count == 1U) return body(first);
    body(b_.range(first, end));
    b_.control(Op::end);
  }

  /// Emits a strip with the loop's body. For one of the `interior`, that is without what its edge conditions rule out.
  void copy_body(Value loop, Instr strip, const Interior* interior, std::optional<Value> streamed) {
    values_[loop] = b_.append(std::move(strip));
    std::vector<Value> dropped;  // the `else` and the `end` of each open branch whose condition is known
    for (Value v = loop + 1; v <= facts_.match[loop]; ++v) {
      Instr instr = with_operands(source_[v], values_);
      if (!dropped.empty() && dropped.back() == v) {
        dropped.pop_back();
        if (instr.op == Op::else_) v = facts_.match[v];
      } else if (instr.op == Op::if_ && b_.known(instr.args[0])) {
        if (b_.known(instr.args[0]) == 0U) v = facts_.match[v];
        if (source_[v].op != Op::end) dropped.push_back(facts_.match[v]);
      } else if (const std::optional<bool> outcome = interior != nullptr ? interior->outcome(v) : std::nullopt) {
        values_[v] = b_.bits(Type::boolean, *outcome ? 1 : 0);
      } else if (!is_exit(instr.op) || b_.known(instr.args[0]) != 0U) {
        if (instr.op == Op::range) instr.imm = 0;
        if (interior != nullptr && interior->never_wraps(v)) instr.in_range = true;
        if (v == streamed) instr.op = Op::store_nontemporal;
        values_[v] = b_.emit(std::move(instr));
      }
    }
  }

  const Kernel& source_;
  const VectorUnit& unit_;
  KernelFacts facts_;
  std::map<Value, LoopPlan> plans_;
  Builder b_;
  std::vector<Value> values_;
  std::vector<bool> follows_row_;
};

}  // namespace

Kernel strip_mine(const Kernel& kernel, const VectorUnit& unit) { return StripMiner(kernel, unit).run(); }

}  // namespace isokern::ir
