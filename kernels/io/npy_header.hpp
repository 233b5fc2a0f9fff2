// Reads and writes the header of a .npy file. These functions touch no file, accept any bytes, and throw only
// FileError, with no source line.
#pragma once

#include <isokern/shape.hpp>
#include <string>
#include <string_view>

namespace isokern::io {

struct NpyHeader {
  detail::Type type = detail::Type::none;
  bool swapped = false;  // whether the byte order is not the host's
  bool fortran_order = false;
  Shape shape;  // its elements take less than 2^63 bytes
};

/// The number of bytes at the start of a file that tell its header's size.
inline constexpr size_t npy_preamble_size = 12;

/// Returns the offset of the elements, which is at most 1 MiB. `start` is the preamble, or all of a shorter file.
size_t npy_header_size(std::string_view start);

/// Parses a header. `start` holds the whole header, or all of a shorter file.
NpyHeader parse_npy_header(std::string_view start);

/// Returns the header that NumPy writes before row-major elements in the host's byte order. `type` is not bfloat16.
std::string make_npy_header(detail::Type type, const Shape& shape);

}  // namespace isokern::io
