// Applies loop fission, by which one thread runs a whole group as the work-item loops of item_loops.hpp. The two passes
// that prepare a kernel for it are here too.
#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/compiler/analysis/analyses.hpp"
#include "core/compiler/lower/lower.hpp"
#include "core/compiler/schedule/item_copies.hpp"
#include "core/compiler/schedule/item_loops.hpp"
#include "core/compiler/schedule/schedule.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

/// Whether `v` opens a loop with a step whose number of iterations differs between items. `legalize` has made each loop
/// with a step count its iterations, unsigned and from 0.
bool is_strided(const Kernel& kernel, const Uniformity& uniformity, Value v, Value end) {
  const Instr& instr = kernel[v];
  return instr.op == Op::range && is_unsigned(instr.type) && !uniformity.divider[v] &&
         !uniformity.varying[instr.args[0]] && uniformity.varying[instr.args[1]] &&
         std::none_of(&kernel[v], &kernel[end],
                      [](const Instr& inner) { return inner.op == Op::break_if || inner.op == Op::return_if; });
}

Value least_in_group(Builder& b, Value value) {
  const Type type = b.type(value);
  const uint64_t least =
      b.add_array({.type = type, .space = Space::shared, .written = true, .aliased = false, .internal = true});
  const Value first = b.integer(Type::i64, 0);
  b.append({Op::store, Type::none, least, {first, b.bits(type, highest(type))}});
  b.append({.op = Op::atomic, .type = type, .imm = least, .args = {first, value}, .atomic = Atomic::min});
  return b.append({Op::load, type, least, {first}});
}

/// Emits the work-item loops. A value that an item keeps from one loop to the next lives in an array with an element
/// for each item. Local arrays are expanded too, with the item as their last axis.
class Fission {
 public:
  Fission(const Kernel& source, const LayoutKey& layout)
      : source_(source),
        layout_(layout),
        loops_(find_item_loops(source)),
        b_(source, Stage::lowered),
        values_(source.size()) {}

  Kernel run(Target::Model model) {
    declare_arrays();
    const bool loops = model == Target::Model::loops;
    group_ = loops ? open_chunk() : open_block();
    as_item(b_, source_, [&] {
      auto item_loop = loops_.all.begin();
      for (Value v = 0; v <= source_.size(); ++v) {
        if (item_loop != loops_.all.end() && item_loop->end == v) emit_loop(*item_loop++);
        if (v < source_.size() && is_uniform(v) && source_[v].op != Op::barrier) values_[v] = uniform(v);
      }
    });
    b_.control(Op::end);
    b_.kernel().cost *= source_.group_size;
    if (!loops) b_.kernel().group_size = 2;
    return b_.finish();
  }

 private:
  Value integer(int64_t value) { return b_.integer(Type::i64, value); }
  [[nodiscard]] bool is_uniform(Value v) const { return runs_once(loops_.roles[v]); }
  [[nodiscard]] bool is_per_item(Value v) const { return loops_.roles[v] == Role::per_item; }

  ItemPosition open_chunk() {
    const Value begin = b_.emit({Op::chunk_begin, Type::i64});
    return locate(b_, layout_, b_.cast(Type::u64, b_.range(begin, b_.emit({Op::chunk_end, Type::i64}))));
  }

  /// Makes the first thread of a GPU block run the group. The block has a second, idle thread, since PoCL 7 would add
  /// barriers to the loops of a lone thread, and then compile them wrongly.
  ItemPosition open_block() {
    b_.control(Op::if_, {b_.op(Op::eq, b_.emit({Op::local_item, Type::u32}), b_.integer(Type::u32, 0))});
    return locate_block(b_, layout_);
  }

  void declare_arrays() {
    for (ArrayInfo& array : b_.kernel().arrays) {
      if (array.space == Space::local) array.extents.push_back(source_.group_size);
    }
    for (Value v = 0; v < source_.size(); ++v) {
      if (!loops_.outlives_loop[v]) continue;
      const Type type = source_[v].type == Type::boolean ? Type::i32 : source_[v].type;
      carriers_[v] = b_.add_array(
          {.type = type, .space = Space::local, .extents = {source_.group_size}, .written = true, .aliased = false});
    }
    for (uint64_t k = 0; k < b_.kernel().arrays.size(); ++k) {
      if (b_.kernel().arrays[k].space == Space::local) b_.append({Op::local, Type::none, k});
    }
  }

