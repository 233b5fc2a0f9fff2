#include "core/trace/endless_loops.hpp"

namespace isokern::detail {
namespace {

using Kind = Node::Kind;
/// The value of a bool, if the host knows it.
using Known = std::optional<bool>;

Known evaluate(const Recording& recording, const Node& node, const std::vector<Known>& known) {
  if (node.kind == Kind::copy) return known[node.a];
  if (node.kind != Kind::instr || node.type != Type::boolean) return {};
  switch (node.op) {
    case Op::constant: return node.a != 0;
    case Op::scalar: return recording.scalars[node.a] != 0;
    case Op::bit_not: return known[node.a] ? Known(!*known[node.a]) : Known();
    case Op::bit_and:
    case Op::bit_or: {
      const Known decisive = node.op == Op::bit_or;
      if (known[node.a] == decisive || known[node.b] == decisive) return decisive;
      return known[node.a] && known[node.b] ? known[node.a] : Known();
    }
    case Op::select:
      if (known[node.a]) return known[*known[node.a] ? node.b : node.c];
      return known[node.b] == known[node.c] ? known[node.b] : Known();
    default: return {};
  }
}

/// For each node. Nothing is known of a variable that is assigned to anywhere.
std::vector<Known> propagate_host_bools(const Recording& recording) {
  const std::vector<Node>& nodes = recording.nodes;
  std::vector<bool> assigned(nodes.size());
  for (const Node& node : nodes) {
    if (node.kind == Kind::assign) assigned[node.a] = true;
  }
  std::vector<Known> known(nodes.size());
  for (size_t k = 0; k < nodes.size(); ++k) {
    if (!assigned[k]) known[k] = evaluate(recording, nodes[k], known);
  }
  return known;
}

struct OpenRegion {
  Op op;
  Location where;
  bool has_exit = false;
};

void note_exit(std::vector<OpenRegion>& open, Op exit) {
  for (auto region = open.rbegin(); region != open.rend(); ++region) {
    region->has_exit = true;
    if (exit == Op::break_if && ir::is_loop(region->op)) return;
  }
}

}  // namespace

std::optional<Location> find_endless_loop(const Recording& recording) {
  const std::vector<Known> known = propagate_host_bools(recording);
  std::vector<OpenRegion> open;
  size_t sites = 0;
  for (const Node& node : recording.nodes) {
    if (has_site(node)) ++sites;
    if (node.kind != Kind::instr) continue;
    if (ir::opens_region(node.op)) {
      open.push_back({node.op, recording.sites[sites - 1]});
    } else if (node.op == Op::end) {
      if (open.back().op == Op::loop && !open.back().has_exit) return open.back().where;
      open.pop_back();
    } else if ((node.op == Op::break_if || node.op == Op::return_if) && known[node.a] != Known(false)) {
      note_exit(open, node.op);
    }
  }
  return std::nullopt;
}

}  // namespace isokern::detail
