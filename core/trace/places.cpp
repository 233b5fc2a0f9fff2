// Recording structs, enums, Vecs and Mats. They leave no trace in a recording, which has only the operations on their
// numbers; so every pass, derivatives included, serves them unchanged.
#include <algorithm>
#include <cstring>
#include <isokern/detail/places.hpp>

#include "core/support/fail.hpp"
#include "core/trace/tape.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {
namespace {

/// The most numbers in a host table. Each costs a select, and may be an argument of the kernel.
constexpr size_t max_table_numbers = 1024;

using Guard = std::optional<Term>;  // the condition under which a part is the chosen one, if there is a choice

uint32_t size_of(Type type) { return static_cast<uint32_t>(ir::bytes(type)); }

Handle add_place(Tape& tape, const Place& place, uint64_t scope) {
  tape.places.push_back(place);
  return {scope, tape.near.file, tape.near.line, static_cast<uint32_t>(tape.places.size() - 1)};
}

Handle add_place(Tape& tape, const Place& place) { return add_place(tape, place, tape.scopes[tape.depth].id); }

/// The one of `count` values that `index` chooses, by a tree of selects on its bits.
Term chosen(const Term& index, uint32_t count, Callback<Term(uint32_t)> value) {
  std::vector<Term> level;
  level.reserve(count);
  for (uint32_t k = 0; k < count; ++k) level.push_back(value(k));
  // Even a choice among one depends on the index, so that its check is made.
  for (int bit = 1; level.size() > 1 || bit == 1; bit *= 2) {
    const Term is_set = (index & bit) != 0.0;
    for (size_t k = 0; k < level.size(); k += 2)
      level[k / 2] = choose(is_set, level[std::min(k + 1, level.size() - 1)], level[k]);
    level.erase(level.begin() + (std::ssize(level) + 1) / 2, level.end());
  }
  return level[0];
}

/// The index, in a form that has the bounds check of an access to `count` elements. It adds an element of a local array
/// of zeros, which the compiler drops once the check is in place.
Term checked_index(Tape& tape, const PartIndex& index, int64_t count) {
  const Term position = Term(index.handle).read();
  const int64_t local_bytes = std::exchange(tape.local_bytes, 0);
  const Handle zeros = declare_array(Op::local, Type::u8, count, index.where);
  tape.local_bytes = local_bytes;
  const Term zero(declared_element(zeros, count, Type::u8, {{&position.handle(), 1}, true, index.where}).handle);
  return position + zero.as(Type::i64);
}

void require_in_range(const Tape& tape, const PartIndex& index, int64_t count) {
  if (index.number >= 0 && index.number < count) return;
  tape.fail(index.where,
            fmt::format("the index {} is out of range for a vector or a table of {}", index.number, count));
}

Term host_number(Type type, const char* bytes, Binding binding, Location where) {
  if (ir::is_complex(type)) {
    const Type part = ir::part_of(type);
    const Term real = host_number(part, bytes, binding, where);
    return complex_of(real, host_number(part, bytes + size_of(part), binding, where));
  }
  if (ir::is_half(type)) return reinterpreted(host_number(Type::u16, bytes, binding, where), type);
  uint64_t bits = 0;
  std::memcpy(&bits, bytes, size_of(type));
  return Term(rounded_literal(type, {ir::canonical(type, bits), type, binding}, where));
}

/// The unsigned integer with the bits of a number that is not complex.
Term bits_of(const Term& x) {
  const Type word = integer_type(false, ir::bytes(x.type()));
  return x.type() == Type::boolean ? x.as(word) : reinterpreted(x, word);
}

/// Reads and writes the numbers of places, given their offsets and types.
class Accessor {
 public:
  explicit Accessor(Tape& tape) : tape_(tape) {}

  /// The variable or the element that holds exactly this number, if there is one.
  std::optional<Term> holder(const Place& place, uint32_t offset, Type type) {
    offset += place.offset;
    if (place.kind == Place::Kind::element) {
      std::array<Handle, max_rank> subscripts;
      for (uint32_t d = 0; d < place.count; ++d) subscripts[d] = tape_.handle(tape_.place_nodes[place.first + d].node);
      const ViewPtr member = leaf_view(*tape_.struct_arrays[place.source], {offset, type}, place.where);
      return Term(array_element(member, type, {{subscripts.data(), place.count}, place.linear, place.where}).handle);
    }
    if (place.kind == Place::Kind::choice) return std::nullopt;
    const PlaceNode leaf = leaf_at(place, offset);
    if (leaf.offset != offset || tape_.recording.nodes[leaf.node].type != type) return std::nullopt;
    return Term(tape_.handle(leaf.node));
  }

