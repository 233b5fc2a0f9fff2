#pragma once

#include <functional>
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

ISOKERN_API Graph record_graph(const std::function<void()>& work, Location where);

}  // namespace detail

/// Keeps the launches and copies that `work` makes instead of running them. Host values are frozen as they are now. A
/// wait, such as to_vector(), throws.
///
/// `work` is called twice, and both calls get the same new arrays. Throws Error if the second call submits other work
/// than the first, as after `u = u + 1`, one `std::swap(u, next)` or `t += dt` on a host number.
template <class Work>
Graph record(Work&& work, Location where = Location::here()) {
  return detail::record_graph([&] { work(); }, where);
}

}  // namespace isokern
