// Turns the control flow of a strip into masks. The mask says which lanes run the present instruction. It is never
// empty where a loop runs or memory is touched without it, so a uniform access is as valid as it was in scalar code.
#include <algorithm>
#include <bit>

#include "core/compiler/vectorize/lanes.hpp"
#include "core/compiler/vectorize/vectorize.hpp"

namespace isokern::ir {
namespace {

class StripWidener {
 public:
  StripWidener(Builder& b, const KernelFacts& facts, const VectorUnit& unit, std::vector<Value>& values, Value loop,
               const Strip& strip)
      : b_(b),
        source_(facts.kernel),
        facts_(facts),
        unit_(unit),
        values_(values),
        loop_(loop),
        width_(strip.width),
        shapes_(facts, loop, width_,
                facts.zeros[source_[loop].args[0]] >= std::countr_zero(static_cast<unsigned>(width_))),
        lanes_(b, source_, shapes_, unit, values, width_),
        mask_(b.bits(Type::boolean, 1)) {
    values_[loop] = values_[source_[loop].args[0]];
    if (strip.is_whole) return;
    const Value count = b_.cast(Type::i32, b_.op(Op::sub, values_[source_[loop].args[1]], values_[loop]));
    mask_ = b_.op(Op::lt, lanes_.index(Type::i32), count);
  }

  void run() { emit_statements(loop_ + 1, facts_.match[loop_]); }

 private:
  /// A loop or a block that divergent exits leave. Its variables are masks.
  struct Scope {
    Op op;
    Value active;                  // the lanes that are still in the block, or in this iteration
    std::optional<Value> looping;  // the lanes that will take another iteration
    bool breaks_plainly = false;   // lanes leave the loop only by breaks directly in its body
  };

  /// Emits the instructions [first, end), which are whole statements.
  void emit_statements(Value first, Value end) {
    int skips = 0;  // the open branches that skip the rest once no lane is left
    for (Value v = first; v < end; v = end_of(source_, facts_.match, v) + 1) {
      const bool loses_lanes = emit_statement(v);
      if (!loses_lanes || end_of(source_, facts_.match, v) + 1 == end) continue;
      b_.control(Op::if_, {lanes_.any(mask_)});
      ++skips;
    }
    for (; skips > 0; --skips) b_.control(Op::end);
  }

  /// Returns whether the mask may be empty afterwards.
  bool emit_statement(Value v) {
    const Instr& instr = source_[v];
    if (shapes_.is_ignored(v)) return false;
    if (instr.op == Op::atomic || (is_serial(instr) && shapes_.is_divergent(v))) {
      emit_by_lanes(v);
    } else if (opens_region(instr.op)) {
      const Value before = mask_;
      instr.op == Op::if_ ? emit_branch(v) : instr.op == Op::block ? emit_block(v) : emit_loop(v);
      mask_ = shapes_.is_left(v) ? b_.op(Op::bit_and, before, b_.read(scopes_.back().active)) : before;
      return shapes_.is_left(v);
    } else if (is_exit(instr.op) && shapes_.is_divergent(v)) {
      return emit_exit(instr);
    } else if (is_access(instr.op)) {
      lanes_.access(v, mask_);
    } else if (instr.op == Op::variable && !shapes_[v].is_uniform()) {
      values_[v] = lanes_.variable(lanes_.all(instr.args[0]));
      masks_at_declaration_[v] = mask_;
    } else if (instr.op == Op::write && !shapes_[instr.args[0]].is_uniform()) {
      const Value variable = values_[instr.args[0]];
      const Value value = lanes_.all(instr.args[1]);
      const bool is_for_all = masks_at_declaration_.at(instr.args[0]) == mask_;
      b_.write(variable, is_for_all ? value : b_.select(mask_, value, b_.read(variable)));
    } else if (instr.op == Op::local) {
      declare(instr.imm);
    } else {
      lanes_.compute(v);
    }
    return false;
  }

  /// Declares a private array, with the lanes as its last axis. A scalar copy of the body uses only its start.
  void declare(uint64_t array) {
    std::vector<int64_t>& extents = b_.kernel().arrays[array].extents;
    extents = source_.arrays[array].extents;
    extents.push_back(width_);
    b_.append({Op::local, Type::none, array});
  }

