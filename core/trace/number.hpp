#pragma once

#include <isokern/detail/trace.hpp>
#include <optional>
#include <string>

namespace isokern::detail {

/// Converts a host number to the canonical bits of `type`. A float type rounds. Returns nothing for an integer that
/// does not fit.
std::optional<uint64_t> convert(const Number& number, Type type);

/// A host integer in decimal.
std::string to_string(const Number& integer);

}  // namespace isokern::detail
