// Work-groups: items that share memory, wait for each other and combine values.
#pragma once

#include <isokern/combiners.hpp>
#include <isokern/detail/collectives.hpp>
#include <isokern/launch.hpp>
#include <isokern/local.hpp>

namespace isokern {

/// @addtogroup api_groups
/// @{

/// A subgroup: neighbouring items of a group, from Group::tile(), whatever the width of the hardware's warps. All items
/// of the tile must reach each of its collectives together, or the launch throws KernelError; other tiles may take
/// other branches and loops, or leave. A collective is not a barrier.
class Tile : public detail::Collectives {
 public:
  /// The tile's position in its group, from 0.
  [[nodiscard]] Int index(Location where = Location::here()) const {
    return Int(detail::own_index(launch(), detail::Op::local_item, where)) / constant(size());
  }
  /// The item's position in its tile, from 0.
  [[nodiscard]] Int local(Location where = Location::here()) const { return place(where); }

  /// A mask whose bit `k` tells whether `condition` holds in item `k` of the tile.
  [[nodiscard]] Val<uint32_t> ballot(const detail::Condition& condition) const {
    return Val<uint32_t>(together(detail::Op::ballot, detail::Type::u32, {&condition.handle, 1}, condition.where));
  }
  /// Whether `condition` holds in some item of the tile.
  [[nodiscard]] Val<bool> any(const detail::Condition& condition) const { return ballot(condition) != constant(0U); }
  /// Whether `condition` holds in every item of the tile.
  [[nodiscard]] Val<bool> all(const detail::Condition& condition) const {
    return ballot(condition) == constant(UINT32_MAX >> (32 - size()));
  }

 private:
  friend class Group;
  Tile(const detail::Handle& launch, int size) : Collectives(launch, size, size) {}
};

/// An item's view of its work-group, valid until its launch_groups() returns. All items must reach each barrier and
/// collective together, or the launch throws KernelError. A collective is not a barrier.
class Group : public detail::Collectives {
 public:
  /// @private Made by launch_groups().
  Group(const detail::Handle& launch, const Shape& grid, const Shape& shape)
      : Collectives(launch, static_cast<int>(shape.size()), detail::whole_group), grid_(grid), shape_(shape) {}

  /// The number of groups along each axis, as a host value.
  [[nodiscard]] const Shape& grid() const { return grid_; }
  /// The extents of one group, as a host value.
  [[nodiscard]] const Shape& shape() const { return shape_; }

  /// The group's position in the grid. It is uniform.
  [[nodiscard]] Index index(Location where = Location::here()) const {
    return {detail::own_index(launch(), detail::Op::item, where), grid_.rank()};
  }
  /// The item's position in the group.
  [[nodiscard]] Index local(Location where = Location::here()) const {
    return {detail::own_index(launch(), detail::Op::local_item, where), shape_.rank(), detail::Op::local_coordinate};
  }
  /// The item's position in the shape whose extents are the grid's times the group's, aligned at the last axis.
  [[nodiscard]] Index global(Location where = Location::here()) const {
    return {detail::own_index(launch(), detail::Op::global_item, where), std::max(grid_.rank(), shape_.rank()),
            detail::Op::global_coordinate};
  }

  /// Declares an array that the whole group shares, not initialised. The shape is compiled in. A kernel that needs more
  /// than DeviceInfo::max_shared_bytes throws DeviceError before it runs.
  template <Storable T>
  [[nodiscard]] Shared<T> shared(const Shape& shape, Location where = Location::here()) const {
    detail::own_index(launch(), detail::Op::item, where);  // throws in another launch
    return {shape, where};
  }

  /// Waits for the whole group, whose earlier accesses to shared and device memory then come before its later ones.
  void barrier(Location where = Location::here()) const {
    static_cast<void>(together(detail::Op::barrier, detail::Type::none, {}, where));
  }

  /// Whether `condition` holds in some item of the group. The result is uniform.
  [[nodiscard]] Val<bool> any(const detail::Condition& condition) const {
    const auto either = [](const Val<bool>& a, const Val<bool>& b) { return a | b; };
    return reduce(Val<bool>(detail::copy(condition.handle)), either, condition.where);
  }
  /// Whether `condition` holds in every item of the group. The result is uniform.
  [[nodiscard]] Val<bool> all(const detail::Condition& condition) const {
    return !any({!Val<bool>(detail::copy(condition.handle)), condition.where});
  }

  /// Gives `value`, with the promise that it is the same in all items, so that it may decide whether a barrier is
  /// reached. The `reference` device checks the promise.
  template <detail::Symbolic X, class T = detail::ValueOf<X>>
  [[nodiscard]] Val<T> uniform(const X& value, Location where = Location::here()) const {
    return Val<T>(together(detail::Op::uniform, detail::type_of<T>, {&value.handle(), 1}, where));
  }

  /// The subgroup of `items` neighbouring items that this item belongs to. Throws ShapeError unless `items` is a host
  /// integer that is a power of two, at most 32, and divides the group's size.
  [[nodiscard]] Tile tile(detail::Located items) const {
    detail::check_tile(items.value, size(), items.where);
    return {launch(), static_cast<int>(items.value)};
  }

 private:
  Shape grid_;
  Shape shape_;
};

/// Runs `body(Group)` for each item of each work-group. `grid` counts whole groups, and the shape `group` is compiled
/// in. The body is traced as that of launch() is, and the kernel may run after the call returns. Nothing orders one
/// group against another.
///
/// Throws DeviceError if a group exceeds the limits in DeviceInfo. 256 items and 16 KiB of shared arrays fit every
/// device tested.
template <class Body>
void launch_groups(const Shape& grid, const Shape& group, Body&& body, const LaunchOptions& options = {},
                   Location where = Location::here()) {
  detail::Trace trace(grid, options, where);
  trace.form_groups(group);
  trace.record([&](const detail::Handle& item) {
    Group view(item, grid, group);
    detail::run_body(body, view);
  });
  trace.submit();
}

/// @}

}  // namespace isokern
