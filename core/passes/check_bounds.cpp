// A read out of range is an error only if its value is used. Where that is not certain, the value carries poison: which
// subscript of which access went astray. Poison spreads as it does on `reference`.
#include <algorithm>

#include "core/ir/builder.hpp"
#include "core/passes/log_format.hpp"
#include "core/passes/passes.hpp"

namespace isokern::ir {
namespace {

struct Poison {
  Value stray;  // a packed log::Stray, or 0 for none
  Value index;
};

bool passes_poison_on(const Instr& instr) {
  return info(instr.op).pure || is_element_load(instr.op) || instr.op == Op::read || instr.op == Op::variable ||
         instr.op == Op::write;
}

class Checker {
 public:
  Checker(const Kernel& source, Value first)
      : source_(source),
        first_(first),
        speculative_(find_speculative_loads(source)),
        poisons_(source.size()),
        b_(source, source.stage) {
    find_tainted();
    uint32_t scalar = source.reports->first_scalar + 1;
    for (const ArrayInfo& array : source.arrays) {
      first_scalars_.push_back(scalar);
      scalar += 1 + static_cast<uint32_t>(array.rank);
    }
  }

  Kernel run() {
    rewrite(source_, [&](const Instr& instr, Value old) {
      if (!passes_poison_on(instr)) {
        // The values of a check's message matter only once it has failed anyway.
        for (const Value arg : std::span(source_[old].args).first(instr.op == Op::check ? 1 : instr.args.size())) {
          if (tainted_[arg]) require_clean(poisons_[arg]);
        }
      }
      if (is_checked(old)) return access(instr, old);
      if (tainted_[old] || (instr.op == Op::write && tainted_[source_[old].args[0]])) spread(instr, old);
      return b_.append(instr);
    });
    return b_.finish();
  }

 private:
  [[nodiscard]] bool is_checked(Value old) const {
    return old >= first_ && is_element_access(source_[old].op) && !source_.arrays[source_[old].imm].internal;
  }

  void find_tainted() {
    tainted_.resize(source_.size());
    for (bool changed = true; changed;) {
      changed = false;
      for (Value v = 0; v < source_.size(); ++v) {
        const Instr& instr = source_[v];
        const Value target = instr.op == Op::write ? instr.args[0] : v;
        if (tainted_[target] || !passes_poison_on(instr)) continue;
        tainted_[target] = is_checked(v) ? bool{speculative_[v]}
                                         : std::ranges::any_of(instr.args, [&](Value arg) { return tainted_[arg]; });
        changed = changed || tainted_[target];
      }
    }
  }

  Poison clean() { return {b_.integer(Type::u32, 0), b_.integer(Type::i64, 0)}; }
  Poison of(Value old) { return tainted_[old] ? poisons_[old] : clean(); }
  Value is_clean(const Poison& poison) { return b_.op(Op::eq, poison.stray, b_.integer(Type::u32, 0)); }
  Poison choose(Value condition, const Poison& yes, const Poison& no) {
    return {b_.select(condition, yes.stray, no.stray), b_.select(condition, yes.index, no.index)};
  }
  Poison first_of(const Poison& a, const Poison& b) { return b_.known(b.stray) == 0U ? a : choose(is_clean(a), b, a); }

  Poison of_all(const std::vector<Value>& operands) {
    Poison result = clean();
    for (const Value operand : operands) result = first_of(result, of(operand));
    return result;
  }

  void require_clean(const Poison& poison) {
    b_.append({Op::check, Type::none, 0, {is_clean(poison), poison.stray, poison.index}, log::out_of_range});
  }

  void spread(const Instr& instr, Value old) {
    const std::vector<Value>& operands = source_[old].args;
    const Poison first = of(operands[0]);
    if (instr.op == Op::variable) {
      poisons_[old] = {b_.variable(first.stray), b_.variable(first.index)};
    } else if (instr.op == Op::read) {
      poisons_[old] = {b_.read(first.stray), b_.read(first.index)};
    } else if (instr.op == Op::write) {
      const Poison value = of(operands[1]);
      b_.write(first.stray, value.stray);
      b_.write(first.index, value.index);
    } else if (instr.op == Op::select) {
      const Poison yes = of(operands[1]);
      poisons_[old] = first_of(first, choose(instr.args[0], yes, of(operands[2])));
    } else {
      poisons_[old] = of_all(operands);
    }
  }

  Value bound(const Instr& instr, uint32_t axis) {
    const ArrayInfo& array = source_.arrays[instr.imm];
    const bool linear = is_linear_access(instr.op);
    if (array.space != Space::device) return b_.integer(Type::u64, linear ? array.local_size() : array.extents[axis]);
    return b_.cast(Type::u64, b_.emit({Op::scalar, Type::i64, first_scalars_[instr.imm] + (linear ? 0 : 1 + axis)}));
  }

  Value access(const Instr& instr, Value old) {
    const bool reads = is_element_load(instr.op);
    Poison poison = reads ? of_all(source_[old].args) : clean();
    for (uint32_t axis = 0; axis < subscripts(instr).size(); ++axis) {
      const Value index = instr.args[axis];
      const Value unsigned_index = b_.cast(Type::u64, index);
      const Value inside = b_.op(Op::lt, unsigned_index, bound(instr, axis));
      const Value stray = b_.integer(Type::u32, log::Stray{instr.site, axis, !reads}.packed());
      poison = first_of(poison, {b_.select(inside, clean().stray, stray), index});
    }
    poisons_[old] = poison;
    if (!tainted_[old]) require_clean(poison);

    // The item may have to go on after a failure, to meet the others at a barrier.
    if (instr.type == Type::none) {
      b_.when(is_clean(poison), [&] { b_.append(instr); });
      return 0;
    }
    const Value result = b_.variable(b_.append({Op::constant, instr.type}));
    b_.when(is_clean(poison), [&] { b_.write(result, b_.append(instr)); });
    return b_.read(result);
  }

  const Kernel& source_;
  Value first_;
  std::vector<bool> speculative_;
  std::vector<bool> tainted_;  // may carry poison
  std::vector<Poison> poisons_;
  std::vector<uint32_t> first_scalars_;  // for each device array
  Builder b_;
};

}  // namespace

Kernel check_bounds(const Kernel& kernel, Value first) { return Checker(kernel, first).run(); }

}  // namespace isokern::ir
