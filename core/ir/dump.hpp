// Writes IR, generated code and captures to the folders that ISOKERN_DUMP and ISOKERN_CAPTURE name.
#pragma once

#include <string_view>

#include "core/ir/kernel.hpp"

namespace isokern::detail {

/// Writes a file in the folder that an environment variable names, and makes the folder if need be. Throws FileError.
void write_to_folder_of(const char* variable, const std::string& name, std::string_view contents);

/// Whether ISOKERN_DUMP is set.
bool is_dumping();

/// If ISOKERN_DUMP names a folder, writes `contents` there, to a file named after the kernel. Throws FileError.
void dump(const ir::Kernel& kernel, std::string_view suffix, std::string_view contents);

}  // namespace isokern::detail
