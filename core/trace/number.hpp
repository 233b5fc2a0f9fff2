#pragma once

#include <isokern/detail/trace.hpp>
#include <optional>
#include <string>

namespace isokern::detail {

/// A host number as the canonical bits of `type`. A float type rounds; an integer that does not fit gives nothing.
std::optional<uint64_t> convert(const Number& number, Type type);

/// The value of a host integer.
std::string to_string(const Number& integer);

}  // namespace isokern::detail
