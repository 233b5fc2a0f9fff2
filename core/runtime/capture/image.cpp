#include "core/runtime/capture/image.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

#include "core/runtime/capture/capture.hpp"

namespace isokern::detail {
namespace {

constexpr int64_t margin = 64;  // the size of a guard zone, and also the alignment that is kept

}  // namespace

Shape CapturedArray::stored_shape() const {
  std::vector<int64_t> extents(shape.begin(), shape.end());
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (strides[axis] == 0) extents[axis] = std::min<int64_t>(extents[axis], 1);
  }
  return extents;
}

int64_t CapturedArray::low() const {
  int64_t byte = offset;
  for (size_t axis = 0; axis < strides.size() && shape.size() > 0; ++axis)
    byte += std::min<int64_t>(strides[axis], 0) * (shape[axis] - 1);
  return byte;
}

int64_t CapturedArray::high() const {
  if (shape.size() == 0) return offset;
  int64_t byte = offset + ir::bytes(type);
  for (size_t axis = 0; axis < strides.size(); ++axis) byte += std::max<int64_t>(strides[axis], 0) * (shape[axis] - 1);
  return byte;
}

const char* Image::at(uint32_t buffer, int64_t offset) const {
  const auto start_of = [](const Piece& piece) { return std::pair(piece.buffer, piece.offset); };
  const Piece& piece = *std::prev(std::ranges::upper_bound(pieces, std::pair(buffer, offset), {}, start_of));
  return piece.bytes.data() + (offset - piece.offset);
}

char* Image::at(uint32_t buffer, int64_t offset) { return const_cast<char*>(std::as_const(*this).at(buffer, offset)); }

void for_each_run(const CapturedArray& array, Callback<void(size_t, int64_t, size_t)> visit) {
  const Shape shape = array.stored_shape();
  if (shape.size() == 0) return;
  size_t axes = array.strides.size();
  int64_t length = ir::bytes(array.type);
  while (axes > 0 && (shape[axes - 1] == 1 || array.strides[axes - 1] == length)) length *= shape[--axes];

  for (int64_t run = 0; run < shape.size() * ir::bytes(array.type) / length; ++run) {
    int64_t offset = array.offset;
    int64_t rest = run;
    for (size_t axis = axes; axis-- > 0; rest /= shape[axis]) offset += rest % shape[axis] * array.strides[axis];
    visit(static_cast<size_t>(run * length), offset, static_cast<size_t>(length));
  }
}

std::vector<std::pair<int64_t, int64_t>> ranges_of(const CapturedArray& array) {
  if (array.shape.size() == 0) return {};
  const int64_t own = array.stored_shape().size() * ir::bytes(array.type);
  if ((array.high() - array.low()) / margin <= own) return {{array.low(), array.high()}};
  std::vector<std::pair<int64_t, int64_t>> ranges;
  for_each_run(array, [&](size_t /*index*/, int64_t offset, size_t length) {
    ranges.emplace_back(offset, offset + static_cast<int64_t>(length));
  });
  return ranges;
}

void settle_buffers(Capture& capture) {
  std::map<uint32_t, int64_t> lowest;
  for (const CapturedArray& array : capture.arrays) {
    int64_t& low = lowest.try_emplace(array.buffer, array.low()).first->second;
    low = std::min(low, array.low());
  }
  for (CapturedArray& array : capture.arrays) {
    const auto entry = lowest.find(array.buffer);
    array.buffer = static_cast<uint32_t>(std::distance(lowest.begin(), entry));
    array.offset += margin - (entry->second & -margin);
  }
}

Image lay_out(const Capture& capture) {
  Image image;
  std::vector<std::tuple<uint32_t, int64_t, int64_t>> ranges;
  for (const CapturedArray& array : capture.arrays) {
    image.sizes.resize(std::max<size_t>(image.sizes.size(), array.buffer + 1), margin);
    image.sizes[array.buffer] = std::max(image.sizes[array.buffer], array.high() + margin);
    for (const auto& [low, high] : ranges_of(array))
      ranges.emplace_back(array.buffer, std::max<int64_t>(low - margin, 0), high + margin);
  }
  std::ranges::sort(ranges);
  for (const auto& [buffer, low, high] : ranges) {
    if (image.pieces.empty() || image.pieces.back().buffer != buffer ||
        image.pieces.back().offset + std::ssize(image.pieces.back().bytes) < low) {
      image.pieces.push_back({buffer, low, {}});
    }
    Image::Piece& piece = image.pieces.back();
    piece.bytes.resize(std::max(piece.bytes.size(), static_cast<size_t>(high - piece.offset)),
                       static_cast<char>(poison_byte));
  }
  for (const CapturedArray& array : capture.arrays) {
    for_each_run(array, [&](size_t index, int64_t offset, size_t length) {
      std::memcpy(image.at(array.buffer, offset), &array.bytes[index], length);
    });
  }
  return image;
}

}  // namespace isokern::detail
