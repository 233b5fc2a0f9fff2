// A scalar loop that sums floats waits for each addition, whose order is fixed. Two items' loops, run together, fill
// each other's waits. The pair first runs ahead through the iterations that both have, with no effect but on its sums,
// and gives up if either exits or fails. Each item then runs as usual, and takes up its loop from there.
#include <algorithm>

#include "core/compiler/vectorize/costs.hpp"
#include "core/compiler/vectorize/vectorize.hpp"

namespace isokern::ir {
namespace {

constexpr int min_iterations = 24;  // a processor overlaps shorter loops by itself
constexpr int max_loop_size = 24;   // a longer body has enough else to do
constexpr int max_prelude_size = 96;

/// A loop over items, and the loop in it that is worth pairing.
struct Nest {
  Value items;
  Value first;  // of the item's statements, inside its block if it has one
  Value loop;
  std::vector<Value> carried;  // the variables that `loop` writes, of those declared before it
};

class Pairer {
 public:
  explicit Pairer(const Kernel& source)
      : source_(source), match_(match_regions(source)), b_(source, Stage::vectorized), values_(source.size()) {}

  Kernel run() {
    for (Value v = 0; v < source_.size(); ++v) {
      if (const std::optional<Nest> nest = find_nest(v)) {
        emit_nest(*nest);
        v = match_[v];
      } else {
        values_[v] = b_.emit(with_operands(source_[v], values_));
      }
    }
    return b_.finish();
  }

 private:
  /// The size of the common path of [first, end), or nothing if it cannot run ahead.
  [[nodiscard]] std::optional<int> harmless_size(Value first, Value end, Value items) const {
    int size = 0;
    for (Value v = first; v < end; ++v) {
      const Instr& instr = source_[v];
      if (is_rare(instr)) {
        if (source_[match_[v]].op != Op::end) return std::nullopt;
        v = match_[v];
        continue;
      }
      constexpr std::array allowed{Op::variable, Op::read, Op::if_, Op::else_, Op::end, Op::return_if};
      const bool is_own_write = instr.op == Op::write && instr.args[0] > items;
      const bool is_harmless = !has_effect(instr) || is_own_write || std::ranges::count(allowed, instr.op) > 0;
      if (!is_harmless || instr.op == Op::local) return std::nullopt;
      size += instr.op == Op::constant || instr.op == Op::argument || instr.op == Op::cast ? 0 : 1;
    }
    return size;
  }

  [[nodiscard]] std::optional<Nest> find_nest(Value items) const {
    if (!is_independent(source_[items]) || Strip::of(source_[items])) return std::nullopt;
    const bool has_block = source_[items + 1].op == Op::block;
    Nest nest{items, items + (has_block ? 2 : 1), 0, {}};
    Value loop = nest.first;
    while (source_[loop].op != Op::range && source_[loop].op != Op::end) loop = end_of(source_, match_, loop) + 1;
    if (source_[loop].op != Op::range || is_independent(source_[loop]) || source_[loop].type != Type::i64 ||
        count_iterations(source_, loop).value_or(min_iterations) < min_iterations ||
        harmless_size(nest.first, loop, items).value_or(INT32_MAX) > max_prelude_size ||
        harmless_size(loop + 1, match_[loop], items).value_or(INT32_MAX) > max_loop_size)
      return std::nullopt;
    nest.loop = loop;
    for (Value v = loop; v < match_[loop]; ++v) {
      const Instr& instr = source_[v];
      if (instr.op == Op::return_if && !is_failure_exit(instr)) return std::nullopt;
      if (instr.op == Op::write && source_[instr.args[0]].type == Type::boolean) return std::nullopt;  // no array's
      if (instr.op == Op::write && instr.args[0] < loop && std::ranges::count(nest.carried, instr.args[0]) == 0)
        nest.carried.push_back(instr.args[0]);
    }
    const auto holds_float = [&](Value variable) { return is_float(source_[variable].type); };
    return std::ranges::any_of(nest.carried, holds_float) ? std::optional(nest) : std::nullopt;
  }

  /// Copies [first, end) into a block that it leaves wherever the item would exit, or take a rare branch.
  void run_ahead(Value first, Value end, std::vector<Value>& values) {
    for (Value v = first; v < end; ++v) {
      const Instr& instr = source_[v];
      if (is_rare(instr) || instr.op == Op::return_if) {
        const Instr exit{Op::return_if, Type::none, 1, {values[instr.args[0]]}};
        if (b_.kernel().code.back() != exit) b_.append(exit);
        if (is_rare(instr)) v = match_[v];
      } else {
        values[v] = b_.emit(with_operands(instr, values));
      }
    }
  }

