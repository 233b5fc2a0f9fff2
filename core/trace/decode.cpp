#include "core/trace/recording.hpp"

namespace isokern::detail {
namespace {

using ir::Value;
using Kind = Node::Kind;

/// The nodes that are assigned in a deeper region than their own. Only these need an IR variable: for all others, an
/// assignment just makes the node stand for another value.
std::vector<bool> find_variables(const std::vector<Node>& nodes) {
  std::vector<bool> variables(nodes.size());
  std::vector<int> depths(nodes.size());
  int depth = 0;
  for (size_t k = 0; k < nodes.size(); ++k) {
    const Node& node = nodes[k];
    if (node.kind == Kind::instr) depth += ir::opens_region(node.op) ? 1 : node.op == Op::end ? -1 : 0;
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
      if (node.kind == Kind::instr && node.op == Op::local) {
        declare_local(k);
        k += node.count;
      } else if (node.kind == Kind::instr) {
        define(k, instruction(node));
      } else if (node.kind == Kind::copy || node.kind == Kind::operand) {
        define(k, value(node.a));
      } else if (node.kind == Kind::assign) {
        assign(node.a, value(node.b));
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
    ir::Instr load{node.op, node.type, node.kind == Kind::cell ? values_[node.a] : node.a, {}, node.c};
    for (uint32_t d = 1; d <= node.count; ++d) load.args.push_back(values_[k + d]);
    return load;
  }

  void declare_local(uint32_t k) {
    ir::ArrayInfo array{.type = nodes_[k].type, .space = ir::Space::local, .rank = nodes_[k].count, .aliased = false};
    if (ir::is_complex(array.type)) array.pitch = 2;
    for (uint32_t d = 1; d <= nodes_[k].count; ++d) array.extents.push_back(nodes_[k + d].a);
    values_[k] = static_cast<Value>(kernel_.arrays.size());
    kernel_.arrays.push_back(std::move(array));
    append({Op::local, Type::none, values_[k]});
  }

  Value instruction(const Node& node) {
    ir::Instr instr{node.op, node.type};
    if (node.op == Op::constant) instr.imm = uint64_t{node.b} << 32 | node.a;
    if (node.op == Op::scalar) instr.imm = node.a;
    if (node.op == Op::coordinate) instr.imm = node.b;
    if (node.op == Op::item) kernel_.rank = static_cast<int>(node.a);
    const std::array operands{node.a, node.b, node.c};
    for (size_t k = 0; k < node.count; ++k) instr.args.push_back(value(operands[k]));
    return append(std::move(instr));
  }

  const std::vector<Node>& nodes_;
  std::vector<bool> variables_;
  std::vector<Value> values_;  // for each node its value, its variable, or the number of its local array
  ir::Kernel kernel_;
};

}  // namespace

ir::Kernel decode(const std::vector<Node>& nodes) { return Decoder(nodes).run(); }

}  // namespace isokern::detail
