#pragma once

#include <bit>
#include <isokern/detail/trace.hpp>
#include <optional>
#include <string>

namespace isokern::detail {

/// Converts a host number to the canonical bits of `type`. A float type rounds. Returns nothing for an integer that
/// does not fit.
std::optional<uint64_t> convert(const Number& number, Type type);

/// The host number as a double, to which a large integer is rounded.
inline double to_double(const Number& number) { return std::bit_cast<double>(convert(number, Type::f64).value()); }

/// A host integer in decimal.
std::string to_string(const Number& integer);

}  // namespace isokern::detail
