// The result of tracing a lambda: small nodes that are cheap to write, hash and compare. `decode` turns them into IR.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <isokern/detail/trace.hpp>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/device/view.hpp"
#include "core/ir/kernel.hpp"
#include "core/support/integers.hpp"

namespace isokern::detail {

/// One recorded operation. Each node with a type is also a variable, which `assign` may change. Unused fields are zero.
struct Node {
  enum class Kind : uint8_t {
    instr,   // `op` on `count` of the nodes a, b and c. constant: the bits are b:a; scalar: a is the slot, b its
             // Binding; item: a is the rank; coordinate: b is the axis; local, shared: its extents follow as `count`
             // operands; a collective: the field after its operands is the width; print, check: `count` operands follow
    atomic,  // on the element that node a is, with the nodes b and c as it needs them; `count` is its Atomic
    group,   // after the item, in a launch of groups: the group's extents follow as `count` operands
    copy,    // the value that node a has now
    assign,  // node a takes the value of node b
    operand,  // a is one more operand of the last preceding node of another kind
    element,  // op is load_linear or load_at; a is an array, b is Subscripts::in_range, c the site; `count` operands
              // follow
    declared_element,  // an element of the local or shared array that node a declares
    array,             // after all others, one for each array; a is its rank; b is 1 if its strides count complex parts
  };

  Kind kind = Kind::instr;
  Op op = Op::constant;
  Type type = Type::none;
  uint8_t count = 0;
  uint32_t a = 0;
  uint32_t b = 0;
  uint32_t c = 0;

  bool operator==(const Node&) const = default;
  [[nodiscard]] bool is_element() const { return kind == Kind::element || kind == Kind::declared_element; }
};
static_assert(std::has_unique_object_representations_v<Node>, "nodes are hashed and compared as bytes");

inline uint64_t hash_of(const std::vector<Node>& nodes) {
  std::array<uint64_t, 2> hashes{};  // two chains, which the processor overlaps
  for (const Node& node : nodes) {
    const auto words = std::bit_cast<std::array<uint64_t, 2>>(node);
    hashes = {mix(hashes[0], words[0]), mix(hashes[1], words[1])};
  }
  return mix(hashes[0], mix(hashes[1], nodes.size()));
}

inline bool has_same_nodes(const std::vector<Node>& a, const std::vector<Node>& b) {
  return a.size() == b.size() && std::memcmp(a.data(), b.data(), a.size() * sizeof(Node)) == 0;
}

/// Whether a node adds to the recording's sites.
inline bool has_site(const Node& node) {
  if (node.kind != Node::Kind::instr) return node.is_element();
  return ir::opens_region(node.op) || ir::is_exit(node.op) || ir::is_collective(node.op) || node.op == Op::local ||
         node.op == Op::shared || node.op == Op::print || node.op == Op::check;
}

/// The extents that follow node `k`, which declares a group, or a local or shared array.
inline std::vector<int64_t> listed_extents(const std::vector<Node>& nodes, uint32_t k) {
  std::vector<int64_t> extents;
  for (uint32_t d = 1; d <= nodes[k].count; ++d) extents.push_back(nodes[k + d].a);
  return extents;
}

/// The host's part of an ik::print or an ik::check. The device sends only the values of its Vals.
struct Message {
  struct Field {
    Type type;  // none for a string
    bool symbolic;
    std::array<uint64_t, 2> parts;  // the bits of a host number: real part, imaginary part
    std::string text;

    bool operator==(const Field&) const = default;
  };

  uint32_t site = 0;
  std::string format = {};
  std::vector<Field> fields = {};
  bool is_check = false;  // a check with no fields has a plain text, in which braces mean nothing

  bool operator==(const Message&) const = default;

  /// The number of words that the device sends: one for each real Val, two for each complex one.
  [[nodiscard]] size_t word_count() const;
  /// Formats the message with the `words` that the device sent, in which a 16-bit float is held as a float. Throws
  /// fmt::format_error.
  [[nodiscard]] std::string render(std::span<const uint64_t> words) const;
};

/// All that one trace records. `nodes` alone identifies the kernel; the rest may differ from launch to launch.
struct Recording {
  /// Says that the scalars from `first` on are those of a Fragment, or the arguments of an ik::kernel.
  struct Source {
    uint64_t number;
    size_t first;
  };

  std::vector<Node> nodes;
  std::vector<uint64_t> scalars;  // host numbers, as ir::canonical bits
  std::vector<ArrayUse> arrays;
  Location where = {};  // of the launch
  std::vector<Location> sites;
  std::vector<Message> messages;  // of prints and checks
  bool moves_bytes = false;       // the kernel is the library's copy, which may read uninitialised memory
  std::vector<Source> sources = {};
};

/// Turns the nodes of a recording into IR at the stage `traced`. Copy nodes leave no instructions.
ir::Kernel decode(const std::vector<Node>& nodes);

}  // namespace isokern::detail
