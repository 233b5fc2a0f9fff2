// Work-groups: items that share memory, wait for each other and combine values.
#pragma once

#include <isokern/combiners.hpp>
#include <isokern/detail/collectives.hpp>
#include <isokern/launch.hpp>
#include <isokern/local.hpp>

namespace isokern {

/// Neighbouring items of a group, whatever the width of the hardware's warps.
class Tile : public detail::Collectives {
 public:
  /// The tile's number in its group.
  [[nodiscard]] Int index(Location where = Location::here()) const {
    return Int(detail::own_index(launch(), detail::Op::local_item, where)) / constant(size());
  }
  /// The item's number in its tile.
  [[nodiscard]] Int local(Location where = Location::here()) const { return place(where); }

  /// Bit `k` tells whether the condition holds in item `k`.
  [[nodiscard]] Val<uint32_t> ballot(const detail::Condition& condition) const {
    return Val<uint32_t>(together(detail::Op::ballot, detail::Type::u32, {&condition.handle, 1}, condition.where));
  }
  /// Whether the condition holds in some item of the tile.
  [[nodiscard]] Val<bool> any(const detail::Condition& condition) const { return ballot(condition) != constant(0U); }
  /// Whether it holds in all of them.
  [[nodiscard]] Val<bool> all(const detail::Condition& condition) const {
    return ballot(condition) == constant(UINT32_MAX >> (32 - size()));
  }

 private:
  friend class Group;
  Tile(const detail::Handle& launch, int size) : Collectives(launch, size, size) {}
};

/// An item's view of its work-group. It is valid until its launch returns.
class Group : public detail::Collectives {
 public:
  Group(const detail::Handle& launch, const Shape& grid, const Shape& shape)
      : Collectives(launch, static_cast<int>(shape.size()), detail::whole_group), grid_(grid), shape_(shape) {}

  /// The count of groups along each axis.
  [[nodiscard]] const Shape& grid() const { return grid_; }
  /// The extents of one group.
  [[nodiscard]] const Shape& shape() const { return shape_; }

  /// The group's place in the grid.
  [[nodiscard]] Index index(Location where = Location::here()) const {
    return {detail::own_index(launch(), detail::Op::item, where), grid_.rank()};
  }
  /// The item's place in the group.
  [[nodiscard]] Index local(Location where = Location::here()) const {
    return {detail::own_index(launch(), detail::Op::local_item, where), shape_.rank(), detail::Op::local_coordinate};
  }
  /// The item's place in the shape whose extents are the grid's times the group's, aligned at the last axis.
  [[nodiscard]] Index global(Location where = Location::here()) const {
    return {detail::own_index(launch(), detail::Op::global_item, where), std::max(grid_.rank(), shape_.rank()),
            detail::Op::global_coordinate};
  }

  /// An array for the whole group, not initialised. The shape is compiled in.
  template <Element T>
  [[nodiscard]] Shared<T> shared(const Shape& shape, Location where = Location::here()) const {
    detail::own_index(launch(), detail::Op::item, where);  // throws in another launch
    return {shape, where};
  }

  /// Waits for the whole group, whose earlier accesses to shared and device memory then come before its later ones.
  void barrier(Location where = Location::here()) const {
    static_cast<void>(together(detail::Op::barrier, detail::Type::none, {}, where));
  }

  /// Whether the condition holds in some item of the group. The result is uniform.
  [[nodiscard]] Val<bool> any(const detail::Condition& condition) const {
    const auto either = [](const Val<bool>& a, const Val<bool>& b) { return a | b; };
    return reduce(Val<bool>(detail::copy(condition.handle)), either, condition.where);
  }
  /// Likewise, whether it holds in all of them.
  [[nodiscard]] Val<bool> all(const detail::Condition& condition) const {
    return !any({!Val<bool>(detail::copy(condition.handle)), condition.where});
  }

  /// Promises that all items have the same value, which can then steer a barrier. `reference` checks the promise.
  template <detail::Symbolic X, class T = detail::ValueOf<X>>
  [[nodiscard]] Val<T> uniform(const X& value, Location where = Location::here()) const {
    return Val<T>(together(detail::Op::uniform, detail::type_of<T>, {&value.handle(), 1}, where));
  }

  /// `items` is a power of two, at most 32, that divides the group's size.
  [[nodiscard]] Tile tile(detail::Located items) const {
    detail::check_tile(items.value, size(), items.where);
    return {launch(), static_cast<int>(items.value)};
  }

 private:
  Shape grid_;
  Shape shape_;
};

/// Runs `body(Group)` for each item of each group. `grid` counts whole groups, and `group` is compiled in. Groups of up
/// to 256 items, with 16 KiB of shared arrays, run on every conforming device; DeviceInfo has the limits of each.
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

}  // namespace isokern
