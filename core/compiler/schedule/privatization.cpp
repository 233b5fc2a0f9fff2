// Privatises atomics that many items aim at few places, as those of a histogram are. Each group of threads, or each
// chunk of a CPU, updates a copy of the array, and adds that to the original once at its end. That is allowed where the
// kernel does nothing with the array but atomics of one kind whose results it ignores, since those land in any order.
#include <algorithm>
#include <bit>
#include <cmath>

#include "core/compiler/lower/lower.hpp"
#include "core/compiler/schedule/item_copies.hpp"
#include "core/compiler/schedule/schedule.hpp"

namespace isokern::ir {
namespace {

/// The value that the atomic leaves an element as it is with.
Value identity_of(Builder& b, Atomic kind, Type type) {
  if (is_float(type)) return b.real(type, kind == Atomic::add ? -0.0 : kind == Atomic::min ? HUGE_VAL : -HUGE_VAL);
  if (kind == Atomic::min || kind == Atomic::max)
    return b.bits(type, kind == Atomic::min ? highest(type) : lowest(type));
  return b.integer(type, kind == Atomic::bit_and ? -1 : 0);
}

/// Calls `body` with each of `count` slots. A group shares them out, and a CPU's thread takes all.
template <class Body>
void for_each_slot(Builder& b, std::optional<Value> thread, int count, const Body& body) {
  const int threads = thread ? large_group_size : 1;
  const Value zero = b.integer(Type::i32, 0);
  const Value first = b.op(Op::mul, b.range(zero, b.like(zero, (count - 1) / threads + 1)), b.like(zero, threads));
  const Value slot = thread ? b.op(Op::add, first, b.cast(Type::i32, *thread)) : first;
  b.when(b.op(Op::lt, slot, b.like(zero, count)), [&] { body(slot); });
  b.control(Op::end);
}

/// Adds to a split copy. NVIDIA's shared memory adds 32 bits in one step, but 64 only in a compare-and-swap loop.
Value add_halves(Builder& b, const Instr& instr, const PrivateCopy& copy) {
  const auto add = [&](Value offset, Value x) {
    return b.append(
        {.op = Op::atomic, .type = Type::u32, .imm = copy.array, .args = {offset, x}, .atomic = Atomic::add});
  };
  const Value offset = instr.args[0];
  const Value x = b.cast(Type::i64, instr.args[1]);
  const Value low = b.cast(Type::u32, x);
  const Value carry = b.op(Op::lt, b.op(Op::add, add(offset, low), low), low);
  const Value high = b.op(Op::add, b.op(Op::shr, x, b.like(x, 32)), b.cast(Type::i64, carry));
  b.when(b.op(Op::ne, high, b.like(high, 0)), [&] {
    const Value old = add(b.op(Op::add, offset, b.like(offset, copy.slots)), b.cast(Type::u32, high));
    if (copy.kind != Atomic::add_digit) return;
    // A word that wraps is rare, so its carry goes straight to the original.
    const Value sum = b.op(Op::add, b.cast(Type::i64, b.cast(Type::i32, old)), high);
    b.when(b.op(Op::ne, sum, b.cast(Type::i64, b.cast(Type::i32, sum))), [&] {
      constexpr int64_t unit = int64_t{1} << (64 - digit_bits);
      Instr next = instr;
      next.args = {b.op(Op::add, offset, b.like(offset, digit_stride)),
                   b.select(b.op(Op::lt, sum, b.like(sum, 0)), b.like(sum, -unit), b.like(sum, unit))};
      b.append(std::move(next));
    });
  });
  return instr.args[1];  // the result is not used
}

/// One element of a copy, in the type of the original.
Value load_copy(Builder& b, const PrivateCopy& copy, Type type, Value offset) {
  if (!copy.is_split) return b.append({Op::load, type, copy.array, {offset}});
  const auto half = [&](int k) {
    const Value at = b.op(Op::add, offset, b.like(offset, k * copy.slots * copy.replicas));
    return b.cast(type, b.append({Op::load, Type::u32, copy.array, {at}}));
  };
  const Value low = half(0);
  return b.op(Op::bit_or, low, b.op(Op::shl, half(1), b.like(low, 32)));
}

/// The slot that a CPU's thread flushes in the place of `slot`. Each chunk starts at a cache line of its own, since
/// threads that update one line at once pass it back and forth for every element.
Value staggered(Builder& b, Value slot, int slots) {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  const Value begin = b.cast(Type::u64, b.emit({Op::chunk_begin, Type::i64}));
  const Value hash = b.op(Op::shr, b.op(Op::mul, begin, b.bits(Type::u64, golden_ratio)), b.like(begin, 48));
  const Value start = b.op(Op::mul, b.cast(Type::i32, hash), b.like(slot, 16));
  return b.op(Op::bit_and, b.op(Op::add, slot, start), b.like(slot, slots - 1));
}

/// The code that adds the copies to the originals, in the form that the earlier passes give to an item's atomics.
Kernel flush_code(const KernelHeader& header, const LayoutKey& layout, const Target& target) {
  Builder b(header, Stage::addressed);
  std::optional<Value> thread;
  if (target.model == Target::Model::threads) thread = b.emit({Op::local_item, Type::u32});
  for (const PrivateCopy& copy : header.private_copies) {
    const Type type = header.arrays[copy.original].type;
    for_each_slot(b, thread, copy.slots, [&](Value turn) {
      const Value slot = thread ? turn : staggered(b, turn, copy.slots);
      const Value identity = identity_of(b, copy.kind, type);
      const Value first = b.op(Op::mul, slot, b.like(slot, copy.replicas));
      Value total = identity;
      Value carry = identity;  // the sum of several digits could wrap
      for (int k = 0; k < copy.replicas; ++k) {
        // Neighbouring threads start at different replicas, which lie in different banks.
        const Value replica = b.op(Op::bit_and, b.op(Op::add, slot, b.like(slot, k)), b.like(slot, copy.replicas - 1));
        Value part = load_copy(b, copy, type, b.op(Op::add, first, replica));
        if (copy.kind == Atomic::add_digit) {
          const Value base = b.like(part, int64_t{1} << digit_bits);
          carry = b.op(Op::add, carry, b.op(Op::div, part, base));
          part = b.op(Op::rem, part, base);
        }
        total = k == 0 ? part : b.op(*operation_of(copy.kind), total, part);
      }
      // A slot past the end of the original is never changed.
      const Type word = unsigned_of(type);
      const auto apply = [&](Value offset, Value x) {
        b.when(b.op(Op::ne, b.bit_cast(word, x), b.bit_cast(word, identity)), [&] {
          b.append({.op = Op::atomic, .type = type, .imm = copy.original, .args = {offset, x}, .atomic = copy.kind});
        });
      };
      apply(slot, total);
      if (copy.kind == Atomic::add_digit) apply(b.op(Op::add, slot, b.like(slot, digit_stride)), carry);
    });
  }
  return legalize(lower_atomics(b.finish(), layout, target), target);
}

}  // namespace

Kernel privatize_atomics(const Kernel& kernel, const LayoutKey& layout, const Target& target) {
  Builder b(kernel, kernel.stage);
  std::vector<PrivateCopy>& copies = b.kernel().private_copies;
  rewrite(kernel, [&](Instr instr, Value) {
    if (instr.op != Op::atomic || instr.imm >= layout.arrays.size() || layout.arrays[instr.imm].private_slots == 0)
      return b.append(std::move(instr));
    if (std::ranges::count(copies, instr.imm, &PrivateCopy::original) == 0) {
      const int slots = layout.arrays[instr.imm].private_slots;
      const int replicas = layout.size.private_replicas;
      const bool is_split = target.model == Target::Model::threads && is_integer(instr.type) &&
                            bytes(instr.type) == 8 && operation_of(instr.atomic) == Op::add;
      const uint64_t array = is_split ? b.add_buffer(Space::shared, Type::u32, 2 * slots * replicas)
                                      : b.add_buffer(Space::shared, instr.type, slots * replicas);
      copies.push_back({instr.imm, array, instr.atomic, slots, replicas, is_split});
    }
    const PrivateCopy copy = *std::ranges::find(copies, instr.imm, &PrivateCopy::original);
    if (copy.is_split) return add_halves(b, instr, copy);
    instr.imm = copy.array;
    return b.append(std::move(instr));
  });
  return b.finish();
}

Kernel apply_privatized(const Kernel& item, const LayoutKey& layout) {
  const int tiles = item.schedule.grid.tiles;
  Builder b(item, Stage::lowered);
  b.kernel().group_size = large_group_size;
  b.kernel().group = {large_group_size};
  const Value group = own_group(b, layout);
  const Value thread = b.cast(b.type(group), b.emit({Op::local_item, Type::u32}));
  const Value first = b.op(Op::add, b.op(Op::mul, group, b.like(group, tiles)), thread);
  const Value count = b.argument({.type = b.type(group), .index = shape_arg::tiles, .name = "tiles"});
  const auto run = [&](bool is_guarded) {
    const Value k = b.range(b.like(group, 0), b.like(group, tiles / large_group_size));
    const Value number = b.op(Op::add, first, b.op(Op::mul, k, b.like(k, large_group_size)));
    if (is_guarded) b.control(Op::break_if, {b.op(Op::le, count, number)});
    const ItemPosition position = TileOrigin(b, layout, number).position();
    ItemCopy(b, item, position.row, position.x).emit_all();
    b.control(Op::end);
  };
  // A loop with no exit is unrolled, and then has the loads of several items in flight.
  if (tiles > large_group_size && is_short(item, 8)) {
    b.control(Op::if_, {b.op(Op::lt, b.op(Op::add, first, b.like(first, tiles - large_group_size)), count)});
    run(false);
    b.control(Op::else_);
    run(true);
    b.control(Op::end);
  } else {
    run(true);
  }
  return b.finish();
}

Kernel add_private_copies(const Kernel& kernel, const LayoutKey& layout, const Target& target) {
  const bool has_threads = target.model == Target::Model::threads;
  const Kernel flush = flush_code(kernel, layout, target);
  Builder b(flush, Stage::lowered);
  std::optional<Value> thread;
  if (has_threads) thread = b.emit({Op::local_item, Type::u32});
  const auto wait_for_group = [&] {
    if (has_threads) b.append({Op::barrier, Type::none, 1});
  };

  for (const PrivateCopy& copy : kernel.private_copies) {
    for_each_slot(b, thread, (copy.is_split ? 2 : 1) * copy.slots * copy.replicas, [&](Value slot) {
      b.append({Op::store, Type::none, copy.array, {slot, identity_of(b, copy.kind, kernel.arrays[copy.array].type)}});
    });
  }
  wait_for_group();
  rewrite(kernel, [&](Instr instr, Value) {
    const auto copy = std::ranges::find(kernel.private_copies, instr.imm, &PrivateCopy::array);
    if (instr.op == Op::atomic && copy != kernel.private_copies.end() && copy->replicas > 1) {
      const Value slot = b.cast(Type::i32, instr.args[0]);
      const Value replica = b.op(Op::bit_and, b.cast(Type::i32, *thread), b.like(slot, copy->replicas - 1));
      instr.args[0] = b.op(Op::add, b.op(Op::mul, slot, b.like(slot, copy->replicas)), replica);
    }
    return b.append(std::move(instr));
  });
  wait_for_group();
  rewrite(flush, [&](Instr instr, Value) { return b.emit(std::move(instr)); });
  return b.finish();
}

}  // namespace isokern::ir
