// What tracing a lambda leaves: small nodes that are cheap to write, hash and compare. `decode` makes IR of them.
#pragma once

#include <cstdint>
#include <isokern/detail/trace.hpp>
#include <memory>
#include <vector>

#include "core/ir/kernel.hpp"

namespace isokern::detail {

/// Each node with a type is a variable, which `assign` may change. Unused fields are zero.
struct Node {
  enum class Kind : uint8_t {
    instr,    // `op` on `count` of the nodes a, b and c. constant: the bits are b:a; scalar: a is the slot, b its
              // Binding; item: a is the rank; coordinate: b is the axis; local: its extents follow as `count` operands
    copy,     // the value that node a has now
    assign,   // node a takes the value of node b
    operand,  // a belongs to the nearest element or local above
    element,  // op is load_linear or load_at; a is an array, c the site; `count` operands follow
    cell,     // an element of the local array that node a declares
    array,    // after all others, one for each array; a is its rank; b is 1 if its strides count complex parts
  };

  Kind kind = Kind::instr;
  Op op = Op::constant;
  Type type = Type::none;
  uint8_t count = 0;
  uint32_t a = 0;
  uint32_t b = 0;
  uint32_t c = 0;

  bool operator==(const Node&) const = default;
  [[nodiscard]] bool is_element() const { return kind == Kind::element || kind == Kind::cell; }
};
static_assert(std::has_unique_object_representations_v<Node>, "nodes are hashed and compared as bytes");

struct ArrayUse {
  std::shared_ptr<const View> view;
  Type type;
};

/// `nodes` alone identifies a kernel. The rest differs from launch to launch.
struct Recording {
  std::vector<Node> nodes;
  std::vector<uint64_t> scalars;  // host numbers, as ir::canonical bits
  std::vector<ArrayUse> arrays;
  std::vector<Location> sites;  // of element accesses
};

/// The recording as IR at the stage `traced`, without copies.
ir::Kernel decode(const std::vector<Node>& nodes);

}  // namespace isokern::detail