  void emit_branch(Value opener) {
    const Value middle = facts_.match[opener];
    const bool has_else = source_[middle].op == Op::else_;
    const Value condition = values_[source_[opener].args[0]];
    const Value before = mask_;
    if (!shapes_.is_divergent(opener)) {
      b_.append(with_operands(source_[opener], values_));
      emit_statements(opener + 1, middle);
      mask_ = before;
      if (has_else) b_.control(Op::else_);
      if (has_else) emit_statements(middle + 1, facts_.match[middle]);
      return b_.control(Op::end);
    }
    emit_arm(opener, middle, b_.op(Op::bit_and, before, condition));
    if (has_else) emit_arm(middle, facts_.match[middle], b_.op(Op::bit_and, before, b_.op(Op::bit_not, condition)));
  }

  void emit_arm(Value opener, Value end, Value mask) {
    constexpr Value max_unskipped = 40;  // a shorter arm costs less than a branch that is hard to predict
    const auto needs_lanes = [&](const Instr& instr) {
      if (!is_access(instr.op)) return is_loop(instr.op);
      return !unit_.has_mask_registers || instr.op != Op::load || shapes_[instr.args[0]].step != 1 ||
             shapes_.is_private(instr.imm);
    };
    const bool is_skipped = end - opener > max_unskipped || std::any_of(&source_[opener], &source_[end], needs_lanes);
    if (is_skipped) b_.control(Op::if_, {lanes_.any(mask)});
    mask_ = mask;
    emit_statements(opener + 1, end);
    if (is_skipped) b_.control(Op::end);
  }

  void emit_block(Value opener) {
    const bool has_scope = shapes_.is_divergent(opener);
    if (has_scope) scopes_.push_back({Op::block, lanes_.variable(mask_), std::nullopt});
    b_.control(Op::block);
    emit_statements(opener + 1, facts_.match[opener]);
    b_.control(Op::end);
    if (has_scope) scopes_.pop_back();
  }

  [[nodiscard]] bool breaks_plainly(Value opener) const {
    for (Value v = opener + 1; v < facts_.match[opener]; v = end_of(source_, facts_.match, v) + 1) {
      const Op op = source_[v].op;
      if (opens_region(op) ? shapes_.is_left(v) : op == Op::continue_if || op == Op::return_if) return false;
    }
    return true;
  }

  void emit_loop(Value opener) {
    const Instr& instr = source_[opener];
    const Value end = facts_.match[opener];
    if (!shapes_.is_divergent(opener) && !shapes_.is_left(opener)) {
      values_[opener] = b_.append(with_operands(instr, values_));
      emit_statements(opener + 1, end);
      return b_.control(Op::end);
    }

    const Value looping = lanes_.variable(mask_);
    const bool is_ragged = std::ranges::any_of(instr.args, [&](Value arg) { return !shapes_[arg].is_uniform(); });
    std::optional<Value> counter;
    if (is_ragged) {
      const auto fits = [&](Value arg) { return facts_.intervals[arg].within(Interval::of(Type::i32)); };
      const Type type = std::ranges::all_of(instr.args, fits) ? Type::i32 : instr.type;
      const Value start = b_.cast(type, lanes_.all(instr.args[0]));
      const Value stop = b_.cast(type, lanes_.all(instr.args[1]));
      counter = b_.variable(start);
      b_.control(Op::loop);
      const Value count = b_.read(*counter);
      b_.write(*counter, b_.op(Op::add, count, b_.like(count, 1)));
      b_.write(looping, b_.op(Op::bit_and, b_.read(looping), b_.op(Op::lt, count, stop)));
      values_[opener] = b_.cast(instr.type, count);
    } else {
      values_[opener] = b_.append(with_operands(instr, values_));
    }
    mask_ = b_.read(looping);
    const bool is_plain = breaks_plainly(opener);
    if (is_ragged || !is_plain) b_.control(Op::break_if, {b_.op(Op::bit_not, lanes_.any(mask_))});
    scopes_.push_back({Op::loop, lanes_.variable(mask_), looping, is_plain});
    emit_statements(opener + 1, end);
    scopes_.pop_back();
    b_.control(Op::end);
  }

