#include "core/compiler/expand/checked_loops.hpp"

#include <algorithm>

namespace isokern::ir {
namespace {

/// The iterations between two polls for a failure, in loops where polling in each iteration would cost speed.
constexpr int64_t strip_length = 1024;

}  // namespace

bool is_counted(const Kernel& kernel, const std::vector<Value>& match, Value access, size_t subscript) {
  const Value loop = kernel[access].args[subscript];
  if (kernel[loop].op != Op::range) return false;
  int depth = 0;
  for (Value v = loop + 1; v < match[loop]; ++v) {
    const Op op = kernel[v].op;
    if (is_exit(op) || is_collective(op) || op == Op::check || op == Op::print || (v == access && depth > 0))
      return false;
    depth += opens_region(op) ? 1 : op == Op::end ? -1 : 0;
  }
  return true;
}

Value clamp_range(Builder& b, const Instr& range, Value extent, const std::function<void(Value, Value)>& cut) {
  const Value start = range.args[0];
  const Value stop = range.args[1];
  const Value step = range.args[2];
  const auto wide = [&](Value x) { return b.cast(Type::u64, x); };
  const Value starts_inside = b.op(Op::lt, wide(start), wide(extent));
  const Value clamped = b.select(starts_inside, b.op(Op::max, b.op(Op::min, stop, extent), b.like(stop, -1)), start);

  b.when(b.op(Op::ne, clamped, stop), [&] {
    const Value zero = b.like(step, 0);
    const Value goes_up = b.op(Op::lt, zero, step);
    // Distances along the range's direction, which are unsigned so that none overflows.
    const auto distance = [&](Value from, Value to) {
      return wide(b.select(goes_up, b.op(Op::sub, to, from), b.op(Op::sub, from, to)));
    };
    const Value iterates = b.select(goes_up, b.op(Op::lt, start, stop),
                                    b.op(Op::bit_and, b.op(Op::lt, step, zero), b.op(Op::lt, stop, start)));
    const Value stride = distance(zero, step);
    const Value to_last = distance(start, b.select(goes_up, b.op(Op::sub, extent, b.like(extent, 1)), zero));
    const Value inside =
        b.select(starts_inside, b.op(Op::add, b.op(Op::div, to_last, stride), b.like(stride, 1)), b.like(stride, 0));
    cut(b.op(Op::bit_and, iterates, b.op(Op::lt, b.op(Op::mul, inside, stride), distance(start, stop))),
        b.op(Op::add, start, b.op(Op::mul, b.cast(Type::i64, inside), step)));
  });
  return clamped;
}

LoopLimits::LoopLimits(Builder& b, const Kernel& source, const Failures& failures, Value first, Hooks hooks)
    : b_(b),
      source_(source),
      failures_(failures),
      first_(first),
      hooks_(std::move(hooks)),
      match_(match_regions(source)),
      from_data_(source.size()),
      in_strips_(source.size()) {
  for (Value v = 0; v < source.size(); ++v) {
    from_data_[v] = (!info(source[v].op).pure && source[v].op != Op::range) ||
                    std::ranges::any_of(source[v].args, [&](Value arg) { return from_data_[arg]; });
  }
}

bool LoopLimits::contains(Value loop, const std::function<bool(Op)>& test) const {
  return std::any_of(&source_[loop], &source_[match_[loop]], [&](const Instr& instr) { return test(instr.op); });
}

bool LoopLimits::has_own_break(Value loop) const {
  for (Value v = loop + 1; v < match_[loop]; v = is_loop(source_[v].op) ? match_[v] : v + 1) {
    if (source_[v].op == Op::break_if) return true;
  }
  return false;
}

Value LoopLimits::open(const Instr& instr, Value old) {
  // The library's wait for other groups ends whatever has failed, and must not be cut short.
  const auto awaits_group = [](const Instr& each) { return each.atomic == Atomic::load && each.in_range; };
  if (old < first_ || (instr.op == Op::loop && std::any_of(&source_[old], &source_[match_[old]], awaits_group)))
    return b_.append(instr);
  const bool has_exit = has_own_break(old) || contains(old, [](Op op) { return op == Op::return_if; });
  if (!has_exit && !from_data_[old]) return b_.append(instr);
  if (has_exit || instr.op != Op::range || contains(old, is_collective)) return open_polling(instr, old, strip_length);
  return open_in_strips(instr, old);
}

void LoopLimits::close(Value old) {
  b_.control(Op::end);
  if (in_strips_[match_[old]]) b_.control(Op::end);
}

/// Opens a loop that polls for a failure. A failed item just leaves the loop, unless the whole group must leave
/// together. In that case the group votes, once in `period` iterations.
Value LoopLimits::open_polling(const Instr& instr, Value old, int64_t period) {
  if (!failures_.precedes_collective(old) || failures_.uniformity.varying[old]) {
    const Value counter = b_.append(instr);
    Value leaves = hooks_.has_failed();
    // The loop differs between warps, whose lanes must stay together.
    if (contains(old, is_collective))
      leaves = b_.op(Op::ne, b_.append({Op::ballot, Type::u32, max_subgroup, {leaves}}), b_.integer(Type::u32, 0));
    b_.control(Op::break_if, {leaves});
    return counter;
  }
  const Value iterations = b_.variable(b_.integer(Type::u32, 0));
  const Value counter = b_.append(instr);
  const Value count = b_.op(Op::add, b_.read(iterations), b_.integer(Type::u32, 1));
  b_.write(iterations, count);
  b_.when(b_.op(Op::eq, b_.op(Op::bit_and, count, b_.like(count, period - 1)), b_.like(count, 0)), [&] { vote(); });
  return counter;
}

/// Opens a strip-mined range, whose outer loop polls. The inner loop gets no second exit, so a compiler still unrolls
/// it and keeps several loads in flight.
Value LoopLimits::open_in_strips(const Instr& instr, Value old) {
  in_strips_[old] = true;
  const Value stop = instr.args[1];
  const Value step = instr.args[2];
  const Value limit = x_.integer(INT64_MAX / strip_length);
  const Value is_small = b_.op(Op::bit_and, b_.op(Op::lt, step, limit), b_.op(Op::lt, b_.op(Op::neg, limit), step));
  const Value span = b_.select(is_small, b_.op(Op::mul, step, x_.integer(strip_length)), step);
  const Value first = open_polling({Op::range, Type::i64, 0, {instr.args[0], stop, span}}, old, 2);

  const Value sum = b_.op(Op::add, first, span);
  const Value goes_up = b_.op(Op::lt, x_.integer(0), step);
  const Value end = b_.select(b_.select(goes_up, b_.op(Op::lt, sum, first), b_.op(Op::lt, first, sum)), stop, sum);
  const Value last = b_.op(Op::min, b_.op(Op::max, end, b_.op(Op::min, first, stop)), b_.op(Op::max, first, stop));
  return b_.append({Op::range, Type::i64, 0, {first, last, step}, instr.site});
}

/// Emits a vote through shared memory, which ends all items of the group if any has failed.
void LoopLimits::vote() {
  if (!vote_array_) vote_array_ = b_.add_buffer(Space::shared, Type::u32, 1);
  const Value slot = x_.integer(0);
  const Value no = b_.integer(Type::u32, 0);
  const Value yes = b_.integer(Type::u32, 1);
  hooks_.report();
  x_.barrier();
  b_.when(b_.op(Op::eq, x_.item(), slot), [&] { b_.append({Op::store_linear, Type::none, *vote_array_, {slot, no}}); });
  x_.barrier();
  b_.when(hooks_.has_failed(), [&] {
    b_.append({.op = Op::atomic_linear,
               .type = Type::u32,
               .imm = *vote_array_,
               .args = {slot, yes},
               .atomic = Atomic::exchange});
  });
  x_.barrier();
  b_.control(Op::return_if, {b_.op(Op::ne, b_.append({Op::load_linear, Type::u32, *vote_array_, {slot}}), no)});
}

}  // namespace isokern::ir
