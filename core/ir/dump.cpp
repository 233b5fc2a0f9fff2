#include "core/ir/dump.hpp"

#include <filesystem>

#include "core/support/environment.hpp"
#include "core/support/fail.hpp"
#include "core/support/file.hpp"

namespace isokern::detail {

void write_to_folder_of(const char* variable, const std::string& name, std::string_view contents) {
  const std::filesystem::path folder = path_setting(variable);
  std::error_code ignored;  // the write below reports it
  std::filesystem::create_directories(folder, ignored);
  const std::string file = folder / name;
  if (const std::error_code error = io::write_file(file, contents))
    fail<FileError>("cannot write {}: {}; set {} to a writable folder, or unset it", file, error.message(), variable);
}

bool is_dumping() { return !path_setting("ISOKERN_DUMP").empty(); }

void dump(const ir::Kernel& kernel, std::string_view suffix, std::string_view contents) {
  if (!is_dumping()) return;
  const size_t hash = std::hash<std::string>{}(ir::print(kernel));
  write_to_folder_of("ISOKERN_DUMP", fmt::format("{}-{:016x}{}", kernel.name, hash, suffix), contents);
}

}  // namespace isokern::detail
