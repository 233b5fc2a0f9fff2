#pragma once

#include <atomic>
#include <span>

#include "core/array/view.hpp"
#include "core/runtime/timeline.hpp"

namespace isokern::detail {

/// Notices whether a view is written while this lives.
class Watch {
 public:
  explicit Watch(ViewPtr view);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// Throws if it has been.
  void require_unchanged(Location where) const;

  /// To be called for each submission.
  static void note(std::span<const ArrayUse> arrays) {
    for (const ArrayUse& array : arrays) {
      if (array.written && array.view->history != nullptr &&
          array.view->history->is_watched.load(std::memory_order_relaxed))
        note_write(*array.view);
    }
  }

 private:
  static void note_write(const View& written);

  ViewPtr view_;
  std::atomic<bool> changed_ = false;
};

}  // namespace isokern::detail
