// Elements as NumPy 2.3 and later write them, with the default print options.
#pragma once

#include <isokern/detail/type.hpp>
#include <span>
#include <string>
#include <vector>

namespace isokern::io {

/// The elements in `bytes`, in one notation and padded to one width.
std::vector<std::string> aligned_texts(detail::Type type, std::span<const char> bytes);

/// An element on its own, with all the digits that it needs.
std::string scalar_text(detail::Type type, const char* bytes);

}  // namespace isokern::io