  bool emit_exit(const Instr& exit) {
    const Value condition = values_[exit.args[0]];
    const Value staying = b_.op(Op::bit_not, b_.op(Op::bit_and, mask_, condition));
    mask_ = b_.op(Op::bit_and, mask_, b_.op(Op::bit_not, condition));
    if (scopes_.back().breaks_plainly) {
      b_.write(*scopes_.back().looping, mask_);
      b_.control(Op::break_if, {b_.op(Op::bit_not, lanes_.any(mask_))});
      return false;
    }
    const auto drop = [&](Value variable) { b_.write(variable, b_.op(Op::bit_and, b_.read(variable), staying)); };
    for (auto scope = scopes_.rbegin();; ++scope) {
      drop(scope->active);
      if (scope->looping && exit.op != Op::continue_if) drop(*scope->looping);
      if ((scope->op == Op::block) == (exit.op == Op::return_if)) return true;
    }
  }

  /// Emits a statement as scalar code, in a loop over the lanes of the mask.
  void emit_by_lanes(Value first) {
    const Instr& opener = source_[first];
    const Value last = end_of(source_, facts_.match, first);
    const bool is_branch = opener.op == Op::if_;
    const Value mask = is_branch ? b_.op(Op::bit_and, mask_, values_[opener.args[0]]) : mask_;
    const bool has_result = opener.op == Op::atomic && facts_.is_used[first];
    const Value result = has_result ? lanes_.variable(b_.bits(opener.type, 0)) : 0;
    if (is_branch) b_.append({Op::if_, Type::none, opener.imm, {lanes_.any(mask)}});
    const Value lane = b_.range(b_.integer(Type::i32, 0), b_.integer(Type::i32, width_));
    const auto put = [&](Value variable, Value value) {
      b_.write(variable, b_.append({Op::insert, b_.type(value), 0, {b_.read(variable), lane, value}}));
    };
    const auto operand = [&](Value arg) { return arg >= first ? values_[arg] : lanes_.one(arg, lane); };

    b_.control(Op::if_, {b_.op(Op::extract, mask, lane)});
    for (Value v = is_branch ? first + 1 : first; v < (is_branch ? last : last + 1); ++v) {
      Instr instr = source_[v];
      const bool is_outer_variable = (instr.op == Op::read || instr.op == Op::write) && instr.args[0] < first;
      if (is_outer_variable && instr.op == Op::read) {
        values_[v] = b_.op(Op::extract, b_.read(values_[instr.args[0]]), lane);
      } else if (is_outer_variable) {
        put(values_[instr.args[0]], operand(instr.args[1]));
      } else {
        for (Value& arg : instr.args) arg = operand(arg);
        if (is_access(instr.op) && shapes_.is_private(instr.imm))
          instr.args[0] = lanes_.private_offset(instr.args[0], lane);
        values_[v] = b_.emit(std::move(instr));
      }
    }
    if (has_result) put(result, values_[first]);
    for (int open = is_branch ? 3 : 2; open > 0; --open) b_.control(Op::end);
    if (has_result) values_[first] = b_.read(result);
  }

  Builder& b_;
  const Kernel& source_;
  const KernelFacts& facts_;
  const VectorUnit& unit_;
  std::vector<Value>& values_;
  Value loop_;
  int width_;
  LaneShapes shapes_;
  Lanes lanes_;
  Value mask_;
  std::vector<Scope> scopes_;
  std::unordered_map<Value, Value> masks_at_declaration_;
};

}  // namespace

Kernel widen_loops(const Kernel& kernel, const VectorUnit& unit) {
  const KernelFacts facts(kernel);
  Builder b(kernel, Stage::vectorized);
  std::vector<Value> values(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    if (const std::optional<Strip> strip = Strip::of(kernel[v])) {
      StripWidener(b, facts, unit, values, v, *strip).run();
      v = facts.match[v];
    } else {
      values[v] = b.emit(with_operands(kernel[v], values));
    }
  }
  return b.finish();
}

}  // namespace isokern::ir
