#include "kernels/algorithms/mailbox.hpp"

#include "core/runtime/queues/submission.hpp"
#include "core/support/fail.hpp"
#include "kernels/algorithms/common.hpp"
#include "kernels/algorithms/scaling.hpp"

namespace isokern::detail {
namespace {

constexpr double flag = 0x1p32;

/// Appends the 32-bit words of a value, each as a u64.
void append_words(const Term& value, Members& words) {
  for (const Term& part : parts_of(value.widened())) {
    const bool is_wide = ir::bytes(part.type()) == 8;
    const Type word = is_wide ? Type::u64 : Type::u32;
    const Term bits = ir::is_float(part.type()) ? reinterpreted(part, word) : part.as(word);
    words.push_back(bits.as(Type::u32).as(Type::u64));
    if (is_wide) words.push_back(shifted(Op::shr, bits, 32));
  }
}

/// The inverse of append_words. It advances `next`, and ignores the words' upper halves.
Term value_from_words(Type type, Members::const_iterator& next) {
  if (ir::is_complex(type)) {
    const Term re = value_from_words(ir::part_of(type), next);
    return complex_of(re, value_from_words(ir::part_of(type), next));
  }
  Term bits = (next++)->as(Type::u32);
  if (ir::bytes(type) == 8) bits = bits.as(Type::u64) | shifted(Op::shl, *next++, 32);
  return (ir::is_float(type) ? reinterpreted(bits, widened(type)) : bits).as(type);
}

}  // namespace

int Mailbox::count_words(std::span<const Type> types) {
  int words = 0;
  for (const Type type : types) words += std::max(ir::bytes(type) / 4, 1);
  return words;
}

Term Mailbox::access(Atomic kind, const Int& slot, int word, std::span<const Handle> operands) const {
  const Int position = slot * constant(count_words(types_)) + constant(first_ + word);
  return Term(atomic(kind, element(words_, Type::u64, {position}, where_).handle(), operands, where_));
}

void Mailbox::publish(const Int& slot, MemberSpan tuple) const {
  Members words;
  for (const Term& member : tuple) append_words(member, words);
  for (size_t k = 0; k < words.size(); ++k) {
    const Term flagged = words[k] | flag;
    access(Atomic::exchange, slot, static_cast<int>(k), {&flagged.handle(), 1});
  }
}

std::vector<Members> Mailbox::await(std::span<const Wanted> wanted) const {
  const int count = count_words(types_);
  const std::vector<Members> words = several(static_cast<int>(wanted.size()), [&](int /*slot*/) {
    return several(count, [](int /*word*/) { return Term::of(Type::u64, flag); });
  });
  // All loads of one round are under way together.
  const auto is_missing = [&] {
    for (size_t k = 0; k < wanted.size(); ++k) {
      const auto load = [&] {
        for (int word = 0; word < count; ++word)
          words[k][size_t(word)].write(access(Atomic::load, wanted[k].slot, word, {}));
      };
      wanted[k].exists ? if_(*wanted[k].exists, load) : load();
    }
    Term flags = Term::of(Type::u64, flag);
    for (const Members& slot : words) {
      for (const Term& word : slot) flags = flags & word;
    }
    return holds(flags == 0);
  };
  while_(
      is_missing, [] {}, where_);
  return several(static_cast<int>(wanted.size()), [&](int k) {
    Members tuple;
    auto next = words[size_t(k)].cbegin();
    for (const Type type : types_) tuple.push_back(value_from_words(type, next));
    return tuple;
  });
}

void Mailbox::clear(const Int& slot) const {
  const Term zero = Term::of(Type::u64, 0);
  for (int word = 0; word < count_words(types_); ++word) access(Atomic::exchange, slot, word, {&zero.handle(), 1});
}

ViewPtr zero_words(LaunchList& launches, int64_t count, const Device& device, Location where) {
  if (ViewPtr own = at_line(where, "allocate", [&] { return scratch_of_queue(device.state()); })) return own;
  Geometry geometry = *allocate(count, sizeof(uint64_t), device, where);
  geometry.is_scratch = true;
  const Array<uint64_t> words(make_view(std::move(geometry)));
  if (CommandGraph::recording != nullptr) {
    // Each replay leaves them as zeros for the next.
    const std::vector<uint64_t> zeros(static_cast<size_t>(count));
    at_line(where, "record",
            [&] { write_now(view_of(words), view_of(words)->offset, zeros.data(), view_of(words)->bytes()); });
  } else {
    launches.launch(
        count,
        [&](const Index& i) {
          words[{i, where}] = constant(0U);
        },
        {.name = "clear"}, where);
  }
  return view_of(words);
}

}  // namespace isokern::detail
