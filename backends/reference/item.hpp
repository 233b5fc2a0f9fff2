// The interpreter's execution of one work-item.
#pragma once

#include <unordered_map>

#include "backends/reference/sanitizer.hpp"
#include "backends/reference/steps.hpp"
#include "core/support/integers.hpp"
#include "core/trace/recording.hpp"

namespace isokern::reference {

/// What the items of one launch share.
struct Run {
  const ir::Kernel& kernel;
  const std::vector<Step>& steps;
  const detail::Launch& launch;
  Memory memory;
  Sanitizer sanitizer{kernel, launch, memory};
};

/// Interprets one item at a time.
class Item {
 public:
  /// `slot` numbers this item among those that are alive at the same time, and selects its local arrays.
  Item(Run& run, size_t slot) : run_(run), kernel_(run.kernel), slot_(slot), registers_(run.kernel.size()) {}

  /// Restarts at the first instruction, as the given item. In a launch without groups, `group` is the item's own
  /// number.
  void start(int64_t group, int64_t local_item);
  /// Runs past the next barrier or `uniform`, and returns that instruction; or runs to the end, and returns the
  /// kernel's size.
  ir::Value advance();

  [[nodiscard]] int64_t number() const { return number_; }
  [[nodiscard]] uint64_t bits(ir::Value value) const { return registers_[value].bits; }

 private:
  /// The value of one instruction. `poison` is 0 for a clean value. Otherwise it is one more than the index of the load
  /// whose latest bad read the value depends on.
  struct Register {
    uint64_t bits = 0;
    ir::Value poison = 0;
  };

  /// A read that counts only if its value is selected.
  struct PendingRead {
    ir::Value at;
    const char* element;
    Use use;
  };

  // Each of these three runs the instruction `at`, and returns the next one to run.
  ir::Value execute(ir::Value at);
  ir::Value follow_control(ir::Value at);
  ir::Value modify(ir::Value at);

  [[nodiscard]] int64_t integer(ir::Value value) const { return static_cast<int64_t>(registers_[value].bits); }
  bool repeats(ir::Value opener);
  bool start_iteration(ir::Value range, detail::Int128 counter);
  Register select(ir::Value at);

  char* find(const ir::Instr& access);
  Register load(ir::Value at);
  /// The wrapped sum of `old` and `digit`. Any carry goes to the elements after the one that was found last.
  uint64_t add_digit(ir::Value at, uint64_t old, int64_t digit);
  bool is_unwritten(ir::Value at, const char* element);
  void note_read(ir::Value at, const char* element);
  /// Reports a poisoned operand of `instr` to the sanitizer. Returns false if there is one, and the item must then end.
  bool has_clean_operands(const ir::Instr& instr, const char* use);

  Run& run_;
  const ir::Kernel& kernel_;
  size_t slot_;
  std::vector<Register> registers_;

  int64_t group_ = 0;
  int64_t local_item_ = 0;
  int64_t number_ = 0;
  uint32_t epoch_ = 0;
  int strays_ = 0;  // counts the reads out of range whose values are sure to be used
  ir::Value next_ = 0;
  std::vector<int64_t> subscripts_;
  std::unordered_map<ir::Value, BadRead> bad_reads_;  // the latest bad read of each load
  std::vector<PendingRead> pending_;
  const uint8_t* moved_flags_ = nullptr;  // the written-flags of the element that was loaded last
};

}  // namespace isokern::reference
