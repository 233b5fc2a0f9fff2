// The files that options name. An empty path is an option that was not given. Failures are FileErrors with the path.
#pragma once

#include <optional>
#include <string>

#include "core/support/fail.hpp"
#include "core/support/file.hpp"

namespace isokern::cli {

/// With no contents, it only tries whether the file can be written.
inline void write_output(const std::string& path, const std::optional<std::string>& contents) {
  if (path.empty()) return;
  try {
    io::OutputFile file(path, contents ? contents->size() : 0);
    if (!contents) return;
    file.write(*contents);
    file.commit();
  } catch (const FileError& error) {
    detail::fail<FileError>("cannot write {}: {}", path, error.what());
  }
}

template <class Parse>
auto load_baseline(const std::string& path, Parse parse) -> std::optional<decltype(parse(path))> {
  if (path.empty()) return std::nullopt;
  try {
    const io::InputFile file(path);
    return parse(file.start(file.size()));
  } catch (const FileError& error) {
    detail::fail<FileError>("cannot use {} as a baseline: {}", path, error.what());
  }
}

}  // namespace isokern::cli
