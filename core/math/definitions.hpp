// Tables of operations that are written once, in the kernel language, in terms of simpler ones. A pass looks an
// instruction up in a table, and splices its definition in its place.
#pragma once

#include <functional>
#include <isokern/detail/trace.hpp>
#include <map>
#include <mutex>

#include "core/ir/builder.hpp"

namespace isokern::math {

/// An operation as IR, in which `scalar` k stands for operand k. All of its branches are rare.
struct Definition {
  ir::Kernel body;
  ir::Value result = 0;

  /// Instantiates the body on `operands`: passes each instruction to `add`, and returns the value of the result.
  ir::Value splice(const std::vector<ir::Value>& operands, const std::function<ir::Value(const ir::Instr&)>& add) const;
  ir::Value splice(ir::Builder& b, const std::vector<ir::Value>& operands) const;
};

/// Definitions, by operation and types.
class Table {
 public:
  /// Records a definition on the active tape, and returns its result.
  using Tracer = std::function<detail::Handle()>;

  /// Adds a definition of `op`. `types` are those of the result and then of the operands. `define`, in define.hpp,
  /// deduces them.
  void add(ir::Op op, std::vector<ir::Type> types, Tracer tracer);

  /// The definition of an instruction, or null if there is none for its types. A definition is traced on first use, so
  /// no kernel may be being traced.
  [[nodiscard]] const Definition* find(const ir::Builder& b, const ir::Instr& instr) const;

 private:
  struct Entry {
    Tracer tracer;
    mutable std::once_flag traced;
    mutable Definition definition;
  };

  std::map<ir::Op, std::map<std::vector<ir::Type>, Entry>> entries_;
};

/// The definitions of the operations that expanded IR does not have.
const Table& functions();
/// Replacements for Math::fast, where a target has fast functions.
const Table& fast_functions();
/// The float rsqrt, reciprocal and sqrt of refinements.hpp, for ir::Target::refines_sqrt_and_reciprocal.
const Table& refinements();
/// Correctly rounded operations, in terms of a driver's approximate ones.
const Table& corrections();
/// The operations on f16 or bf16 values that are held as f32: `bit_cast` to and from u16, `cast` to round, `fma` and
/// `nextafter`.
const Table& half_functions(ir::Type half);

// Each of these functions adds one family of definitions to a table.
void add_complex(Table& table);
void add_corrections(Table& table);
void add_error_function(Table& table);
void add_exponential(Table& table);
void add_fast(Table& table);
void add_gamma(Table& table);
void add_half(Table& table);
void add_bfloat16(Table& table);
void add_integers(Table& table);
void add_inverse_trigonometric(Table& table);
void add_logarithm(Table& table);
void add_refinements(Table& table);
void add_roots(Table& table);
void add_rounding(Table& table);
void add_trigonometric(Table& table);

}  // namespace isokern::math