  /// The result may be the variable or the element itself, and no copy.
  Term read(const Place& place, uint32_t offset, Type type) {
    if (const std::optional<Term> whole = holder(place, offset, type)) return *whole;
    if (place.kind == Place::Kind::choice) {
      const Place parent = tape_.places[place.source];
      return chosen(Term(tape_.handle(place.first)), place.count,
                    [&](uint32_t k) { return read(parent, k * place.stride + place.offset + offset, type); });
    }
    if (ir::is_complex(type)) {
      const Term real = read(place, offset, ir::part_of(type));
      return complex_of(real, read(place, offset + size_of(type) / 2, ir::part_of(type)));
    }
    const Type word = integer_type(false, ir::bytes(type));
    Term bits = Term::of(word, 0);
    for_each_overlap(place, offset, type,
                     [&](const Term& leaf, int shift) { bits = bits | shifted(bits_of(leaf), shift, word); });
    return type == Type::boolean ? bits != 0.0 : reinterpreted(bits, type);
  }

  void write(const Place& place, uint32_t offset, const Term& value) {
    for_each_choice(place, offset, {},
                    [&](const Place& part, uint32_t at, const Guard& guard) { write_plain(part, at, value, guard); });
  }

  Term apply_atomic(const Place& place, Callback<Handle(const Handle&)> operation) {
    const Term result = Term::of(place.type, 0);
    for_each_choice(place, 0, {}, [&](const Place& part, uint32_t at, const Guard& guard) {
      const Term target = holder(part, at, place.type).value_or(result);  // the operation refuses a variable
      when(guard, [&] { result.write(Term(operation(target.handle()))); });
    });
    return result;
  }

 private:
  /// The last leaf that starts at or before `offset`, which counts from the start of the place's whole value.
  [[nodiscard]] PlaceNode leaf_at(const Place& place, uint32_t offset) const {
    const auto leaves = std::span(tape_.place_nodes).subspan(place.first, place.count);
    return std::ranges::upper_bound(leaves.subspan(1), offset, {}, &PlaceNode::offset)[-1];
  }

  /// The unsigned `bits` as a `word`, moved up by `shift` bits, or down if that is negative.
  static Term shifted(const Term& bits, int shift, Type word) {
    const auto by = [&](Op op, const Term& x) { return call(op, x, x.like(std::abs(shift))); };
    return shift >= 0 ? by(Op::shl, bits.as(word)) : by(Op::shr, bits).as(word);
  }

  /// Visits each leaf that has bytes of a number, with how many bits the leaf starts after the number. That is how the
  /// members are reached of a struct whose leaves are plain words.
  void for_each_overlap(const Place& place, uint32_t offset, Type type, Callback<void(const Term&, int)> visit) {
    const uint32_t start = place.offset + offset;
    for (uint32_t k = 0; k < place.count; ++k) {
      const PlaceNode leaf = tape_.place_nodes[place.first + k];
      const Term word(tape_.handle(leaf.node));
      if (leaf.offset < start + size_of(type) && start < leaf.offset + size_of(word.type()))
        visit(word, 8 * (static_cast<int>(leaf.offset) - static_cast<int>(start)));
    }
  }

  void for_each_choice(const Place& place, uint32_t offset, const Guard& guard,
                       Callback<void(const Place&, uint32_t, const Guard&)> visit) {
    if (place.kind != Place::Kind::choice) return visit(place, offset, guard);
    const Place parent = tape_.places[place.source];
    for (uint32_t k = 0; k < place.count; ++k) {
      const Term is_chosen = Term(tape_.handle(place.first)) == static_cast<double>(k);
      for_each_choice(parent, k * place.stride + place.offset + offset, guard ? *guard & is_chosen : is_chosen, visit);
    }
  }

  /// Records a branch that has no scope of its own, since no code of the user's runs in it.
  void when(const Guard& guard, Callback<void()> body) {
    if (!guard) return body();
    tape_.add_site(tape_.near);
    tape_.push({.op = Op::if_, .count = 1, .a = guard->handle().node});
    body();
    tape_.push({.op = Op::end});
  }

