#include "core/trace/compare.hpp"

#include <algorithm>

#include "core/device/view.hpp"

namespace isokern::detail {
namespace {

using Kind = Node::Kind;

bool is_instr(const Node& node, Op op) { return node.kind == Kind::instr && node.op == op; }
bool has_message(const Node& node) { return is_instr(node, Op::print) || is_instr(node, Op::check); }

bool lists_extents(const Node& node) {
  return node.kind == Kind::group || is_instr(node, Op::local) || is_instr(node, Op::shared);
}

/// The number of fields that refer to other nodes. They are the first of a, b and c.
size_t count_references(const Node& node) {
  switch (node.kind) {
    case Kind::instr: return lists_extents(node) || has_message(node) ? 0 : node.count;
    case Kind::atomic: return 1 + ir::operand_count(static_cast<Atomic>(node.count));
    case Kind::assign: return 2;
    case Kind::copy:
    case Kind::operand:
    case Kind::declared_element: return 1;
    default: return 0;
  }
}

bool same_message(const Message& a, const Message& b) { return a.format == b.format && a.fields == b.fields; }

struct Cursor {
  explicit Cursor(const NodeRange& over) : range(over), position(over.first), messages(over.first_message) {}

  [[nodiscard]] bool at_end() const { return position == range.end; }
  [[nodiscard]] const Node& node() const { return range.recording.nodes[position]; }
  [[nodiscard]] const Message& message() const { return range.recording.messages[messages]; }

  void advance() {
    if (has_message(node())) ++messages;
    ++position;
  }

  /// Advances from the first node of a body to the else_ or end that closes it.
  void skip_body() {
    for (int depth = 0; !at_end(); advance()) {
      if (node().kind != Kind::instr) continue;
      if (depth == 0 && (node().op == Op::else_ || node().op == Op::end)) return;
      depth += ir::depth_change(node().op);
    }
  }

  const NodeRange& range;
  uint32_t position;
  size_t messages;
};

}  // namespace

bool Comparer::same_array(const ArrayUse& a, const ArrayUse& b) const {
  const View& x = *a.view;
  const View& y = *b.view;
  if (&x == &y || same_elements(x, y)) return true;
  const auto is_new = [&](const View& view) {
    return std::ranges::find(new_memory_, view.memory.get()) != new_memory_.end();
  };
  return is_new(x) && is_new(y) && x.origin.line == y.origin.line && x.offset == y.offset && x.shape == y.shape &&
         x.strides == y.strides;
}

bool Comparer::same_node(const NodeRange& expected, Node a, const NodeRange& found, Node b, bool is_extent) const {
  if (a.kind != b.kind || a.op != b.op) return false;
  const std::array fields{&b.a, &b.b, &b.c};
  for (uint32_t* const field : std::span(fields).first(is_extent ? 0 : count_references(b))) {
    if (*field < found.first) continue;
    if (*field - found.first >= partners_.size()) return false;
    *field = partners_[*field - found.first];
  }
  // Sites, arrays and scalars are numbered in order of first use, so their numbers may differ.
  if (a.is_element()) b.c = a.c;
  if (a.kind == Kind::element) {
    if (!same_array(expected.recording.arrays[a.a], found.recording.arrays[b.a])) return false;
    b.a = a.a;
  } else if (is_instr(a, Op::scalar)) {
    if (expected.recording.scalars[a.a] != found.recording.scalars[b.a]) return false;
    b.a = a.a;
  }
  return a == b;
}

std::optional<uint32_t> Comparer::first_difference(const NodeRange& expected, const NodeRange& found,
                                                   std::span<const uint32_t> skipped) {
  partners_.clear();
  Cursor a(expected);
  bool in_extents = false;
  for (Cursor b(found); !b.at_end(); a.advance(), b.advance()) {
    if (!skipped.empty() && skipped.front() == b.position) {
      a.skip_body();
      skipped = skipped.subspan(1);
    }
    if (a.at_end()) return a.position;
    const bool is_operand = b.node().kind == Kind::operand;
    if (!same_node(expected, a.node(), found, b.node(), is_operand && in_extents)) return a.position;
    if (has_message(a.node()) && !same_message(a.message(), b.message())) return a.position;
    if (!is_operand) in_extents = lists_extents(b.node());
    partners_.push_back(a.position);
  }
  return a.at_end() ? std::nullopt : std::optional(a.position);
}

}  // namespace isokern::detail
