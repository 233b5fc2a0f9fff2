// Moving elements between the host and devices.
#include <cstring>

#include "core/array/view.hpp"
#include "core/runtime/device_state.hpp"
#include "core/support/fail.hpp"
#include "core/support/host.hpp"
#include "core/trace/tape.hpp"

namespace isokern::detail {
namespace {

/// Copies strided host memory to `target` in row-major order, and returns the end of what it wrote.
template <class Size>
char* gather(const char* source, std::span<const Dimension> dimensions, int unit, Size size, char* target) {
  const int64_t step = dimensions[0].stride * unit;
  for (int64_t k = 0; k < dimensions[0].extent; ++k) {
    if (dimensions.size() > 1) {
      target = gather(source + k * step, dimensions.subspan(1), unit, size, target);
    } else {
      std::memcpy(target, source + k * step, size);
      target += size;
    }
  }
  return target;
}

void gather(const View& view, const char* first, void* target) {
  const auto with = [&](auto size) { gather(first, view.flat, view.unit, size, static_cast<char*>(target)); };
  switch (view.item_size) {
    case 1: return with(std::integral_constant<size_t, 1>());
    case 2: return with(std::integral_constant<size_t, 2>());
    case 4: return with(std::integral_constant<size_t, 4>());
    case 8: return with(std::integral_constant<size_t, 8>());
    default: return with(static_cast<size_t>(view.item_size));
  }
}

}  // namespace

ViewPtr upload(const void* source, size_t count, const Shape& shape, int item_size, const Device& device,
               Location where) {
  if (count != static_cast<size_t>(shape.size())) {
    fail<ShapeError>(where, "array: shape {} needs {} values, but got {}", to_string(shape), shape.size(), count);
  }
  ViewPtr view = allocate(shape, item_size, device, where);
  if (count > 0) {
    at_line(where, "array", [&] { view->device->backend().upload({view->memory.get(), 0}, source, view->bytes()); });
  }
  return view;
}

size_t download_size(const View& view, Location where) {
  require_host("to_vector()", where);
  if (checked_bytes("to_vector", view.shape, view.item_size, where) > host_memory_bytes()) {
    fail<OutOfMemory>(where, "to_vector: {} needs {} bytes, but the host has {}; read it slice by slice",
                      to_string(view.shape), view.bytes(), host_memory_bytes());
  }
  return static_cast<size_t>(view.shape.size());
}

void download(const ViewPtr& view, void* target, Location where) {
  const auto read = [&](int64_t offset, void* to, size_t bytes) {
    at_line(where, "reading an array", [&] {
      view->device->backend().download(to, {view->memory.get(), offset}, bytes);
    });
  };
  if (view->shape.size() == 0) return;
  if (view->contiguous()) return read(view->offset, target, view->bytes());

  // Fetching the gaps too is cheaper than compiling a kernel that closes them, unless they are most of the span.
  const auto span = static_cast<size_t>(view->high - view->low);
  if (span / 4 > view->bytes() + (1 << 18)) return download(duplicate(view, where), target, where);
  std::vector<char> all(span);
  read(view->low, all.data(), span);
  gather(*view, all.data() + (view->offset - view->low), target);
}

void download_item(const ViewPtr& view, void* target, Location where) {
  require_host("item()", where);
  if (view->shape.size() != 1) {
    fail<ShapeError>(where, "item: expected an array of one element, got shape {}; use to_vector(), or at() first",
                     to_string(view->shape));
  }
  download(view, target, where);
}

ViewPtr transfer(const ViewPtr& view, const Device& device, Location where) {
  require_host("to()", where);
  if (view->device == &device.state()) return view;
  const size_t count = download_size(*view, where);
  std::vector<char> values(view->bytes());
  download(view, values.data(), where);
  return upload(values.data(), count, view->shape, view->item_size, device, where);
}

}  // namespace isokern::detail
