// From a launch to a capture.
#include "core/runtime/capture/capture.hpp"

#include <unistd.h>

#include <cstring>
#include <set>

#include "core/device/overlaps.hpp"
#include "core/ir/diagnostics.hpp"
#include "core/ir/dump.hpp"
#include "core/runtime/capture/image.hpp"
#include "core/runtime/queues/submission.hpp"
#include "core/support/fail.hpp"
#include "core/trace/splice.hpp"

namespace isokern::detail {
namespace {

/// Downloads an array's elements. The offset in the result counts from the view's handle.
CapturedArray read_array(const ArrayUse& use) {
  const View& view = *use.view;
  CapturedArray array{.type = use.type, .offset = view.offset, .shape = view.shape, .strides = view.strides};
  for (size_t axis = 0; axis < array.strides.size(); ++axis) {
    // Along an extent of 1 a stride may be anything.
    array.strides[axis] = view.shape[axis] > 1 && view.shape.size() > 0 ? view.strides[axis] * view.unit : 0;
  }
  Image image;
  for (const auto& [low, high] : ranges_of(array)) {
    std::string& bytes =
        image.pieces.emplace_back(Image::Piece{0, low, std::string(static_cast<size_t>(high - low), 0)}).bytes;
    read_now(use.view, low, bytes.data(), bytes.size());
  }
  std::ranges::sort(image.pieces, {}, &Image::Piece::offset);
  array.bytes.resize(static_cast<size_t>(array.stored_shape().size() * view.item_size));
  for_each_run(array, [&](size_t index, int64_t offset, size_t length) {
    std::memcpy(&array.bytes[index], image.at(0, offset), length);
  });
  return array;
}

/// Fills the buffers that the kernel only writes with poison. They may already hold the right values, which would hide
/// a device that writes nothing.
void poison_outputs(Capture& capture) {
  const std::vector<bool> is_read = read_buffers(capture);
  for (CapturedArray& array : capture.arrays) {
    if (!is_read[array.buffer]) array.bytes.assign(array.bytes.size(), static_cast<char>(poison_byte));
  }
}

}  // namespace

std::vector<bool> read_buffers(const Capture& capture) {
  std::vector<bool> is_read(capture.arrays.size());
  for (const ir::Instr& instr : capture.kernel.code) {
    if (ir::is_access(instr.op) && !ir::is_element_store(instr.op) && instr.imm < capture.arrays.size())
      is_read[capture.arrays[instr.imm].buffer] = true;
  }
  return is_read;
}

Capture capture(const PendingLaunch& launch) {
  const Recording& recording = launch.recording;
  const DeviceInfo& info = launch.device.info();
  Capture result{.device = fmt::format("{}, {} ({})", launch.device.id(), info.name, info.driver),
                 .name = std::string(launch.options.name),
                 .math = launch.options.math,
                 .specialize = launch.options.specialize,
                 .checked = launch.options.checked,
                 .shape = launch.shape,
                 .kernel = decode(recording.nodes),
                 .arrays = {},
                 .scalars = recording.scalars,
                 .bindings = bindings_of(recording),
                 .sites = {},
                 .messages = recording.messages};
  for (const Location& site : recording.sites) result.sites.push_back({site.file, site.line});

  const bool has_addresses = launch.device.target().has_addresses;
  Overlaps overlaps;
  overlaps.find(recording.arrays, result.kernel.arrays, has_addresses);
  for (size_t k = 0; k < recording.arrays.size(); ++k) {
    CapturedArray& array = result.arrays.emplace_back(read_array(recording.arrays[k]));
    array.buffer = static_cast<uint32_t>(overlaps.group_of(k));
    const Location origin = recording.arrays[k].view->origin;
    result.kernel.arrays[k].site = static_cast<uint32_t>(result.sites.size());
    result.sites.push_back({origin.file, origin.line});
    if (has_addresses) array.offset += reinterpret_cast<intptr_t>(recording.arrays[k].view->memory.get());
  }
  settle_buffers(result);
  poison_outputs(result);
  return result;
}

void save_if_first(const PendingLaunch& launch) {
  static std::mutex mutex;
  static auto& saved = *new std::set<std::string>;
  const std::string name = identifier(launch.options.name);
  const std::string_view nodes(reinterpret_cast<const char*>(launch.recording.nodes.data()),
                               launch.recording.nodes.size() * sizeof(Node));
  const std::string key = fmt::format("{} {} {}", name, launch.options.math == Math::fast, nodes);
  const std::scoped_lock lock(mutex);
  if (saved.contains(key)) return;

  // The process's number keeps the ranks of a job apart.
  const std::string file = fmt::format("{}-{:03}-{}.ikr", getpid(), saved.size(), name);
  write_to_folder_of("ISOKERN_CAPTURE", file, to_ikr(capture(launch)));
  saved.insert(key);
}

}  // namespace isokern::detail
