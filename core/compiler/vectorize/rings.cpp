// Unrolls a scalar loop that goes round a small local array, one element an iteration, as a parallel reduction does
// with its partial results. In the unrolled loop each element is a variable, so their sums run side by side in
// registers. Each copy of the body has its own exit: a loop for the rest would cost a short row a second misprediction.
#include <algorithm>
#include <bit>
#include <map>
#include <utility>

#include "core/compiler/vectorize/vectorize.hpp"
#include "core/ir/builder.hpp"

namespace isokern::ir {
namespace {

constexpr int64_t max_ring_length = 8;
constexpr int max_body_size = 60;  // instructions, without those of rare branches

class RingUnroller {
 public:
  explicit RingUnroller(const Kernel& source)
      : source_(source), match_(match_regions(source)), values_(source.size()), b_(source, source.stage) {}

  Kernel run() {
    for (Value v = 0; v < source_.size(); ++v) {
      if (const int64_t length = ring_length(v); length > 1) {
        unroll(v, length);
        v = match_[v];
      } else {
        values_[v] = b_.append(with_operands(source_[v], values_));
      }
    }
    return b_.finish();
  }

 private:
  [[nodiscard]] Value uncast(Value v) const {
    while (source_[v].op == Op::cast && is_integer(source_[source_[v].args[0]].type)) v = source_[v].args[0];
    return v;
  }

  /// If the instruction accesses a local array at the loop's count of iterations modulo its length, that length; else
  /// 0.
  [[nodiscard]] int64_t turns_ring(const Instr& instr, Value loop) const {
    if (instr.op != Op::load && instr.op != Op::store) return 0;
    const ArrayInfo& array = source_.arrays[instr.imm];
    const Instr& offset = source_[uncast(instr.args[0])];
    const auto length = static_cast<uint64_t>(array.local_size());
    if (array.space != Space::local || array.parts != 1 || !std::has_single_bit(length) || offset.op != Op::bit_and ||
        source_[offset.args[1]].op != Op::constant || source_[offset.args[1]].imm != length - 1)
      return 0;
    const Value count = uncast(offset.args[0]);
    const Instr& start = source_[source_[loop].args[0]];
    const bool is_counter = count == loop && start.op == Op::constant && start.imm % length == 0;
    const bool is_difference = source_[count].op == Op::sub && uncast(source_[count].args[0]) == loop &&
                               uncast(source_[count].args[1]) == uncast(source_[loop].args[0]);
    return is_counter || is_difference ? static_cast<int64_t>(length) : 0;
  }

  /// The length of the rings of a loop that is worth unrolling, or 0.
  [[nodiscard]] int64_t ring_length(Value loop) const {
    if (source_[loop].op != Op::range || is_independent(source_[loop]) || !is_signed(source_[loop].type)) return 0;
    int64_t length = 0;
    int size = 0;
    for (Value v = loop + 1; v < match_[loop]; v = is_rare(source_[v]) ? match_[v] : v + 1, ++size) {
      const Instr& instr = source_[v];
      if (is_loop(instr.op) || instr.op == Op::break_if || instr.op == Op::continue_if || instr.op == Op::local ||
          instr.lanes > 1 || (instr.op == Op::return_if && !is_failure_exit(instr)))
        return 0;
      if (!is_access(instr.op) || source_.arrays[instr.imm].space != Space::local) continue;
      const int64_t own = turns_ring(instr, loop);
      if (own == 0 || (length != 0 && own != length)) return 0;
      length = own;
    }
    return size <= max_body_size && length <= max_ring_length ? length : 0;
  }

  void unroll(Value loop, int64_t length) {
    std::map<uint64_t, std::vector<Value>> rings;  // the variables of each array
    for (Value v = loop + 1; v < match_[loop]; ++v) {
      const Instr& instr = source_[v];
      if (turns_ring(instr, loop) == 0 || rings.contains(instr.imm)) continue;
      for (int64_t k = 0; k < length; ++k) {
        const Value held = b_.append({Op::load, source_.arrays[instr.imm].type, instr.imm, {b_.integer(Type::i64, k)}});
        rings[instr.imm].push_back(b_.variable(held));
      }
    }
    const Value counter = b_.variable(values_[source_[loop].args[0]]);
    b_.control(Op::loop);
    Value next = b_.read(counter);
    for (int64_t k = 0; k < length; ++k) {
      b_.control(Op::break_if, {b_.op(Op::le, values_[source_[loop].args[1]], next)});
      values_[loop] = std::exchange(next, b_.op(Op::add, next, b_.like(next, 1)));
      for (Value v = loop + 1; v < match_[loop]; ++v) {
        Instr instr = with_operands(source_[v], values_);
        if (turns_ring(source_[v], loop) > 0) {
          instr.args[0] = rings[instr.imm][static_cast<size_t>(k)];
          instr = {instr.op == Op::load ? Op::read : Op::write, instr.type, 0, instr.args};
        }
        values_[v] = b_.append(std::move(instr));
      }
    }
    b_.write(counter, next);
    b_.control(Op::end);
    for (const auto& [array, variables] : rings) {
      for (int64_t k = 0; const Value variable : variables)
        b_.append({Op::store, Type::none, array, {b_.integer(Type::i64, k++), b_.read(variable)}});
    }
  }

  const Kernel& source_;
  std::vector<Value> match_;
  std::vector<Value> values_;
  Builder b_;
};

}  // namespace

Kernel unroll_rings(const Kernel& kernel) { return RingUnroller(kernel).run(); }

}  // namespace isokern::ir
