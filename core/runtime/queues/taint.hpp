// Which bytes of a device's arrays come from work that has failed, or that may yet turn out to have.
#pragma once

#include <atomic>
#include <isokern/detail/callback.hpp>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "core/device/view.hpp"
#include "core/proof/prover.hpp"
#include "core/runtime/queues/report_log.hpp"

namespace isokern::detail {

struct Failure {
  explicit Failure(std::string text) : message(std::move(text)) {}

  std::string message;
  std::atomic<bool> is_thrown = false;  // a copy between devices gives one failure to two routers
};

/// How one launch or copy ends. It fails if its own kernel does, or else if one of its sources has.
struct Outcome {
  LaunchNote note = {};  // it has no text if it has no failure of its own
  std::vector<std::shared_ptr<Outcome>> sources = {};
  uint64_t thread = 0;    // the thread that submitted the work
  size_t queue = 0;       // the queue that the work runs on
  uint64_t serial = 0;    // rises with each submission
  bool delivers = false;  // the work writes memory that the application reads by itself

  bool has_run = false;  // the work is known to have run before the log was last read
  bool is_settled = false;
  std::shared_ptr<Failure> failure = {};

  [[nodiscard]] bool is_sound() const { return is_settled && failure == nullptr; }
};

using Outcomes = std::vector<std::shared_ptr<Outcome>>;

/// Maps ranges of memory to the outcomes of the work that wrote them. It keeps no array alive, and has no lock of its
/// own.
class Taint {
 public:
  /// A function that makes one outcome which depends on both of its arguments.
  using Join = Callback<std::shared_ptr<Outcome>(const std::shared_ptr<Outcome>&, const std::shared_ptr<Outcome>&)>;

  [[nodiscard]] bool empty() const { return marks_.empty(); }

  /// Adds the outcomes that the view's elements depend on.
  void collect(const View& view, Outcomes& outcomes) const;
  /// Notes a write to the view by work with this outcome; null for work that is sound.
  void write(const View& view, const proof::Footprint& footprint, const std::shared_ptr<Outcome>& outcome, Join join);
  /// Forgets what has turned out to be sound, and memory that has been dropped.
  void prune();

 private:
  struct Mark {
    std::weak_ptr<void> memory;
    uintptr_t buffer;  // 0 where memory has addresses
    int64_t low;       // an address, or an offset in the buffer
    int64_t high;
    ViewPtr pattern;  // a view that selects the marked bytes of [low, high); null for all
    bool is_exposed;
    std::shared_ptr<Outcome> outcome;

    [[nodiscard]] bool is_live() const;
    [[nodiscard]] bool has_pattern_of(const View& view) const;
  };

  static Mark extent_of(const View& view);

  std::unordered_map<const History*, std::vector<Mark>> marks_;
};

}  // namespace isokern::detail
