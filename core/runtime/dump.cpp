#include "core/runtime/dump.hpp"

#include <filesystem>

#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "core/support/files.hpp"

namespace isokern::detail {

bool is_dumping() { return !environment("ISOKERN_DUMP").empty(); }

void dump(const ir::Kernel& kernel, std::string_view suffix, std::string_view contents) {
  const std::filesystem::path folder = environment("ISOKERN_DUMP");
  if (folder.empty()) return;
  std::error_code ignored;  // the write below reports it
  std::filesystem::create_directories(folder, ignored);
  const std::filesystem::path file =
      folder / fmt::format("{}-{:016x}{}", kernel.name, std::hash<std::string>{}(ir::print(kernel)), suffix);
  if (const std::error_code error = write_file(file.string(), contents)) {
    fail<FileError>("cannot write {}: {}; set ISOKERN_DUMP to a writable folder, or unset it", file.string(),
                    error.message());
  }
}

}  // namespace isokern::detail
