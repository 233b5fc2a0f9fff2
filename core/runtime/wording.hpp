// The phrases by which reports about a running kernel name it, its arrays and its items.
#pragma once

#include <isokern/location.hpp>
#include <isokern/shape.hpp>
#include <string>

#include "core/ir/kernel.hpp"

namespace isokern::detail {

/// Whatever the name holds, this is an identifier and no keyword. PoCL makes file names of it, so it stays short.
std::string identifier(std::string_view name);

/// As in "a shared array of float with shape (32, 33), made at a.cpp:7".
std::string describe_array(ir::Space space, Type type, const Shape& shape, Location origin);

/// As in "item 7", or "item (1, 3) of group (0, 2)". With groups, `item` is the group's number in `shape`.
std::string describe_item(const ir::Kernel& kernel, const Shape& shape, int64_t item, int64_t local_item);

}  // namespace isokern::detail