  /// Runs ahead to the item's loop, and gives its number of iterations.
  Value run_to_loop(const Nest& nest, Value item, std::vector<Value>& values) {
    values[nest.items] = item;
    run_ahead(nest.first, nest.loop, values);
    const Value start = values[source_[nest.loop].args[0]];
    const Value stop = values[source_[nest.loop].args[1]];
    return b_.select(b_.op(Op::lt, start, stop), b_.op(Op::sub, stop, start), b_.like(start, 0));
  }

  /// Copies the item. `before_loop` may change the loop's instruction.
  template <class BeforeLoop>
  void run_item(const Nest& nest, Value item, const BeforeLoop& before_loop) {
    values_[nest.items] = item;
    for (Value v = nest.items + 1; v < match_[nest.items]; ++v) {
      Instr instr = with_operands(source_[v], values_);
      if (v == nest.loop) before_loop(instr);
      values_[v] = b_.emit(std::move(instr));
    }
  }

  void run_pair(const Nest& nest, const std::array<Value, 2>& items) {
    Builder& b = b_;
    const Value zero = b.like(items[0], 0);
    const Value done = b.variable(zero);
    // Variables in their place would live across the calls that report failures, and be spilled inside the loop.
    std::vector<uint64_t> saved(nest.carried.size());
    for (size_t n = 0; n < saved.size(); ++n) saved[n] = b.add_buffer(Space::local, source_[nest.carried[n]].type, 2);

    std::array<std::vector<Value>, 2> values{values_, values_};
    b.control(Op::block);
    const Value count = run_to_loop(nest, items[0], values[0]);
    const Value common = lesser(b, count, run_to_loop(nest, items[1], values[1]));
    const Value k = b.range(zero, common);
    for (std::vector<Value>& own : values) {
      own[nest.loop] = b.op(Op::add, own[source_[nest.loop].args[0]], k);
      run_ahead(nest.loop + 1, match_[nest.loop], own);
    }
    b.control(Op::end);
    for (size_t n = 0; n < saved.size(); ++n) {
      for (const int side : {0, 1})
        b.emit({Op::store, Type::none, saved[n], {b.like(zero, side), b.read(values[side == 1][nest.carried[n]])}});
    }
    b.write(done, common);
    b.control(Op::end);

    const Value side = b.range(zero, b.like(zero, 2));
    run_item(nest, b.select(b.op(Op::eq, side, zero), items[0], items[1]), [&](Instr& loop) {
      b.when(b.op(Op::ne, b.read(done), zero), [&] {
        for (size_t n = 0; n < nest.carried.size(); ++n)
          b.write(values_[nest.carried[n]], b.emit({Op::load, source_[nest.carried[n]].type, saved[n], {side}}));
      });
      loop.args[0] = b.op(Op::add, loop.args[0], b.read(done));
    });
    b.control(Op::end);
  }

  void emit_nest(const Nest& nest) {
    Builder& b = b_;
    const Value start = values_[source_[nest.items].args[0]];
    const Value stop = values_[source_[nest.items].args[1]];
    const Value zero = b.like(start, 0);
    const Value half = b.op(Op::shr, b.op(Op::sub, greater(b, stop, start), start), b.like(start, 1));

    // The item in the middle stands for all.
    const Value pairs = b.variable(zero);
    b.control(Op::block);
    b.control(Op::return_if, {b.op(Op::eq, half, zero)});
    const Value sample = run_to_loop(nest, b.op(Op::add, start, half), values_);
    b.write(pairs, b.select(b.op(Op::lt, sample, b.like(sample, min_iterations)), zero, half));
    b.control(Op::end);

    // A pair's items are far apart, so that each walks through memory in order.
    const Value middle = b.op(Op::add, start, b.read(pairs));
    const Value item = b.range(start, middle);
    run_pair(nest, {item, b.op(Op::add, item, half)});
    b.control(Op::end);
    run_item(nest, b.range(b.op(Op::add, middle, b.read(pairs)), stop), [](const Instr&) {});
    b.control(Op::end);
  }

  const Kernel& source_;
  std::vector<Value> match_;
  Builder b_;
  std::vector<Value> values_;
};

}  // namespace

Kernel pair_items(const Kernel& kernel) { return Pairer(kernel).run(); }

}  // namespace isokern::ir
