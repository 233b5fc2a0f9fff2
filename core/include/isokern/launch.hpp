#pragma once

#include <isokern/control.hpp>
#include <isokern/detail/callback.hpp>
#include <isokern/index.hpp>
#include <isokern/shape.hpp>
#include <string_view>

namespace isokern {

/// When a launch may compile a variant for its own layout. Results never depend on the choice.
enum class Specialize : uint8_t {
  automatic,  ///< at once for a kernel's first few layouts, and for later ones when they have done enough work
  always,     ///< at once
  never,      ///< never: run the general variant, which serves all values, sizes and strides
};

/// Whether a launch may give up the same bits for speed.
enum class Math : uint8_t {
  exact,  ///< the same bits on every exact device
  fast,   ///< contraction, and a GPU's approximate float functions, within the bounds of docs/math.md
};

/// What may be set for one launch, by name: `{.name = "saxpy", .math = Math::fast}`.
struct LaunchOptions {
  /// Names the kernel in generated source, dumps and profilers.
  std::string_view name = {};
  Math math = Math::exact;
  Specialize specialize = Specialize::automatic;
  /// Whether indices are kept in range, and races that the launch's numbers prove are refused. ISOKERN_CHECK=1
  /// overrides `false`.
  bool checked = true;
};

namespace detail {

struct Workspace;

/// Keeps the calling thread's tape recording for as long as it lives.
class ISOKERN_API Trace {
 public:
  Trace(const Shape& shape, const LaunchOptions& options, Location where);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Makes the shape count groups of this shape.
  void form_groups(const Shape& group);
  /// Traces `body(item)`, as often as the checks of host variables need.
  void record(Callback<void(const Handle&)> body);
  void submit();

 private:
  Shape shape_;
  LaunchOptions options_;
  Workspace* workspace_;
};

}  // namespace detail

/// Runs `body(Index)` once for each element of `shape`, in any order, on the device of the arrays that it touches.
/// `body` is called on the host, at every launch, to record the kernel; the kernel may run after launch returns.
/// If it has a device branch or loop, its first launch on a device calls it several times, to find host variables that
/// should be Vals. So it must have no host side effects.
template <class Body>
void launch(const Shape& shape, Body&& body, const LaunchOptions& options = {}, Location where = Location::here()) {
  detail::Trace trace(shape, options, where);
  trace.record([&](const detail::Handle& item) {
    Index index(item, shape.rank());
    detail::run_body(body, index);
  });
  trace.submit();
}

}  // namespace isokern