  Value fetch(Value old) {
    const uint64_t carrier = carriers_.at(old);
    const Value held = b_.append({Op::load, b_.kernel().arrays[carrier].type, carrier, {item_}});
    return source_[old].type == Type::boolean ? b_.op(Op::ne, held, b_.like(held, 0)) : held;
  }

  void keep(Value old) {
    Value value = source_[old].op == Op::variable ? b_.read(values_[old]) : values_[old];
    if (source_[old].type == Type::boolean)
      value = b_.select(value, b_.integer(Type::i32, 1), b_.integer(Type::i32, 0));
    b_.append({Op::store, Type::none, carriers_.at(old), {item_, value}});
  }

  Value operand(Value old) { return loops_.roles[old] == Role::recomputed ? copy(old) : values_[old]; }

  Value copy(Value old) {
    Instr instr = source_[old];
    for (Value& arg : instr.args) arg = operand(arg);
    if (instr.op == Op::item || instr.op == Op::position) return own_index(b_, instr, group_.row, group_.x);
    if (instr.op == Op::local_item) return item_;
    if (instr.op == Op::local_position) {
      return positions_.empty() ? local_position(b_, b_.cast(Type::u32, item_), instr.imm) : positions_[instr.imm];
    }
    if (instr.op == Op::uniform) return instr.args[0];
    if (is_access(instr.op) && source_.arrays[instr.imm].space == Space::local) {
      instr.args[0] =
          b_.op(Op::add, b_.op(Op::mul, b_.cast(Type::i64, instr.args[0]), integer(source_.group_size)), item_);
    }
    return b_.emit(std::move(instr));
  }

  Value uniform(Value old) {
    item_ = integer(0);
    positions_.clear();
    const bool is_kept = loops_.roles[old] == Role::first_item && is_per_item(source_[old].args[0]);
    return is_kept ? fetch(source_[old].args[0]) : copy(old);
  }

  [[nodiscard]] bool needs_positions(Value v) const {
    return source_[v].op == Op::local_position || std::ranges::any_of(source_[v].args, [&](Value arg) {
             return loops_.roles[arg] == Role::recomputed && needs_positions(arg);
           });
  }

  /// Opens a work-item loop, as one loop or as a nest over the group's axes, and returns the depth of the nest.
  int open_loops(const ItemLoop& item_loop) {
    bool by_axes = false;
    for (Value v = item_loop.first; v < item_loop.end; ++v) {
      by_axes = by_axes || (is_per_item(v) && needs_positions(v));
    }
    positions_.clear();
    Value start = integer(0);
    Value stop = integer(source_.group_size);
    if (item_loop.guard) {
      const Value bound = b_.cast(Type::i64, values_[item_loop.guard->bound]);
      const Value inside = b_.op(Op::lt, bound, stop);
      if (item_loop.guard->comparison == Op::eq) start = greater(b_, start, bound);
      stop = b_.select(inside, b_.op(Op::add, bound, integer(item_loop.guard->comparison == Op::lt ? 0 : 1)), stop);
    }
    if (item_loop.guard || !by_axes) {
      item_ = b_.independent_range(start, stop);
      return 1;
    }
    item_ = start;
    for (const int64_t extent : source_.group) {
      positions_.push_back(extent > 1 ? b_.independent_range(start, integer(extent)) : start);
      item_ = b_.op(Op::add, b_.op(Op::mul, item_, integer(extent)), positions_.back());
    }
    return static_cast<int>(std::ranges::count_if(source_.group, [](int64_t extent) { return extent > 1; }));
  }

  void emit_loop(const ItemLoop& item_loop) {
    const Value first = item_loop.first + (item_loop.guard ? 1 : 0);
    const Value end = item_loop.end - (item_loop.guard ? 1 : 0);
    std::set<Value> inputs;
    std::set<Value> outputs;
    for (Value v = first; v < end; ++v) {
      if (!is_per_item(v)) continue;
      for (const Value arg : source_[v].args) {
        if (is_per_item(arg) && arg < first) inputs.insert(arg);
      }
      const Value changed = source_[v].op == Op::write ? source_[v].args[0] : v;
      if (loops_.outlives_loop[changed]) outputs.insert(changed);
    }

    const int loops = open_loops(item_loop);
    for (const Value input : inputs)
      values_[input] = source_[input].op == Op::variable ? b_.variable(fetch(input)) : fetch(input);
    if (item_loop.has_exits) b_.control(Op::block);
    emit_item(first, end);
    if (item_loop.has_exits) b_.control(Op::end);
    for (const Value output : outputs) keep(output);
    for (int k = 0; k < loops; ++k) b_.control(Op::end);
  }

