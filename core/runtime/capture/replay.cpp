// From a capture to a launch.
#include <isokern/device.hpp>

#include "core/runtime/capture/image.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/trace/splice.hpp"

namespace isokern::detail {
namespace {

ViewPtr view_in(const ViewPtr& buffer, const CapturedArray& array, Location origin) {
  Geometry geometry = *buffer;
  geometry.origin = origin;
  geometry.offset = array.offset;
  geometry.shape = array.shape;
  geometry.strides = array.strides;
  geometry.item_size = geometry.unit = ir::bytes(array.type);
  // A complex field of a struct may step by parts.
  for (const int64_t stride : array.strides) {
    if (stride % geometry.item_size != 0) geometry.unit = ir::bytes(ir::part_of(array.type));
  }
  for (int64_t& stride : geometry.strides) stride /= geometry.unit;
  return make_view(std::move(geometry));
}

void submit_on(const Capture& capture, const std::vector<ViewPtr>& buffers) {
  Recording recording{.nodes = {}, .scalars = {}, .arrays = {}, .sites = {}, .messages = capture.messages};

  for (const Capture::Site& site : capture.sites) recording.sites.push_back({site.file.c_str(), site.line});

  for (size_t k = 0; k < capture.arrays.size(); ++k) {
    const CapturedArray& array = capture.arrays[k];
    recording.arrays.push_back(
        {view_in(buffers[array.buffer], array, recording.sites[capture.kernel.arrays[k].site]), array.type});
  }

  Trace trace(capture.shape, {capture.name, capture.math, capture.specialize, capture.checked},
              recording.sites.empty() ? Location::here() : recording.sites[0]);
  if (capture.kernel.group_size > 0) trace.form_groups(capture.kernel.group);
  Tape& tape = *Tape::active();
  tape.recording.scalars = capture.scalars;
  const Handle item = tape.handle(0);
  splice(tape, {capture.kernel, recording, capture.bindings, 0}, [&](const ir::Instr& instr, std::span<const Handle>) {
    return instr.op == Op::item ? std::optional(item) : std::nullopt;
  });
  trace.submit();
}

}  // namespace

Replay::Replay(const Capture& capture, DeviceState& device, const Image& image) : capture_(capture), device_(device) {
  buffers_.reserve(image.sizes.size());
  for (const int64_t size : image.sizes) buffers_.push_back(allocate_bytes(static_cast<size_t>(size), device));
  for (const Image::Piece& piece : image.pieces)
    write_now(buffers_[piece.buffer], piece.offset, piece.bytes.data(), piece.bytes.size());
}

void Replay::submit() const {
  const UseDevice use{Device(device_)};
  submit_on(capture_, buffers_);
}

Image replay(const Capture& capture, DeviceState& device) {
  Image image = lay_out(capture);
  const Replay launch(capture, device, image);
  launch.submit();
  Device(device).synchronize();
  for (Image::Piece& piece : image.pieces)
    read_now(launch.buffers()[piece.buffer], piece.offset, piece.bytes.data(), piece.bytes.size());
  return image;
}

}  // namespace isokern::detail
