// Moving elements between the host and devices.
#include <cstring>
#include <optional>

#include "core/array/elements.hpp"
#include "core/device/view.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/support/fail.hpp"
#include "core/support/process.hpp"
#include "core/trace/gradient_tape.hpp"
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

/// Submits a copy from host memory to `view`, which must be contiguous.
void send(const ViewPtr& view, const void* source, Location where) {
  const profile::Span span(profile::Kind::copy, profile::copy_to_device, where);
  const ArrayUse target{view, Type::none, true};
  const proof::Footprint whole{.last = INT64_MAX, .fills = true};
  submit(*view->device, {{&target, 1}, {&whole, 1}}, [&] {
    Submission(*view->device, {&target, 1}).upload({view->memory.get(), view->offset}, source, view->bytes());
  });
}

/// Submits a copy from `view`, which must be contiguous, to host memory. Unless that memory is pinned, the copy is done
/// on return, and a failure of the work that wrote the view is then thrown here.
Event fetch(const ViewPtr& view, void* target, Location where) {
  const profile::Span span(profile::Kind::copy, profile::copy_to_host, where);
  DeviceState& device = *view->device;
  const ArrayUse source{view};
  const proof::Footprint whole{.reads = true};
  std::unique_ptr<StreamEvent> start;
  Progress written{};
  submit(device, {.arrays = {&source, 1}, .footprints = {&whole, 1}, .downloads = true}, [&] {
    Submission submission(device, {&source, 1});
    if (submission.stream() != nullptr)
      written = device.failures().progress(device.timeline().current().number, &*view);
    if (!written.read.empty()) start = submission.stream()->mark(false);
    submission.download(target, {view->memory.get(), view->offset}, view->bytes());
  });
  if (start != nullptr && start->is_reached()) device.failures().conclude(written);
  return submitted_so_far(device, view.get());
}

/// Whether a copy from `source` to `device` can do without the host.
bool has_peer_path(const View& source, DeviceState& device, Location where) {
  return source.shape.size() > 0 &&
         at_line(where, "a copy between devices", [&] { return device.backend().connect(source.device->backend()); });
}

/// Submits a copy between two contiguous views on connected devices. The source's failure goes with the data.
void copy_between_peers(const ViewPtr& view, const ViewPtr& source, Location where) {
  const profile::Span span(profile::Kind::copy, profile::copy_between_devices, where);
  DeviceState& to = *view->device;
  DeviceState& from = *source->device;
  QueueSlot& queue = from.timeline().current();
  const ArrayUse read{source};
  const ArrayUse written{view, Type::none, true};
  const proof::Footprint whole{.last = INT64_MAX, .fills = true};
  Effects effects{{&written, 1}, {&whole, 1}};
  if (Progress progress = from.failures().progress(queue.number, source.get()); !progress.read.empty()) {
    from.timeline().order(queue, {&read, 1}, false);
    effects.inherited = to.failures().inherit({from, queue.stream->mark(false), std::move(progress)});
  }
  submit(to, effects, [&] {
    // A Submission may lock its device, so all threads begin the two in one order.
    std::optional<Submission> sending;
    if (from.id() < to.id()) sending.emplace(from, std::span(&read, 1));
    Submission receiving(to, {&written, 1});
    if (!sending) sending.emplace(from, std::span(&read, 1));
    profile::on_device(to, to.timeline().current(), {static_cast<int64_t>(view->bytes())}, [&] {
      receiving.stream()->copy_from_peer({view->memory.get(), view->offset}, *sending->stream(),
                                         {source->memory.get(), source->offset}, view->bytes());
    });
  });
}

void require_count(const char* operation, const View& view, size_t count, Location where) {
  require_host(operation, where);
  refuse_tracked(view, operation, where);
  if (count == static_cast<size_t>(view.shape.size())) return;
  fail<ShapeError>(where, "{}: shape {} has {} elements, but the span has {}", operation, to_string(view.shape),
                   view.shape.size(), count);
}

void require_writable(const View& view, Location where) {
  if (view.read_only != nullptr)
    fail<Error>(where, "copy_from: the array is read-only: it is {}; write to a copy() of it instead", view.read_only);
}

