// The phrases by which reports about a running kernel name it, its arrays and its items.
#pragma once

#include <isokern/location.hpp>
#include <isokern/shape.hpp>
#include <string>

#include "core/ir/kernel.hpp"

namespace isokern::detail {

/// Makes a C identifier, which is no keyword, from any kernel name. PoCL makes file names of it, so it stays short.
std::string identifier(std::string_view name);

/// Describes an array, as in "a shared array of float with shape (32, 33), made at a.cpp:7".
std::string describe_array(const ir::ArrayInfo& array, const Shape& shape, Location origin);

/// Kernel::lanes_per_item, from a kernel as it was traced.
int count_lanes_per_item(const ir::Kernel& traced);

/// Describes an item, as in "item 7" or "item (1, 3) of group (0, 2)". With groups, `item` is the group's number in
/// `shape`.
std::string describe_item(const ir::Kernel& kernel, const Shape& shape, int64_t item, int64_t local_item);

/// Describes an element, as in "element [7]", or for coordinates "element (0, 7)".
std::string describe_element(bool linear, std::span<const int64_t> subscripts);

/// Describes an access out of range and its remedy, as in "read out of range: item 7 reads element [8] of ...".
std::string describe_stray(bool writes, const std::string& item, const std::string& element);

/// What an access does to its element: "reads", "writes" or "atomically changes".
const char* verb_of(const ir::Instr& access);

/// One of the two accesses of a race.
struct RaceSide {
  Location line;
  std::string item;
  const char* verb;
  std::string element;
};

/// The whole message about a race, from the source line of `later` to the remedy.
std::string describe_race(const RaceSide& later, const RaceSide& earlier, bool is_one_array, const ir::Kernel& kernel,
                          bool is_one_group);

}  // namespace isokern::detail