  void write_if(const Guard& guard, const Term& target, const Term& value) {
    if (guard && !tape_.recording.nodes[target.handle().node].is_element())
      return target.write(choose(*guard, value, target));
    when(guard, [&] { target.write(value); });
  }

  void write_plain(const Place& place, uint32_t offset, const Term& value, const Guard& guard) {
    const Type type = value.type();
    if (const std::optional<Term> whole = holder(place, offset, type)) return write_if(guard, *whole, value);
    if (ir::is_complex(type)) {
      write_plain(place, offset, real_part(value), guard);
      return write_plain(place, offset + size_of(type) / 2, imaginary_part(value), guard);
    }
    const Term bits = bits_of(value);
    for_each_overlap(place, offset, type, [&](const Term& leaf, int shift) {
      const Type word = integer_type(false, ir::bytes(leaf.type()));
      Term merged = shifted(bits, -shift, word);
      if (shift < 0 || shift + ir::bits(word) > ir::bits(type)) {
        const Term others = call(Op::bit_not, shifted(call(Op::bit_not, bits.like(0)), -shift, word));
        merged = merged | (bits_of(leaf) & others);
      }
      write_if(guard, leaf, leaf.type() == Type::boolean ? merged != 0.0 : reinterpreted(merged, leaf.type()));
    });
  }

  Tape& tape_;
};

/// The place that a reference names. Throws KernelError if it is out of scope.
Place referent(Tape& tape, Handle reference) {
  reference.scope &= ~Tape::reference_bit;
  return tape.places[tape.use(reference)];
}

/// The handle of `part`, which belongs to `scope`: a place, a variable or an element, or else a reference.
Handle handle_of_part(Tape& tape, Place part, Type type, uint64_t scope) {
  if (type == Type::none) return add_place(tape, part, scope);
  if (const std::optional<Term> whole = Accessor(tape).holder(part, 0, type)) {
    Handle handle = whole->handle();
    if (part.kind == Place::Kind::leaves) handle.scope = scope;
    return handle;
  }
  part.type = type;
  return add_place(tape, part, scope | Tape::reference_bit);
}

}  // namespace

uint32_t Tape::read_reference(const Handle& reference) {
  const Place place = referent(*this, reference);
  // They belong to the operation whose operand this is, and not to those that compute it.
  std::vector<Misfit> pending = std::exchange(misfits, {});
  const uint32_t node = Accessor(*this).read(place, 0, place.type).handle().node;
  misfits = std::move(pending);
  return node;
}

void Tape::write_reference(const Handle& reference, const Handle& value) {
  const Place place = referent(*this, reference);
  Accessor(*this).write(place, 0, Term(value).read());
}

Handle Tape::change_reference(const Handle& reference, Callback<Handle(const Handle&)> operation) {
  return Accessor(*this).apply_atomic(referent(*this, reference), operation).handle();
}

Handle assemble(LeafList leaves, LeafSource next) {
  // `next` may make places itself, so the leaves are gathered before they are listed.
  std::array<uint32_t, max_value_bytes> nodes;  // NOLINT(*-member-init): only the first few are used
  for (size_t k = 0; k < leaves.size(); ++k) nodes[k] = next(leaves[k].type).node;
  Tape& tape = *Tape::active();
  const auto first = static_cast<uint32_t>(tape.place_nodes.size());
  for (size_t k = 0; k < leaves.size(); ++k) tape.place_nodes.push_back({leaves[k].offset, nodes[k]});
  return add_place(tape, {.first = first, .count = static_cast<uint32_t>(leaves.size())});
}

Handle assemble_members(LeafList leaves, std::span<const Handle> numbers) {
  const Tape& tape = tape_for(numbers[0]);
  if (!std::ranges::equal(leaves, numbers, {}, &Leaf::type, [](const Handle& number) { return Term(number).type(); }))
    tape.fail(tape.near, "a struct with bit-fields or packed members cannot be made from a list; assign each field()");
  auto next = numbers.begin();
  return assemble(leaves, [&](Type /*type*/) { return *next++; });
}

Handle place_literal(LeafList leaves, const void* bytes, Binding binding, Location where) {
  if (Tape::active() == nullptr) return zero(Type::u8, where);
  const Leaf* leaf = leaves.data();
  return assemble(leaves, [&](Type type) {
    return host_number(type, static_cast<const char*>(bytes) + leaf++->offset, binding, where).handle();
  });
}

