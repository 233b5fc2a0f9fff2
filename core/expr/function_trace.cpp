// Tracing a function of elements, or of an index, into a Fragment and the formula node that applies it.
#include <algorithm>
#include <utility>

#include "core/autodiff/activity.hpp"
#include "core/expr/formula.hpp"
#include "core/expr/tracking.hpp"
#include "core/support/fail.hpp"
#include "core/trace/host_variables.hpp"
#include "core/trace/splice.hpp"
#include "core/trace/term.hpp"

namespace isokern::detail {
namespace {

/// The name of an operation for error messages. An operator cannot learn its own line, so its errors cite an operand's.
std::string title(const char* operation, bool has_own_line) {
  return has_own_line ? operation : fmt::format("{}, on what was made here", operation);
}

Shape broadcast_shape(const std::string& operation, std::span<const FormulaPtr> operands, Location where) {
  std::vector<int64_t> extents;  // the last axis first
  for (const FormulaPtr& operand : operands) {
    const Shape& shape = operand->shape;
    const std::vector<int64_t> before(extents.rbegin(), extents.rend());
    extents.resize(std::max(extents.size(), static_cast<size_t>(shape.rank())), 1);
    for (int back = 1; back <= shape.rank(); ++back) {
      int64_t& extent = extents[static_cast<size_t>(back - 1)];
      if (extent == 1) extent = shape[-back];
      if (shape[-back] == extent || shape[-back] == 1) continue;
      fail<ShapeError>(where,
                       "{}: the shapes {} and {} do not broadcast; counted from the end, extents must be equal or 1",
                       operation, to_string(Shape(before)), to_string(shape));
    }
  }
  return {std::vector(extents.rbegin(), extents.rend()), where};
}

void require_pure(const ir::Kernel& body, const char* operation, bool may_write, Location where) {
  if (ir::uses(body, Op::return_if)) {
    fail<KernelError>(
        where, "{}: the function must give a value for every element, so it cannot use ik::return_if; use ik::cond",
        operation);
  }
  const auto is_written = [](const ir::ArrayInfo& array) { return array.written && array.space == ir::Space::device; };
  if (!may_write && std::ranges::any_of(body.arrays, is_written)) {
    fail<KernelError>(where,
                      "{}: the function writes an array, but an Expr may be evaluated at any time and any number of "
                      "times; use ik::launch",
                      operation);
  }
}

int64_t cost_of(const ir::Kernel& body) {
  int64_t cost = 0;
  for (const ir::Instr& instr : body.code) {
    const bool is_function = ir::info(instr.op).category == ir::Category::function;
    cost += is_function || ir::is_loop(instr.op) ? 30 : instr.args.empty() ? 0 : ir::is_complex(instr.type) ? 6 : 1;
  }
  return cost;
}

/// Gives a new node the gradient tape of its operands. An integer or a bool has no gradient, so such a node is an
/// untracked constant; if it holds the bits of a tracked float, this throws.
void track(Formula& formula, const Recording& recording, uint32_t result, Location where) {
  formula.gradient_tape = gradient_tape_of(formula.operands, where);
  if (formula.gradient_tape == nullptr || is_floating(formula.type)) return;
  for (uint32_t node = 0; node < recording.nodes.size(); ++node) {
    const Node& parameter = recording.nodes[node];
    if (parameter.kind != Node::Kind::instr || parameter.op != Op::parameter) continue;
    if (const char* const lost_in = Activity(recording, node, node).lost_in(result))
      refuse_tracked(*formula.operands[parameter.a], lost_in, where);
  }
  note_use(formula);
  formula.gradient_tape = nullptr;
  Untracker untrack;
  for (FormulaPtr& operand : formula.operands) operand = untrack(operand);
}

}  // namespace

FunctionTrace::FunctionTrace(const char* operation, const Shape& shape, bool once, Location where)
    : operation_(operation), where_(where), shape_(shape), once_(once), tape_(std::make_unique<Tape>()) {
  require_host(operation, where);
  tape_->start(where);
}

FunctionTrace::FunctionTrace(const char* operation, std::span<const FormulaPtr> operands, Location where)
    : operation_(operation),
      where_(where.file != nullptr ? where : operands[0]->where),
      tape_(std::make_unique<Tape>()) {
  const std::string name = title(operation, where.file != nullptr);
  require_host(("the array function " + name).c_str(), where_);
  shape_ = broadcast_shape(name, operands, where_);
  for (const FormulaPtr& operand : operands)
    operands_.push_back(broadcast(cut_if_large(operand, where_), shape_, where_));
  tape_->start(where_);
}

FunctionTrace::~FunctionTrace() { Tape::stop(); }

Handle FunctionTrace::next_parameter() {
  if (operands_.empty())
    return tape_->push({.op = Op::item, .type = Type::i64, .a = static_cast<uint32_t>(shape_.rank())});
  const uint32_t position = parameters_++;
  return tape_->push({.op = Op::parameter, .type = operands_[position]->type, .a = position});
}

FormulaPtr FunctionTrace::record(Callback<std::vector<Handle>()> function) {
  std::vector<Handle> results;
  const auto body = [&](const Handle& /*item*/) {
    parameters_ = 0;
    results = function();
  };
  trace_checked(*tape_, body, function.code(), operands_.empty() ? nullptr : operands_[0]->device);
  return finish(results);
}

FormulaPtr FunctionTrace::finish(std::span<const Handle> results) {
  // The results are read first, so that the code ends with nothing but their yields.
  const uint32_t yielded = tape_->position();
  for (const Handle& result : results) copy(result);
  for (uint32_t k = 0; k < results.size(); ++k) tape_->push({.op = Op::yield, .count = 1, .a = yielded + k});
  Tape::stop();
  tape_->finish();

  auto fragment = std::make_shared<Fragment>();
  fragment->body = decode(tape_->recording.nodes);
  fragment->results.resize(results.size());
  for (size_t k = results.size(); k-- > 0; fragment->body.code.pop_back())
    fragment->results[k] = fragment->body.code.back().args[0];
  require_pure(fragment->body, operation_, once_, where_);
  fragment->bindings = bindings_of(tape_->recording);
  fragment->recording = std::move(tape_->recording);
  fragment->shape = shape_;
  for (ArrayUse& array : fragment->recording.arrays) {
    if (!once_) array.view = fragment->watches.emplace_back(array.view).capture(where_);
  }

  Formula formula{.kind = Formula::Kind::apply,
                  .type = fragment->body[fragment->results[0]].type,
                  .shape = shape_,
                  .device = tape_->device,
                  .where = where_,
                  .reads_arrays = tape_->device != nullptr,
                  .cost = cost_of(fragment->body),
                  .fragment = fragment,
                  .operands = operands_};
  for (const FormulaPtr& operand : operands_) {
    if (operand->reads_arrays && formula.reads_arrays)
      require_one_device(operation_, *formula.device, *operand->device, where_);
    if (!formula.reads_arrays) formula.device = operand->device;
    formula.reads_arrays |= operand->reads_arrays;
    formula.cost = std::min<int64_t>(formula.cost + operand->cost, INT32_MAX);
    formula.depth = std::max(formula.depth, operand->depth + 1);
    formula.assignments = std::max(formula.assignments, assignments_in(*operand));
    formula.follows_cut |= operand->follows_cut;
  }
  for (FormulaPtr& operand : formula.operands) operand = moved_to(*formula.device, operand, where_);
  track(formula, fragment->recording, yielded, where_);
  fragment->recording.nodes = std::vector<Node>();
  if (operands_.empty()) {
    if (!formula.reads_arrays) formula.device = &isokern::device(where_).state();
    const std::vector<bool> used = fragment->used_index_operands();
    for (size_t k = 0; k < used.size(); ++k) {
      std::vector<int64_t> strides = k == 0 ? row_major_strides(shape_) : std::vector<int64_t>(used.size() - 1);
      if (k > 0) strides[k - 1] = 1;
      formula.operands.push_back(used[k] ? ramp(shape_, std::move(strides), where_) : nullptr);
    }
  }
  return std::make_shared<Formula>(std::move(formula));
}

}  // namespace isokern::detail
