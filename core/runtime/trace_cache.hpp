// Lets a library kernel skip its trace when it is launched again with arrays of the same shapes and strides.
#pragma once

#include <vector>

#include "core/trace/tape.hpp"

namespace isokern::detail {

/// Everything that the trace of a library kernel depends on. Two launches with equal keys must record the same, apart
/// from which arrays they use.
class TraceKey {
 public:
  /// `kernel` tells the kernel from all others. The device's limits become part of the key.
  TraceKey(const void* kernel, const Device& device, Location where);

  void add(int64_t number) { words_.push_back(static_cast<uint64_t>(number)); }
  /// Adds an array that the kernel may use.
  void add(const ViewPtr& array, Type type);
  /// Says that the trace depends on something that no key can hold, such as a user's function.
  void invalidate() { is_valid_ = false; }

  /// If the calling thread has remembered a trace for this key, puts that on the new `tape`, and returns true.
  [[nodiscard]] bool recall(Tape& tape) const;
  /// Remembers what `tape` has recorded. It may replace another key's trace.
  void remember(const Tape& tape) const;

 private:
  std::vector<uint64_t> words_;
  std::vector<ViewPtr> arrays_;
  bool is_valid_ = true;
};

}  // namespace isokern::detail
