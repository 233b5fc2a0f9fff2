// How one pass of a reduction is shared among groups and their items. No choice here changes a bit.
#pragma once

#include "kernels/algorithms/reduce_pass.hpp"

namespace isokern::detail {

/// A group has `outer` by `along` by `inner` items. Each gives one folded value, or else combines `run` values, in
/// each of `columns` neighbouring columns.
struct ReduceTiles {
  int outer;
  int along;
  int inner;
  int run;
  int columns;
  /// The number of partitions of `along` whose reads a CPU interleaves, since its prefetchers get further with several
  /// sequences of addresses than with one.
  int partitions;
  /// If not 0, the group has this many items. They first compute its values into shared memory, in the order of the
  /// line, and the first `along` of them then fold those.
  int stagers = 0;
};

/// The choices that ReducePass traces its kernel by.
class ReducePlan {
  friend class ReducePass;

  ReducePlan(Sources input, const Reducer& reducer, bool is_first, Tiling tiling);

  static constexpr int radix = 4;  // the values that an item combines at each level in shared memory

  /// Whether a GPU does better with one value for each item. Heavy values then run as in a launch of their own, and a
  /// short line is spread over the whole device.
  [[nodiscard]] bool suits_item_for_each() const;
  /// The items along the axis that combine what has been handed over.
  [[nodiscard]] int gatherers() const;
  [[nodiscard]] int64_t mailbox_words() const;
  [[nodiscard]] bool can_hand_over() const;
  /// The types of the members of an input value.
  [[nodiscard]] std::vector<Type> input_types() const;
  [[nodiscard]] ReduceTiles fitted_tiles() const;
  /// Whether a CPU spends so much of its time in the last blocks of rows that the number of their leaves is compiled
  /// in. Only one of those then needs a mask.
  [[nodiscard]] bool has_known_end() const;
  /// Whether every group checks the edges.
  [[nodiscard]] bool is_always_ragged() const;
  [[nodiscard]] bool is_ragged() const;

  Sources input_;
  const Reducer& reducer_;
  const Combiner& combiner_;
  bool starts_;  // whether the input is values, from which the reducer starts
  Device device_;
  Shape shape_;
  bool is_general_;
  bool is_small_;
  int step_;
  int fold_;
  int64_t length_;  // the length of the axis after folding
  bool by_blocks_;  // whether edges are checked for each block, which `cpu` runs as one vector, and not for each group
  bool unrolls_;    // a cheap expression on a large input is compiled once for each value that an item reads
  bool has_item_for_each_;
  ReduceTiles tiles_;
  int span_;  // the folded values along the axis that one group combines
  Shape grid_;
  bool hands_over_;
  bool finishes_;
};

}  // namespace isokern::detail
