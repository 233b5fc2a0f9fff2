// The values and the memory accesses of one strip, while it is being widened.
#pragma once

#include <unordered_map>
#include <vector>

#include "core/compiler/vectorize/shapes.hpp"
#include "core/ir/builder.hpp"
#include "core/ir/target.hpp"

namespace isokern::ir {

class Lanes {
 public:
  /// `values` has what stands for each value of the source. For a linear one, that is its first lane.
  Lanes(Builder& b, const Kernel& source, const LaneShapes& shapes, const VectorUnit& unit, std::vector<Value>& values,
        int width)
      : b_(b), source_(source), shapes_(shapes), unit_(unit), values_(values), width_(static_cast<uint8_t>(width)) {}

  /// The number of each lane.
  Value index(Type type) { return b_.emit({.op = Op::lane_index, .type = type, .lanes = width_}); }
  /// All lanes of a value of the source: a vector, or a scalar that serves them all.
  Value all(Value old);
  /// One lane of a value of the source.
  Value one(Value old, Value lane);
  /// Declares a variable with a value for each lane.
  Value variable(Value first) {
    return b_.append({.op = Op::variable, .type = b_.type(first), .args = {first}, .lanes = width_});
  }
  Value any(Value mask) { return b_.op(Op::any, mask); }

  /// Emits an operation without effects.
  void compute(Value old);
  /// Emits a load or a store for the lanes of `mask`, of which there is at least one.
  void access(Value old, Value mask);
  /// The offset of a lane's element in a private array, where the lanes' elements are interleaved.
  Value private_offset(Value offset, Value lane);

 private:
  Value step(Value old);
  Value low_word(Value offset, int& budget);
  /// Emits the access with `operands` in place of its offset, and with its value if it is a store.
  Value emit_access(const Instr& access, Op load, Op store, std::vector<Value> operands);
  Value by_offsets(const Instr& access, Value mask);

  Builder& b_;
  const Kernel& source_;
  const LaneShapes& shapes_;
  const VectorUnit& unit_;
  std::vector<Value>& values_;
  uint8_t width_;
  std::unordered_map<Value, Value> steps_;  // of the linear values whose step is no constant
};

}  // namespace isokern::ir
