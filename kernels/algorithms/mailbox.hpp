// How the groups of one launch pass tuples to each other.
#pragma once

#include <optional>

#include "core/runtime/launch_list.hpp"
#include "kernels/algorithms/members.hpp"

namespace isokern::detail {

/// Slots in device memory, each of which one item writes once. A slot is a run of 64-bit words, which must start as
/// zeros. A word has 32 bits of the tuple and a flag above them, so that it needs no fence.
class Mailbox {
 public:
  /// A slot to wait for, unless `exists` is false.
  struct Wanted {
    Int slot;
    std::optional<Val<bool>> exists = {};
  };

  /// The words of one slot.
  static int count_words(std::span<const Type> types);

  /// The slots begin at the word `first` of `words`.
  Mailbox(ViewPtr words, int first, std::vector<Type> types, Location where)
      : words_(std::move(words)), first_(first), types_(std::move(types)), where_(where) {}

  // These three record operations in a kernel. Each slot must be in range.
  void publish(const Int& slot, MemberSpan tuple) const;
  /// Waits until the slots have been published, and gives their tuples; zeros for one that does not exist.
  [[nodiscard]] std::vector<Members> await(std::span<const Wanted> wanted) const;
  /// Makes a slot all zeros again. No other item may still wait for it.
  void clear(const Int& slot) const;

 private:
  Term access(Atomic kind, const Int& slot, int word, std::span<const Handle> operands) const;

  ViewPtr words_;
  int first_;
  std::vector<Type> types_;
  Location where_;
};

/// At least `count` zero words for a Mailbox, which the next launch of the list must leave as zeros. `count` is at most
/// scratch_words. As a rule they are the queue's own, and need no launch to clear them.
ViewPtr zero_words(LaunchList& launches, int64_t count, const Device& device, Location where);

/// Whether a group of the device may wait for one that has started, or for all with lower numbers if few groups wait.
/// OpenCL does not promise that, and on a CPU a thread that waits could hold the core that the other needs.
inline bool can_groups_wait(const Device& device) {
  return device.info().backend == "cuda" || device.info().backend == "hip";
}

}  // namespace isokern::detail
