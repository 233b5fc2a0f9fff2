#pragma once

#include <atomic>
#include <span>
#include <utility>

#include "core/device/timeline.hpp"
#include "core/device/view.hpp"
#include "core/runtime/queues/command_graph.hpp"

namespace isokern::detail {

/// Guards an input of a formula. It notices when isokern writes the view. A write to exposed memory cannot be noticed,
/// so there it keeps a snapshot, which kernels read in place of the view.
class Watch : private WriteWatch {
 public:
  /// `awaits_replay`: only a graph writes the view, which has no values until that is replayed.
  explicit Watch(ViewPtr view, bool awaits_replay = false);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Throws Error if isokern has written the view.
  void require_unchanged(Location where) const;

  /// Takes a snapshot if the view is exposed and has none.
  void take_snapshot(Location where);
  /// As take_snapshot, and returns the view to read. For elements that lie far apart, that is a compact copy.
  [[nodiscard]] ViewPtr capture(Location where);
  /// Where to read `part`, which is some of the watched elements: in the snapshot if there is one.
  [[nodiscard]] ViewPtr source(const ViewPtr& part) const;

  /// To be called when the application gets the view's address. The watches on its memory take a snapshot.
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
