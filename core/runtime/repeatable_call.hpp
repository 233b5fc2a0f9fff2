// Lets a call that traces and launches kernels skip all that when it comes again. The first call is recorded as a list
// of allocations and prepared launches. A later one with an equal signature replays the list on its own arrays and
// host numbers.
#pragma once

#include <span>
#include <vector>

#include "core/runtime/signature.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

struct PreparedLaunch;

/// What a call has added. Its arrays are the first *roots* of a replay, and the allocations of its work follow them.
struct CallInputs {
  struct Numbers {
    uint64_t source;
    std::span<const uint64_t> values;
  };

  Signature signature;
  std::vector<const View*> roots;
  std::vector<Numbers> numbers;
  std::vector<ViewPtr> owned;
};

/// One call. The caller first adds everything that its work depends on, and then runs it. Work that does more than
/// allocate and launch, or that uses an array which was not added, is simply done again each time. So is a call
/// inside the work of another, which records it.
class RepeatableCall {
 public:
  using Results = std::vector<ViewPtr>;

  /// `kind` tells the work from that of all other calls. The line and the thread's Math count too.
  RepeatableCall(const void* kind, Location where);
  RepeatableCall(const RepeatableCall&) = delete;
  RepeatableCall& operator=(const RepeatableCall&) = delete;
  ~RepeatableCall();

  /// Whether the call may still be recorded or replayed. If not, adding to it does nothing.
  [[nodiscard]] bool is_repeatable() const { return inputs_ != nullptr; }
  /// Says that the work depends on something that cannot be added.
  void give_up();

  void add_word(uint64_t word) {
    if (inputs_ != nullptr) inputs_->signature.add(word);
  }
  void add(const Shape& shape) {
    if (inputs_ != nullptr) inputs_->signature.add(shape);
  }
  void add(const LaunchOptions& options);
  /// Adds an array that the work may use, or make views of. It must outlive the call, unless it `is_temporary`.
  void add(const ViewPtr& array, bool is_temporary = false);
  /// Adds host numbers that may differ from call to call. The work may use them only by listing their `source` in the
  /// Recording::sources of its launches.
  void add_numbers(uint64_t source, std::span<const uint64_t> values);

  /// For work whose inputs are not all known for sure. A recording with another `version` is not replayed. And now and
  /// then the work is done again in place of a replay; if it then comes out differently, `run` throws KernelError.
  void distrust(uint64_t version) { version_ = version; }

  /// Calls `work`, or replays it, and gives the arrays that it has made.
  Results run(Callback<Results()> work);
  [[nodiscard]] bool was_replayed() const { return was_replayed_; }

  /// Tells the call that the thread is recording, if any, of a launch that has just been submitted.
  static void note_launch(const PreparedLaunch& launch, const Recording& recording, const Shape& shape) {
    if (recorder_ != nullptr) [[unlikely]]
      record_launch(launch, recording, shape);
  }
  /// Keeps the call that the thread is recording, if any, from being replayed.
  static void spoil();

 protected:
  Location where_;

 private:
  class Recorder;

  static void record_launch(const PreparedLaunch& launch, const Recording& recording, const Shape& shape);

  __attribute__((tls_model("initial-exec"))) static inline thread_local Recorder* recorder_ = nullptr;

  CallInputs* inputs_ = nullptr;  // the thread's own
  uint64_t version_ = 0;
  bool was_replayed_ = false;
};

}  // namespace isokern::detail
