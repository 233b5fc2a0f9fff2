// Comparing two traces of one lambda, or two iterations of one loop.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "core/trace/recording.hpp"

namespace isokern::detail {

/// The nodes [first, end) of a recording.
struct NodeRange {
  const Recording& recording;
  uint32_t first;
  uint32_t end;
  size_t first_message;  // the number of messages that belong to earlier nodes
};

inline NodeRange whole(const Recording& recording) {
  return {recording, 0, static_cast<uint32_t>(recording.nodes.size()), 0};
}

class Comparer {
 public:
  /// `new_memory` lists what the lambda has allocated. Each trace has its own such arrays, so they are compared by
  /// origin and geometry, not by address.
  explicit Comparer(const std::vector<const void*>& new_memory) : new_memory_(new_memory) {}

  /// The position of the first node of `expected` that `found` lacks, or has with other operands, host numbers, arrays
  /// or messages. `skipped` lists the positions in `found`, in order, at which the body of a branch or loop was left
  /// out; those bodies of `expected` are ignored.
  std::optional<uint32_t> first_difference(const NodeRange& expected, const NodeRange& found,
                                           std::span<const uint32_t> skipped = {});

 private:
  [[nodiscard]] bool same_array(const ArrayUse& a, const ArrayUse& b) const;
  [[nodiscard]] bool same_node(const NodeRange& expected, Node a, const NodeRange& found, Node b, bool is_extent) const;

  const std::vector<const void*>& new_memory_;
  std::vector<uint32_t> partners_;  // for each node of `found` so far, its position in `expected`
};

}  // namespace isokern::detail
