// Where an array's memory comes from: the pool, or the application.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/array/watch.hpp"
#include "core/device/device_state.hpp"
#include "core/device/memory_pool.hpp"
#include "core/device/view.hpp"
#include "core/profile/profile.hpp"
#include "core/support/fail.hpp"
#include "core/support/integers.hpp"
#include "core/support/process.hpp"
#include "core/trace/gradient_tape.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

void check_strides(const Geometry& geometry, Location where) {
  if (geometry.strides.size() != static_cast<size_t>(geometry.shape.rank())) {
    fail<ShapeError>(where, "wrap: shape {} needs {} strides, but got {}", to_string(geometry.shape),
                     geometry.shape.rank(), geometry.strides.size());
  }
  Int128 reach = 1;
  for (size_t axis = 0; axis < geometry.strides.size(); ++axis) {
    const Int128 stride = geometry.strides[axis];
    reach += std::max<int64_t>(geometry.shape[axis] - 1, 1) * (stride < 0 ? -stride : stride);
    if (reach > INT64_MAX / geometry.item_size) {
      fail<ShapeError>(where, "wrap: shape {} with strides ({}) reaches over 2^63 bytes or more",
                       to_string(geometry.shape), fmt::join(geometry.strides, ", "));
    }
  }
}

bool repeats_elements(const Geometry& geometry) {
  for (size_t axis = 0; axis < geometry.strides.size(); ++axis) {
    if (geometry.strides[axis] == 0 && geometry.shape[axis] > 1) return geometry.shape.size() > 0;
  }
  return false;
}

/// `pointer` as a shared_ptr that keeps `owner` alive until the device's work that may use it is done.
std::shared_ptr<void> borrowed(void* pointer, std::shared_ptr<const void> owner, DeviceState& device) {
  if (owner.use_count() == 0) return {pointer, [](void*) {}};
  return {pointer, [owner = std::move(owner), &device](void*) {
            try {
              device.timeline().synchronize();
            } catch (const Error&) {
              // A failed device runs nothing any more, and its next use reports the failure.
            }
          }};
}

}  // namespace

ViewPtr allocate(const Shape& shape, int item_size, const Device& device, Location where) {
  const int64_t bytes = checked_bytes("allocate", shape, item_size, where);
  if (profile::is_on) at_line(where, "allocate", [&] { device.state().backend(); });  // opening it is no allocation
  const profile::Span span(profile::Kind::allocation, "allocate", where, bytes);
  ViewPtr view = at_line(where, "allocate", [&] {
    return AllocationScope::allocate(
        {.device = &device.state(), .origin = where, .item_size = item_size, .shape = shape});
  });
  note_allocation(view->memory.get());
  return view;
}

std::shared_ptr<void> allocate_pinned(const Shape& shape, int item_size, const Device& device, Location where) {
  const int64_t bytes = checked_bytes("pinned", shape, item_size, where);
  if (bytes == 0) return nullptr;
  std::shared_ptr<void> memory = bytes > host_memory_bytes() ? nullptr : at_line(where, "pinned", [&] {
    return device.state().backend().allocate_pinned(static_cast<size_t>(bytes));
  });
  if (memory == nullptr)
    fail<OutOfMemory>(where, "pinned: {} cannot pin {} bytes of host memory; copy in smaller pieces", device.id(),
                      bytes);
  return borrowed(memory.get(), memory, device.state());
}

ViewPtr wrap(ForeignMemory memory, const Shape& shape, int item_size, const Device& device, Location where) {
  DeviceState& state = device.state();
  checked_bytes("wrap", shape, item_size, where);
  Geometry geometry{.device = &state,
                    .is_wrapped = true,
                    .origin = where,
                    .item_size = item_size,
                    .shape = shape,
                    .strides = std::move(memory.strides)};
  if (geometry.strides.empty()) {
    geometry.strides = row_major_strides(shape);
  } else {
    check_strides(geometry, where);
  }
  if (!memory.writable) geometry.read_only = "wrapped const memory";
  if (repeats_elements(geometry)) geometry.read_only = "wrapped with a stride of 0";
  if (shape.size() == 0) return make_view(std::move(geometry));

  if (memory.pointer == nullptr) fail<DeviceError>(where, "wrap: expected memory for {}, got null", to_string(shape));
  if (reinterpret_cast<uintptr_t>(memory.pointer) % memory.alignment != 0) {
    fail<DeviceError>(where, "wrap: the pointer {} is not aligned to the {} bytes that its elements need",
                      memory.pointer, memory.alignment);
  }
  geometry.memory = memory.is_ordered ? std::shared_ptr<void>(std::move(memory.owner), memory.pointer)
                                      : borrowed(memory.pointer, std::move(memory.owner), state);
  if (memory.is_lent) {
    geometry.history = std::make_shared<History>();
    geometry.history->is_lent = true;
  } else {
    geometry.history =
        at_line(where, "wrap", [&] { return state.pool().history_of(memory.pointer, state.target().has_addresses); });
  }
  const auto view = std::make_shared<View>(std::move(geometry));
  if (memory.is_on_device) return view;
  view->residence =
      at_line(where, "wrap", [&] { return state.backend().check_foreign(memory.pointer, view->low, view->high); });
  return view;
}

void* address_of(const View& view, Location where) {
  refuse_tracked(view, "data()", where);
  if (view.memory == nullptr) return nullptr;
  if (view.offset != 0 && !view.device->target().has_addresses) {
    fail<DeviceError>(where,
                      "data: {} has buffers but no addresses, and this view starts {} bytes into its buffer; use the "
                      "data() of the whole array, or of a copy()",
                      view.device->id(), view.offset);
  }
  view.device->backend().expose(view.memory.get());
  return static_cast<char*>(view.memory.get()) + view.offset;
}

void* data_of(const View& view, Location where) {
  void* const address = address_of(view, where);
  Watch::note_exposure(view, where);
  return address;
}

}  // namespace isokern::detail
