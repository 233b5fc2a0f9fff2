// The checks of one launch, and the wording of what they find.
#pragma once

#include "backends/reference/races.hpp"
#include "core/trace/recording.hpp"

namespace isokern::reference {

/// A read that gave poison.
struct BadRead {
  ir::Value at;
  std::vector<int64_t> subscripts;
  bool in_range;  // if true, the element exists but was never written
};

class Sanitizer {
 public:
  Sanitizer(const ir::Kernel& kernel, const detail::Launch& launch, const Memory& memory)
      : kernel_(kernel), launch_(launch), memory_(memory), races_(kernel, launch.recording, memory) {}

  /// Records an access, and throws KernelError if it races. See Races::note.
  void note(const Access& access, Access::Kind kind, const char* element, bool changes = true);

  /// Reports that item `number` has used the value of a bad read. It throws for a read out of range. The report of a
  /// read of memory that was never written is only held back, and the item must end: if another item goes on to write
  /// there, the race is the better report.
  void used(int64_t number, const BadRead& read, const char* use);
  [[nodiscard]] bool holds_report() const { return !held_.empty(); }
  /// Throws the report that is held back, if any. Unless `finally`, it keeps a report about memory that a later group
  /// may still write.
  void release(bool finally) const;

  [[noreturn]] void wrote_out_of_range(int64_t number, ir::Value at, std::span<const int64_t> subscripts) const;
  /// Throws because two items of a group stand at different barriers, or have different values at one `uniform`.
  [[noreturn]] void diverged(int64_t number, ir::Value at, int64_t other, ir::Value other_at) const;

 private:
  [[nodiscard]] Location line(ir::Value at) const { return launch_.recording.sites[kernel_[at].site]; }
  [[nodiscard]] std::string item(int64_t number) const;

  const ir::Kernel& kernel_;
  const detail::Launch& launch_;
  const Memory& memory_;
  Races races_;
  std::string held_;
  ir::Value held_at_ = 0;
};

}  // namespace isokern::reference
