// The launches of one algorithm. Knowing them all lets their kernels compile in parallel, and lets the algorithm choose
// between two tilings by what has been precompiled.
#pragma once

#include <isokern/group.hpp>
#include <isokern/launch.hpp>
#include <optional>
#include <type_traits>
#include <vector>

#include "core/runtime/repeatable_call.hpp"
#include "core/runtime/store/bundle.hpp"
#include "core/trace/recording.hpp"

namespace isokern::detail {

/// A library kernel is traced differently for different shapes, so its general variant serves only shapes that are
/// tiled alike. For bundles it also has a general tiling, whose trace depends on no extent and gives the same bits.
enum class Tiling : uint8_t { fitted, general };

/// The limits that library kernels are tiled for: the device's own, or those that its bundle was made with.
Limits tiling_limits(const Device& device);

/// Whether the device is precompiling, or has a bundle. Then only a tiling may depend on an array's size, since one
/// bundle serves all sizes.
bool deals_with_bundles(const Device& device);

/// Launches are submitted in the order in which they are added: at once as long as their kernels are compiled, and from
/// the first that is not, when the list is complete.
class LaunchList {
 public:
  /// Calls `build(list)`, and returns its result once all that it has added is submitted. Meanwhile, only launches of
  /// the list may write the arrays that those use, or read the ones that they write. With a `tiling`, with_best_tiling
  /// takes that one.
  template <class Build>
  static auto run(const Device& device, std::optional<Tiling> tiling, const Build& build) {
    LaunchList list(device.state(), Purpose::run, tiling);
    if constexpr (std::is_void_v<decltype(build(list))>) {
      build(list);
      list.finish();
    } else {
      auto result = build(list);
      list.finish();
      return result;
    }
  }

  /// As ik::launch.
  template <class Body>
  void launch(const Shape& shape, Body&& body, const LaunchOptions& options, Location where) {
    Trace trace(shape, options, where);
    trace.record([&](const Handle& item) {
      Index index(item, shape.rank());
      run_body(body, index);
    });
    trace.submit(this);
  }

  /// As ik::launch_groups.
  template <class Body>
  void launch_groups(const Shape& grid, const Shape& group, Body&& body, const LaunchOptions& options, Location where) {
    Trace trace(grid, options, where);
    trace.form_groups(group);
    trace.record([&](const Handle& item) {
      Group view(item, grid, group);
      run_body(body, view);
    });
    trace.submit(this);
  }

  /// Adds the launches that `build(list, tiling)` adds to `list`, and gives its result. The tiling is the fitted one,
  /// unless a bundle is loaded and only the general one can run with no compiler. To find that out, `build` may be
  /// called for both, and so it must do nothing but allocate arrays and add launches.
  template <class Build>
  auto with_best_tiling(const Build& build) {
    if (tiling_) return build(*this, *tiling_);
    if (is_precompiling()) {
      LaunchList general(device_, Purpose::bundle);
      build(general, Tiling::general);
    }
    if (!has_bundle()) return build(*this, Tiling::fitted);

    LaunchList fitted(device_, Purpose::candidate);
    auto result = build(fitted, Tiling::fitted);
    if (fitted.needs_compiler()) {
      LaunchList general(device_, Purpose::candidate);
      auto other_result = build(general, Tiling::general);
      if (!general.needs_compiler()) {
        RepeatableCall::spoil();  // the fitted tiling may be compiled by the next call
        append(general);
        return other_result;
      }
    }
    append(fitted);
    return result;
  }

  /// Whether the launches are only compiled into a bundle, and never run. Then an algorithm also adds those that it
  /// needs only for longer inputs.
  [[nodiscard]] bool is_for_bundle() const { return purpose_ == Purpose::bundle; }

  /// Takes a finished recording, which it may change. The text of `options.name` must outlive the list.
  void add(Recording& recording, const Shape& shape, const LaunchOptions& options);

 private:
  enum class Purpose : uint8_t { run, candidate, bundle };

  struct Held {
    Recording recording;
    Shape shape;
    LaunchOptions options;
    bool is_counted = false;  // as in LaunchRequest
  };

  LaunchList(DeviceState& device, Purpose purpose, std::optional<Tiling> tiling = {})
      : device_(device), tiling_(tiling), purpose_(purpose) {}

  [[nodiscard]] bool is_precompiling() const;
  [[nodiscard]] bool has_bundle() const;
  /// Whether a launch has no variant that is ready. Each such launch counts toward the compilation of its kernel.
  bool needs_compiler();
  void append(LaunchList& candidate);
  /// Compiles what is missing, in parallel, and submits the launches that have been held back.
  void finish();

  DeviceState& device_;
  std::optional<Tiling> tiling_;
  Purpose purpose_;
  std::vector<Held> held_;
};

}  // namespace isokern::detail
