#pragma once

#include <string>

namespace isokern::detail {

/// Prints a line on stderr, unless this process already has. For trouble that slows a program but cannot make it wrong.
void notice(const std::string& text);

/// With control characters replaced, for what comes out of a file and goes to a terminal.
std::string one_line(std::string text);

}  // namespace isokern::detail
