// Launching a kernel, and the options of a launch.
#pragma once

#include <isokern/control.hpp>
#include <isokern/detail/callback.hpp>
#include <isokern/index.hpp>
#include <isokern/shape.hpp>
#include <string_view>

namespace isokern {

/// @addtogroup api_kernels
/// @{

/// When a launch may compile a variant for its own layout. Results never depend on the choice.
enum class Specialize : uint8_t {
  automatic,  ///< compile at once for a kernel's first four layouts, and for a later one after 2^22 items of work
  always,     ///< compile for each new layout at once
  never,      ///< run the general variant, which serves all values, sizes and strides
};

/// Whether a launch may trade identical results on all devices for speed.
enum class Math : uint8_t {
  exact,   ///< give the same bits on every exact device
  fast,    ///< fuse products into sums, and use a GPU's approximate `float` functions and all its matrix units
  scoped,  ///< that of the innermost UseMath around the launch, or else `exact`
};

/// While it lives, `math` is the calling thread's default: for expressions that are evaluated, for library calls, and
/// for launches that do not name another. Scopes nest. Statistics such as mean() and norm(), sorts and random
/// numbers stay exact.
class ISOKERN_API UseMath {
 public:
  /// Makes `math` the calling thread's default.
  [[nodiscard]] explicit UseMath(Math math);
  UseMath(const UseMath&) = delete;
  UseMath& operator=(const UseMath&) = delete;
  /// Restores the previous default.
  ~UseMath();

 private:
  Math previous_;
};

namespace detail {
/// That of the calling thread's innermost UseMath, or else Math::exact.
ISOKERN_API Math current_math();
}  // namespace detail

/// The options of one launch, set by name: `{.name = "saxpy", .math = Math::fast}`.
struct LaunchOptions {
  /// Names the kernel in generated source, dumps and profilers.
  std::string_view name = {};
  /// Whether floating-point results must have the same bits on every exact device.
  Math math = Math::scoped;
  /// When a variant is compiled for the launch's layout.
  Specialize specialize = Specialize::automatic;
  /// Whether indices are kept in range, and races that the launch's numbers prove are refused. Without the checks, a
  /// stray write may corrupt other arrays or end the process. `ISOKERN_CHECK=1` overrides `false`.
  bool checked = true;
};

namespace detail {

class LaunchList;
struct Workspace;

/// One launch while it is traced. The calling thread's tape records for as long as the Trace lives.
class ISOKERN_API Trace {
 public:
  Trace(const Shape& shape, const LaunchOptions& options, Location where);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Makes this a launch of work-groups of the shape `group`, which the launch's own shape then counts.
  void form_groups(const Shape& group);
  /// Traces `body(item)`, as often as the checks of host variables need.
  void record(Callback<void(const Handle&)> body);
  /// Submits the launch, or adds it to a list of the library's own.
  void submit(LaunchList* list = nullptr);

 private:
  /// Makes a launch with parallel loops one of groups, on a device that runs those on tiles.
  void give_items_tiles();

  Shape shape_;
  LaunchOptions options_;
  Workspace* workspace_;
  uint64_t span_ = 0;  // the profiler's
};

}  // namespace detail

/// Runs `body(Index)` once for each element of `shape`, in any order, on the device of the arrays that it touches. The
/// kernel may run after the call returns. An empty shape runs nothing.
///
/// `body` is called on the host, at every launch, to record the kernel. If it has a device branch or loop, its first
/// launch on a device calls it several times, to find host variables that should be Vals. So it must have no host side
/// effects.
///
/// Throws KernelError for a mistake in the kernel, such as arrays of two devices, or an index out of range or a race
/// that the launch's numbers prove. A failure on the device is thrown by the next wait at the latest. Throws
/// DeviceError if the device lacks a capability, or its compiler fails.
template <class Body>
void launch(const Shape& shape, Body&& body, const LaunchOptions& options = {}, Location where = Location::here()) {
  detail::Trace trace(shape, options, where);
  trace.record([&](const detail::Handle& item) {
    Index index(item, shape.rank());
    detail::run_body(body, index);
  });
  trace.submit();
}

/// @}

}  // namespace isokern
