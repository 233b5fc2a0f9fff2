// Copies of an ik::Local share its elements. That cannot be told from a true copy until one of them is written and
// another is used afterwards, which is refused.
#pragma once

#include <cstdint>
#include <isokern/detail/trace.hpp>
#include <optional>
#include <vector>

namespace isokern::detail {

class Tape;

/// Follows the local arrays of one trace that have been copied. Its functions throw KernelError.
class LocalCopies {
 public:
  [[nodiscard]] bool empty() const { return names_.empty(); }
  void clear() {
    names_.clear();
    cells_.clear();
  }

  /// Returns a number for a new copy of the copy `from`. The original has the number 0.
  uint32_t copy(const Tape& tape, const Handle& array, uint32_t from);
  /// Notes that the element at the node `cell` was reached through the copy `through`.
  void access(const Tape& tape, uint32_t cell, uint32_t through);
  /// Notes a write to the element at the node `cell`.
  void write(const Tape& tape, uint32_t cell);
  /// For when the nodes from `first` on move.
  void forget_arrays_from(uint32_t first);

 private:
  struct Event {
    uint32_t position = 0;  // on the tape
    Location where = {};
  };

  /// The original or one copy. The number of a copy is its place in names_.
  struct Name {
    uint32_t array;  // the node that declares it
    uint32_t made;   // a position on the tape
    Event last_use = {};
    std::optional<Event> overwritten = {};  // through another name
  };

  struct Cell {
    uint32_t node;
    uint32_t name;
  };

  /// Null if the array has never been copied.
  Name* find(uint32_t array, uint32_t number);
  static bool is_stale(const Tape& tape, const Name& name);
  static void use(const Tape& tape, Name& name, Location where);

  std::vector<Name> names_;  // an original comes before its copies
  std::vector<Cell> cells_;  // those reached through a copy, in order
};

}  // namespace isokern::detail
