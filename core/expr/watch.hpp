#pragma once

#include <atomic>
#include <span>
#include <utility>

#include "core/array/view.hpp"
#include "core/runtime/sequence.hpp"
#include "core/runtime/timeline.hpp"

namespace isokern::detail {

/// While it lives, the thread's work runs even inside ik::record.
class RecordingPause {
 public:
  RecordingPause() = default;
  RecordingPause(const RecordingPause&) = delete;
  RecordingPause& operator=(const RecordingPause&) = delete;
  ~RecordingPause() { Sequence::recording = paused_; }

 private:
  Sequence* paused_ = std::exchange(Sequence::recording, nullptr);
};

/// Whether the application can write the view's memory with no notice: it is wrapped, or data() has given its address.
inline bool is_exposed(const View& view) {
  return view.history != nullptr && (view.is_wrapped || view.history->is_exposed.load(std::memory_order_relaxed));
}

/// Guards an input of a formula. It notices when isokern writes the view. A write to exposed memory cannot be noticed,
/// so there it keeps a snapshot, which kernels read in place of the view.
class Watch {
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

  /// To be called for each submission.
  static void note(std::span<const ArrayUse> arrays) {
    for (const ArrayUse& array : arrays) {
      if (array.written && array.view->history != nullptr &&
          array.view->history->is_watched.load(std::memory_order_relaxed))
        note_write(*array.view);
    }
  }

 private:
  /// A copy of the watched memory from the byte `low` on.
  struct Snapshot {
    ViewPtr bytes;
    int64_t low = 0;
  };

  static void note_write(const View& written);
  void keep(const Snapshot& snapshot);

  ViewPtr view_;
  bool awaits_replay_;
  std::atomic<bool> changed_ = false;
  std::atomic<bool> has_snapshot_ = false;
  Snapshot snapshot_;  // set once, before has_snapshot_
};

}  // namespace isokern::detail
