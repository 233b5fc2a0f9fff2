// Moves elements between a .npy file and a device, through a small buffer on the host.
#include "kernels/io/npy.hpp"

#include "core/ir/types.hpp"
#include "core/support/fail.hpp"
#include "core/support/file.hpp"
#include "kernels/io/npy_header.hpp"

namespace isokern::detail {
namespace {

/// Calls `visit(piece, count)` for pieces of `count <= limit` elements that cover `shape` in row-major order.
template <class Visit>
void for_each_piece(const Shape& shape, int64_t limit, Visit visit) {
  if (shape.size() == 0) return;
  if (shape.rank() == 0) return visit(Piece{}, int64_t{1});

  size_t axis = 0;
  int64_t inner = shape.size() / shape[0];
  while (inner > limit) inner /= shape[++axis];

  Piece piece{std::vector<int64_t>(axis)};
  for (int64_t row = 0; row < shape.size() / inner / shape[axis]; ++row) {
    int64_t rest = row;
    for (size_t outer = axis; outer-- > 0; rest /= shape[outer]) piece.leading[outer] = rest % shape[outer];
    for (piece.start = 0; piece.start < shape[axis]; piece.start = piece.stop) {
      piece.stop = piece.start + std::min(limit / inner, shape[axis] - piece.start);
      visit(piece, (piece.stop - piece.start) * inner);
    }
  }
}

constexpr int64_t buffer_bytes = 8 << 20;

void refuse_bfloat16(Type type) {
  if (type == Type::bf16)
    fail<FileError>("NumPy has no type for bfloat16; keep the file as float, or its bits as uint16_t, and cast");
}

template <size_t Size>
void reverse_words(std::span<char> bytes) {
  for (size_t k = 0; k < bytes.size(); k += Size) std::reverse(&bytes[k], &bytes[k] + Size);
}

void to_host_format(std::span<char> bytes, const io::NpyHeader& header) {
  // NumPy takes any byte but 0 as true; kernels count on 1.
  if (header.type == Type::boolean) std::ranges::for_each(bytes, [](char& byte) { byte = byte != 0 ? 1 : 0; });
  if (!header.swapped) return;
  switch (ir::bytes(ir::part_of(header.type))) {
    case 2: return reverse_words<2>(bytes);
    case 4: return reverse_words<4>(bytes);
    case 8: return reverse_words<8>(bytes);
    default: return;
  }
}

ViewPtr piece_of(ViewPtr view, const Piece& piece, Location where) {
  for (const int64_t index : piece.leading) view = at(*view, 0, index, where);
  return shape_of(*view).rank() == 0 ? view : slice(*view, 0, piece.start, piece.stop, 1, where);
}

}  // namespace

ViewPtr decode_npy(uint64_t size, Callback<void(char*, size_t)> read, Type type, const Device& device, Location where) {
  refuse_bfloat16(type);
  std::string start;
  const auto read_up_to = [&](uint64_t end) {
    const size_t known = start.size();
    start.resize(std::max(known, std::min(end, size)));
    read(start.data() + known, start.size() - known);
    return std::string_view(start).substr(0, end);
  };
  const uint64_t offset = io::npy_header_size(read_up_to(io::npy_preamble_size));
  const io::NpyHeader header = io::parse_npy_header(read_up_to(offset));
  if (header.type != type) {
    fail<FileError>("expected elements of {0}, got {1}; load it as {1}, and cast", ir::cpp_name(type),
                    ir::cpp_name(header.type));
  }
  const int item_size = ir::bytes(type);
  const int64_t bytes = header.shape.size() * item_size;
  if (size - offset < static_cast<uint64_t>(bytes)) {
    fail<FileError>("the file is truncated: shape {} needs {} bytes after the header, but there are {}; copy it again",
                    to_string(header.shape), bytes, size - offset);
  }

  ViewPtr array = allocate(header.shape, item_size, device, where);
  const ViewPtr in_file_order = header.fortran_order ? transpose(*array) : array;
  std::vector<char> buffer(static_cast<size_t>(std::min(bytes, buffer_bytes)));
  for_each_piece(shape_of(*in_file_order), buffer_bytes / item_size, [&](const Piece& piece, int64_t count) {
    const std::span<char> part(buffer.data(), static_cast<size_t>(count * item_size));
    read(part.data(), part.size());
    to_host_format(part, header);
    copy_from_host(piece_of(in_file_order, piece, where), part.data(), static_cast<size_t>(count), where);
  });
  return array;
}

NpyEncoder::NpyEncoder(const PieceReader& array) : array_(array) {
  refuse_bfloat16(array.type);
  const int item_size = ir::bytes(array.type);
  int64_t bytes = 0;
  if (__builtin_mul_overflow(array.shape.size(), item_size, &bytes))
    fail<FileError>("shape {} needs 2^63 bytes or more; save a slice", to_string(array.shape));
  buffer_ = io::make_npy_header(array.type, array.shape);
  size_ = buffer_.size() + static_cast<uint64_t>(bytes);
}

std::string_view NpyEncoder::next() {
  const int item_size = ir::bytes(array_.type);
  if (given_++ == 0) {
    for_each_piece(array_.shape, buffer_bytes / item_size,
                   [&](const Piece& piece, int64_t count) { pieces_.emplace_back(piece, count); });
  } else if (given_ - 2 < pieces_.size()) {
    const auto& [piece, count] = pieces_[given_ - 2];
    buffer_.resize(static_cast<size_t>(count * item_size));
    array_.read(piece, buffer_.data());
  } else {
    std::string().swap(buffer_);
  }
  return buffer_;
}

ViewPtr read_npy(const std::string& path, Type type, const Device& device, Location where) {
  return on_file(where, "load_npy", path, [&] {
    refuse_bfloat16(type);
    const io::InputFile file(path);
    uint64_t offset = 0;
    const auto read = [&](char* target, size_t count) {
      file.read(std::exchange(offset, offset + count), target, count);
    };
    return decode_npy(file.size(), read, type, device, where);
  });
}

void write_npy(const std::string& path, const PieceReader& array) {
  on_file(array.where, "save_npy", path, [&] {
    NpyEncoder encoder(array);
    io::OutputFile file(path, encoder.size());
    for (std::string_view part = encoder.next(); !part.empty(); part = encoder.next()) file.write(part);
    file.commit();
  });
}

}  // namespace isokern::detail
