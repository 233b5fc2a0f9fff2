// Which of a kernel's float host numbers are compiled in, and when. As constants they save registers and fold into the
// arithmetic around them, but each set of values costs a compilation. So only a kernel that does much arithmetic gets
// them, only for numbers that have never changed, and only once its launches have done enough work to repay that.
#pragma once

#include <span>
#include <vector>

#include "core/ir/layout_key.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

class FloatConstants {
 public:
  /// For a traced kernel, and the recording of its first launch.
  FloatConstants(const ir::Kernel& kernel, const Recording& recording, bool is_on_gpu);

  /// Whether the kernel has floats that would be worth compiling in.
  [[nodiscard]] bool may_pay() const { return !steady_.empty(); }
  /// Takes note of a launch's host numbers. A float that differs from its first value is an argument from then on.
  void observe(std::span<const uint64_t> scalars);
  /// Takes note that a variant with constants has been given up, since one of them changed.
  void note_waste();

  /// How many launches of `items` a variant must have run before it is compiled again with constants; at least 1.
  [[nodiscard]] int64_t launches_due(int64_t items) const;
  /// `classes`, with the floats that have never changed as constants.
  [[nodiscard]] std::vector<ir::ScalarClass> added_to(std::vector<ir::ScalarClass> classes) const;

 private:
  struct Steady {
    uint32_t scalar;
    uint64_t bits;
  };

  std::vector<Steady> steady_;
  double item_operations_;
  double due_operations_;
  bool has_wasted_ = false;
};

}  // namespace isokern::detail
