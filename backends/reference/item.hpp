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
  /// `slot` tells it from the others that are alive with it.
  Item(Run& run, size_t slot) : run_(run), kernel_(run.kernel), slot_(slot), cells_(run.kernel.size()) {}

  /// `group` is the item itself in a launch without groups.
  void start(int64_t group, int64_t local_item);
  /// Runs past the next barrier or `uniform`, and returns that; or to the end, and returns the kernel's size.
  ir::Value advance();

  [[nodiscard]] int64_t number() const { return number_; }
  [[nodiscard]] uint64_t bits(ir::Value value) const { return cells_[value].bits; }

 private:
  /// Poison is the latest bad read by one load, which is told by its position plus one.
  struct Cell {
    uint64_t bits = 0;
    ir::Value poison = 0;
  };

  /// A read that counts only if its value is selected.
  struct PendingRead {
    ir::Value at;
    const char* element;
    Use use;
  };

  // These return the next instruction.
  ir::Value execute(ir::Value at);
  ir::Value follow_control(ir::Value at);
  ir::Value modify(ir::Value at);

  [[nodiscard]] int64_t integer(ir::Value value) const { return static_cast<int64_t>(cells_[value].bits); }
  bool repeats(ir::Value opener);
  bool start_round(ir::Value range, detail::Int128 counter);
  Cell select(ir::Value at);

  char* find(const ir::Instr& access);
  Cell load(ir::Value at);
  bool is_unwritten(ir::Value at, const char* element);
  void note_read(ir::Value at, const char* element);
  /// False if the item must end.
  bool has_clean_operands(const ir::Instr& instr, const char* use);

  Run& run_;
  const ir::Kernel& kernel_;
  size_t slot_;
  std::vector<Cell> cells_;

  int64_t group_ = 0;
  int64_t local_item_ = 0;
  int64_t number_ = 0;
  uint32_t epoch_ = 0;
  int strays_ = 0;  // the reads out of range whose values are sure to be used
  ir::Value next_ = 0;
  std::vector<int64_t> subscripts_;
  std::unordered_map<ir::Value, BadRead> bad_reads_;  // for each load, its latest
  std::vector<PendingRead> pending_;
  const uint8_t* moved_flags_ = nullptr;  // those of the latest load
};

}  // namespace isokern::reference
