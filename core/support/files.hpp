#pragma once

#include <cerrno>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <system_error>

namespace isokern::detail {

inline std::error_code write_file(const std::string& path, std::string_view contents) {
  errno = EIO;
  std::ofstream out(path, std::ios::binary);
  out << contents;
  out.close();
  return out ? std::error_code() : std::error_code(errno, std::generic_category());
}

/// Empty if the file cannot be read.
inline std::string read_file(const std::string& path) {
  std::ifstream in(path, std::ios::binary);
  std::ostringstream all;
  all << in.rdbuf();  // which, unlike an iterator, throws nothing when a read fails
  return std::move(all).str();
}

}  // namespace isokern::detail
