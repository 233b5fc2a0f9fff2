// From a launch to a capture.
#include "core/capture/capture.hpp"

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <set>

#include "core/capture/image.hpp"
#include "core/runtime/overlaps.hpp"
#include "core/runtime/submission.hpp"
#include "core/runtime/wording.hpp"
#include "core/support/fail.hpp"
#include "core/support/files.hpp"
#include "core/trace/splice.hpp"

namespace isokern::detail {
namespace {

/// Its offset counts from the view's handle.
CapturedArray read_array(const ArrayUse& use) {
  const View& view = *use.view;
  CapturedArray array{.type = use.type, .offset = view.offset, .shape = view.shape, .strides = view.strides};
  for (size_t axis = 0; axis < array.strides.size(); ++axis) {
    // Along an extent of 1 a stride may be anything.
    array.strides[axis] = view.shape[axis] > 1 && view.shape.size() > 0 ? view.strides[axis] * view.unit : 0;
  }
  Image image;
  for (const auto& [low, high] : ranges_of(array)) {
    std::string& bytes = image.pieces.emplace_back(Image::Piece{0, low, std::string(static_cast<size_t>(high - low), 0)}).bytes;
    read_now(use.view, low, bytes.data(), bytes.size());
  }
  std::ranges::sort(image.pieces, {}, &Image::Piece::offset);
  array.bytes.resize(static_cast<size_t>(array.stored_shape().size() * view.item_size));
  for_each_run(array, [&](size_t index, int64_t offset, size_t length) {
    std::memcpy(&array.bytes[index], image.at(0, offset), length);
  });
  return array;
}

}  // namespace

Capture capture(const PendingLaunch& launch) {
  const Recording& recording = launch.recording;
  Capture result{.name = std::string(launch.options.name),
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
  if (recording.arrays.empty()) return result;

  const bool has_addresses = recording.arrays[0].view->device->target().has_addresses;
  Overlaps overlaps;
  overlaps.find(recording.arrays, result.kernel.arrays, has_addresses);
  for (size_t k = 0; k < recording.arrays.size(); ++k) {
    CapturedArray& array = result.arrays.emplace_back(read_array(recording.arrays[k]));
    array.buffer = static_cast<uint32_t>(overlaps.group_of(k));
    if (has_addresses) array.offset += reinterpret_cast<intptr_t>(recording.arrays[k].view->memory.get());
  }
  settle_buffers(result);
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

  const std::filesystem::path folder = environment("ISOKERN_CAPTURE");
  std::error_code ignored;  // the write below reports it
  std::filesystem::create_directories(folder, ignored);
  // The process's number keeps the ranks of a job apart.
  const std::string file = folder / fmt::format("{}-{:03}-{}.ikr", getpid(), saved.size(), name);
  if (const std::error_code error = write_file(file, to_ikr(capture(launch)))) {
    fail<FileError>("cannot write {}: {}; set ISOKERN_CAPTURE to a writable folder, or unset it", file,
                    error.message());
  }
  saved.insert(key);
}

}  // namespace isokern::detail
