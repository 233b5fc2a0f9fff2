// Graphs: launches and copies that are recorded once and replayed.
#pragma once

#include <functional>
#include <isokern/detail/export.hpp>
#include <isokern/location.hpp>
#include <memory>

namespace isokern {
namespace detail {
class CommandGraph;
}

/// @addtogroup api_queues
/// @{

/// A shared handle to recorded launches and copies on one device. It keeps their arrays alive.
class ISOKERN_API Graph {
 public:
  /// Makes an empty graph, whose replay does nothing.
  Graph() = default;
  /// @private Wraps commands that the library has recorded.
  explicit Graph(std::shared_ptr<const detail::CommandGraph> graph) : graph_(std::move(graph)) {}

  /// Submits the recorded work, in order and without tracing, to the calling thread's queue. It does not wait.
  void replay(Location where = Location::here()) const;

 private:
  std::shared_ptr<const detail::CommandGraph> graph_;
};

namespace detail {

ISOKERN_API Graph record_graph(const std::function<void()>& work, Location where);

}  // namespace detail

/// Records the launches and copies that `work()` makes on one device, and runs none of them. Host values are frozen as
/// they are now. A wait inside it, such as Array::to_vector(), throws Error.
///
/// `work` is called twice, and both calls get the same new arrays. Throws Error if the second call submits other work
/// than the first, as after `u = u + 1`, one `std::swap(u, next)` or `t += dt` on a host number.
template <class Work>
Graph record(Work&& work, Location where = Location::here()) {
  return detail::record_graph([&] { work(); }, where);
}

/// @}

}  // namespace isokern
