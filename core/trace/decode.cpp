// Turns the nodes of a recording into IR.
#include "core/trace/recording.hpp"

namespace isokern::detail {
namespace {

using ir::Value;
using Kind = Node::Kind;

/// Marks the nodes that are assigned to in a deeper region than their own. Only those need an IR variable: for any
/// other node, an assignment just makes it stand for another value.
std::vector<bool> find_variables(const std::vector<Node>& nodes) {
  std::vector<bool> variables(nodes.size());
  std::vector<int> depths(nodes.size());
  int depth = 0;
  for (size_t k = 0; k < nodes.size(); ++k) {
    const Node& node = nodes[k];
    if (node.kind == Kind::instr) depth += ir::depth_change(node.op);
    depths[k] = depth;
    if (node.kind == Kind::assign && !nodes[node.a].is_element() && depth > depths[node.a]) variables[node.a] = true;
  }
  return variables;
}

class Decoder {
 public:
  explicit Decoder(const std::vector<Node>& nodes)
      : nodes_(nodes), variables_(find_variables(nodes)), values_(nodes.size()) {}

  ir::Kernel run() {
    for (const Node& node : nodes_) {
      if (node.kind != Kind::array) continue;
      kernel_.arrays.push_back({.type = node.type,
                                .rank = static_cast<int>(node.a),
                                .pitch = ir::is_complex(node.type) && node.b == 0 ? 2 : 1});
    }
    for (uint32_t k = 0; k < nodes_.size(); ++k) {
      const Node& node = nodes_[k];
      if (has_site(node)) site_ = sites_++;
      switch (node.kind) {
        case Kind::instr: k += instruction(k); break;
        case Kind::copy:
        case Kind::operand: define(k, value(node.a)); break;
        case Kind::assign: assign(node.a, value(node.b)); break;
        case Kind::atomic: define(k, atomic(node)); break;
        case Kind::group:
          kernel_.group = listed_extents(nodes_, k);
          kernel_.group_size = static_cast<int>(Shape(kernel_.group).size());
          k += node.count;
          break;
        default: break;
      }
    }
    return std::move(kernel_);
  }

 private:
  Value append(ir::Instr instr) {
    kernel_.code.push_back(std::move(instr));
    return kernel_.size() - 1;
  }

  void define(uint32_t k, Value first) {
    values_[k] = variables_[k] ? append({Op::variable, nodes_[k].type, 0, {first}}) : first;
  }

  Value value(uint32_t k) {
    if (nodes_[k].is_element()) return append(access(k));
    return variables_[k] ? append({Op::read, nodes_[k].type, 0, {values_[k]}}) : values_[k];
  }

  void assign(uint32_t k, Value source) {
    if (nodes_[k].is_element()) {
      ir::Instr store = access(k);
      store.op = store.op == Op::load_linear ? Op::store_linear : Op::store_at;
      store.type = Type::none;
      store.args.push_back(source);
      kernel_.arrays[store.imm].written = true;
      append(std::move(store));
    } else if (variables_[k]) {
      append({Op::write, Type::none, 0, {values_[k], source}});
    } else {
      values_[k] = source;
    }
  }

  [[nodiscard]] ir::Instr access(uint32_t k) const {
    const Node& node = nodes_[k];
    ir::Instr load{node.op, node.type, node.kind == Kind::declared_element ? values_[node.a] : node.a, {}, node.c};
    load.in_range = node.b != 0;
    for (uint32_t d = 1; d <= node.count; ++d) load.args.push_back(values_[k + d]);
    return load;
  }

  Value atomic(const Node& node) {
    ir::Instr instr = access(node.a);
    instr.op = instr.op == Op::load_linear ? Op::atomic_linear : Op::atomic_at;
    instr.atomic = static_cast<Atomic>(node.count);
    for (size_t k = 0; k < ir::operand_count(instr.atomic); ++k) instr.args.push_back(value(k == 0 ? node.b : node.c));
    kernel_.arrays[instr.imm].written = true;
    return append(std::move(instr));
  }

  void declare_array(uint32_t k) {
    const Node& node = nodes_[k];
    values_[k] = static_cast<Value>(kernel_.arrays.size());
    kernel_.arrays.push_back({.type = node.type,
                              .space = node.op == Op::local ? ir::Space::local : ir::Space::shared,
                              .rank = node.count,
                              .extents = listed_extents(nodes_, k),
                              .aliased = false,
                              .site = site_,
                              .pitch = ir::is_complex(node.type) ? 2 : 1});
    if (node.op == Op::local) append({Op::local, Type::none, values_[k]});
  }

  static uint64_t immediate(const Node& node) {
    switch (node.op) {
      case Op::constant: return uint64_t{node.b} << 32 | node.a;
      case Op::scalar:
      case Op::parallel:
      case Op::parameter: return node.a;
      case Op::member:
      case Op::coordinate:
      case Op::local_coordinate:
      case Op::global_coordinate: return node.b;
      default: return ir::is_collective(node.op) ? std::array{node.a, node.b, node.c}[node.count] : 0;
    }
  }

  /// Decodes the instruction at node `k`. Returns the number of trailing `operand` nodes that it consumed.
  uint32_t instruction(uint32_t k) {
    const Node& node = nodes_[k];
    if (node.op == Op::local || node.op == Op::shared) {
      declare_array(k);
      return node.count;
    }
    if (node.op == Op::item) kernel_.rank = static_cast<int>(node.a);
    const bool listed = node.op == Op::print || node.op == Op::check;
    const std::array operands{node.a, node.b, node.c};
    ir::Instr instr{node.op, node.type, immediate(node), {}, has_site(node) ? site_ : 0};
    for (uint32_t d = 0; d < node.count; ++d) instr.args.push_back(value(listed ? nodes_[k + 1 + d].a : operands[d]));
    define(k, append(std::move(instr)));
    return listed ? node.count : 0;
  }

  const std::vector<Node>& nodes_;
  std::vector<bool> variables_;
  std::vector<Value> values_;  // for each node its value, its variable, or the number of its local or shared array
  uint32_t sites_ = 0;
  uint32_t site_ = 0;  // the site of the latest node that has one
  ir::Kernel kernel_;
};

}  // namespace

ir::Kernel decode(const std::vector<Node>& nodes) { return Decoder(nodes).run(); }

}  // namespace isokern::detail
