// Finds the arrays of a launch that are members of one array of structs, or columns of one narrow matrix.
#pragma once

#include "core/compiler/schedule/size_classes.hpp"
#include "core/device/overlaps.hpp"

namespace isokern::detail {

/// Sets ArrayLayout::member of each array that shares its records with another, and clears ArrayLayout::aliased where
/// only such members overlap.
void find_members(const Request& request, const Overlaps& overlaps, std::span<ir::ArrayLayout> arrays);

}  // namespace isokern::detail
