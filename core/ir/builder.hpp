// Writing a kernel, and rewriting one instruction by instruction.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::ir {

class Builder {
 public:
  /// Starts a kernel with everything of `model` but its code.
  Builder(const KernelHeader& model, Stage stage);

  /// Adds the instruction as it is.
  Value append(Instr instr);
  /// Adds the instruction unless it folds, or a visible value already has its result.
  Value emit(Instr instr);

  /// An operation whose type follows from its operands.
  Value op(Op op, Value a) { return emit({op, type(a), 0, {a}}); }
  Value op(Op op, Value a, Value b);
  Value select(Value condition, Value a, Value b) { return emit({Op::select, type(a), 0, {condition, a, b}}); }
  Value cast(Type to, Value a) { return emit({Op::cast, to, 0, {a}}); }
  Value bit_cast(Type to, Value a) { return emit({Op::bit_cast, to, 0, {a}}); }

  Value integer(Type type, int64_t value) { return bits(type, static_cast<uint64_t>(value)); }
  Value bits(Type type, uint64_t value) { return emit({Op::constant, type, canonical(type, value)}); }
  Value real(Type type, double value);
  /// An integer constant with the type of `model`.
  Value like(Value model, int64_t value) { return integer(type(model), value); }
  Value argument(const Argument& argument);

  Value range(Value start, Value stop) { return emit({Op::range, type(start), 0, {start, stop, like(start, 1)}}); }
  /// Opens a loop with an i64 counter, none of whose iterations reads what another writes.
  Value independent_range(Value start, Value stop) {
    return append({Op::range, Type::i64, 1, {start, stop, like(start, 1)}});
  }
  void control(Op op, std::vector<Value> args = {}) { emit({op, Type::none, 0, std::move(args)}); }

  Value variable(Value first) { return append({Op::variable, type(first), 0, {first}}); }
  Value read(Value variable) { return append({Op::read, type(variable), 0, {variable}}); }
  void write(Value variable, Value value) { append({Op::write, Type::none, 0, {variable, value}}); }
  /// Adds a branch with what `body()` adds in it.
  template <class Body>
  void when(Value condition, Body&& body) {
    control(Op::if_, {condition});
    body();
    control(Op::end);
  }

  /// Adds an array to the kernel, and returns its number.
  uint64_t add_array(ArrayInfo array) {
    kernel_.arrays.push_back(std::move(array));
    return kernel_.arrays.size() - 1;
  }

  /// Declares a local or shared array of the library's own, which is not cleared, and returns its number.
  uint64_t add_buffer(Space space, Type type, int64_t size);

  /// The instruction that gives `value`. The reference lasts until the next instruction is added.
  [[nodiscard]] const Instr& operator[](Value value) const { return kernel_[value]; }
  [[nodiscard]] Type type(Value value) const { return kernel_[value].type; }
  /// The canonical bits of a constant integer or bool.
  [[nodiscard]] std::optional<uint64_t> known(Value value) const;

  Kernel& kernel() { return kernel_; }
  Kernel finish() { return std::move(kernel_); }

 private:
  struct Hash {
    size_t operator()(const Instr& instr) const;
  };

  void infer_lanes(Instr& instr) const;
  [[nodiscard]] bool mergeable(const Instr& instr) const;

  Kernel kernel_;
  std::unordered_map<Instr, Value, Hash> visible_;
  std::vector<Value> merged_;    // the entries of visible_, oldest first
  std::vector<size_t> regions_;  // for each open region, the size of merged_ at its start
  std::map<std::tuple<Argument::Source, uint32_t, Argument::Transform, Type>, uint64_t> arguments_;
};

// `lesser` and `greater` emit a comparison and a select, since lowered IR has no min or max. Each gives `y` if the two
// are equal or unordered.
inline Value lesser(Builder& b, Value x, Value y) { return b.select(b.op(Op::lt, x, y), x, y); }
inline Value greater(Builder& b, Value x, Value y) { return b.select(b.op(Op::lt, y, x), x, y); }

/// `instr` with each operand replaced by its entry in `values`.
inline Instr with_operands(Instr instr, const std::vector<Value>& values) {
  for (Value& arg : instr.args) arg = values[arg];
  return instr;
}

/// Calls `step(instr, old)` for each instruction of `source`, with operands that are what `step` returned for them.
template <class Step>
void rewrite(const Kernel& source, Step&& step) {
  std::vector<Value> values(source.size());
  for (Value old = 0; old < source.size(); ++old) values[old] = step(with_operands(source[old], values), old);
}

/// A binary operation on the canonical bits of two integers or bools of `type`. The result is not yet canonical.
std::optional<uint64_t> evaluate(Op op, Type type, uint64_t x, uint64_t y);

/// A simpler value with the result of `instr`, if there is one. May put the operands of `instr` in canonical order.
/// Only integers and bools fold: float arithmetic stays exactly as written.
std::optional<Value> fold(Builder& b, Instr& instr);

}  // namespace isokern::ir
