// One function of LLVM's textual IR, while it is being printed.
#pragma once

#include <fmt/format.h>

#include <set>
#include <string>
#include <unordered_map>

#include "core/ir/kernel.hpp"
#include "core/ir/target.hpp"
#include "core/platform/processor.hpp"

namespace isokern::llvm {

/// A value of LLVM's, or with no name, its type. A vector of bools has `bits` in each lane, which are all equal.
struct Operand {
  int bits = 1;
  bool is_float = false;
  int lanes = 1;
  std::string name = {};

  [[nodiscard]] std::string type() const;
  /// The type as the name of an intrinsic spells it: "v8f32".
  [[nodiscard]] std::string suffix() const;
  [[nodiscard]] std::string typed() const { return type() + ' ' + name; }
  [[nodiscard]] Operand with_lanes(int count) const { return {bits, is_float, count}; }
  [[nodiscard]] Operand integers(int width) const { return {width, false, lanes}; }
};

Operand type_of(ir::Type type, int lanes = 1);
Operand integer(int bits, int64_t value);

class Function {
 public:
  Function(const ir::Kernel& source, const platform::InstructionSet& set, std::set<std::string>& declarations)
      : kernel(source), unit(set.vectors), workarounds(set.llvm_workarounds), declarations_(declarations) {}

  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    code_.append("  ").append(fmt::format(format, std::forward<Args>(args)...)) += '\n';
  }

  /// Adds an instruction whose result is of this type.
  template <class... Args>
  Operand add(Operand type, fmt::format_string<Args...> format, Args&&... args) {
    type.name = new_name();
    line("{} = {}", type.name, fmt::format(format, std::forward<Args>(args)...));
    return type;
  }

  std::string new_name() { return fmt::format("%v{}", count_++); }
  /// Starts the basic block with this name.
  void label(const std::string& name) { code_ += name.substr(1) + ":\n"; }
  /// Reserves memory on the stack, and returns its address.
  std::string allocate(const std::string& type, std::string name = {});

  Operand binary(std::string_view op, const Operand& a, const Operand& b);
  Operand convert(std::string_view op, const Operand& x, const Operand& to);
  /// Sign-extends or truncates integers.
  Operand resize(const Operand& x, int bits);
  Operand splat(const Operand& x, int lanes);
  /// The vector whose lane k is lane `pick(k)` of `a` and `b` joined, or anything where that is negative.
  template <class Pick>
  Operand shuffle(const Operand& a, const Operand& b, int lanes, const Pick& pick) {
    std::string picks;
    for (int k = 0; k < lanes; ++k)
      picks += (k > 0 ? ", i32 " : "i32 ") + (pick(k) < 0 ? "undef" : std::to_string(pick(k)));
    return add(a.with_lanes(lanes), "shufflevector {}, {}, <{} x i32> <{}>", a.typed(), b.typed(), lanes, picks);
  }
  /// Calls an intrinsic, and declares it. Each of `arguments` is a type and a value. An empty `result` is void.
  std::string call(const std::string& result, const std::string& name,
                   const std::vector<std::pair<std::string, std::string>>& arguments);
  /// Calls an intrinsic whose result and operands have one type.
  Operand intrinsic(std::string_view name, const std::vector<Operand>& operands, std::string_view flag = {});

  /// What stands for a value of the kernel.
  [[nodiscard]] Operand value(ir::Value v) const;
  void define(ir::Value v, Operand operand) { values_[v] = std::move(operand); }
  Operand spread(ir::Value v, int lanes) { return splat(value(v), lanes); }
  /// A bool as a vector with `bits` in each lane.
  Operand mask(ir::Value v, int lanes, int bits) { return splat(resize(value(v), bits), lanes); }
  /// A bool as a vector of i1.
  Operand predicate(ir::Value v, int lanes);
  /// The bits of a vector of bools that meets no data. Without mask registers, LLVM would keep a vector of i1 packed
  /// from one basic block to the next, and unpack it at each use.
  [[nodiscard]] int mask_bits(int lanes) const;

  /// The text between the braces.
  [[nodiscard]] std::string text() const { return allocations_ + code_; }

  const ir::Kernel& kernel;
  const ir::VectorUnit& unit;
  ir::Workarounds workarounds;

 private:
  std::set<std::string>& declarations_;
  std::unordered_map<ir::Value, Operand> values_;
  std::string allocations_;
  std::string code_;
  int count_ = 0;
};

/// Prints an instruction that computes a value from its operands alone.
Operand print_arithmetic(Function& f, const ir::Instr& instr);
/// Prints an access to an array, whose address is called %a and its number.
Operand print_access(Function& f, const ir::Instr& instr);
/// Says for each access how many bytes ahead it prefetches, or 0.
std::vector<int> plan_prefetches(const ir::Kernel& kernel);
/// Prints a prefetch of what a later vector of this access will need.
void print_prefetch(Function& f, const ir::Instr& access, int bytes_ahead);

}  // namespace isokern::llvm