  void emit_item(Value first, Value end) {
    std::vector<Op> open;
    for (Value v = first; v < end; ++v) {
      const Instr& instr = source_[v];
      if (!is_per_item(v) || instr.op == Op::local) continue;
      if (opens_region(instr.op)) open.push_back(instr.op);
      if (instr.op == Op::end) open.pop_back();
      if (instr.op == Op::continue_if && std::ranges::none_of(open, is_loop)) {
        b_.control(Op::return_if, {operand(instr.args[0])});
      } else {
        values_[v] = copy(v);
      }
    }
  }

  const Kernel& source_;
  const LayoutKey& layout_;
  ItemLoops loops_;
  Builder b_;
  std::vector<Value> values_;
  std::unordered_map<Value, uint64_t> carriers_;  // the array of each value that outlives its work-item loop
  ItemPosition group_;
  Value item_ = 0;
  std::vector<Value> positions_;  // the item's coordinates in its group, in a nest over the group's axes
};

}  // namespace

// In `range(g.local(), n, g.size())`, items differ only in their last iteration. If each item ran the whole loop by
// itself, it would stride through all of memory. With the work-item loop inside, they read it in order and vectorise.
Kernel split_strided_loops(const Kernel& kernel) {
  const Uniformity uniformity = find_uniformity(kernel);
  const std::vector<Value> match = match_regions(kernel);
  Builder b(kernel, kernel.stage);
  std::vector<Value> values(kernel.size());
  for (Value v = 0; v < kernel.size(); ++v) {
    const Instr instr = with_operands(kernel[v], values);
    if (!is_strided(kernel, uniformity, v, match[v])) {
      values[v] = b.append(instr);
      continue;
    }
    const Value common = least_in_group(b, instr.args[1]);
    for (const auto& [start, stop] : {std::pair(instr.args[0], common), std::pair(common, instr.args[1])}) {
      values[v] = b.range(start, stop);
      for (Value inner = v + 1; inner <= match[v]; ++inner)
        values[inner] = b.append(with_operands(kernel[inner], values));
    }
    v = match[v];
  }
  return b.finish();
}

Kernel repeat_exits(const Kernel& kernel) {
  /// What an exit leaves: the kernel, or an iteration of a loop. Most of the flags are never read, and so are dead
  /// code.
  struct Scope {
    Op exit;
    Value left;  // a variable: whether the item has left the scope
    bool divided = false;
  };

  const Uniformity uniformity = find_uniformity(kernel);
  const std::vector<Value> match = match_regions(kernel);
  Builder b(kernel, kernel.stage);
  const auto flag = [&] { return b.variable(b.bits(Type::boolean, 0)); };
  std::vector<Scope> open{{Op::return_if, flag()}};
  rewrite(kernel, [&](const Instr& instr, Value old) {
    if ((instr.op == Op::return_if || instr.op == Op::continue_if) && uniformity.varying[old]) {
      Scope& scope = instr.op == Op::return_if ? open.front() : open.back();
      b.write(scope.left, instr.args[0]);
      scope.divided = true;
    }
    const Value value = b.append(instr);
    if (is_loop(instr.op)) open.push_back({Op::continue_if, flag()});
    if (instr.op != Op::end) return value;
    if (is_loop(kernel[match[old]].op)) {
      open.pop_back();
    } else if (!uniformity.varying[match[old]] && open.back().divided &&
               uniformity.divider[std::min(old + 1, kernel.size() - 1)]) {
      b.control(open.back().exit, {b.read(open.back().left)});
    }
    return value;
  });
  return remove_dead_code(b.finish());
}

Kernel apply_loop_fission(const Kernel& kernel, const LayoutKey& layout, Target::Model model) {
  return Fission(kernel, layout).run(model);
}

}  // namespace isokern::ir
