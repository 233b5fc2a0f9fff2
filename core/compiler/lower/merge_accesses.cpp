// Merges scalar accesses to neighbouring elements into vector accesses. Each offset is taken apart into a constant and
// a sum of multiples of other values. Two accesses with the same sum are a known distance apart, and the multiples tell
// how each is aligned.
#include <algorithm>
#include <bit>
#include <map>
#include <memory>
#include <utility>

#include "core/compiler/lower/lower.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

constexpr size_t max_terms = 12;

/// An integer as a constant plus multiples of other values, modulo 2 to the width of its type.
struct Sum {
  std::map<Value, uint64_t> terms;
  uint64_t constant = 0;
};

class Merger {
 public:
  Merger(const Kernel& source, int max_width)
      : source_(source), max_width_(max_width), sums_(source.size()), zeros_(source.size()), runs_of_(source.size()) {}

  Kernel run() {
    for (Value v = 0; v < source_.size(); ++v) {
      const Instr& instr = source_[v];
      if (is_integer(instr.type)) take_apart(v);
      if (is_access(instr.op)) {
        note_access(v);
      } else if (has_effect(instr) && instr.op != Op::write) {
        open_.clear();
      }
    }
    return rewritten();
  }

 private:
  using Run = std::vector<Value>;  // the accesses that may become one vector access, by lane
  using Key = std::tuple<uint64_t, Op, std::map<Value, uint64_t>, uint64_t, Value>;
  static constexpr Value none = UINT32_MAX;

  [[nodiscard]] int width_of(const ArrayInfo& array) const {
    return std::min(
        {wide_bytes / bytes(array.type), max_width_, array.record > 0 ? array.record & -array.record : wide_bytes});
  }

  Sum scaled(Value v, uint64_t factor, Sum onto = {}) const {
    for (const auto& [term, multiple] : sums_[v].terms) onto.terms[term] += multiple * factor;
    onto.constant += sums_[v].constant * factor;
    return onto;
  }

  [[nodiscard]] int zeros_of_terms(const Sum& sum) const {
    int zeros = 64;
    for (const auto& [term, multiple] : sum.terms) zeros = std::min(zeros, zeros_[term] + std::countr_zero(multiple));
    return zeros;
  }
  [[nodiscard]] int zeros_of(Value v) const {
    return std::min(zeros_of_terms(sums_[v]), std::countr_zero(sums_[v].constant));
  }

  void take_apart(Value v) {
    const Instr& instr = source_[v];
    const auto constant = [&](size_t k) { return sums_[instr.args[k]].terms.empty(); };
    Sum sum{{{v, 1}}};
    if (instr.op == Op::constant) {
      sum = {{}, instr.imm};
    } else if (instr.op == Op::add || instr.op == Op::sub) {
      sum = scaled(instr.args[1], instr.op == Op::add ? 1 : UINT64_MAX, sums_[instr.args[0]]);
    } else if (instr.op == Op::mul && constant(1)) {
      sum = scaled(instr.args[0], sums_[instr.args[1]].constant);
    } else if (instr.op == Op::mul) {
      zeros_[v] = std::min(zeros_of(instr.args[0]) + zeros_of(instr.args[1]), 64);
    } else if (instr.op == Op::select) {
      zeros_[v] = std::min(zeros_of(instr.args[1]), zeros_of(instr.args[2]));
    } else if (instr.op == Op::bit_and) {
      zeros_[v] = std::max(zeros_of(instr.args[0]), zeros_of(instr.args[1]));
    } else if (instr.op == Op::cast && is_integer(source_[instr.args[0]].type)) {
      zeros_[v] = zeros_of(instr.args[0]);
    } else if (instr.op == Op::argument) {
      zeros_[v] = std::countr_zero(static_cast<unsigned>(source_.arguments[instr.imm].multiple));
    }
    sums_[v] = sum.terms.size() <= max_terms ? std::move(sum) : Sum{{{v, 1}}};
  }

