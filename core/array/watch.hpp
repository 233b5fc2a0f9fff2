#pragma once

#include <atomic>
#include <span>
#include <utility>

#include "core/device/timeline.hpp"
#include "core/device/view.hpp"
#include "core/runtime/queues/command_graph.hpp"

namespace isokern::detail {

/// Keeps a lazy formula from reading an input that has changed. A Watch notices when isokern writes its view. Writes to
/// exposed memory, whose address the application has, cannot be noticed, so for such memory it keeps a snapshot, which
/// kernels read in place of the view.
class Watch : private WriteWatch {
 public:
  /// `awaits_replay` means that only a command graph writes the view, which has no values until the graph is replayed.
  explicit Watch(ViewPtr view, bool awaits_replay = false);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Throws Error if isokern has written the view.
  void require_unchanged(Location where) const;

  [[nodiscard]] bool has_snapshot() const { return has_snapshot_; }
  /// Takes a snapshot if the view is exposed and has none.
  void take_snapshot(Location where);
  /// Preserves the present values if the view is exposed, and returns the view to read. That is the watched view, with
  /// a snapshot taken, or a compact copy if its elements lie far apart.
  [[nodiscard]] ViewPtr capture(Location where);
  /// The view from which to read `part`, a subset of the watched elements: its image in the snapshot if there is one,
  /// else `part` itself.
  [[nodiscard]] ViewPtr source(const ViewPtr& part) const;

  /// Makes the watches on the view's memory take a snapshot. Call it when the application gets the view's address.
  static void note_exposure(const View& view, Location where);

 private:
  /// A copy of the watched memory from the byte `low` on.
  struct Snapshot {
    ViewPtr bytes;
    int64_t low = 0;
  };

  void keep(const Snapshot& snapshot);

  bool awaits_replay_;
  std::atomic<bool> has_snapshot_ = false;
  Snapshot snapshot_;  // set once, before has_snapshot_
};

}  // namespace isokern::detail
