// Copies of an ik::Local share its elements. The sharing is observable only if one copy is written and another is used
// afterwards, so the tracer refuses exactly that.
#pragma once

#include <cstdint>
#include <isokern/detail/trace.hpp>
#include <optional>
#include <vector>

namespace isokern::detail {

class Tape;

/// Tracks the local arrays of one trace that have been copied. Its functions throw KernelError for the use of a copy
/// after a write through another.
class LocalCopies {
 public:
  [[nodiscard]] bool empty() const { return names_.empty(); }
  void clear() {
    names_.clear();
    elements_.clear();
  }

  /// Returns a number for a new copy of the copy `from`. The original has the number 0.
  uint32_t copy(const Tape& tape, const Handle& array, uint32_t from);
  /// Notes that the element at `node` was reached through the copy `through`.
  void access(const Tape& tape, uint32_t node, uint32_t through);
  /// Notes a write to the element at `node`.
  void write(const Tape& tape, uint32_t node);
  /// Stops tracking the arrays declared at node `first` or later, because those nodes are about to move.
  void forget_arrays_from(uint32_t first);

 private:
  struct Event {
    uint32_t position = 0;  // on the tape
    Location where = {};
  };

  /// One name of a local array: the original or a copy. The number of a copy is its index in names_.
  struct Name {
    uint32_t array;  // the node that declares the array
    uint32_t made;   // the position on the tape at which this name was made
    Event last_use = {};
    std::optional<Event> overwritten = {};  // a write through another name
  };

  struct CopyElement {
    uint32_t node;
    uint32_t name;
  };

  /// The copy `number` of `array`, where 0 is the original. Null if the array has never been copied.
  Name* find(uint32_t array, uint32_t number);
  static bool is_stale(const Tape& tape, const Name& name);
  static void use(const Tape& tape, Name& name, Location where);

  std::vector<Name> names_;            // an original comes before its copies
  std::vector<CopyElement> elements_;  // the elements reached through a copy, sorted by node
};

}  // namespace isokern::detail