  /// Adds an access to its run. Loads will move up to the first of their run and stores down to the last, so a run is
  /// given up if a conflicting access to the array comes between its members.
  void note_access(Value v) {
    const Instr& instr = source_[v];
    const ArrayInfo& array = source_.arrays[instr.imm];
    const Sum& offset = sums_[instr.args[0]];
    const auto width = static_cast<uint64_t>(width_of(array));
    const bool is_guarded = instr.op == Op::load_if && array.record > 0 && !array.written;
    const bool suits = (instr.op == Op::store || instr.op == Op::load || is_guarded) && array.space == Space::device &&
                       array.aligned && !array.aliased && array.parts == 1 && width > 1 &&
                       zeros_of_terms(offset) >= std::countr_zero(width);
    const Key key{instr.imm, instr.op, offset.terms, offset.constant & ~(width - 1), is_guarded ? instr.args[1] : none};
    if (array.written) {
      // Other runs with the same terms are other elements.
      std::erase_if(open_, [&](const auto& entry) {
        const Key& other = entry.first;
        return std::get<0>(other) == instr.imm && (!suits || std::get<1>(other) != instr.op ||
                                                   (instr.op == Op::store && std::get<2>(other) != offset.terms));
      });
    }
    if (!suits) return;
    std::shared_ptr<Run>& run = open_[key];
    if (run == nullptr) run = std::make_shared<Run>(width, none);
    if (const Value replaced = std::exchange((*run)[offset.constant % width], v); replaced != none)
      runs_of_[replaced] = nullptr;
    // Two members of a record are worth one load, whatever lies beside them.
    const auto missing = static_cast<uint64_t>(std::ranges::count(*run, none));
    if (missing > (array.is_padded && !array.written ? width - 2 : 0)) return;
    for (const Value member : *run) {
      if (member != none) runs_of_[member] = run;
    }
    if (missing == 0) open_.erase(key);
  }

  Kernel rewritten() {
    Builder b(source_, source_.stage);
    std::vector<Value> values(source_.size());
    std::map<const Run*, Value> vectors;
    for (Value v = 0; v < source_.size(); ++v) {
      const Instr instr = with_operands(source_[v], values);
      const Run* const run = runs_of_[v].get();
      if (run == nullptr) {
        values[v] = b.append(instr);
        continue;
      }
      const auto lane = std::ranges::find(*run, v) - run->begin();
      const auto first = [&] { return b.op(Op::sub, instr.args[0], b.like(instr.args[0], lane)); };
      b.kernel().arrays[instr.imm].width = static_cast<int>(run->size());
      if (is_load(instr)) {
        // An array of records has a first one, which a load whose guard fails may read instead.
        const auto guarded = [&](Value x) {
          return instr.op == Op::load ? x : b.select(instr.args[1], x, b.bits(b.type(x), 0));
        };
        if (!vectors.contains(run))
          vectors[run] = b.append({.op = Op::load_wide,
                                   .type = instr.type,
                                   .imm = instr.imm,
                                   .args = {guarded(first())},
                                   .line = instr.line});
        values[v] = guarded(b.append({Op::lane, instr.type, static_cast<uint64_t>(lane), {vectors[run]}}));
      } else if (v == std::ranges::max(*run)) {
        Instr store{.op = Op::store_wide, .imm = instr.imm, .args = {first()}, .line = instr.line};
        for (const Value member : *run) store.args.push_back(values[source_[member].args[1]]);
        b.append(std::move(store));
      }
    }
    return b.finish();
  }

  const Kernel& source_;
  int max_width_;
  std::vector<Sum> sums_;
  std::vector<int> zeros_;  // for a value that is a term of a Sum: how many of its low bits are 0
  std::map<Key, std::shared_ptr<Run>> open_;
  std::vector<std::shared_ptr<const Run>> runs_of_;
};

}  // namespace

Kernel merge_accesses(const Kernel& kernel, int max_width) { return Merger(kernel, max_width).run(); }

Kernel alias_across_barriers(Kernel kernel) {
  for (ArrayInfo& array : kernel.arrays) {
    if (array.space == Space::device && array.written) array.aliased = true;
  }
  return kernel;
}

}  // namespace isokern::ir
