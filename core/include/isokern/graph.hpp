#pragma once

#include <isokern/detail/export.hpp>
#include <isokern/location.hpp>
#include <memory>

namespace isokern {
namespace detail {
class Sequence;
}

/// A shared handle to recorded launches and copies on one device. It keeps their arrays alive.
class ISOKERN_API Graph {
 public:
  /// Empty.
  Graph() = default;
  explicit Graph(std::shared_ptr<const detail::Sequence> sequence) : sequence_(std::move(sequence)) {}

  /// Submits the work again, in order and without tracing, to the calling thread's queue.
  void replay(Location where = Location::here()) const;

 private:
  std::shared_ptr<const detail::Sequence> sequence_;
};

namespace detail {

/// Collects what the calling thread submits for as long as it lives.
class ISOKERN_API Recorder {
 public:
  explicit Recorder(Location where);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  Graph finish();

 private:
  std::shared_ptr<Sequence> sequence_;
  Sequence* outer_;
};

}  // namespace detail

/// Calls `work`, and keeps the launches and copies that it makes instead of running them. Host values are frozen as
/// they are now. A wait, such as to_vector(), throws.
template <class Work>
Graph record(Work&& work, Location where = Location::here()) {
  detail::Recorder recorder(where);
  work();
  return recorder.finish();
}

}  // namespace isokern
