// A graph repeats one call of a function, which is right only if the next call would do the same. So ik::record calls
// the function twice, gives both calls the same new arrays, and compares what they submit.
#pragma once

#include <deque>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "core/device/memory_pool.hpp"
#include "core/device/view.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

/// The launches and copies of one call, in the user's terms: it does not depend on which variant of a kernel runs.
class Transcript {
 public:
  /// For the memory and the Geometry::reissue of each array of a first call, the reissue in the second.
  using Counterparts = std::map<std::pair<const void*, uint64_t>, uint64_t>;

  void add_launch(const Recording& recording, const Shape& shape);
  /// `values` are the bytes that a copy from the host takes, and `host_target` is where a copy to the host goes.
  void add_copy(std::span<const ArrayUse> arrays, std::string_view values = {}, const void* host_target = nullptr);
  void append(const Transcript& other);

  /// Throws Error, with the line of the ik::record, unless `second` has the same work.
  void require_same(const Transcript& second, Location where) const;

 private:
  struct Step {
    bool is_launch;
    Location where;  // of the launch, or where a copy's first array was made
    Shape shape = {};
    uint64_t code_hash = 0;
    uint64_t values_hash = 0;  // a hash of the host values
    std::vector<ArrayUse> arrays = {};
    const void* host_target = nullptr;

    [[nodiscard]] std::string name() const;
    /// How `other` differs, and the remedy. Null if it is the same work.
    [[nodiscard]] const char* difference(const Step& other, Counterparts& seen) const;
  };

  /// Throws for the step that only the longer of the two transcripts has.
  [[noreturn]] void fail_uneven(const Transcript& second, size_t step, Location where) const;

  std::vector<Step> steps_;
};

/// While this lives, it keeps the arrays that the calling thread allocates, to hand them out again after rewind().
class RepeatedAllocations final : AllocationScope {
 public:
  void rewind() { is_repeating_ = true; }

 private:
  /// After rewind(), the next kept array with the line, device, shape and item size of `wanted`. Else a new one.
  ViewPtr provide(const Geometry& wanted) override;

  // Matching by more than the order lets the first call allocate a workspace that the second finds ready.
  using Key = std::tuple<std::string_view, unsigned, uintptr_t, int, std::vector<int64_t>>;

  bool is_repeating_ = false;
  std::map<Key, std::deque<ViewPtr>> kept_;
};

/// Throws the Error of an ik::record whose function does something else at its second call.
[[noreturn]] void fail_unrepeatable(Location where, const std::string& difference);

}  // namespace isokern::detail