/// Copies between two views of one shape on different devices.
void copy_across(const ViewPtr& view, const ViewPtr& source, const char* operation, Location where) {
  if (!has_peer_path(*source, *view->device, where)) {
    const size_t count = download_size(*source, where);
    std::vector<char> values(count * static_cast<size_t>(source->item_size));
    download(source, values.data(), where);
    copy_from_host(view, values.data(), count, where);
    return;
  }
  const ViewPtr packed = source->contiguous() ? source : duplicate(source, where);
  const ViewPtr landed =
      view->contiguous() ? view : allocate(view->shape, view->item_size, Device(*view->device), where);
  at_line(where, operation, [&] {
    copy_between_peers(landed, packed, where);
    // The application may write exposed memory as soon as the call returns, and no queue would order that.
    if (is_exposed(*source)) source->device->timeline().current().stream->synchronize();
  });
  if (landed != view) copy_elements(view, landed, where);
}

}  // namespace

ViewPtr upload(const void* source, size_t count, const Shape& shape, int item_size, const Device& device,
               Location where) {
  if (count != static_cast<size_t>(shape.size())) {
    fail<ShapeError>(where, "array: shape {} needs {} values, but got {}", to_string(shape), shape.size(), count);
  }
  ViewPtr view = allocate(shape, item_size, device, where);
  if (count > 0) at_line(where, "array", [&] { send(view, source, where); });
  return view;
}

size_t download_size(const View& view, Location where) {
  require_waitable("to_vector()", where);
  refuse_tracked(view, "to_vector()", where);
  if (checked_bytes("to_vector", view.shape, view.item_size, where) > host_memory_bytes()) {
    fail<OutOfMemory>(where, "to_vector: {} needs {} bytes, but the host has {}; read it slice by slice",
                      to_string(view.shape), view.bytes(), host_memory_bytes());
  }
  return static_cast<size_t>(view.shape.size());
}

void download(const ViewPtr& view, void* target, Location where) {
  const auto read = [&](int64_t offset, void* to, size_t bytes) {
    at_line(where, "reading an array", [&] {
      DeviceState& device = *view->device;
      const QueueSlot& queue = device.timeline().current();
      Progress progress = device.failures().progress(queue.number, view.get());
      if (profile::is_recording && !device.backend().is_synchronous()) {
        const profile::Span wait(profile::Kind::wait, "wait", where);
        queue.stream->synchronize();
      }
      const profile::Span span(profile::Kind::copy, profile::copy_to_host, where);
      device.failures().peek(progress, *queue.stream);
      read_now(view, offset, to, bytes);
      device.failures().conclude(progress);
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
  require_waitable("item()", where);
  refuse_tracked(*view, "item()", where);
  if (view->shape.size() != 1) {
    fail<ShapeError>(where, "item: expected an array of one element, got shape {}; use to_vector(), or at() first",
                     to_string(view->shape));
  }
  download(view, target, where);
}

ViewPtr transfer(const ViewPtr& view, const Device& device, Location where) {
  require_host("to()", where);
  if (view->device == &device.state()) return view;
  require_waitable("to()", where);
  refuse_tracked(*view, "to()", where);
  const ViewPtr result = allocate(view->shape, view->item_size, device, where);
  copy_across(result, view, "to()", where);
  return result;
}

Event copy_from_host(const ViewPtr& view, const void* source, size_t count, Location where) {
  require_count("copy_from", *view, count, where);
  require_writable(*view, where);
  if (count > 0 && view->contiguous()) {
    at_line(where, "copy_from", [&] { send(view, source, where); });
  } else {
    copy_elements(view, upload(source, count, view->shape, view->item_size, Device(*view->device), where), where);
  }
  return at_line(where, "copy_from", [&] { return submitted_so_far(*view->device); });
}

Event copy_to_host(const ViewPtr& view, void* target, size_t count, Location where) {
  require_count("copy_to", *view, count, where);
  const ViewPtr source = view->contiguous() ? view : duplicate(view, where);
  return at_line(where, "copy_to",
                 [&] { return count > 0 ? fetch(source, target, where) : submitted_so_far(*view->device); });
}

Event hand_out(const View& view, Location where) {
  return at_line(where, "record", [&] { return submitted_so_far(*view.device, &view); });
}

Event copy_from_array(const ViewPtr& view, const ViewPtr& source, Location where) {
  require_host("copy_from", where);
  for (const ViewPtr& array : {view, source}) refuse_tracked(*array, "copy_from", where);
  require_writable(*view, where);
  if (view->shape != source->shape) {
    fail<ShapeError>(where, "copy_from: expected an array of shape {}, got {}; reshape or broadcast it",
                     to_string(view->shape), to_string(source->shape));
  }
  if (view->device != source->device) {
    require_waitable("a copy between devices", where);
    copy_across(view, source, "copy_from", where);
  } else {
    copy_elements(view, may_overlap(*view, *source) ? duplicate(source, where) : source, where);
  }
  return at_line(where, "copy_from", [&] { return submitted_so_far(*view->device); });
}

}  // namespace isokern::detail