Handle copy_place(LeafList leaves, const Handle& source) {
  Tape& tape = tape_for(source);
  const Place place = tape.places[tape.use(source)];
  const Leaf* leaf = leaves.data();
  return assemble(leaves, [&](Type type) { return Accessor(tape).read(place, leaf++->offset, type).read().handle(); });
}

void assign_place(LeafList leaves, const Handle& target, const Handle& source) {
  Tape& tape = tape_for(target.scope != 0 ? target : source);
  const Place to = tape.places[tape.use(target)];
  // All loads come before the first store, since the two may be the same element or overlap.
  const uint32_t copied = copy_place(leaves, source).node;
  const uint32_t first = tape.places[copied].first;
  for (size_t k = 0; k < leaves.size(); ++k)
    Accessor(tape).write(to, leaves[k].offset, Term(tape.handle(tape.place_nodes[first + k].node)));
}

Handle element_place(const ViewPtr& view, const Subscripts& at) {
  Tape& tape = tape_at("element access", at.where);
  require_subscripts(view->shape, at);
  std::array<uint32_t, max_rank> nodes{};
  std::ranges::transform(at.values, nodes.begin(), [](const Handle& index) { return copy(index).node; });
  const auto first = static_cast<uint32_t>(tape.place_nodes.size());
  for (size_t d = 0; d < at.values.size(); ++d) tape.place_nodes.push_back({0, nodes[d]});
  if (tape.struct_arrays.empty() || tape.struct_arrays.back() != view) tape.struct_arrays.push_back(view);
  return add_place(tape, {.kind = Place::Kind::element,
                          .linear = at.linear,
                          .first = first,
                          .count = static_cast<uint32_t>(at.values.size()),
                          .source = static_cast<uint32_t>(tape.struct_arrays.size() - 1),
                          .where = at.where});
}

Handle part_at(const Handle& place, size_t offset, Type type) {
  Tape& tape = tape_for(place);
  Place part = tape.places[tape.use(place)];
  part.offset += static_cast<uint32_t>(offset);
  return handle_of_part(tape, part, type, place.scope);
}

Handle choose_part(const Handle& place, const PartIndex& index, int64_t count, size_t size, Type type) {
  Tape& tape = tape_at("indexing a Val", index.where);
  if (!index.is_symbolic) {
    require_in_range(tape, index, count);
    return part_at(place, static_cast<size_t>(index.number) * size, type);
  }
  const Place choice{.kind = Place::Kind::choice,
                     .first = checked_index(tape, index, count).handle().node,
                     .count = static_cast<uint32_t>(count),
                     .source = tape.use(place),
                     .stride = static_cast<uint32_t>(size)};
  return handle_of_part(tape, choice, type, tape.scopes[tape.depth].id);
}

Handle look_up(LeafList leaves, const void* entries, size_t count, size_t size, const PartIndex& index) {
  Tape& tape = tape_at("indexing a table", index.where);
  if (count == 0 || count * leaves.size() > max_table_numbers) {
    tape.fail(index.where,
              fmt::format("ik::table: expected 1 to {} numbers, got {}; put a larger table in an ik::array",
                          max_table_numbers, count * leaves.size()));
  }
  const auto entry = [&](size_t k) { return static_cast<const char*>(entries) + k * size; };
  if (!index.is_symbolic) {
    require_in_range(tape, index, static_cast<int64_t>(count));
    return place_literal(leaves, entry(static_cast<size_t>(index.number)), Binding::automatic, index.where);
  }
  const Term position = checked_index(tape, index, static_cast<int64_t>(count));
  const Leaf* leaf = leaves.data();
  return assemble(leaves, [&](Type type) {
    const uint32_t offset = leaf++->offset;
    const auto number = [&](uint32_t k) {
      return host_number(type, entry(k) + offset, Binding::automatic, index.where);
    };
    return chosen(position, static_cast<uint32_t>(count), number).handle();
  });
}

Handle select_place(const Decider& condition, LeafList leaves, const Handle& x, const Handle& y, uint32_t last_argument,
                    uint32_t operands_end) {
  const Decider once{copy(condition.handle), condition.position, condition.where};
  const Leaf* leaf = leaves.data();
  return assemble(leaves, [&](Type type) {
    const uint32_t offset = leaf++->offset;
    return record_select(once, type, part_at(x, offset, type), part_at(y, offset, type), last_argument, operands_end);
  });
}

void* val_storage() { return Tape::active()->slot(); }

}  // namespace isokern::detail
